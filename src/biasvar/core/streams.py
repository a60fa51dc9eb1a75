"""Random streams. Each is keyed by its purpose, so none depends on how a job is cut up."""

from enum import IntEnum

import numpy as np

from biasvar.core.arrays import Index


class Purpose(IntEnum):
    REPLICATION = 0
    DESIGN = 1
    TEST_POINTS = 2
    FOLDS = 3
    HOLD_OUT = 4
    SUBSAMPLE = 5
    SUBSETS = 6


def stream(seed: int, purpose: Purpose, *keys: int) -> np.random.Generator:
    sequence = np.random.SeedSequence(seed, spawn_key=(int(purpose), *keys))
    return np.random.Generator(np.random.PCG64(sequence))


def fit_seed(rng: np.random.Generator) -> int:
    """A seed for a fit's own randomness."""
    return int(rng.bit_generator.random_raw()) >> 32


def at_most(rows: Index, count: int, rng: np.random.Generator) -> Index:
    """`rows`, or a random `count` of them in their order."""
    if len(rows) <= count:
        return rows
    return rows[np.sort(rng.choice(len(rows), count, replace=False, shuffle=False))]
