"""The baseline that ignores its inputs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from biasvar.core.estimators.base import (
    Cost,
    Estimator,
    Fit,
    LinearFit,
    Point,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.smoothers import FactoredSmoother, Factors


class Constant(Estimator):
    name = "constant"
    description = "The mean of the training targets, or the share of each class among them."
    parameters = {}
    classifies = True
    linear_in_y = True

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        def fit(training: TrainingSet) -> Prediction:
            shares = training.counts / training.counts.sum()
            size = (len(training.test), len(points))
            if pool.classes:
                priors = np.bincount(training.y.astype(np.int64), shares, pool.classes)
                return Prediction(np.full((*size, pool.classes), priors))
            mean = shares @ training.y
            return Prediction(np.full(size, mean), figures={"df": np.ones(len(points))})

        return fit

    def linear_fits(self, pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
        unit = np.full((len(pool.x), 1), pool.trainable**-0.5)
        mean = FactoredSmoother(Factors(unit, unit[: pool.trainable]), np.ones(1))
        return (LinearFit(mean) for _ in points)

    def has_loo_shortcut(self, point: Point, standardize: bool) -> bool:
        return True

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        cells = 2 * shape.rows + test_rows * len(points) * max(shape.classes, 1)
        return Cost(1e-5 + 1e-9 * cells, 8 * cells)

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from sklearn.dummy import DummyClassifier, DummyRegressor

        return DummyClassifier() if shape.classes else DummyRegressor()
