"""The user's own preprocessing: scikit-learn transformers, fitted to one training set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.data.columns import match_name
from biasvar.core.data.features import Encoding, Features
from biasvar.core.errors import SpecError, pointer
from biasvar.core.estimators.base import PointError
from biasvar.core.estimators.sklearn_classes import build, check_values, find_class, parameters_of
from biasvar.core.estimators.sklearn_warnings import collected_warnings
from biasvar.core.spec import Step

# Left to itself, scikit-learn would take a numeric target for classes here.
_FOR_NUMBERS: dict[str, Any] = {"score_func": "f_regression", "target_type": "continuous"}
# Left to themselves, these would fail on a level that their training set lacks.
_FOR_UNSEEN_LEVELS: dict[str, dict[str, Any]] = {
    "OneHotEncoder": {"handle_unknown": "ignore"},
    "OrdinalEncoder": {"handle_unknown": "use_encoded_value", "unknown_value": -1},
}
_NOT_FOR_TABLES = ("sklearn.feature_extraction", "sklearn.preprocessing._label")


@dataclass(frozen=True)
class Transformer:
    """One step at one grid point."""

    id: str
    cls: type
    params: Mapping[str, Any]
    columns: tuple[str, ...] | None

    def check(self) -> None:
        """Raises `PointError`, which names the parameter as the grid does."""
        try:
            check_values(build(self.cls, self.params, 0))
        except PointError as error:
            raise PointError(f"{self.id}__{error.parameter}", str(error)) from None


def resolve_steps(
    steps: Sequence[Step], features: Sequence[str], classes: int
) -> dict[str, Transformer]:
    """The steps by id, with their classes and their columns found."""
    found: dict[str, Transformer] = {}
    for position, step in enumerate(steps):
        at = pointer("estimator", "steps", position)
        if step.id in found:
            raise SpecError.at(f"{at}/id", f"another step is already called {step.id!r}")
        try:
            cls = find_class(step.name, "transformer")
        except ValueError as error:
            raise SpecError.at(f"{at}/name", str(error)) from None
        if not hasattr(cls, "transform") or cls.__module__.startswith(_NOT_FOR_TABLES):
            raise SpecError.at(f"{at}/name", f"{step.name} cannot transform new rows of a table")
        names = [match_name(name, features, f"{at}/columns") for name in step.columns or []]
        params = _defaults(cls, classes) | step.params
        found[step.id] = Transformer(step.id, cls, params, tuple(names) or None)
    return found


def _defaults(cls: type, classes: int) -> dict[str, Any]:
    for_task = {} if classes else {k: v for k, v in _FOR_NUMBERS.items() if k in parameters_of(cls)}
    return for_task | _FOR_UNSEEN_LEVELS.get(cls.__name__, {})


class _FittedStep:
    """A transformer, given its columns in the form that it accepts.

    An encoder gets categories as text. Any other gets indicators, and gets gaps filled unless it
    takes them itself, as an imputer does.
    """

    def __init__(self, step: Transformer, seed: int) -> None:
        from sklearn.utils import get_tags

        self._step = step
        self._model = build(step.cls, step.params, seed)
        self._accepts = get_tags(self._model).input_tags
        self._encoding: Encoding | None = None

    def _parts(self, features: Features) -> tuple[Features, Features]:
        """The columns that the step takes, and those that pass it by."""
        by_name = {column.name: column for column in features.columns}
        categories = [c.name for c in features.columns if c.is_coded and self._accepts.categorical]
        names = self._step.columns or categories or list(by_name)
        if absent := [name for name in names if name not in by_name]:
            raise ValueError(f"an earlier step replaced {absent[0]!r}, which {self._step.id} needs")
        taken = Features(tuple(by_name.pop(name) for name in dict.fromkeys(names)))
        return taken, Features(tuple(by_name.values()))

    def _input(self, taken: Features) -> Any:
        if self._encoding is not None:
            return taken.encode(self._encoding)
        x = np.empty((len(taken), len(taken.columns)), dtype=object)
        for j, column in enumerate(taken.columns):
            x[:, j] = column.labels() if column.is_coded else column.values
        return x

    def _output(self, x: Any, rest: Features) -> Features:
        x = np.asarray(x.toarray() if hasattr(x, "toarray") else x, dtype=np.float64)
        return Features(Features.of_matrix(x, self._names).columns + rest.columns)

    def fit_transform(self, features: Features, y: Vector) -> Features:
        taken, rest = self._parts(features)
        names = tuple(column.name for column in taken.columns)
        if not (self._accepts.categorical and any(column.is_coded for column in taken.columns)):
            ones = np.ones(len(taken), dtype=np.int64)
            self._encoding = taken.learn(ones, fill=not self._accepts.allow_nan)
            names = taken.names(self._encoding)
        x = self._model.fit_transform(self._input(taken), y)
        if hasattr(self._model, "get_feature_names_out"):
            self._names = tuple(map(str, self._model.get_feature_names_out(list(names))))
        else:
            self._names = tuple(f"{self._step.id}{j}" for j in range(x.shape[1]))
        return self._output(x, rest)

    def transform(self, features: Features) -> Features:
        taken, rest = self._parts(features)
        return self._output(self._model.transform(self._input(taken)), rest)


class Preprocessing:
    """The steps in order, and then the encoding of whatever they leave."""

    def __init__(self, steps: Sequence[Transformer], seed: int) -> None:
        self._steps = [_FittedStep(step, seed) for step in steps]

    def fit_transform(self, features: Features, y: Vector) -> Matrix:
        with collected_warnings():
            for step in self._steps:
                features = step.fit_transform(features, y)
        if not features.columns:
            raise ValueError("the steps leave no feature")
        self._encoding = features.learn(np.ones(len(features), dtype=np.int64), fill=True)
        self.names = features.names(self._encoding)
        return features.encode(self._encoding)

    def transform(self, features: Features) -> Matrix:
        with collected_warnings():
            for step in self._steps:
                features = step.transform(features)
        return features.encode(self._encoding)
