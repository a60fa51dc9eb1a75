"""Estimators that train once for a run of grid points, and read each point from that training."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
from pydantic import Field

from biasvar.core.arrays import Floats, Index, Matrix, Vector
from biasvar.core.estimators.base import (
    Estimator,
    Fit,
    Point,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.class_weight import for_classes
from biasvar.core.estimators.point_groups import fit_in_groups, group_points

Part = TypeVar("Part")

Count = Annotated[int, Field(ge=1, lt=2**31)]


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
    probabilities: Matrix = odds / odds.sum(axis=0)
    return probabilities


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

    @property
    def _not_nested(self) -> list[str]:
        return [name for name in self.parameters if name not in self.nested]

    def runs(self, points: Sequence[Point]) -> list[list[Point]]:
        """The points that share each training."""
        return [run for _, run in group_points(points, self._not_nested)]

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        return fit_in_groups(
            pool, points, self._not_nested, lambda run: partial(self._fit, pool, run)
        )

    def _fit(self, pool: Pool, run: Sequence[Point], training: TrainingSet) -> Prediction:
        sample, present = _draw(pool, training)
        x = pool.x.take(training.test, axis=0)
        parts = self.train(sample, [for_classes(point, present) for point in run])
        prediction = self.read(parts, x, run, sample.classes)
        if sample.classes == pool.classes:
            return prediction
        values = np.zeros((len(x), len(run), pool.classes))
        values[:, :, present] = prediction.values
        return replace(prediction, values=values)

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
        y, present = (np.cumsum(occurs) - 1).astype(float)[labels], np.flatnonzero(occurs)
    x, counts = pool.x.take(rows, axis=0), training.counts[rows]
    return Sample(x, y, counts, len(present), pool.standardize, training.seed), present
