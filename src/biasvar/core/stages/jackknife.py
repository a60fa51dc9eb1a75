"""How much of a term's uncertainty comes from having only so many replications.

Replications are dealt into slots, and the terms are computed again without each slot. To keep
the slots small they hold an evenly spread subset of the test points.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from biasvar.core.arrays import Floats, Index, Vector
from biasvar.core.terms import Terms

SLOTS = 32
_SLOT_CELLS = 8000
_FEWEST_POINTS = 100
# A long run fills every slot this early, so that it has standard errors even if it is cancelled.
_FIRST_SPREAD = 200


class ReplicationVariance(NamedTuple):
    """The variance of a term's mean over all the test points, in two parts."""

    between: Vector
    """From the covariances between test points."""
    within: Vector
    """From each test point's own variance. The spread between drawn test points holds it too."""


def watched_points(tested: int, cells_per_point: int) -> Index:
    """The test points that the slots hold."""
    return spread_evenly(tested, min(max(_SLOT_CELLS // cells_per_point, _FEWEST_POINTS), tested))


def spread_evenly(tested: int, count: int) -> Index:
    return np.linspace(0, tested - 1, count).round().astype(np.int64)


def slot_of(replication: int, rounds: tuple[int, ...]) -> int:
    """Each round is spread over all slots in order, so that a shard touches few."""
    ends = (0, *sorted((min(_FIRST_SPREAD, rounds[-1]), *rounds)))
    position = bisect_right(ends, replication)
    start, end = ends[position - 1], ends[position]
    return (replication - start) * SLOTS // (end - start)


def replication_variances(
    terms_of: Callable[[Floats], Terms],
    slots: Floats,
    sizes: Vector,
    weights: Vector,
    watched: Index,
) -> dict[str, ReplicationVariance]:
    """`slots` are the tallies' sums, of `sizes` replications. `weights` are of all test points."""
    total = slots.sum(axis=0)
    whole, without = terms_of(total), terms_of(total - slots)
    # Leaving out m of B moves a mean by m/(B − m) of that slot's own deviation.
    scale = (sizes.sum() - sizes) ** 2 / (sizes * sizes.sum() * (len(sizes) - 1))
    shares = weights[watched] * (weights.sum() / weights[watched].sum())
    variances = {}
    for name, values in whole.items():
        shift = without[name] - values
        # A point that is left with one fit says nothing. Where all are, nothing is known.
        shift[np.isnan(shift)] = np.nan if np.isnan(shift).all() else 0.0
        shift -= np.tensordot(sizes / sizes.sum(), shift, axes=1)
        of_mean = scale @ (shares @ shift) ** 2
        within = shares**2 @ np.einsum("k,kpg,kpg->pg", scale, shift, shift)
        within_all = within * ((weights @ weights) / (shares @ shares))
        between = of_mean - within
        variances[name] = ReplicationVariance(np.maximum(between, -within_all), within_all)
    return variances
