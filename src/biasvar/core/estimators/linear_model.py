"""What the estimators that are linear in their features, or in monomials of them, share."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Mask, Matrix, Vector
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
from biasvar.core.estimators.point_groups import fit_in_groups, group_points
from biasvar.core.estimators.scaling import is_constant, with_scaler
from biasvar.core.estimators.solvers.monomials import monomial_count, monomial_names, monomials

if TYPE_CHECKING:
    from biasvar.core.estimators.solvers.design import Problem

MAX_DEGREE = 100
MAX_MONOMIALS = 5_000

FIT_INTERCEPT = Parameter(
    bool, True, "Whether to fit an intercept. It is never penalised.", "lower", "category"
)
DESIGN = ("degree", "fit_intercept")
"""The parameters that decide a fit's columns."""


def degree_parameter(default: int) -> Parameter:
    return Parameter(
        Annotated[int, Field(ge=0, le=MAX_DEGREE)],
        default,
        "The highest total degree of the monomials, interactions included.",
        simpler="lower",
        bounds=(0, MAX_DEGREE),
    )


def alpha_parameter(default: float, description: str) -> Parameter:
    values = Annotated[float, Field(ge=0)]
    return Parameter(values, default, description, "higher", "log", bounds=(0, math.inf))


def l1_ratio_parameter(default: float) -> Parameter:
    description = "The share of the penalty that is L1: 0 is ridge and 1 is lasso."
    values = Annotated[float, Field(ge=0, le=1)]
    return Parameter(values, default, description, simpler="higher", bounds=(0, 1))


def log_grid(low: float, high: float, per_decade: int) -> list[JsonValue]:
    """Round values that span `low` to `high`, spaced more widely if they would be over 40."""
    step = max(1 / per_decade, math.log10(high / low) / 38)
    powers = range(math.floor(math.log10(low) / step), math.ceil(math.log10(high) / step) + 1)
    return [float(f"{10 ** (power * step):.3g}") for power in powers]


def feature_variances(shape: Shape, x: Matrix) -> Vector:
    """The variance of each feature that varies, as a fit sees it. There is at least one."""
    variances: Vector = x.var(axis=0)
    variances = variances[~is_constant(x.mean(axis=0), variances, len(x))]
    return np.ones(max(len(variances), 1)) if shape.standardize or not len(variances) else variances


def squared_norms(coefficients: Matrix) -> Vector:
    """‖θ‖² of each column."""
    norms: Vector = np.vecdot(coefficients.T, coefficients.T)
    return norms


def least_squares_cost(rows: int, width: int, test_rows: int, points: int) -> Cost:
    """The price of a ridge path, without that of the table that it reads."""
    small = min(rows, width)
    seconds = (
        4e-5
        + (rows + test_rows) * (width + 6) * 6e-10
        + rows * width * small * 1.5e-11
        + small**3 * 1e-10
        + (test_rows + small) * (width + 10) * points * 4e-11
    )
    return Cost(seconds, 8 * (rows + 12 * small * width + (test_rows + 3 * width) * points) + 2e6)


class Path(NamedTuple):
    """The fits of one group of grid points to one training set."""

    solutions: Matrix
    """(width, G), for the scaled columns."""
    figures: dict[str, Vector]
    not_converged: Mask | None = None


class LinearModel(Estimator):
    """Penalised least squares on monomials. A subclass says how to solve for the penalties."""

    @abstractmethod
    def path_solver(self, points: Sequence[Point]) -> "Callable[[Problem], Path]":
        """What solves one training set for `points`, which share their columns."""

    @abstractmethod
    def sklearn_model(self, point: Point) -> Any:
        """The last step of `to_sklearn`'s pipeline."""

    def path_cost(self, rows: int, width: int, test_rows: int, points: Sequence[Point]) -> Cost:
        return least_squares_cost(rows, width, test_rows, len(points))

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        # Imported here because it loads numba, which `linear_fits` does without.
        from biasvar.core.estimators.solvers.design import Design, Problem

        x = monomials(pool.x, max(map(degree_of, points)))

        def prepare_group(group: list[Point]) -> Fit:
            terms = monomial_names(pool.names, degree_of(group[0]))
            design = Design(x, len(terms), group[0]["fit_intercept"], pool.standardize)
            solve = self.path_solver(group)

            def fit(training: TrainingSet) -> Prediction:
                problem = Problem(design, training)
                solutions, figures, not_converged = solve(problem)
                values, coefficients = problem.predict(solutions)
                figures["coef_norm2"] = squared_norms(coefficients)
                return Prediction(values, {}, not_converged, figures, coefficients, terms)

            return fit

        return fit_in_groups(pool, points, DESIGN, prepare_group)

    def check(self, point: Point, shape: Shape) -> None:
        degree = degree_of(point)
        count = monomial_count(shape.features, degree)
        if degree > 1 and count > MAX_MONOMIALS:
            highest = highest_degree(shape.features, MAX_MONOMIALS)
            raise PointError(
                "degree",
                f"degree {degree} in {shape.features} features gives more than the limit of "
                f"{MAX_MONOMIALS:,} monomials; use degree {highest} at most, or fewer features",
            )

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        costs = [
            self.path_cost(
                shape.rows, monomial_count(shape.features, degree_of(group[0])), test_rows, group
            )
            for _, group in group_points(points, DESIGN)
        ]
        degree = max(map(degree_of, points))
        table = (shape.rows + test_rows) * monomial_count(shape.features, degree) * (degree > 1)
        merged = 2 * test_rows * len(points) * (len(costs) > 1)
        memory = max(cost.memory_bytes for cost in costs) + 8 * (table + merged)
        return Cost(sum(cost.seconds for cost in costs), memory)

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from sklearn.dummy import DummyRegressor
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import PolynomialFeatures

        degree = degree_of(point)
        if degree == 0:
            strategy = "mean" if point["fit_intercept"] else "constant"
            return DummyRegressor(strategy=strategy, constant=0.0)
        model = with_scaler(self.sklearn_model(point), shape.standardize)
        if degree == 1:
            return model
        return make_pipeline(PolynomialFeatures(degree, include_bias=False), model)


def degree_of(point: Point) -> int:
    return int(point.get("degree", 1))


def highest_degree(features: int, most_monomials: float) -> int:
    """The highest degree, and at least 1, that gives no more monomials than that."""
    degrees = range(2, MAX_DEGREE + 1)
    return 1 + sum(monomial_count(features, degree) <= most_monomials for degree in degrees)
