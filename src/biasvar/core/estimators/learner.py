"""Estimators that train once for a run of grid points, and read each point from that training."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, Literal, TypeVar

import numpy as np
from pydantic import Field

from biasvar.core.arrays import Array, Floats, Index, Matrix, Vector
from biasvar.core.estimators.base import (
    Estimator,
    Fit,
    Point,
    PointError,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.parameter import Parameter

Part = TypeVar("Part")

Count = Annotated[int, Field(ge=1, lt=2**31)]

CLASS_WEIGHT = Parameter(
    Literal["balanced"] | None,
    None,
    "balanced gives each class the same total weight.",
    scale="category",
)


def check_class_weight(point: Point, shape: Shape) -> None:
    if point.get("class_weight") and not shape.classes:
        raise PointError("class_weight", "weights need a target with classes; leave it null")


def positions_by(points: Sequence[Point], parameter: str) -> dict[int, list[int]]:
    """For each value of a parameter that counts, the positions of the points that have it."""
    positions: dict[int, list[int]] = {}
    for position, point in enumerate(points):
        positions.setdefault(point[parameter], []).append(position)
    return positions


def score_count(classes: int) -> int:
    """Regression has one score, two classes have their log-odds, and more have a score each."""
    return classes if classes > 2 else 1


def predictions_from(scores: Matrix, classes: int) -> Matrix:
    """(scores, rows) as (outputs, rows): the target, or the probability of each class."""
    if not classes:
        return scores
    if classes == 2:
        scores = np.vstack([np.zeros_like(scores), scores])
    odds = np.exp(scores - scores.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0), dtype=np.float64)


def as_values(outputs: Floats, classes: int) -> Floats:
    """(rows, points, outputs) as `Prediction.values`, which has no last axis for regression."""
    return outputs if classes else outputs[:, :, 0]


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of one training set, apart from their pool."""

    x: Matrix
    y: Vector
    """Classes are numbered from 0.0, and each of them occurs."""
    counts: Index
    """Each is at least 1."""
    classes: int
    """0 for regression."""
    standardize: bool
    seed: int

    @cached_property
    def copies(self) -> Index:
        """Each row's number, as often as the row is in the set."""
        return np.repeat(np.arange(len(self.counts)), self.counts)


class Learner(Estimator, Generic[Part]):
    """Training yields parts, such as trees, and predictions are read from the parts.

    A grid reads each part as it comes and drops it. The model of `to_sklearn` keeps them.
    """

    classifies = True
    nested: frozenset[str]
    """Points that differ only in these parameters share one training."""

    @abstractmethod
    def train(self, sample: Sample, points: Sequence[Point]) -> Iterable[Part]:
        """What `read` needs for one run of points."""

    @abstractmethod
    def read(
        self, parts: Iterable[Part], x: Matrix, points: Sequence[Point], classes: int
    ) -> Prediction:
        """Predict the rows `x` for one run of points, over the sample's `classes`."""

    def runs(self, points: Sequence[Point]) -> list[tuple[list[int], list[Point]]]:
        """The points that share each training, with their positions in the grid."""
        positions: dict[str, list[int]] = {}
        for position, point in enumerate(points):
            # By repr, since a `max_features` of 1 is not one of 1.0.
            others = repr([point[name] for name in self.parameters if name not in self.nested])
            positions.setdefault(others, []).append(position)
        return [(run, [points[position] for position in run]) for run in positions.values()]

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        runs = self.runs(points)
        grid_order = np.argsort([position for positions, _ in runs for position in positions])

        def fit(training: TrainingSet) -> Prediction:
            sample, present = _draw(pool, training)
            x = pool.x.take(training.test, axis=0)
            read = [self.read(self.train(sample, run), x, run, sample.classes) for _, run in runs]
            return _join(read, grid_order, present, pool.classes)

        return fit

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from biasvar.core.estimators.learner_model import LearnerClassifier, LearnerRegressor

        model = LearnerClassifier if shape.classes else LearnerRegressor
        return model(self.name, dict(point), shape.standardize, seed)


def _draw(pool: Pool, training: TrainingSet) -> tuple[Sample, Index]:
    """The training set's own rows, and which of the pool's classes they hold."""
    rows = np.flatnonzero(training.counts)
    y, present = training.y[rows], rows[:0]
    if pool.classes:
        labels = y.astype(np.int64)
        occurs = np.bincount(labels) > 0
        y, present = (np.cumsum(occurs) - 1.0)[labels], np.flatnonzero(occurs)
    x, counts = pool.x.take(rows, axis=0), training.counts[rows]
    return Sample(x, y, counts, len(present), pool.standardize, training.seed), present


def _join(runs: list[Prediction], order: Index, present: Index, classes: int) -> Prediction:
    """The runs' predictions in the grid's order, with probability 0 for absent classes."""

    def along(axis: int, arrays: list[Any]) -> Any:
        if len(arrays) == 1 or arrays[0] is None:
            return arrays[0]
        return np.concatenate(arrays, axis).take(order, axis)

    values: Array = along(1, [run.values for run in runs])
    if len(present) < classes:
        known, values = values, np.zeros((*values.shape[:2], classes))
        values[:, :, present] = known
    reasons = [run.failures.get(at) for run in runs for at in range(run.values.shape[1])]
    return Prediction(
        values,
        failures={point: why for point, at in enumerate(order) if (why := reasons[at])},
        not_converged=along(0, [run.not_converged for run in runs]),
        figures={name: along(0, [run.figures[name] for run in runs]) for name in runs[0].figures},
        member_spread=along(1, [run.member_spread for run in runs]),
    )
