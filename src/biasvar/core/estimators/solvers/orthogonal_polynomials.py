"""Least-squares polynomials of every degree, from one basis that is orthogonal on the data."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from biasvar.core.arrays import Floats, Mask, Matrix, Vector
from biasvar.core.estimators.scaling import blocks
from biasvar.core.estimators.solvers.monomials import monomial_count, monomials, term_table
from biasvar.core.estimators.solvers.spectrum import (
    Components,
    centre_and_multiplier,
    principal_components,
    rank_tolerance,
    triangular_root,
)

# A polynomial of unit length that orthogonalising shrinks below this is zero on the data.
_VANISHED = 1e-11
# The Gram matrix gives a root that is good to 1e-12 while no column of R⁻¹ is longer than this.
_WELL_CONDITIONED = 100.0


def polynomial_fits(
    x: Matrix, counts: Vector, degrees: Sequence[int], standardize: bool
) -> Iterator[tuple[Components, Vector]]:
    """For each degree, components and gains that fit `x[: len(counts)]` with an intercept.

    All degrees that the data determines share their components. At any other, the fit is the one
    whose monomial coefficients have the least norm.
    """
    features, trainable, total = x.shape[1], len(counts), counts.sum()
    terms = term_table(features, max(degrees))
    values, coefficients = _single_feature_bases(x, counts, max(degrees))
    basis, expansions = terms.products(values).T, terms.expansions(coefficients)[1:]
    root, inverse = _root_and_inverse(basis[:trainable], counts)
    size = len(inverse)
    nested = Components(basis[:, :size] @ inverse, trainable, expansions[:, :size] @ inverse)
    for degree in degrees:
        width = monomial_count(features, degree)
        if width < size:
            yield nested, (np.arange(size) <= width).astype(np.float64)
            continue
        _, singular, right = np.linalg.svd(root[:, : width + 1], full_matrices=False)
        rank = np.count_nonzero(singular > singular[0] * rank_tolerance(total, width))
        least_norm = _least_norm(monomials(x, degree)[:, :width], counts, standardize)
        if least_norm is None or least_norm.values.shape[1] != rank:
            # The monomials have lost a dimension to rounding, so take the norm in this basis.
            change = right[:rank].T / singular[:rank]
            least_norm = Components(
                basis[:, : width + 1] @ change, trainable, expansions[:, : width + 1] @ change
            )
        yield least_norm, np.ones(rank)


def _least_norm(x: Matrix, counts: Vector, standardize: bool) -> Components | None:
    try:
        return principal_components(x, counts, True, standardize)[0]
    except OverflowError:
        return None


def _single_feature_bases(x: Matrix, counts: Vector, degree: int) -> tuple[Floats, Floats]:
    """Orthonormal polynomials in each feature, by Arnoldi's recurrence.

    Gives their values, (features, degree + 1, rows), and their coefficients, (features,
    degree + 1, degree + 1). Those past what a feature's distinct values allow are zero.
    """
    rows, trainable, shares = len(x), len(counts), counts / counts.sum()
    centre, multiplier = (v[:, None] for v in centre_and_multiplier(x, counts, True, True))
    scaled = (x.T - centre) * multiplier
    # Each polynomial is its values followed by its coefficients, which the same sums update.
    bases = np.zeros((x.shape[1], degree + 1, rows + degree + 1))
    bases[:, 0, : rows + 1] = 1.0
    for k in range(1, degree + 1):
        earlier, last, new = bases[:, :k], bases[:, k - 1], bases[:, k]
        np.multiply(scaled, last[:, :rows], out=new[:, :rows])
        new[:, rows + 1 :] = last[:, rows:-1] * multiplier
        new[:, rows:] -= last[:, rows:] * (centre * multiplier)
        for _ in range(2):  # The second pass removes what rounding left after the first.
            new -= np.vecmat(
                np.matvec(earlier[..., :trainable], new[:, :trainable] * shares), earlier
            )
        length = np.sqrt(new[:, :trainable] ** 2 @ shares)
        new /= np.where(length > _VANISHED, length, np.inf)[:, None]
    return bases[..., :rows], bases[..., rows:]


def _root_and_inverse(basis: Matrix, counts: Vector) -> tuple[Matrix, Matrix]:
    """R of the weighted basis, and the inverse of its largest leading block that has one."""
    weighted, total = basis * np.sqrt(counts)[:, None], counts.sum()
    rows, width = basis.shape
    unit = np.sqrt(total)
    try:
        root = cast(Matrix, np.linalg.cholesky(weighted.T @ weighted, upper=True))
        inverse = cast(Matrix, np.linalg.inv(root))
        if np.linalg.norm(inverse, axis=0).max() * unit < _WELL_CONDITIONED:
            return root, inverse
    except np.linalg.LinAlgError:
        pass
    root = triangular_root(weighted[block] for block in blocks(rows, width, least=4 * width))
    floor = 100 * unit * rank_tolerance(total, width)
    size = _leading(np.abs(root.diagonal()) > floor)
    inverse = cast(Matrix, np.linalg.inv(root[:size, :size]))
    size = _leading(np.abs(inverse).max(axis=0) * floor < 1)
    return root, inverse[:size, :size]


def _leading(holds: Mask) -> int:
    """How many entries hold before the first that does not."""
    return int(np.logical_and.accumulate(holds).sum())
