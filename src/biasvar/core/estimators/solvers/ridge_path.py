"""Ridge fits for many penalties, by the fastest route that the conditioning allows."""

import numpy as np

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


def ridge_path(problem: Problem, alphas: Vector) -> tuple[Matrix, Vector]:
    """The θ that minimise ‖b − Aθ‖² + α‖θ‖², (width, G), and tr H of each with the intercept."""
    solutions, df = _by_shifts(problem, alphas) or _by_spectrum(problem, alphas)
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
    lengths = np.sqrt(problem.gram.diagonal()[1:])
    divisor = np.where(lengths > 0, lengths, np.inf)
    eigenvalues, vectors = np.linalg.eigh(problem.gram[1:, 1:] / np.outer(divisor, divisor))
    kept = eigenvalues > eigenvalues[-1] / GRAM_CONDITION
    if not kept.all():
        # The Gram matrix cannot tell a small singular value from zero, but the rows can.
        largest = problem.lengths_along(vectors[:, ~kept] / divisor[:, None]).max()
        if largest > np.sqrt(eigenvalues[-1]) * rank_tolerance(problem.total, len(lengths)):
            return None
    singular = np.sqrt(eigenvalues[kept])
    inverse = vectors[:, kept] / singular
    spectrum = Spectrum(np.eye(len(singular)), singular, inverse).rescaled(lengths)
    return spectrum, problem.gram[0, 1:] / divisor @ inverse
