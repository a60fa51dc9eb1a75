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
from biasvar.core.estimators.sklearn_classes import build, check_values, find_class
from biasvar.core.estimators.sklearn_warnings import collected_warnings
from biasvar.core.spec import Step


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


def resolve_steps(steps: Sequence[Step], features: Sequence[str]) -> dict[str, Transformer]:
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
        names = [match_name(name, features, f"{at}/columns") for name in step.columns or []]
        found[step.id] = Transformer(step.id, cls, step.params, tuple(names) or None)
    return found


class _FittedStep:
    """A transformer, given its columns in the form that it accepts.

    An encoder gets categories as text. Any other gets indicators, and gets gaps filled unless it
    takes them itself, as an imputer does.
    """

    def __init__(self, step: Transformer, seed: int) -> None:
        self._step = step
        self._model = build(step.cls, step.params, seed)
        self._encoding: Encoding | None = None

    def _parts(self, features: Features) -> tuple[Features, Features]:
        """The columns that the step takes, and those that pass it by."""
        by_name = {column.name: column for column in features.columns}
        names = self._step.columns or tuple(by_name)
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
        from sklearn.utils import get_tags

        taken, rest = self._parts(features)
        accepts = get_tags(self._model).input_tags
        names = tuple(column.name for column in taken.columns)
        if not (accepts.categorical and any(column.is_coded for column in taken.columns)):
            ones = np.ones(len(taken), dtype=np.int64)
            self._encoding = taken.learn(ones, keep_gaps=accepts.allow_nan)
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
        self._encoding = features.encoding
        self.names = features.names(self._encoding)
        return features.encode(self._encoding)

    def transform(self, features: Features) -> Matrix:
        with collected_warnings():
            for step in self._steps:
                features = step.transform(features)
        return features.encode(self._encoding)
