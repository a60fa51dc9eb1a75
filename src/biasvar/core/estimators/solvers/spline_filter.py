"""The natural cubic smoothing spline with a knot at every input, in time linear in the knots.

The spline that minimises Σ w(y − f)² + λ∫f″² is the posterior mean of an integrated Brownian
motion (Wahba, 1978). One filter from the left and one from the right gather what each side says
about the value and slope at a node. Their information is a sum of positive terms, so that nodes
may lie arbitrarily close, which the usual banded system does not survive.

Nodes are ascending, and `gaps` lie between them. A node that is only predicted has weight 0.
A flexibility is 1/λ: at 0 the spline is a line. A filter's step waits for the one before, so the
filters of several flexibilities advance together, in the lanes of SIMD instructions.
"""

import numpy as np

from biasvar.core.arrays import Index, Matrix, Vector
from biasvar.core.jit import vector_kernel

Information = tuple[float, float, float, float]
"""(a, b, c, ac − b²) of the inverse covariance [[a, −b], [−b, c]] of value and onward slope."""

REGISTER = 8
"""So many flexibilities take no longer than one."""

# A state is one vector with this much room for each field, so that fields plainly never overlap.
_LANES = 4 * REGISTER
# Where the fields start. `smooth` keeps a mean and its covariance where `_traces` keeps its own.
_INFORMATION, _FLEXIBILITY = 0, 9
_MEAN, _COVARIANCE = 4, 6
_TANGENT, _TRACE = 4, 8
# The secant step from a miss of this size leaves about 1e-10.
_LAST_MISS = 1e-7


@vector_kernel
def _new_state(flexibilities: Vector) -> Vector:
    state = np.zeros((_FLEXIBILITY + 1) * _LANES)
    for g in range(len(flexibilities)):
        state[_FLEXIBILITY * _LANES + g] = flexibilities[g]
    return state


@vector_kernel
def _in_registers(lanes: int) -> int:
    """Idle lanes fill the last register, since a remainder would be done one lane at a time."""
    return min((lanes + REGISTER - 1) // REGISTER * REGISTER, _LANES)


@vector_kernel
def _read(state: Vector, field: int, g: int) -> Information:
    at = field * _LANES + g
    return state[at], state[at + _LANES], state[at + 2 * _LANES], state[at + 3 * _LANES]


@vector_kernel
def _write(state: Vector, field: int, g: int, values: Information) -> None:
    at = field * _LANES + g
    state[at], state[at + _LANES], state[at + 2 * _LANES], state[at + 3 * _LANES] = values


@vector_kernel
def _observe(information: Information, weight: float) -> Information:
    a, b, c, determinant = information
    return a + weight, b, c, determinant + weight * c


@vector_kernel
def _cross(information: Information, gap: float, q: float) -> tuple[Information, float]:
    """The information a gap further on is the first result over 1 + the second. Both are linear.

    `q` is the flexibility times the gap.
    """
    a, b, c, determinant = information
    blurred = determinant * q
    return (
        a + blurred,
        b + gap * (a + blurred * 0.5),
        c + gap * (2 * b + gap * (a + blurred * (1 / 3))),
        determinant,
    ), q * (c + gap * (b + gap * (a * (1 / 3) + blurred * (1 / 12))))


@vector_kernel
def _traces(gaps: Vector, weights: Vector, flexibilities: Vector) -> Vector:
    """The trace of each smoother, from one filter and no memory of the nodes.

    It is the derivative of the posterior's log determinant by the scale of the weights. That
    determinant is the product of the filter's divisors, and `_TANGENT` carries the derivative.
    """
    state, lanes = _new_state(flexibilities), len(flexibilities)
    for i in range(len(weights)):
        gap, weight = gaps[i] if i < len(gaps) else 0.0, weights[i]
        for g in range(_in_registers(lanes)):
            before, q = _read(state, _INFORMATION, g), state[_FLEXIBILITY * _LANES + g] * gap
            da, db, dc, dd = _observe(_read(state, _TANGENT, g), weight)
            (a, b, c, d), growth = _cross(_observe(before, weight), gap, q)
            (da, db, dc, dd), dgrowth = _cross((da, db, dc, dd + weight * before[2]), gap, q)
            kept = 1 / (1 + growth)
            rate = dgrowth * kept
            da, db, dc, dd = da - a * rate, db - b * rate, dc - c * rate, dd - d * rate
            _write(state, _INFORMATION, g, (a * kept, b * kept, c * kept, d * kept))
            _write(state, _TANGENT, g, (da * kept, db * kept, dc * kept, dd * kept))
            state[_TRACE * _LANES + g] += rate
    traces = np.empty(lanes)
    for g in range(lanes):
        of_last = _read(state, _TANGENT, g)[3] / _read(state, _INFORMATION, g)[3]
        traces[g] = state[_TRACE * _LANES + g] + of_last
    return traces


def flexibilities(gaps: Vector, weights: Vector, dfs: Vector) -> Vector:
    """For each of `dfs`, the flexibility whose smoother has that trace.

    All weights are positive. A df of the number of nodes or more gives the interpolating spline.
    """
    top = 1e13 / max(gaps.min(), 1e-30) ** 3
    found = np.where((dfs <= 2) | (len(weights) <= 2), 0.0, top)
    between = np.flatnonzero((dfs > 2) & (dfs < len(weights)))
    scale = weights.sum() * gaps.sum() ** 3
    for start in range(0, len(between), _LANES):
        chosen = between[start : start + _LANES]
        found[chosen] = _solve_traces(gaps, weights, dfs[chosen], scale, top)
    return found


@vector_kernel
def _solve_traces(gaps: Vector, weights: Vector, dfs: Vector, scale: float, top: float) -> Vector:
    """Secant steps on log flexibility, against which the log odds of df are nearly a line."""
    nodes, lanes = len(weights), len(dfs)
    found, move, miss = np.empty(lanes), np.zeros(lanes), np.zeros(lanes)
    low, high, slope = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for g in range(lanes):
        # On many even knots, df is about 1 + (scale × flexibility / 64)^¼.
        found[g] = min(64 * ((dfs[g] - 1) ** 4 - 1) / scale, top)
        slope[g] = (dfs[g] - 1 - (dfs[g] - 1) ** -3.0) / (4 * (dfs[g] - 2))
        low[g], high[g] = -100.0, np.log(top)
    unsettled = lanes
    for _ in range(100):
        if not unsettled:
            break
        traces, unsettled = _traces(gaps, weights, found), 0
        for g in range(lanes):
            if high[g] - low[g] < 1e-10:
                continue
            at, odds = np.log(found[g]), max(traces[g] - 2, 1e-300) / max(nodes - traces[g], 1e-300)
            before, miss[g] = miss[g], np.log((dfs[g] - 2) / (nodes - dfs[g])) - np.log(odds)
            if move[g] != 0 and (before - miss[g]) / move[g] > 0:
                slope[g] = (before - miss[g]) / move[g]
            low[g], high[g] = (at, high[g]) if miss[g] > 0 else (low[g], at)
            move[g] = miss[g] / slope[g]
            if abs(miss[g]) < _LAST_MISS:
                low[g] = high[g]
            else:
                unsettled += 1
                if not low[g] < at + move[g] < high[g]:
                    move[g] = (low[g] + high[g]) / 2 - at
            found[g] = np.exp(at + move[g])
    return found


@vector_kernel
def _advance(
    state: Vector, lanes: int, gap: float, weight: float, total: float, noise: float
) -> None:
    """Takes in a node and crosses the gap after it.

    Beside the information go its weighted mean (m, n) and that mean's covariance [[p, r], [r, s]].
    """
    for g in range(_in_registers(lanes)):
        a, b, c, d = _observe(_read(state, _INFORMATION, g), weight)
        q = state[_FLEXIBILITY * _LANES + g] * gap
        onward, growth = _cross((a, b, c, d), gap, q)
        kept = 1 / (1 + growth)
        # [[t, u], [v, w]] carries the mean across the gap.
        t, u = (1 + q * (c + gap * b * 0.5)) * kept, q * (b + gap * a * 0.5) * kept
        v = -gap * (1 + q * (c * 0.5 + gap * b * (1 / 6))) * kept
        w = (1 - q * gap * (b * 0.5 + gap * a * (1 / 6))) * kept
        a, b, c, d = onward
        _write(state, _INFORMATION, g, (a * kept, b * kept, c * kept, d * kept))
        m, n, p, r = _read(state, _MEAN, g)
        m, p, s = m + total, p + noise, state[(_COVARIANCE + 2) * _LANES + g]
        m, n = t * m + u * n, v * m + w * n
        p, r, s = (
            t * t * p + 2 * t * u * r + u * u * s,
            t * v * p + (t * w + u * v) * r + u * w * s,
            v * v * p + 2 * v * w * r + w * w * s,
        )
        _write(state, _MEAN, g, (m, n, p, r))
        state[(_COVARIANCE + 2) * _LANES + g] = s


@vector_kernel
def smooth(
    gaps: Vector, weights: Vector, flexibilities: Vector, sums: Vector, noise: Vector, read: Index
) -> tuple[Matrix, Matrix, Matrix]:
    """The spline, its variance, and the leverage of one row there: each (read, flexibilities).

    `sums` holds the sum of each node's targets, and `noise` the variance of that sum. The nodes to
    `read` are ascending, and the flexibilities are at most a `REGISTER`.
    """
    lanes, last = len(flexibilities), len(weights) - 1
    state, lefts, i = _new_state(flexibilities), np.empty((len(read), _FLEXIBILITY, lanes)), 0
    for k in range(len(read)):
        while i < read[k]:
            _advance(state, lanes, gaps[i], weights[i], sums[i], noise[i])
            i += 1
        for field in range(_FLEXIBILITY):
            for g in range(lanes):
                lefts[k, field, g] = state[field * _LANES + g]

    state, found, i = _new_state(flexibilities), np.empty((3, len(read), lanes)), last
    for k in range(len(read) - 1, -1, -1):
        while i > read[k]:
            _advance(state, lanes, gaps[i - 1], weights[i], sums[i], noise[i])
            i -= 1
        left = lefts[k]
        for g in range(lanes):
            a, b, c, d = _observe((left[0, g], left[1, g], left[2, g], left[3, g]), weights[i])
            right_a, right_b, right_c, right_d = _read(state, _INFORMATION, g)
            inverse = 1 / (d + right_d + a * right_c + c * right_a + 2 * b * right_b)
            # The variance of the node's value, and its covariance with the slope to the right.
            own, cross = (c + right_c) * inverse, (b - right_b) * inverse
            m, n, p, r = _read(state, _MEAN, g)
            m, n = left[4, g] + sums[i] + m, left[5, g] - n
            p, r = left[6, g] + noise[i] + p, left[7, g] - r
            s = left[8, g] + state[(_COVARIANCE + 2) * _LANES + g]
            found[0, k, g] = own * m + cross * n
            found[1, k, g] = own * own * p + 2 * own * cross * r + cross * cross * s
            found[2, k, g] = own
    return found[0], found[1], found[2]
