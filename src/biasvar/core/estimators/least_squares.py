"""Unpenalised least squares, on the features or on polynomials in them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import JsonValue

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.base import (
    Cost,
    Fit,
    LinearFit,
    Point,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.linear_model import (
    FIT_INTERCEPT,
    degree_of,
    degree_parameter,
    highest_degree,
    squared_norms,
)
from biasvar.core.estimators.point_groups import fit_in_groups, linear_fits_in_groups
from biasvar.core.estimators.ridge import RidgeModel
from biasvar.core.estimators.scaling import mean_and_variance
from biasvar.core.estimators.solvers.monomials import monomial_count, monomial_names
from biasvar.core.estimators.solvers.orthogonal_polynomials import polynomial_fits


class Linear(RidgeModel):
    name = "linear"
    description = "Ordinary least squares. Of several equal fits, the one of least norm."
    parameters = {"fit_intercept": FIT_INTERCEPT}


class Polynomial(RidgeModel):
    """Fitted in an orthogonal basis, which needs the intercept. Without it, on the monomials."""

    name = "polynomial"
    description = "A least-squares polynomial in the features, interactions included."
    parameters = {"degree": degree_parameter(2), "fit_intercept": FIT_INTERCEPT}

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        on_monomials = super().prepare

        def prepare_group(group: list[Point]) -> Fit:
            if _is_orthogonal(group) and not _has_safe_squares(pool.x, group):
                return _prepare(pool, group)
            return on_monomials(pool, group)

        return fit_in_groups(pool, points, ["fit_intercept"], prepare_group)

    def linear_fits(self, pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
        on_monomials = super().linear_fits

        def fit_group(group: list[Point]) -> Iterator[LinearFit]:
            return _linear_fits(pool, group) if _is_orthogonal(group) else on_monomials(pool, group)

        return linear_fits_in_groups(points, ["fit_intercept"], fit_group)

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        most_monomials = min(0.6 * shape.fewest_rows, 500, 2e7 / shape.rows)
        return {"degree": list(range(min(highest_degree(shape.features, most_monomials), 15) + 1))}

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        degree = max(map(degree_of, points))
        if degree <= 1:
            return super().cost(shape, test_rows, points)
        rows, width = shape.rows + test_rows, monomial_count(shape.features, degree) + 1
        seconds = (
            1e-4
            + degree * (2e-5 + rows * shape.features * (degree + 20) * 4e-10)
            + rows * width * (6e-9 + width * 8e-11)
            + width**2 * (3e-8 + min(width, shape.rows) * 3e-10)
        )
        if degree == 2:
            seconds = super().cost(shape, test_rows, points).seconds
        return Cost(seconds, 8 * (6 * rows * width + 10 * width**2 + 2 * test_rows * len(points)))

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        if not _is_orthogonal([point]):
            return super().to_sklearn(point, shape, seed)
        # `PolynomialFeatures` gives raw powers, which lose every digit at a high degree.
        from biasvar.core.estimators.as_sklearn import NamedRegressor

        return NamedRegressor(self.name, dict(point), shape.standardize)


def _is_orthogonal(group: Sequence[Point]) -> bool:
    return group[0]["fit_intercept"] and max(map(degree_of, group)) > 1


def _has_safe_squares(x: Matrix, group: Sequence[Point]) -> bool:
    """Whether the degree is 2 and no feature lies far from 0, so that raw monomials will do.

    They are several times as fast, above all on one-hot columns, where they are needed anyway.
    """
    if max(map(degree_of, group)) > 2:
        return False
    mean, variance = mean_and_variance(x, np.ones(len(x)))
    return bool(((mean**2 <= 1e6 * variance) | (variance == 0)).all())


def _linear_fits(pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
    degrees = [degree_of(point) for point in points]
    fits = polynomial_fits(pool.x, np.ones(pool.trainable), degrees, pool.standardize)
    for degree, (components, gain) in zip(degrees, fits, strict=True):
        yield components.linear_fit(gain, monomial_names(pool.names, degree))


def _prepare(pool: Pool, points: Sequence[Point]) -> Fit:
    degrees = [degree_of(point) for point in points]
    terms = monomial_names(pool.names, max(degrees))
    widths = [monomial_count(len(pool.names), degree) for degree in degrees]
    lacks_term = np.arange(len(terms))[:, None] >= widths

    def fit(training: TrainingSet) -> Prediction:
        rows = np.flatnonzero(training.counts)
        counts, y = training.counts[rows].astype(np.float64), training.y[rows]
        mean = counts @ y / counts.sum()
        x = pool.x[np.concatenate([rows, training.test])]
        values, df = np.empty((len(degrees), len(training.test))), np.empty(len(degrees))
        coefficients, projected = np.zeros(lacks_term.shape), None
        for g, (components, gain) in enumerate(
            polynomial_fits(x, counts, degrees, pool.standardize)
        ):
            if components is not projected:
                projected = components
                projections = (counts * (y - mean)) @ components.values[: len(rows)]
            kept = gain * projections
            values[g] = components.values[len(rows) :] @ kept
            coefficients[: widths[g], g] = components.coefficients[: widths[g]] @ kept
            df[g] = gain.sum()
        nonzero = (coefficients != 0).sum(axis=0, dtype=np.float64)
        figures = {"df": df, "coef_norm2": squared_norms(coefficients), "nonzero": nonzero}
        coefficients[lacks_term] = np.nan
        return Prediction(np.add(values.T, mean, order="C"), {}, None, figures, coefficients, terms)

    return fit
