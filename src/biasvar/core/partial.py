"""Partial statistics: what a shard leaves, in a form that merges."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from biasvar.core.arrays import Array, Floats
from biasvar.core.estimators.base import Prediction
from biasvar.core.losses import Loss
from biasvar.core.packing import pack, unpack

NOT_CONVERGED = "not_converged"
FLOORED = "floored"


@dataclass
class Partial:
    """Of one block of the grid. Merging adds the `sums`, and joins the `stacks` end to end."""

    sums: dict[str, Array] = field(default_factory=dict)
    stacks: defaultdict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[int, str] = field(default_factory=dict)
    seconds: float = 0.0

    def add(self, name: str, values: Array) -> None:
        if name in self.sums:
            self.sums[name] += values
        else:
            self.sums[name] = np.array(values, dtype=np.float64)

    def under(self, prefix: str) -> dict[str, Array]:
        """The sums whose names start with `prefix`, by the rest of their names."""
        return {k.removeprefix(prefix): v for k, v in self.sums.items() if k.startswith(prefix)}

    def stacked(self, name: str) -> Array | None:
        return np.concatenate(self.stacks[name]) if self.stacks.get(name) else None

    def take_in(self, prediction: Prediction, loss: Loss) -> Floats:
        """Record what went wrong in a fit, and give its embedded predictions."""
        for point, reason in prediction.failures.items():
            self.failures.setdefault(point, reason)
        if prediction.not_converged is not None:
            self.add(NOT_CONVERGED, prediction.not_converged)
        if (floored := loss.floored(prediction.values)) is not None:
            self.add(FLOORED, floored)
        return loss.embed(prediction.values)

    def to_bytes(self) -> bytes:
        arrays = {f"+{name}": values for name, values in self.sums.items()}
        arrays |= {f"|{name}": np.concatenate(parts) for name, parts in self.stacks.items()}
        return pack({"failures": list(self.failures.items()), "seconds": self.seconds}, arrays)

    def merge(self, packed: bytes) -> None:
        header, arrays = unpack(packed)
        self.seconds += header["seconds"]
        self.failures = dict(header["failures"]) | self.failures
        for name, values in arrays.items():
            if name.startswith("+"):
                self.add(name[1:], values)
            else:
                self.stacks[name[1:]].append(values.copy())


@dataclass
class Findings:
    """What the stages read from a block's statistics. Each array's last axis is the grid."""

    figures: dict[str, Floats] = field(default_factory=dict)
    """By the names of `Row`'s fields."""
    points: dict[str, Floats] = field(default_factory=dict)
    """The terms and the `mean` prediction, at each probe."""
    curves: dict[str, Floats] = field(default_factory=dict)
    """`fits` along the curve, and a sample's `x` and `y`."""
    coefficients: dict[str, Floats] = field(default_factory=dict)
    """For each term: its mean, its standard deviation and how often it is selected."""
    folds: dict[str, Floats] = field(default_factory=dict)
    """Each `cv_` figure in each fold, NaN where the fold was not run. `inner` is the figure
    that is selected on, cross-validated inside the fold's training rows."""
    replication_errors: dict[str, Floats] = field(default_factory=dict)
    """For each term, the part of its standard error that more replications reduce."""

    def at(self, point: int) -> "Findings":
        """Those of one grid point."""
        parts: Sequence[dict[str, Floats]] = list(vars(self).values())
        return Findings(*({name: v[..., point] for name, v in part.items()} for part in parts))
