"""Disjoint subsets of one sample. Fits to two of them are as independent as fits to new data."""

from typing import NamedTuple

import numpy as np

from biasvar.core.arrays import Index
from biasvar.core.data.sample import Sample
from biasvar.core.streams import Purpose, fit_seed, stream

FOLDS = 5
LARGE, MEDIUM, SMALL = 0.8, 0.4, 0.2
"""The subsets' shares of the sample."""


class Subset(NamedTuple):
    counts: Index
    seed: int


class Cut(NamedTuple):
    """The training sets that one fold is held out of."""

    probes: Index
    """Those that none of the sets holds."""
    large: Subset
    medium: tuple[Subset, Subset]
    """Disjoint."""
    small: tuple[Subset, Subset]
    """A half of each medium one."""


def cut(sample: Sample, seed: int, number: int, share: float) -> Cut:
    """Each `FOLDS` cuts in turn are one pass, which holds every row out once.

    No set has more than `share` of the rows.
    """
    units, (sweep, fold) = sample.unit_count, divmod(number, FOLDS)
    order = stream(seed, Purpose.SUBSETS, sweep).permutation(units)
    rng = stream(seed, Purpose.SUBSETS, sweep, fold)
    kept = rng.permutation(order[np.arange(units) % FOLDS != fold])

    def subset(chosen: Index) -> Subset:
        counts = np.zeros(units, dtype=np.int64)
        counts[chosen] = 1
        return Subset(sample.row_counts(counts), fit_seed(rng))

    def pair(count: int) -> tuple[Subset, Subset]:
        return subset(kept[:count]), subset(kept[-count:])

    most = max(round(share * units), 1)
    half = min(len(kept) // 2, most)
    probes = sample.unseen(subset(kept).counts)
    return Cut(probes, subset(kept[:most]), pair(half), pair(max(half // 2, 1)))
