"""Ridge and minimum-norm least squares by QR and SVD, which suit any condition number.

Nothing here is compiled, so an exact decomposition starts without numba.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.base import LinearFit
from biasvar.core.estimators.scaling import EPSILON, blocks, is_constant, mean_and_variance
from biasvar.core.estimators.smoothers import FactoredSmoother, Factors

TOO_LARGE = "the data or its powers are too large to square; rescale it, or lower the degree"

# Past this ratio of column lengths, the usual SVD loses the digits of the short columns.
_GRADED = 1e4
# How much larger than they need be the terms of a prediction may grow.
_CANCELLING = 1e6


class Spectrum(NamedTuple):
    """A matrix A = U diag(s) Vᵀ, without the singular values that are only rounding."""

    left: Matrix
    """U, (rows, rank)."""
    singular: Vector
    """s, (rank,)."""
    inverse: Matrix
    """V diag(1/s), (columns, rank), so that A · inverse = U."""

    def rescaled(self, lengths: Vector) -> "Spectrum":
        """The spectrum of A diag(lengths). Columns of zeros have length 0."""
        used = lengths[lengths > 0]
        if not len(self.singular):
            return self
        inverse = _divide(self.inverse, lengths[:, None])
        if used.max() <= used.min() * (1 + 1e-12):
            return Spectrum(self.left, self.singular * used[0], inverse)
        root = (self.inverse * self.singular**2).T * lengths
        if used.max() <= used.min() * _GRADED:
            right, singular, rotation = np.linalg.svd(root.T, full_matrices=False)
        else:
            right, singular, rotation = _jacobi_svd(root.T)
        least_norm = right / singular * (lengths > 0)[:, None]
        # One step of refinement, so that A · inverse = U holds whatever the lengths are.
        least_norm += inverse @ (rotation.T - root @ least_norm)
        # Collinear long columns can stand in for a far shorter one by cancelling to rounding error.
        # That has less norm only on paper, so there keep the least norm at equal lengths.
        even = inverse @ rotation.T
        cancels = lengths @ np.abs(least_norm) > _CANCELLING * lengths @ np.abs(even)
        least_norm[:, cancels] = even[:, cancels]
        return Spectrum(self.left @ rotation.T, singular, least_norm)


def rank_tolerance(rows: float, columns: int) -> float:
    """The share of the largest singular value below which another is taken for zero."""
    return max(rows, columns, 32) * EPSILON


def spectrum_of(root: Matrix, rows: float, centre: Vector) -> Spectrum:
    """Of `root`, which stands for a table of so many `rows`, less `centre`.

    The rank is judged with all columns at length 1, so that no unit of measure can hide one.
    """
    lengths = np.linalg.norm(root, axis=0)
    left, singular, right = np.linalg.svd(_divide(root, lengths), full_matrices=False)
    # The data was rounded before it was centred, so that kelvins are not quite degrees Celsius.
    rounding = EPSILON * np.abs(right) @ _divide(np.abs(centre) * np.sqrt(rows), lengths)
    kept = singular > rounding + singular[:1] * rank_tolerance(rows, root.shape[1])
    return Spectrum(left[:, kept], singular[kept], right[kept].T / singular[kept]).rescaled(lengths)


def triangular_root(parts: Iterable[Matrix]) -> Matrix:
    """R of the QR factorisation of `parts` stacked, holding one of them at a time."""
    root = np.empty((0, 0))
    for part in parts:
        root = cast(Matrix, np.linalg.qr(np.vstack([root, part]) if len(root) else part, mode="r"))
    return root


def ridge_gain(singular: Vector, alpha: float | Matrix) -> Matrix:
    """s²/(s² + α): the share of each component that a ridge fit keeps."""
    return 1 / (1 + alpha / singular / singular)


def require_finite(squares: Vector) -> None:
    if not np.isfinite(squares).all():
        raise OverflowError(TOO_LARGE)


def centre_and_multiplier(
    x: Matrix, counts: Vector, fit_intercept: bool, standardize: bool
) -> tuple[Vector, Vector]:
    """What to take from each column and then multiply it by. A constant column gets 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean, variance = mean_and_variance(x, counts)
        require_finite(variance + mean**2)
    if not (fit_intercept or standardize):
        return np.zeros_like(mean), np.ones_like(mean)
    varies = np.where(is_constant(mean, variance, counts.sum()), 0.0, 1.0)
    return mean, _divide(varies, np.sqrt(variance)) if standardize else varies


@dataclass(frozen=True, eq=False)
class Components:
    """Functions of the inputs that are orthonormal over a training set.

    A fit is the sum of the targets' projections on them, each times a gain.
    """

    values: Matrix
    """(rows, components), training rows first."""
    trainable: int
    coefficients: Matrix
    """(terms, components)"""

    @cached_property
    def factors(self) -> Factors:
        return Factors(self.values, self.values[: self.trainable])

    def linear_fit(self, gain: Vector, terms: tuple[str, ...]) -> LinearFit:
        coefficients = Factors(self.coefficients[: len(terms)], self.factors.right)
        return LinearFit(
            FactoredSmoother(self.factors, gain), FactoredSmoother(coefficients, gain), terms
        )


def principal_components(
    x: Matrix, counts: Vector, fit_intercept: bool, standardize: bool
) -> tuple[Components, Vector]:
    """Those of `x[: len(counts)]` and their singular values. The intercept's is infinite."""
    centre, multiplier = centre_and_multiplier(x, counts, fit_intercept, standardize)
    total, width = counts.sum(), x.shape[1]

    def weighted(block: slice) -> Matrix:
        weights = np.sqrt(counts[block, None])
        return np.hstack([weights, (x[block] - centre) * multiplier * weights])

    root = triangular_root(map(weighted, blocks(len(counts), width, least=4 * width)))
    if fit_intercept or standardize:
        # The column of ones takes up what the rounding of `centre` left of the means.
        remainder, root = root[0, 1:] / root[0, 0], root[1:]
    else:
        remainder = np.zeros(width)
    _, singular, inverse = spectrum_of(root[:, 1:], total, centre * multiplier)
    offset = -remainder @ inverse
    coefficients = multiplier[:, None] * inverse
    if fit_intercept:
        singular, offset = np.append(np.inf, singular), np.append(total**-0.5, offset)
        coefficients = np.hstack([np.zeros((width, 1)), coefficients])
    values = np.empty((len(x), len(singular)))
    for block in blocks(*x.shape):
        values[block] = (x[block] - centre) @ coefficients + offset
    return Components(values, len(counts), coefficients), singular


def _divide(numerator: Matrix, denominator: Matrix) -> Matrix:
    """The quotient, or 0 where the denominator is."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _jacobi_svd(tall: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """An SVD whose accuracy does not depend on the scales of rows and columns."""
    from scipy.linalg.lapack import dgejsv

    # In LAPACK's terms: JOBA = F (rows and columns are scaled), and JOBR = JOBP = N.
    singular, left, right, scale, _, status = dgejsv(tall, joba=2, jobr=0, jobp=0)
    if status:
        raise np.linalg.LinAlgError("the singular value decomposition did not converge")
    return left, singular * (scale[0] / scale[1]), right.T
