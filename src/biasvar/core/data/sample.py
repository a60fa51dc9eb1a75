"""A sample of rows, and the test points that the terms average over."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Index, Matrix, Vector
from biasvar.core.data.features import Features

CURVE_POINTS = 101


@dataclass(frozen=True, eq=False)
class Probes:
    """The points at which fits are read: the test points, then the points of a 1-D curve."""

    weights: Vector
    """Of the test points alone. They add up to 1, but on `normal` data each is 1."""
    target: Matrix
    """(probes, width): the embedded truth where it is known, and else the observed y."""
    sampled: bool
    """Whether the test points are a random draw, which adds to the standard errors."""
    noise: Vector | None = None
    """At every probe. It is given exactly where `target` is the truth."""
    known_noise: float | None = None
    """A dataset's `noise_sd`, squared."""
    truth: Matrix | None = None
    """A dataset's `truth` column, embedded."""
    groups: Index | None = None
    x: Matrix | None = None
    """The inputs at every probe, on synthetic or 1-D data."""
    table_rows: Index | None = None

    @property
    def tested(self) -> int:
        return len(self.weights)

    @property
    def has_curve(self) -> bool:
        return len(self.target) > self.tested


@dataclass(frozen=True, eq=False)
class Sample:
    """One set of rows: those with a `y` may be trained on, and later ones are only predicted."""

    features: Features
    y: Vector
    probe_rows: Index
    """The row of each probe, ascending."""
    groups: Index | None = None
    """Rows with one number stay together."""
    times: Vector | None = None
    """Ascending, where fits may see only the past."""
    fold_labels: Index | None = None
    past: int | None = None
    """Where the latest rows are the test points, how many rows come before them."""

    @property
    def size(self) -> int:
        """The rows in a full training set of a resampling method."""
        return len(self.y) if self.past is None else self.past

    @cached_property
    def units(self) -> Index | None:
        """What resampling draws whole, numbered from 0 for each of the first `size` rows.

        That is a group, or a stretch of about ∛n consecutive rows in time: the usual block length
        of a block bootstrap. Without either it is a row, and this is None.
        """
        if self.times is None:
            return self.groups
        return np.arange(self.size) // max(round(self.size ** (1 / 3)), 1)

    @property
    def unit_count(self) -> int:
        return self.size if self.units is None else int(self.units.max()) + 1

    def row_counts(self, unit_counts: Index) -> Index:
        """How often each trainable row is drawn, from how often each unit is."""
        counts = unit_counts if self.units is None else unit_counts[self.units]
        return counts if self.past is None else np.pad(counts, (0, len(self.y) - self.past))

    def unseen(self, counts: Index) -> Index:
        """The probes whose rows a training set does not hold."""
        inside = np.searchsorted(self.probe_rows, len(counts))
        unseen = np.ones(len(self.probe_rows), dtype=bool)
        unseen[:inside] = counts[self.probe_rows[:inside]] == 0
        return np.flatnonzero(unseen)
