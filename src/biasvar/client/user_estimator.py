"""Runs an estimator object of the user's own, fitted afresh for each grid point."""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import JsonValue
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags

from biasvar.client.arrays_as_data import as_frame
from biasvar.core.arrays import Array, Index, Vector
from biasvar.core.errors import SpecError, first_line, pointer, suggestion
from biasvar.core.estimators.base import (
    Cost,
    Estimator,
    Fit,
    Point,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.sklearn_adapter import SklearnEstimator
from biasvar.core.estimators.sklearn_classes import parameters_of
from biasvar.core.estimators.sklearn_warnings import collected_warnings

_TRIAL_ROWS = 200
_LEAST_SECONDS = 0.1


@dataclass(frozen=True)
class UserGrid:
    """A grid whose values may be any objects, beside the JSON that stands for them in a spec."""

    axes: dict[str, JsonValue]
    originals: dict[tuple[str, str], Any]

    @classmethod
    def of(cls, grid: Mapping[str, Any]) -> "UserGrid":
        if not isinstance(grid, Mapping):
            detail = "this must map each parameter to its values; run a list of grids one by one"
            raise SpecError.at("/grid", detail)
        axes: dict[str, Any] = {}
        originals: dict[tuple[str, str], Any] = {}
        for name, values in grid.items():
            if isinstance(values, Mapping | str) or not np.iterable(values):
                axes[name] = values  # A range, or a mistake that the spec's parser will name.
                continue
            axes[name] = []
            for at, value in enumerate(values):
                label = as_json(value)
                if isinstance(label, str) and not isinstance(value, str) and label in axes[name]:
                    label = f"{label} #{at}"
                axes[name].append(label)
                originals[name, json.dumps(label)] = value
        return cls(axes, originals)

    def values_at(self, point: Point) -> dict[str, Any]:
        return {
            name: self.originals.get((name, json.dumps(label)), label)
            for name, label in point.items()
            if name != "n_train"
        }


@dataclass(frozen=True)
class UserModel:
    """An object with `fit` and `predict`. It need not inherit from scikit-learn's classes."""

    estimator: Any

    @classmethod
    def of(cls, estimator: Any) -> "UserModel":
        if isinstance(estimator, type):
            raise SpecError.at("/estimator", f"this is a class; give {estimator.__name__}()")
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            detail = f"a {type(estimator).__name__} is neither a name nor has `fit` and `predict`"
            raise SpecError.at("/estimator", detail)
        return cls(estimator)

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def configured(self, values: Mapping[str, Any], seed: int) -> Any:
        """An unfitted copy with `values` set, and `seed` for each part that has none."""
        fresh = clone(self.estimator, safe=False)
        if values:
            fresh.set_params(**{name: clone(value, safe=False) for name, value in values.items()})
        unseeded = {
            name: seed % 2**32
            for name, value in _params_of(fresh).items()
            if value is None and name.rpartition("__")[2] == "random_state"
        }
        return fresh.set_params(**unseeded) if unseeded else fresh

    def classifies(self, y: pd.Series) -> bool:
        """What the object says of itself. If it says nothing, text in `y` means classes."""
        try:
            kind = get_tags(self.estimator).estimator_type
        except AttributeError:
            kind = None
        kind = kind or getattr(self.estimator, "_estimator_type", None)
        if kind in ("classifier", "regressor"):
            return bool(kind == "classifier")
        return hasattr(self.estimator, "predict_proba") or y.dtype.kind not in "iuf"

    def takes(self, x: Any, y: pd.Series) -> bool:
        """Whether the object fits to these features as they are, text and gaps included."""
        gaps = np.flatnonzero(as_frame(x).isna().any(axis=1).to_numpy() & y.notna().to_numpy())
        known = np.flatnonzero(y.notna())
        rows = np.union1d(known[:: max(len(known) // _TRIAL_ROWS, 1)], gaps[:_TRIAL_ROWS])
        with collected_warnings():
            try:
                self.configured({}, 0).fit(_safe_indexing(x, rows), np.array(y.iloc[rows].tolist()))
            except Exception:  # Each library refuses in its own way.
                return False
        return True


class UserEstimator(SklearnEstimator):
    """`model` at each point of `grid`.

    It is given the rows of `raw` as they are, or without `raw` the encoded ones, and for classes
    the user's own `labels`, which are sorted.
    """

    description = "An estimator object."

    def __init__(self, model: UserModel, grid: UserGrid, raw: Any, labels: Array | None) -> None:
        self.model, self.grid, self.raw, self.labels = model, grid, raw, labels
        self.name = model.name
        self.parameters = {name: self._parameter(name) for name in grid.axes if name != "n_train"}
        self.classifies = labels is not None
        self.regresses = not self.classifies
        self.reads_table = raw is not None
        self._config = get_config()

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        fit = super().prepare(pool, points)

        def fit_as_configured(training: TrainingSet) -> Prediction:
            # What the caller gave to `set_config` holds only in the caller's own thread.
            with config_context(**self._config):
                return fit(training)

        return fit_as_configured

    def for_points(self, points: Sequence[Point]) -> Estimator:
        bound = copy.copy(self)
        try:
            models = [self.model.configured(self.grid.values_at(point), 0) for point in points]
        except ValueError as error:
            raise SpecError.at("/grid", first_line(error)) from None
        bound.gives_probabilities = all(hasattr(model, "predict_proba") for model in models)
        return bound

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        """An unknown object may be slow, and if taken for quick it would get one shard and core."""
        guess = super().cost(shape, test_rows, points)
        return guess._replace(seconds=max(guess.seconds, _LEAST_SECONDS))

    def take(self, pool: Pool, rows: Index) -> Any:
        if self.raw is None or pool.source_rows is None:
            return super().take(pool, rows)
        return _safe_indexing(self.raw, pool.source_rows[rows])

    def targets(self, pool: Pool, y: Vector) -> Any:
        return y if self.labels is None else self.labels[y.astype(np.int64)]

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        return self.model.configured(self.grid.values_at(point), seed)

    def _parameter(self, name: str) -> Parameter:
        known = _params_of(self.model.estimator)
        step, _, own_name = name.rpartition("__")
        if name not in known and step.partition("__")[0] not in self.grid.axes:
            # Leaving out the step's name is the usual slip, and spelling alone would not find it.
            meant = [key for key in known if key.endswith(f"__{name}")]
            hint = f"did you mean {meant[0]!r}?" if meant else suggestion(name, known)
            raise SpecError.at(pointer("grid", name), f"{self.name} has no such parameter; {hint}")
        owner: type = type(known.get(step, self.model.estimator))
        declared = parameters_of(owner).get(own_name)
        return declared or Parameter(Any, None, f"`{name}` of the estimator.")


def _params_of(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params()) if hasattr(estimator, "get_params") else {}


def as_json(value: Any) -> JsonValue:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and np.isfinite(value):
        return value
    return getattr(value, "__name__", None) or " ".join(repr(value).split())
