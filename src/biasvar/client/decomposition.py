"""`decompose`: an estimator and arrays in, as scikit-learn takes them, and results out."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sklearn.pipeline import Pipeline

from biasvar.client.arrays_as_data import Arrays, class_labels, fold_labels
from biasvar.client.local import LocalLimits, LocalRun, compute, warn_if_partial
from biasvar.client.recognition import Recognised, recognise
from biasvar.client.results import Results
from biasvar.client.user_estimator import UserEstimator, UserGrid, UserModel
from biasvar.core import results as documents
from biasvar.core.errors import SpecError, pointer
from biasvar.core.plan import Plan, make_plan
from biasvar.core.spec_parsing import parse_spec

_DATA_OPTIONS = ("noise_sd", "positive", "max_rows", "types")
_ESTIMATOR_OPTIONS = ("params", "standardize", "steps")


def decompose(
    estimator: Any,
    X: Any,
    y: Any,
    grid: Mapping[str, Any] | None = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    test_fraction: float | None = None,
    groups: Any = None,
    time: Any = None,
    fast: bool = True,
    cores: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Results:
    """Split the error of `estimator` at each point of `grid`, on this machine.

    Args:
        estimator: A name such as `"ridge"`, or any scikit-learn-compatible object or pipeline,
            which is copied and never changed.
        X, y: The features as an array or a data frame, and one target for each row.
        grid: The values of each parameter, as for `GridSearchCV`. By default a name's own grid,
            and an object as it is.
        X_test, y_test, test_fraction: The rows to measure the terms on. By default, each row is
            tested by the fits that did not see it.
        groups: A label for each row. A group's rows stay together in resamples and folds.
        time: A number or date for each row. Fits then see only the past.
        fast: False refits an object even where a named estimator gives the same fits faster.
        cores: By default, all.
        progress: Whether to draw a bar. By default, in a terminal or a notebook.
        options: Keys of the spec (`method`, `loss`, `replications`, `cv`, `seed`, …), of its
            `data` (`noise_sd`, `positive`, `max_rows`, `types`) and, with a name, of its
            `estimator` (`params`, `standardize`, `steps`). `cv` may also be a number of folds,
            `"loo"`, or a scikit-learn splitter.

    After Ctrl-C, the results hold what was finished and are marked `partial`.
    """
    arrays = Arrays.of(X, y, X_test, y_test).with_role("group", groups).with_role("time", time)
    cv = options.get("cv")
    if isinstance(cv, Integral | str):
        options["cv"] = {"folds": cv}
    elif cv is not None and not isinstance(cv, Mapping):
        arrays = arrays.with_role("fold", fold_labels(cv, arrays, groups))
        options["cv"] = {"fold_column": arrays.role_name("fold")}

    named = {key: options.pop(key) for key in _ESTIMATOR_OPTIONS if key in options}
    data = {key: options.pop(key) for key in _DATA_OPTIONS if key in options}
    if test_fraction is not None:
        if X_test is not None:
            raise SpecError.at("/data/test", "give either X_test or test_fraction")
        data["test"] = {"fraction": test_fraction}
    job = _Job(arrays, data, options, cores, progress)
    if isinstance(estimator, str):
        return warn_if_partial(job.run_named({"name": estimator, **named}, grid))
    for key in named:
        detail = "this goes with an estimator's name; an object has its own parameters and steps"
        raise SpecError.at(pointer("estimator", key), detail)
    return warn_if_partial(job.run_object(UserModel.of(estimator), UserGrid.of(grid or {}), fast))


@dataclass(frozen=True)
class _Job:
    arrays: Arrays
    data: dict[str, Any]
    options: dict[str, Any]
    cores: int | None
    progress: bool | None

    def run_named(self, estimator: dict[str, Any], grid: Mapping[str, Any] | None) -> Results:
        return self._compute(self._plan({"estimator": estimator, "grid": grid})).results()

    def run_object(self, model: UserModel, grid: UserGrid, fast: bool) -> Results:
        arrays = self.arrays
        classifies = model.classifies(arrays.y)
        recognised = recognise(model.estimator, grid)
        # A pipeline of the user's own design is trusted with the features whatever they hold.
        is_own_design = isinstance(model.estimator, Pipeline) and not recognised
        is_raw = arrays.is_plain or is_own_design or model.takes(arrays.x, arrays.y)
        # An object that makes its own sense of text and gaps would not match our encoding.
        if fast and recognised and (arrays.is_plain or not is_raw):
            # A named estimator may refuse a size that the object takes.
            with suppress(SpecError):
                return self._run_recognised(recognised, model.name, classifies)
        labels = class_labels(arrays.y) if classifies else None
        own = UserEstimator(model, grid, arrays.all_x() if is_raw else None, labels)
        plan = self._plan({"estimator": {"name": model.name}, "grid": grid.axes}, own)
        return self._compute(plan).results()

    def _run_recognised(self, recognised: Recognised, name: str, classifies: bool) -> Results:
        loss = "brier" if classifies else "squared"
        document = {"estimator": recognised.estimator, "grid": recognised.grid, "loss": loss}
        run = self._compute(self._plan(document))
        return Results.of(_in_users_words(run.outcome.results, recognised, name), run)

    def _plan(self, document: dict[str, Any], own: UserEstimator | None = None) -> Plan:
        data, tables = self.arrays.as_dataset(interpret=not (own and own.reads_table))
        spec = parse_spec({"data": data | self.data} | document | self.options)
        return make_plan(spec, tables.__getitem__, LocalLimits.from_environment(), own)

    def _compute(self, plan: Plan) -> LocalRun:
        return compute(plan, self.cores, self.progress)


def _in_users_words(
    results: documents.Results, recognised: Recognised, name: str
) -> documents.Results:
    """`results` with the user's own keys for the grid, such as `ridge__alpha`."""
    keys = recognised.user_keys

    def renamed(part: Any) -> Any:
        if isinstance(part, list):
            return [renamed(item) for item in part]
        if not isinstance(part, dict):
            return part
        return {
            field: {keys[key]: v for key, v in value.items()}
            if field == "params"
            else renamed(value)
            for field, value in part.items()
        }

    note = (
        f"The {name} was computed as the named estimator {recognised.estimator['name']}, which"
        " shares work across the grid. fast=False refits the object itself."
    )
    return documents.Results.model_validate(
        dict(results)
        | renamed(results.model_dump(include={"rows", "selection"}))
        | {"axes": [axis.model_copy(update={"name": keys[axis.name]}) for axis in results.axes]}
        | {"notes": [*results.notes, note]}
    )
