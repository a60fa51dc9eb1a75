"""Estimators of the mean and the variance of normal data.

A row of the pool is one observation: which coordinate it observes, and the known σ. The rows to
predict are the coordinates.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.errors import BiasvarError
from biasvar.core.estimators.base import (
    Cost,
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
from biasvar.core.spec import Number


class _NormalEstimator(Estimator):
    """In its `Shape`, `rows` are the observations of each of `features` coordinates."""

    @abstractmethod
    def estimate(self, observations: Matrix, sd: float, point: Point) -> Vector:
        """One estimate for each column of `observations`, of shape (n, coordinates)."""

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        coordinates, sd = len(pool.x) - pool.trainable, float(pool.x[0, 1])

        def fit(training: TrainingSet) -> Prediction:
            observations = training.y.reshape(-1, coordinates)
            estimates = np.column_stack([self.estimate(observations, sd, p) for p in points])
            return Prediction(estimates[training.test - pool.trainable])

        return fit

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        size = shape.rows * shape.features
        return Cost(len(points) * (1.5e-5 + 3e-9 * size), 40.0 * size)

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        raise BiasvarError(f"{self.name} estimates a parameter, and has no scikit-learn model")


class SampleVariance(_NormalEstimator):
    name = "sample_variance"
    description = "The sum of squares about the sample mean, over n − ddof."
    estimand = "variance"
    parameters = {
        "ddof": Parameter(Number, 1, "The divisor is n − ddof.", simpler="lower"),
    }

    def estimate(self, observations: Matrix, sd: float, point: Point) -> Vector:
        squares = ((observations - observations.mean(axis=0)) ** 2).sum(axis=0)
        return np.asarray(squares / (len(observations) - point["ddof"]))

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        return {"ddof": [ddof for ddof in range(-4, 3) if ddof < shape.rows]}

    def check(self, point: Point, shape: Shape) -> None:
        if shape.rows < 2:
            raise PointError("", "a sample variance needs 2 observations or more; set `data.n`")
        if point["ddof"] >= shape.rows:
            raise PointError("ddof", f"this must be less than the {shape.rows} observations")


class NormalMean(_NormalEstimator):
    name = "normal_mean"
    description = "The sample mean, or its James–Stein shrinkage with σ known."
    estimand = "mean"
    parameters = {
        "shrinkage": Parameter(
            Literal["none", "james_stein", "positive_part"],
            "none",
            "`james_stein` multiplies by 1 − (p − 2)σ²/(n‖ȳ − toward‖²), and `positive_part`"
            " stops that factor at 0.",
            scale="category",
        ),
        "toward": Parameter(
            Number | Annotated[list[Number], Field(min_length=1)],
            0.0,
            "The point to shrink toward: one number, or one for each mean.",
        ),
    }

    def estimate(self, observations: Matrix, sd: float, point: Point) -> Vector:
        n, p = observations.shape
        mean: Vector = observations.mean(axis=0)
        if point["shrinkage"] == "none":
            return mean
        away = mean - point["toward"]
        factor = 1.0 - (p - 2) * sd**2 / (n * (away @ away))
        if point["shrinkage"] == "positive_part":
            factor = max(factor, 0.0)
        return np.asarray(point["toward"] + factor * away)

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        if shape.features < 3:
            return {}
        return {"shrinkage": ["none", "james_stein", "positive_part"]}

    def check(self, point: Point, shape: Shape) -> None:
        if point["shrinkage"] != "none" and shape.features < 3:
            detail = f"shrinkage needs 3 means or more, and `data.mean` has {shape.features}"
            raise PointError("shrinkage", detail)
        if isinstance(point["toward"], list) and len(point["toward"]) != shape.features:
            raise PointError(
                "toward", f"give one number, or one for each of {shape.features} means"
            )
