"""Solves (M + αI)u = b for many α from one reduction of M to tridiagonal form.

That reduction is the first fifth of an eigendecomposition, and each α then costs O(size²).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dormqr, dpotrf, dsytrd, dtrtri

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.jit import kernel

_LAPACK_BLOCK = 32


class Solutions(NamedTuple):
    values: Matrix
    """u, (size, G)."""
    df: Vector
    """tr M(M + αI)⁻¹, (G,)."""
    condition: float
    """A bound on the largest condition number. It is infinite if a system is singular."""


def solve_shifted(bordered: Matrix, alphas: Vector) -> Solutions:
    """`bordered` is [[·, bᵀ], [b, M]], where M is positive semi-definite.

    With b as the border, the first reflection turns it into a multiple of the first unit vector.
    """
    size = len(bordered) - 1
    if len(alphas) <= 2 and size >= 16:
        return _solve_each(bordered[1:, 1:], bordered[0, 1:], alphas)
    reflectors, diagonal, beside, scales, _ = dsytrd(
        bordered.T, lower=1, lwork=_LAPACK_BLOCK * len(bordered)
    )
    rotated, df, condition = _solve_tridiagonal(diagonal, beside, alphas)
    # Given room, LAPACK works in blocks, which pays only on large systems.
    room = len(alphas) if size < 128 else _LAPACK_BLOCK * len(alphas) + 65 * 64
    values = dormqr("R", "T", reflectors[1:, :-1], scales, rotated.T, room, overwrite_c=1)[0]
    return Solutions(values.T, df, condition)


def _solve_each(matrix: Matrix, targets: Vector, alphas: Vector) -> Solutions:
    """By Cholesky factors, two of which cost less than the reduction."""
    size = len(matrix)
    values, traces = np.zeros((size, len(alphas))), np.zeros(len(alphas))
    for g, alpha in enumerate(alphas):
        shifted = matrix.copy()
        shifted.ravel()[:: size + 1] += alpha
        factor, failed = dpotrf(shifted.T, lower=1, overwrite_a=1)
        if failed:
            return Solutions(values, traces, np.inf)
        inverse = dtrtri(factor, lower=1, overwrite_c=1)[0]
        values[:, g], traces[g] = inverse @ targets @ inverse, np.vdot(inverse.T, inverse.T)
    norm = np.sqrt(np.einsum("ij,ij->", matrix, matrix))
    return Solutions(values, np.maximum(size - alphas * traces, 0.0), norm * traces.max())


@kernel
def _solve_tridiagonal(
    diagonal: Vector, beside: Vector, alphas: Vector
) -> tuple[Matrix, Vector, float]:
    """Eliminates from the last row up. tr (M + αI)⁻¹ is the derivative of Σ log pivot by α."""
    size, points = len(beside), len(alphas)
    solution = np.zeros((size + 1, points))
    slope, trace = np.zeros(points), np.zeros(points)
    norm = 0.0
    for i in range(size - 1, -1, -1):
        coupling = beside[i + 1] if i + 1 < size else 0.0
        norm = max(norm, diagonal[i + 1] + 2 * abs(coupling))
        for g in range(points):
            ratio = coupling * solution[i + 1, g]
            pivot = diagonal[i + 1] + alphas[g] - coupling * ratio
            solution[i, g] = 1 / pivot
            slope[g] = 1 + ratio**2 * slope[g]
            trace[g] += slope[g] * solution[i, g] if pivot > 0 else np.inf
    for i in range(size):
        for g in range(points):
            solution[i, g] *= -beside[i] * solution[i - 1, g] if i else beside[0]
    df, condition = np.empty(points), 0.0
    for g in range(points):
        df[g] = max(size - alphas[g] * trace[g], 0.0)
        condition = max(condition, norm * trace[g]) if trace[g] < np.inf else np.inf
    return solution[:size], df, condition
