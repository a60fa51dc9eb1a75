"""Ridge fits for many penalties, by the fastest route that the conditioning allows."""

import numpy as np
from scipy.linalg.lapack import dgels, dpotrs, dpstrf

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.solvers.design import Problem
from biasvar.core.estimators.solvers.shifted_systems import solve_shifted
from biasvar.core.estimators.solvers.spectrum import (
    Spectrum,
    rank_tolerance,
    ridge_gain,
    spectrum_of,
)

# A Gram matrix of this condition number still leaves eight digits in the coefficients.
GRAM_CONDITION = 1e8
# Past this ratio of column lengths, rounding in a short column can pass for part of a dependence.
_MOST_GRADED = 1e5


def ridge_path(problem: Problem, alphas: Vector) -> tuple[Matrix, Vector]:
    """The θ that minimise ‖b − Aθ‖² + α‖θ‖², (width, G), and tr H of each with the intercept."""
    solutions, df = (
        _by_shifts(problem, alphas) or _by_pivots(problem, alphas) or _by_spectrum(problem, alphas)
    )
    return solutions, df + problem.design.fit_intercept


def _by_shifts(problem: Problem, alphas: Vector) -> tuple[Matrix, Vector] | None:
    if problem.is_wide:
        # The dual form: θ = Aᵀ(AAᵀ + αI)⁻¹b.
        targets, inputs = problem.root[:, 0], problem.root[:, 1:]
        bordered = np.zeros((len(targets) + 1,) * 2)
        bordered[0, 1:], bordered[1:, 1:] = targets, inputs @ inputs.T
    else:
        bordered = problem.gram
    if len(bordered) == 1:
        return np.zeros((problem.design.width, len(alphas))), np.zeros(len(alphas))
    values, df, condition = solve_shifted(bordered, alphas)
    if condition > GRAM_CONDITION:
        return None
    return inputs.T @ values if problem.is_wide else values, df


def _by_pivots(problem: Problem, alphas: Vector) -> tuple[Matrix, Vector] | None:
    """Least squares on independent columns, less its part along the others' exact dependences."""
    if problem.is_wide or alphas.any():
        return None
    lengths, divisor, gram = _at_unit_lengths(problem)
    if not 0 < lengths.max() <= _MOST_GRADED * divisor.min():
        return None
    factor, pivots, rank, _ = dpstrf(gram, len(gram) / GRAM_CONDITION, lower=1)
    kept, dependent = pivots[:rank] - 1, pivots[rank:] - 1
    # Column 0 is the fit to b. Each other is the fit to a dependent column, less that column.
    fits = np.zeros((len(gram), 1 + len(dependent)))
    targets = np.column_stack([problem.gram[0, 1:] / divisor, gram[dependent].T])
    fits[kept] = dpotrs(factor[:rank, :rank], targets[kept], lower=1)[0]
    fits /= divisor[:, None]
    solution, null = fits[:, :1], fits[:, 1:]
    if len(dependent):
        null[dependent] = -np.diag(1 / np.where(lengths > 0, lengths, 1.0)[dependent])
        if not _are_null(problem, null, np.sqrt(rank)):
            return None
        solution = solution - null @ dgels(null, solution)[1][: len(dependent)]
    return solution.repeat(len(alphas), axis=1), np.full(len(alphas), float(rank))


def _by_spectrum(problem: Problem, alphas: Vector) -> tuple[Matrix, Vector]:
    spectrum, targets = _gram_spectrum(problem) or _root_spectrum(problem)
    gains = ridge_gain(spectrum.singular, alphas[:, None])
    return spectrum.inverse @ (gains * (targets @ spectrum.left)).T, gains.sum(axis=1)


def _root_spectrum(problem: Problem) -> tuple[Spectrum, Vector]:
    centre = problem.centre[1:] * problem.multiplier
    return spectrum_of(problem.root[:, 1:], problem.total, centre), problem.root[:, 0]


def _gram_spectrum(problem: Problem) -> tuple[Spectrum, Vector] | None:
    """The spectrum and b in its rows' terms, if only units and exact collinearity were at fault.

    That is the usual case on real tables, whose one-hot columns add up to the intercept.
    """
    if problem.is_wide:
        return None
    lengths, divisor, gram = _at_unit_lengths(problem)
    eigenvalues, vectors = np.linalg.eigh(gram)
    kept = eigenvalues > eigenvalues[-1] / GRAM_CONDITION
    null = vectors[:, ~kept] / divisor[:, None]
    if null.size and not _are_null(problem, null, np.sqrt(eigenvalues[-1])):
        return None
    singular = np.sqrt(eigenvalues[kept])
    inverse = vectors[:, kept] / singular
    spectrum = Spectrum(np.eye(len(singular)), singular, inverse).rescaled(lengths)
    return spectrum, problem.gram[0, 1:] / divisor @ inverse


def _at_unit_lengths(problem: Problem) -> tuple[Vector, Vector, Matrix]:
    """The columns' lengths, the same with infinity for 0, and the Gram matrix after dividing."""
    lengths = np.sqrt(problem.gram.diagonal()[1:])
    divisor = np.where(lengths > 0, lengths, np.inf)
    return lengths, divisor, problem.gram[1:, 1:] / (divisor * divisor[:, None])


def _are_null(problem: Problem, directions: Matrix, norm: float) -> bool:
    """The Gram matrix cannot tell a small singular value from zero, but the rows can."""
    tolerance = norm * rank_tolerance(problem.total, len(directions))
    return bool(problem.lengths_along(directions).max() <= tolerance)
