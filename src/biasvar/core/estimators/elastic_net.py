"""The lasso and the elastic net: one Gram matrix, and a path from the largest penalty down."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pydantic import JsonValue

from biasvar.core.arrays import Mask, Matrix, Vector
from biasvar.core.estimators.base import Cost, Point, Shape
from biasvar.core.estimators.linear_model import (
    FIT_INTERCEPT,
    LinearModel,
    Path,
    alpha_parameter,
    degree_parameter,
    feature_variances,
    l1_ratio_parameter,
    least_squares_cost,
    log_grid,
)
from biasvar.core.estimators.ridge import sklearn_ridge
from biasvar.core.estimators.scaling import learn_scaling
from biasvar.core.estimators.solvers.active_set import solve_gram, solve_rows
from biasvar.core.estimators.solvers.design import Problem
from biasvar.core.estimators.solvers.ridge_path import ridge_path

_ALPHA = alpha_parameter(1.0, "The weight of the penalty. 0 is least squares.")


class SparseModel(LinearModel):
    """Least squares with an L1 penalty, and an L2 one where a point has `l1_ratio`."""

    standardizes = True

    def path_solver(self, points: Sequence[Point]) -> Callable[[Problem], Path]:
        alphas = np.array([point["alpha"] for point in points], dtype=np.float64)
        ratios = np.array([_l1_ratio_of(point) for point in points])
        l1, l2 = alphas * ratios, alphas * (1 - ratios)
        dense = np.flatnonzero(l1 == 0)
        sparse = np.array([g for g in np.lexsort((-alphas, ratios)) if l1[g] > 0], dtype=np.int64)
        path_l1, path_l2 = l1[sparse], l2[sparse]

        def solve(problem: Problem) -> Path:
            solutions = np.empty((len(points), problem.design.width))
            not_converged = np.zeros(len(points), dtype=np.bool_)
            solutions[sparse], not_converged[sparse] = _sparse_path(
                problem, problem.total * path_l1, problem.total * path_l2
            )
            nonzero = (solutions != 0).sum(axis=1, dtype=np.float64)
            # The lasso's count of coefficients is an unbiased estimate of its degrees of freedom.
            df = np.where(l2 == 0, nonzero + problem.design.fit_intercept, np.nan)
            if len(dense):
                ridge, df[dense] = ridge_path(problem, problem.total * l2[dense])
                solutions[dense], nonzero[dense] = ridge.T, np.count_nonzero(problem.multiplier)
            return Path(solutions.T, {"df": df, "nonzero": nonzero}, not_converged)

        return solve

    def path_cost(self, rows: int, width: int, test_rows: int, points: Sequence[Point]) -> Cost:
        seconds, memory = least_squares_cost(rows, width, test_rows, len(points))
        active = min(rows, width)
        refactored = sum(_l1_ratio_of(point) < 1 for point in points)
        seconds += (active + len(points)) * active * (width + 50) * 3e-10
        # An L2 part lets more coefficients be active than there are rows.
        active = min(4 * rows, width)
        seconds += refactored * active**2 * (active + 200) * 1e-11
        return Cost(seconds, memory + 16 * width**2)

    def sklearn_model(self, point: Point) -> Any:
        from sklearn import linear_model

        alpha, ratio = point["alpha"], _l1_ratio_of(point)
        if alpha == 0:
            return sklearn_ridge(0.0, point["fit_intercept"])
        options = {"fit_intercept": point["fit_intercept"], "tol": 1e-10, "max_iter": 100_000}
        if ratio == 1:
            return linear_model.Lasso(alpha, **options)
        return linear_model.ElasticNet(alpha, l1_ratio=ratio, **options)


class Lasso(SparseModel):
    name = "lasso"
    description = "Least squares with an L1 penalty: ‖y − Xθ‖²/(2n) + alpha·‖θ‖₁."
    parameters = {
        "alpha": _ALPHA,
        "degree": degree_parameter(1),
        "fit_intercept": FIT_INTERCEPT,
    }

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        return {"alpha": log_grid(*_l1_range(shape, x, y), per_decade=6)}


class ElasticNet(SparseModel):
    name = "elastic_net"
    description = (
        "Least squares with both penalties: "
        "‖y − Xθ‖²/(2n) + alpha·(l1_ratio·‖θ‖₁ + (1 − l1_ratio)·‖θ‖²/2)."
    )
    parameters = {
        "alpha": _ALPHA,
        "l1_ratio": l1_ratio_parameter(0.5),
        "degree": degree_parameter(1),
        "fit_intercept": FIT_INTERCEPT,
    }

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        low, high = _l1_range(shape, x, y)
        # The L2 part does not scale with y, so the grid also reaches where that is negligible.
        low = min(low, 1e-2 * feature_variances(shape, x).min() / shape.rows)
        return {"alpha": log_grid(low, 2 * high, per_decade=4)}


def _l1_ratio_of(point: Point) -> float:
    return float(point.get("l1_ratio", 1.0))


def _l1_range(shape: Shape, x: Matrix, y: Vector) -> tuple[float, float]:
    """From a negligible L1 penalty to twice the one at which every coefficient is zero."""
    scaling = learn_scaling(x, np.ones(len(x), dtype=np.int64))
    centred = scaling.apply(x) if shape.standardize else x - scaling.mean
    spreads, spread_y = np.sqrt(feature_variances(shape, x)), float(y.std()) or 1.0
    # Chance alone gives covariances of this size, and monomials may covary where features do not.
    least = spread_y * spreads.max() / np.sqrt(shape.rows)
    high = 2 * max(np.abs((y - y.mean()) @ centred).max() / len(x), least)
    return 1e-3 * spread_y * spreads.min() / np.sqrt(shape.rows), high


def _sparse_path(problem: Problem, l1: Vector, l2: Vector) -> tuple[Matrix, Mask]:
    if problem.is_wide:
        return solve_rows(problem.root[:, 1:], problem.root[:, 0], l1, l2)
    return solve_gram(
        problem.gram[1:, 1:], problem.gram[0, 1:], l1, l2, np.zeros(problem.design.width)
    )
