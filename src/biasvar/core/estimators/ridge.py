"""Ridge regression: one factorisation of each training set serves every penalty."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import JsonValue

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.base import LinearFit, Point, Pool, Shape
from biasvar.core.estimators.linear_model import (
    DESIGN,
    FIT_INTERCEPT,
    LinearModel,
    Path,
    alpha_parameter,
    degree_of,
    degree_parameter,
    feature_variances,
    log_grid,
)
from biasvar.core.estimators.point_groups import linear_fits_in_groups
from biasvar.core.estimators.solvers.monomials import monomial_names, monomials
from biasvar.core.estimators.solvers.spectrum import principal_components, ridge_gain

if TYPE_CHECKING:
    from biasvar.core.estimators.solvers.design import Problem


def sklearn_ridge(alpha: float, fit_intercept: bool) -> Any:
    """scikit-learn's ridge fit, set up to keep the small singular values that it would drop."""
    from sklearn import linear_model

    if alpha == 0:
        return linear_model.LinearRegression(fit_intercept=fit_intercept, tol=1e-13)
    return linear_model.Ridge(alpha, fit_intercept=fit_intercept, solver="svd")


class RidgeModel(LinearModel):
    """Least squares with the penalty α‖θ‖², where a point without `alpha` has none."""

    linear_in_y = True

    def path_solver(self, points: Sequence[Point]) -> "Callable[[Problem], Path]":
        from biasvar.core.estimators.solvers.ridge_path import ridge_path

        alphas = np.array([_alpha_of(point) for point in points])

        def solve(problem: "Problem") -> Path:
            solutions, df = ridge_path(problem, alphas)
            varying = np.full(len(df), float(np.count_nonzero(problem.multiplier)))
            return Path(solutions, {"df": df, "nonzero": varying})

        return solve

    def linear_fits(self, pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
        x = monomials(pool.x, max(map(degree_of, points)))

        def fit_group(group: list[Point]) -> Iterator[LinearFit]:
            terms = monomial_names(pool.names, degree_of(group[0]))
            components, singular = principal_components(
                x[:, : len(terms)],
                np.ones(pool.trainable),
                group[0]["fit_intercept"],
                pool.standardize,
            )
            for point in group:
                yield components.linear_fit(ridge_gain(singular, _alpha_of(point)), terms)

        return linear_fits_in_groups(points, DESIGN, fit_group)

    def has_loo_shortcut(self, point: Point, standardize: bool) -> bool:
        # Rescaling without row i changes a penalty. Recentring changes a fit with no intercept.
        return not standardize or (_alpha_of(point) == 0 and point["fit_intercept"])

    def sklearn_model(self, point: Point) -> Any:
        return sklearn_ridge(_alpha_of(point), point["fit_intercept"])


class Ridge(RidgeModel):
    name = "ridge"
    description = "Least squares with an L2 penalty: ‖y − Xθ‖² + alpha·‖θ‖²."
    parameters = {
        "alpha": alpha_parameter(1.0, "The weight of the L2 penalty. 0 is least squares."),
        "degree": degree_parameter(1),
        "fit_intercept": FIT_INTERCEPT,
    }
    standardizes = True

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        # The best alpha is near σ²p/‖θ‖², whatever the rows. At the top, 1% of the fit is left.
        variances = feature_variances(shape, x)
        return {"alpha": log_grid(1e-3 * variances.min(), 100 * shape.rows * variances.max(), 3)}


def _alpha_of(point: Point) -> float:
    return float(point.get("alpha", 0.0))
