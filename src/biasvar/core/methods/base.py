"""What a resampling method is."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from biasvar.core.arrays import Index
from biasvar.core.data.features import Features
from biasvar.core.estimators.base import Cost, TrainingSet
from biasvar.core.job import Block


class Draw(NamedTuple):
    """One training set of a replication."""

    features: Features
    training: TrainingSet
    probes: Index
    """The probes that end `training.test`. Any rows before them give the training error."""
    reused: bool = True
    """Whether other replications draw from the same `features`."""


class Resampling(Protocol):
    reuses_rows: bool
    """Whether every training set comes from one sample."""

    def draws(self, replication: int, size: int | None) -> Iterator[Draw]:
        """The training sets of one replication. `size` is the value on an `n_train` axis."""

    def cost(self, block: Block, replications: int) -> Cost:
        """Of one replication among `replications`."""
