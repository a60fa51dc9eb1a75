"""The natural cubic smoothing spline with a knot at every input, in time linear in the knots.

The spline that minimises Σ w(y − f)² + λ∫f″² is the posterior mean of an integrated Brownian
motion (Wahba, 1978). One filter from the left and one from the right gather what each side says
about the value and slope at a node. Their information is a sum of positive terms, so that nodes
may lie arbitrarily close, which the usual banded system does not survive.

Nodes are ascending, and `gaps` lie between them. A node that is only predicted has weight 0.
`flexibility` is 1/λ: at 0 the spline is a line.
"""

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.jit import kernel

Information = tuple[float, float, float, float]
"""(a, b, c, ac − b²) of the inverse covariance [[a, −b], [−b, c]] of value and onward slope."""

_DF_TOLERANCE = 1e-10


@kernel
def _cross(information: Information, gap: float, flexibility: float) -> tuple[Information, float]:
    """The information one gap further on, and the share of its determinant that is left."""
    a, b, c, determinant = information
    q = flexibility * gap
    blurred = determinant * q
    kept = 1 / (1 + q * (c + gap * (b + gap * (a / 3 + blurred / 12))))
    return (
        (a + blurred) * kept,
        (b + gap * (a + blurred / 2)) * kept,
        (c + gap * (2 * b + gap * (a + blurred / 3))) * kept,
        determinant * kept,
    ), kept


@kernel
def _transfer(
    information: Information, gap: float, flexibility: float, kept: float
) -> tuple[float, float, float, float]:
    """The matrix, by rows, that carries the information-weighted mean across the same gap."""
    a, b, c, _ = information
    q = flexibility * gap
    return (
        (1 + q * (c + gap * b / 2)) * kept,
        q * (b + gap * a / 2) * kept,
        -gap * (1 + q * (c / 2 + gap * b / 6)) * kept,
        (1 - q * gap * (b / 2 + gap * a / 6)) * kept,
    )


@kernel
def _observe(information: Information, weight: float) -> Information:
    a, b, c, determinant = information
    return a + weight, b, c, determinant + weight * c


@kernel
def _sweep(gaps: Vector, weights: Vector, flexibility: float, sides: Matrix) -> None:
    """Sets `sides[i]` to the information at node i from its left, and then from its right."""
    last = len(weights) - 1
    left = right = (0.0, 0.0, 0.0, 0.0)
    for i in range(last + 1):
        # Both directions in one loop, so that each fills the other's wait for a division.
        j = last - i
        sides[i, 0], sides[i, 1], sides[i, 2], sides[i, 3] = left
        sides[j, 4], sides[j, 5], sides[j, 6], sides[j, 7] = right
        if i < last:
            left, _ = _cross(_observe(left, weights[i]), gaps[i], flexibility)
            right, _ = _cross(_observe(right, weights[j]), gaps[j - 1], flexibility)


@kernel
def _posterior(sides: Matrix, i: int, weight: float) -> tuple[float, float]:
    """The variance of node i's value, and its covariance with the slope to the right."""
    a, b, c, left = _observe((sides[i, 0], sides[i, 1], sides[i, 2], sides[i, 3]), weight)
    inverse = 1 / (left + sides[i, 7] + a * sides[i, 6] + c * sides[i, 4] + 2 * b * sides[i, 5])
    return (c + sides[i, 6]) * inverse, (b - sides[i, 5]) * inverse


@kernel
def flexibilities(gaps: Vector, weights: Vector, dfs: Vector) -> Vector:
    """For each of the ascending `dfs`, the flexibility whose smoother has that trace.

    All weights are positive. A df of the number of nodes or more gives the interpolating spline.
    """
    nodes, found = len(weights), np.zeros(len(dfs))
    sides = np.empty((nodes, 8))
    # Secant steps on log flexibility, against which the log odds of df are nearly a line.
    top, span = 0.0, 0.0
    for i in range(nodes - 1):
        top, span = max(top, 1e13 / max(gaps[i], 1e-30) ** 3), span + gaps[i]
    at, odds, slope = np.log(500 / weights.sum() / span**3), np.nan, 0.5
    for g in range(len(dfs)):
        if dfs[g] <= 2 or nodes <= 2:
            continue
        if dfs[g] >= nodes:
            found[g] = top
            continue
        target = np.log((dfs[g] - 2) / (nodes - dfs[g]))
        low, high = -100.0, np.log(top)
        for _ in range(100):
            move = (target - odds) / slope if np.isfinite(odds) else 0.0
            if abs(target - odds) < _DF_TOLERANCE or high - low < _DF_TOLERANCE:
                break
            if not low < at + move < high:
                move = (low + high) / 2 - at
            at += move
            _sweep(gaps, weights, np.exp(at), sides)
            df = 0.0
            for i in range(nodes):
                df += weights[i] * _posterior(sides, i, weights[i])[0]
            before, odds = odds, np.log(max(df - 2, 1e-300) / max(nodes - df, 1e-300))
            if move != 0 and (odds - before) / move > 0:
                slope = (odds - before) / move
            low, high = (at, high) if odds < target else (low, at)
        found[g] = np.exp(at)
    return found


@kernel
def smooth(
    gaps: Vector, weights: Vector, flexibility: float, sums: Vector, noise: Vector
) -> tuple[Vector, Vector, Vector]:
    """At each node: the spline, its variance, and the leverage of one row there.

    `sums` holds the sum of each node's targets, and `noise` the variance of that sum.
    """
    nodes = len(weights)
    sides, values, variances = np.empty((nodes, 8)), np.empty(nodes), np.empty(nodes)
    leverages, covariances = np.empty(nodes), np.empty(nodes)
    _sweep(gaps, weights, flexibility, sides)
    for i in range(nodes):
        leverages[i], covariances[i] = _posterior(sides, i, weights[i])
        values[i], variances[i] = leverages[i] * sums[i], leverages[i] ** 2 * noise[i]
    for side in range(2):
        # One side's information-weighted mean (m, n), and its covariance [[p, r], [r, s]].
        m = n = p = r = s = 0.0
        direction, k = 1 - 2 * side, 4 * side
        for step in range(nodes - 1):
            i = nodes - 1 - step if side else step
            gap, onward = gaps[i - side], i + direction
            before = (sides[i, k], sides[i, k + 1], sides[i, k + 2], sides[i, k + 3])
            information = _observe(before, weights[i])
            kept = _cross(information, gap, flexibility)[1]
            t, u, v, w = _transfer(information, gap, flexibility, kept)
            m, n = t * (m + sums[i]) + u * n, v * (m + sums[i]) + w * n
            p += noise[i]
            p, r, s = (
                t * t * p + 2 * t * u * r + u * u * s,
                t * v * p + (t * w + u * v) * r + u * w * s,
                v * v * p + 2 * v * w * r + w * w * s,
            )
            own, cross = leverages[onward], direction * covariances[onward]
            values[onward] += own * m + cross * n
            variances[onward] += own * own * p + 2 * own * cross * r + cross * cross * s
    return values, variances, leverages
