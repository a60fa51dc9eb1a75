"""Kernel ridge regression: one reduction of each kernel matrix serves every penalty."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Index, Matrix, Vector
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
from biasvar.core.estimators.linear_model import alpha_parameter, feature_variances, log_grid
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.point_groups import fit_in_groups, group_points, linear_fits_in_groups
from biasvar.core.estimators.scaling import Scaling, blocks, learn_scaling, with_scaler
from biasvar.core.estimators.smoothers import FactoredSmoother, Factors
from biasvar.core.estimators.solvers.shifted_systems import solve_shifted
from biasvar.core.estimators.solvers.spectrum import require_finite

MAX_ROWS = 10_000

_KERNEL = ("kernel", "gamma", "degree", "coef0")
# The share of the largest eigenvalue that rounding may add to any other.
_ROUNDING = 1e-14


class KernelRidge(Estimator):
    name = "kernel_ridge"
    description = "Ridge regression in the space of a kernel. It has no intercept."
    parameters = {
        "alpha": alpha_parameter(1.0, "The weight of the penalty. 0 interpolates."),
        "kernel": Parameter(
            Literal["rbf", "laplacian", "poly", "polynomial", "linear"],
            "rbf",
            "The kernel, as scikit-learn defines it.",
            scale="category",
        ),
        "gamma": Parameter(
            Annotated[float, Field(gt=0)] | None,
            None,
            "The kernel's inverse width, or the scale of a polynomial one. null is 1/features.",
            simpler="lower",
            scale="log",
            size=lambda gamma: gamma,
        ),
        "degree": Parameter(
            Annotated[int, Field(ge=1, le=100)],
            3,
            "The degree of the polynomial kernel.",
            simpler="lower",
            bounds=(1, 100),
        ),
        "coef0": Parameter(
            Annotated[float, Field(ge=0)], 1.0, "The constant term of the polynomial kernel."
        ),
    }
    standardizes = True
    linear_in_y = True

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        return fit_in_groups(pool, points, _KERNEL, lambda group: _prepare(pool, group))

    def linear_fits(self, pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
        return linear_fits_in_groups(points, _KERNEL, lambda group: _linear_fits(pool, group))

    def has_loo_shortcut(self, point: Point, standardize: bool) -> bool:
        return not standardize and point["alpha"] > 0

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        spread = feature_variances(shape, x).sum()
        # In one or two dimensions the rows lie close enough for a narrow kernel to be the best.
        lowest = 0.01 if shape.features <= 2 else 0.001
        return {
            "gamma": [float(f"{lowest * 10**step / spread:.2g}") for step in range(5)],
            "alpha": log_grid(1e-6, 100, per_decade=2),
        }

    def check(self, point: Point, shape: Shape) -> None:
        if shape.rows > MAX_ROWS:
            raise PointError(
                "",
                f"a kernel matrix takes memory in rows², so the limit is {MAX_ROWS:,} training "
                f"rows, and there are {shape.rows:,}; set `max_rows`, or use random_features",
            )

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        rows, kernels = shape.rows, len(group_points(points, _KERNEL))
        entries = rows * (rows + test_rows)
        each = 1e-4 + entries * (2.5e-9 + shape.features * 3e-11) + rows**3 * 2.5e-11
        each += (rows + test_rows) * shape.features * 1e-8
        # An eigendecomposition takes five matrices, and `linear_fits` two more with test rows.
        cells = 5 * rows**2 + 2 * entries + 2 * test_rows * len(points)
        cells += 5 * shape.features * (rows + min(test_rows, 256))
        return Cost(kernels * each + len(points) * entries * 5e-11, 8 * cells + 4e6)

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from sklearn import kernel_ridge

        return with_scaler(kernel_ridge.KernelRidge(**point), shape.standardize)


class _Kernel:
    """The kernel of `point` between any rows and the training rows `x`."""

    def __init__(self, point: Point, x: Matrix, counts: Index, standardize: bool) -> None:
        self.point, self.gamma = point, point["gamma"] or 1 / x.shape[1]
        mean, scale = learn_scaling(x, counts)
        # Distances do not depend on the origin, and about the mean they lose no digits.
        is_centred = standardize or point["kernel"] in ("rbf", "laplacian")
        self.scaling = Scaling(mean * is_centred, scale if standardize else np.ones_like(scale))
        self.training = self.scaling.apply(x)

    def __call__(self, x: Matrix) -> Matrix:
        """(rows of `x`, training rows)"""
        a, b, gamma = self.scaling.apply(x), self.training, self.gamma
        match self.point["kernel"]:
            case "rbf":
                # −γ‖a − b‖² as one product.
                a = np.column_stack([2 * gamma * a, -gamma * np.vecdot(a, a), np.ones(len(a))])
                b = np.column_stack([b, np.ones(len(b)), -gamma * np.vecdot(b, b)])
                return _decay(a @ b.T)
            case "laplacian":
                from scipy.spatial.distance import cdist

                return _decay(-gamma * cdist(a, b, "cityblock"))
            case "linear":
                return a @ b.T
        with np.errstate(over="ignore"):
            power: Matrix = (gamma * a @ b.T + self.point["coef0"]) ** self.point["degree"]
        return power


def _decay(exponents: Matrix) -> Matrix:
    """exp in place. The floor keeps products of entries clear of slow subnormal numbers."""
    return np.exp(np.clip(exponents, -200.0, 0.0, out=exponents), out=exponents)


def _prepare(pool: Pool, points: Sequence[Point]) -> Fit:
    alphas = np.array([point["alpha"] for point in points], dtype=np.float64)

    def fit(training: TrainingSet) -> Prediction:
        # With W the counts, the dual coefficients are √W (√W K √W + αI)⁻¹ √W y.
        rows = np.flatnonzero(training.counts)
        x, roots = pool.x[rows], np.sqrt(training.counts[rows])
        kernel = _Kernel(points[0], x, training.counts[rows], pool.standardize)
        bordered = np.zeros((len(rows) + 1,) * 2)
        targets, matrix = bordered[0, 1:], bordered[1:, 1:]
        np.multiply(roots, training.y[rows], out=targets)
        for block in blocks(len(rows), len(rows)):
            np.multiply(kernel(x[block]), roots[block, None] * roots, out=matrix[block])
        require_finite(matrix.diagonal())
        dual, df, condition = solve_shifted(bordered, alphas)
        # A penalty that is lost in the rounding of a singular kernel needs the pseudo-inverse.
        if alphas.min() <= 100 * _ROUNDING * matrix.trace() and condition > 0.01 / _ROUNDING:
            eigenvalues, vectors = _eigenpairs(matrix)
            gains = _pseudo_inverse(eigenvalues, alphas[:, None]).T
            dual, df = vectors @ (gains * (targets @ vectors)[:, None]), eigenvalues @ gains
        dual = roots[:, None] * dual
        values = np.empty((len(training.test), len(alphas)))
        for block in blocks(len(values), len(rows)):
            np.dot(kernel(pool.x[training.test[block]]), dual, out=values[block])
        return Prediction(values, figures={"df": df})

    return fit


def _linear_fits(pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
    x, once = pool.x[: pool.trainable], np.ones(pool.trainable, dtype=np.int64)
    kernel = _Kernel(points[0], x, once, pool.standardize)
    eigenvalues, vectors = _eigenpairs(kernel(x))
    left = np.vstack([vectors * eigenvalues, kernel(pool.x[pool.trainable :]) @ vectors])
    factors = Factors(left, vectors)
    for point in points:
        yield LinearFit(FactoredSmoother(factors, _pseudo_inverse(eigenvalues, point["alpha"])))


def _eigenpairs(matrix: Matrix) -> tuple[Vector, Matrix]:
    require_finite(matrix.diagonal())
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return np.maximum(eigenvalues, 0.0), vectors


def _pseudo_inverse(eigenvalues: Vector, alpha: float | Matrix) -> Matrix:
    """1/(λ + α), or 0 where that sum is only rounding."""
    shifted = eigenvalues + alpha
    return 1 / np.where(shifted > _ROUNDING * eigenvalues[-1], shifted, np.inf)
