"""The cubic smoothing spline of one feature, indexed by its effective degrees of freedom."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Array, Index, Matrix, Vector
from biasvar.core.estimators.base import (
    Cost,
    Estimator,
    Fit,
    LinearFit,
    Point,
    PointError,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.constant import Constant
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.solvers.spline_filter import REGISTER, flexibilities, smooth


class SmoothingSpline(Estimator):
    name = "smoothing_spline"
    description = "A natural cubic smoothing spline of one feature, with a knot at every input."
    parameters = {
        "df": Parameter(
            Annotated[float, Field(ge=2)],
            5.0,
            "Effective degrees of freedom: the trace of the smoother. 2 is a straight line.",
            simpler="lower",
            scale="log",
            bounds=(2, math.inf),
        )
    }
    linear_in_y = True

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        (places, place_of), dfs = _places(pool), _dfs(points)

        def fit(training: TrainingSet) -> Prediction:
            trained, tested = place_of[: pool.trainable], place_of[training.test]
            weights = _by_node(trained, training.counts, len(places))
            is_node = weights > 0
            if (knots := np.count_nonzero(is_node)) == 1:
                return Constant().prepare(pool, points)(training)
            mean = training.counts @ training.y / weights.sum()
            sums = _by_node(trained, training.counts * (training.y - mean), len(places))
            found = _flexibilities(places, weights, dfs)
            is_node[tested] = True
            nodes, order = np.flatnonzero(is_node), np.argsort(tested)
            read = (np.cumsum(is_node) - 1)[tested[order]]
            gaps, weights, sums = np.diff(places[nodes]), weights[nodes], sums[nodes]
            values = np.empty((len(tested), len(points)))
            for start in range(0, len(points), REGISTER):
                lanes = slice(start, start + REGISTER)
                values[order, lanes] = smooth(gaps, weights, found[lanes], sums, weights, read)[0]
            values += mean
            return Prediction(values, figures={"df": np.minimum(dfs, knots)})

        return fit

    def linear_fits(self, pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
        places, place_of = _places(pool)
        trained = place_of[: pool.trainable]
        weights, gaps = _by_node(trained, np.ones(len(trained)), len(places)), np.diff(places)
        if np.count_nonzero(weights) == 1:
            return Constant().linear_fits(pool, points)
        return (
            LinearFit(_SplineSmoother(gaps, weights, flexibility, trained, place_of))
            for flexibility in _flexibilities(places, weights, _dfs(points))
        )

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        knots = min(shape.fewest_rows, len(np.unique(x[:, 0])))
        highest = max(min(0.75 * knots, 20 + 2 * math.sqrt(knots), 200), 2)
        return {"df": np.unique(np.geomspace(2, highest, 20).round()).tolist()}

    def check(self, point: Point, shape: Shape) -> None:
        if shape.features != 1:
            raise PointError(
                "",
                f"a smoothing spline takes one numeric feature, and the data has {shape.features} "
                "once encoded; choose one in `features`, or use kernel_ridge",
            )
        if point["df"] > max(shape.fewest_rows, 2):
            raise PointError(
                "df", f"{point['df']:g} is more than the {shape.fewest_rows} training rows"
            )

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        nodes = shape.rows + test_rows
        registers = math.ceil(len(points) / REGISTER)
        seconds = 8e-5 + 8e-8 * nodes + registers * (2e-8 * nodes + 1.5e-7 * test_rows)
        return Cost(seconds, 8 * (12 * nodes + test_rows * (12 * REGISTER + len(points))) + 1e5)

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from biasvar.core.estimators.as_sklearn import NamedRegressor

        return NamedRegressor(self.name, dict(point), shape.standardize)


@dataclass(frozen=True, eq=False)
class _SplineSmoother:
    gaps: Vector
    weights: Vector
    flexibility: float
    trained: Index
    """The node of each trainable row."""
    outputs: Index
    """The node of each row."""

    def apply(self, y: Vector) -> Vector:
        return self._smooth(y)[0][self.outputs]

    def variance(self, noise_variance: Vector) -> Vector:
        return self._smooth(noise_variance)[1][self.outputs]

    def leverage(self) -> Vector:
        return self._smooth(np.zeros(len(self.trained)))[2][self.trained]

    def _smooth(self, by_row: Vector) -> tuple[Vector, Vector, Vector]:
        by_node = _by_node(self.trained, by_row, len(self.weights))
        flexibility, every = np.array([self.flexibility]), np.arange(len(by_node))
        found = smooth(self.gaps, self.weights, flexibility, by_node, by_node, every)
        return found[0][:, 0], found[1][:, 0], found[2][:, 0]


def _by_node(node_of: Index, by_row: Array, nodes: int) -> Vector:
    return np.bincount(node_of, by_row, nodes).astype(np.float64, copy=False)


def _places(pool: Pool) -> tuple[Vector, Index]:
    """The distinct inputs in order, and each row's place among them."""
    x = pool.x[:, 0]
    # Rescaling by a power of two is exact, and keeps cubes of the gaps within range.
    return np.unique(np.ldexp(x, -np.frexp(np.ptp(x))[1]), return_inverse=True)


def _dfs(points: Sequence[Point]) -> Vector:
    return np.array([point["df"] for point in points], dtype=np.float64)


def _flexibilities(places: Vector, weights: Vector, dfs: Vector) -> Vector:
    knots = np.flatnonzero(weights > 0)
    return flexibilities(np.diff(places[knots]), weights[knots], dfs)
