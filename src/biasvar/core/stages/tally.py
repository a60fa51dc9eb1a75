"""Sums of predictions at each probe, from which every loss's terms follow."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from biasvar.core.arrays import Floats, Index, Matrix
from biasvar.core.losses import Moments, squared_norm


@cache
def _kernel() -> Callable[[Matrix, Index, Matrix, Index, Matrix], None]:
    from biasvar.core.stages.tally_kernel import add_predictions

    return add_predictions


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums of z − t, about each probe's target so that an offset in y costs no digits.

    `sums` has shape (..., probes, 1 + G·(1 + width)): the count, then Σ|z − t|², then Σ(z − t).
    Tallies add and subtract as their `sums` do.
    """

    sums: Floats
    width: int

    @classmethod
    def empty(cls, probes: int, points: int, width: int) -> "Tally":
        return cls(np.zeros((probes, 1 + points * (1 + width))), width)

    def add(self, z: Floats, probes: Index, target: Matrix, places: Index) -> None:
        """Add the predictions `z` at `probes`. A probe's row here is its `places`, or −1."""
        _kernel()(np.ascontiguousarray(z).reshape(len(z), -1), probes, target, places, self.sums)

    def moments(self) -> Moments:
        """NaN at a probe that fewer than two fits were read at."""
        points = (self.sums.shape[-1] - 1) // (1 + self.width)
        count = np.where(self.sums[..., :1] > 1, self.sums[..., :1], np.nan)
        offset = self.sums[..., 1 + points :] / count
        offset = offset.reshape(*offset.shape[:-1], points, self.width)
        return Moments(count, offset, self.sums[..., 1 : 1 + points] / count)

    def spread(self) -> Floats:
        """(..., probes, G): the sample variance of z, summed over its coordinates."""
        count, offset, square = self.moments()
        return np.asarray((square - squared_norm(offset)) * (count / (count - 1)))
