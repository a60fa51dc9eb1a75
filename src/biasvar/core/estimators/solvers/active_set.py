"""Minimises ½θᵀGθ − bᵀθ + l1‖θ‖₁ + ½l2‖θ‖² along a path of penalties.

An active-set method: with the signs of the non-zero coefficients fixed, the minimum solves a
linear system, whose Cholesky factor is updated as coefficients enter and leave. It ends at the
exact minimum, in a number of steps that correlated columns do not raise as they do for coordinate
descent.
"""

import numpy as np

from biasvar.core.arrays import Index, Mask, Matrix, Vector
from biasvar.core.jit import vector_kernel

# A gradient below this share of the terms that it is summed from is rounding.
_TOLERANCE = 1e-13
# A column that depends on the active ones gets this share of its length as its pivot. The next
# step then runs far along the dependence, until one of those coefficients reaches zero and leaves.
_LEAST_PIVOT = 1e-14


def solve_gram(
    gram: Matrix, linear: Vector, l1: Vector, l2: Vector, start: Vector, free: int = 0
) -> tuple[Matrix, Mask]:
    """θ for each pair of penalties, (G, width), and where the steps ran out before it was found.

    Each starts from the one before. The first `free` coefficients bear no `l1` penalty.
    """
    gram, known = np.ascontiguousarray(gram), np.ones(len(gram), dtype=np.bool_)
    lengths = np.sqrt(gram.diagonal())
    return _path(gram, known, np.empty((0, 0)), lengths, linear, l1, l2, start.copy(), free)


def solve_rows(inputs: Matrix, targets: Vector, l1: Vector, l2: Vector) -> tuple[Matrix, Mask]:
    """The same for G = AᵀA and b = Aᵀy, computing only the rows of G that become active."""
    inputs, width = np.ascontiguousarray(inputs), inputs.shape[1]
    gram, known = np.empty((width, width)), np.zeros(width, dtype=np.bool_)
    lengths = np.linalg.norm(inputs, axis=0)
    return _path(gram, known, inputs, lengths, targets @ inputs, l1, l2, np.zeros(width), 0)


@vector_kernel
def _path(
    gram: Matrix,
    known: Mask,
    inputs: Matrix,
    lengths: Vector,
    linear: Vector,
    l1: Vector,
    l2: Vector,
    theta: Vector,
    free: int,
) -> tuple[Matrix, Mask]:
    width = len(linear)
    solutions, unfinished = np.empty((len(l1), width)), np.empty(len(l1), np.bool_)
    factor, active = np.empty((width, width)), np.empty(width, np.int64)
    signs, descent, step = np.zeros(width), np.empty(width), np.empty(width)
    count, reach = 0, 0.0
    for j in range(width):
        if lengths[j] > 0:
            reach = max(reach, abs(linear[j]) / lengths[j])
        if theta[j] != 0 or j < free:
            active[count], signs[j] = j, 1.0 if theta[j] > 0 else -1.0
            count += 1

    for g in range(len(l1)):
        if g == 0 or l2[g] != l2[g - 1]:
            # Refactor, and restart from zero any coefficient whose column depends on the others.
            before, count = count, 0
            for position in range(before):
                j = active[count] = active[position]
                if _extend(factor, gram, active, count, l2[g]) or j < free:
                    count += 1
                else:
                    theta[j] = signs[j] = 0.0
        unfinished[g] = True
        for _ in range(100 + 20 * width):
            rounding = _TOLERANCE * (reach + _descent(descent, gram, linear, lengths, theta))
            is_stationary = True
            for position in range(count):
                j = active[position]
                step[position] = descent[j] - l2[g] * theta[j] - l1[g] * signs[j] * (j >= free)
                is_stationary &= abs(step[position]) <= rounding * lengths[j]
            if is_stationary:
                j = _worst_violator(descent, signs, lengths, l1[g], rounding)
                if j < 0:
                    unfinished[g] = False
                    break
                if not known[j]:
                    _compute_row(gram, inputs, j)
                    known[j] = True
                active[count], signs[j] = j, 1.0 if descent[j] > 0 else -1.0
                for position in range(count):
                    step[position] = 0.0
                step[count] = descent[j] - l1[g] * signs[j]
                _extend(factor, gram, active, count, l2[g])
                count += 1
            _solve(factor, step, count)
            leaving = _advance(theta, step, signs, active, count, free)
            if leaving >= 0:
                theta[active[leaving]] = signs[active[leaving]] = 0.0
                count -= 1
                _remove(factor, active, leaving, count)
        for j in range(width):
            solutions[g, j] = theta[j]
    return solutions, unfinished


@vector_kernel
def _descent(out: Vector, gram: Matrix, linear: Vector, lengths: Vector, theta: Vector) -> float:
    """Sets `out` to b − Gθ, and returns Σ|θⱼ|·lengthⱼ, which bounds its rounding error."""
    size = 0.0
    for j in range(len(out)):
        out[j] = linear[j]
    for i in range(len(out)):
        weight = theta[i]
        if weight != 0:
            size += abs(weight) * lengths[i]
            for j in range(len(out)):
                out[j] -= weight * gram[i, j]
    return size


@vector_kernel
def _worst_violator(
    descent: Vector, signs: Vector, lengths: Vector, l1: float, rounding: float
) -> int:
    """The zero coefficient that gains most from moving, or −1. Of equal columns, the first."""
    worst, bar = -1, rounding
    for j in range(len(descent)):
        excess = abs(descent[j]) - l1
        if excess > bar * lengths[j] and signs[j] == 0:
            worst, bar = j, excess / lengths[j] + rounding
    return worst


@vector_kernel
def _advance(
    theta: Vector, step: Vector, signs: Vector, active: Index, count: int, free: int
) -> int:
    """Follows `step` until a coefficient reaches zero. Returns its position, or −1 if none did."""
    share, leaving = 1.0, -1
    for position in range(free, count):
        j = active[position]
        if (theta[j] + share * step[position]) * signs[j] < 0:
            share, leaving = -theta[j] / step[position], position
    for position in range(count):
        theta[active[position]] += share * step[position]
    return leaving


@vector_kernel
def _compute_row(gram: Matrix, inputs: Matrix, row: int) -> None:
    for j in range(len(gram)):
        gram[row, j] = 0.0
    for i in range(len(inputs)):
        weight = inputs[i, row]
        for j in range(len(gram)):
            gram[row, j] += weight * inputs[i, j]


@vector_kernel
def _extend(factor: Matrix, gram: Matrix, active: Index, position: int, l2: float) -> bool:
    """Computes row `position` of the lower Cholesky factor of G + l2·I on the active set.

    Returns whether its column is independent of those before it.
    """
    j = active[position]
    pivot = diagonal = gram[j, j] + l2
    for i in range(position):
        total = gram[j, active[i]]
        for k in range(i):
            total -= factor[i, k] * factor[position, k]
        factor[position, i] = total / factor[i, i]
        pivot -= factor[position, i] ** 2
    factor[position, position] = np.sqrt(max(pivot, _LEAST_PIVOT * diagonal))
    return bool(pivot > 100 * _LEAST_PIVOT * diagonal)


@vector_kernel
def _remove(factor: Matrix, active: Index, position: int, count: int) -> None:
    """Drops a row of the factor, leaving `count`, and rotates it back to triangular form."""
    for i in range(position, count):
        active[i] = active[i + 1]
        for k in range(i + 2):
            factor[i, k] = factor[i + 1, k]
    for k in range(position, count):
        length = np.sqrt(factor[k, k] ** 2 + factor[k, k + 1] ** 2)
        cosine, sine = factor[k, k] / length, factor[k, k + 1] / length
        for i in range(k, count):
            first, second = factor[i, k], factor[i, k + 1]
            factor[i, k] = cosine * first + sine * second
            factor[i, k + 1] = cosine * second - sine * first


@vector_kernel
def _solve(factor: Matrix, vector: Vector, count: int) -> None:
    """Replaces `vector` by (LLᵀ)⁻¹ times it."""
    for i in range(count):
        total = vector[i]
        for k in range(i):
            total -= factor[i, k] * vector[k]
        vector[i] = total / factor[i, i]
    for i in range(count - 1, -1, -1):
        vector[i] = solved = vector[i] / factor[i, i]
        for k in range(i):
            vector[k] -= solved * factor[i, k]
