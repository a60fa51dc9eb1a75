"""What a plan knows of its data, whatever the kind."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.data.features import Features
from biasvar.core.data.sample import Probes, Sample
from biasvar.core.losses import Loss
from biasvar.core.spec import DatasetData, NormalData, SyntheticData
from biasvar.core.streams import Purpose, at_most, stream

GLIMPSE_ROWS = 2000


class Glimpse(NamedTuple):
    """A few encoded rows, to scale a default grid by."""

    x: Matrix
    y: Vector


class Source(ABC):
    """The data of an experiment, checked."""

    spec: SyntheticData | DatasetData | NormalData
    """With every default filled in."""
    rows: int
    """In a full training set."""
    width: int
    """Encoded features."""
    feature_names: tuple[str, ...]
    labels: tuple[str, ...] = ()
    """Of the classes, in the order of their codes."""
    positive: int = 1
    notes: tuple[str, ...] = ()
    dataset_ids: tuple[str, ...] = ()

    @abstractmethod
    def subject(self) -> dict[str, str]:
        """What is predicted. Experiments can be compared where they agree on it."""

    @abstractmethod
    def glimpse(self) -> Glimpse: ...

    @abstractmethod
    def test_size(self, most: int) -> int:
        """How many test points there are, where at most `most` may be drawn."""

    @abstractmethod
    def probes(self, loss: Loss, most: int) -> Probes:
        """The test points, of which at most `most` are drawn, and the curve's points."""

    @abstractmethod
    def sample(self, probes: Probes | None = None) -> Sample:
        """The one set of rows that resampling and cross-validation work on."""


class World(Source):
    """Data that can be drawn afresh."""

    seed: int
    is_fixed: bool
    """Whether every training set of one size has the same inputs."""

    @abstractmethod
    def inputs(self, rng: np.random.Generator, size: int) -> Matrix:
        """The inputs of one training set."""

    @abstractmethod
    def targets(self, rng: np.random.Generator, x: Matrix) -> Vector: ...

    def features(self, x: Matrix, probes: Probes | None) -> Features:
        """The training inputs `x`, followed by the probes."""
        if probes is not None and probes.x is not None:
            x = np.concatenate([x, probes.x])
        return Features.of_matrix(x, self.feature_names)

    def glimpse(self) -> Glimpse:
        rng = stream(self.seed, Purpose.SUBSAMPLE)
        x = self.inputs(rng, self.rows if self.is_fixed else min(self.rows, GLIMPSE_ROWS))
        x = x[at_most(np.arange(len(x)), GLIMPSE_ROWS, rng)]
        return Glimpse(x, self.targets(rng, x))

    def sample(self, probes: Probes | None = None) -> Sample:
        rng = stream(self.seed, Purpose.DESIGN, 1)
        x = self.inputs(rng, self.rows)
        features = self.features(x, probes)
        return Sample(features, self.targets(rng, x), np.arange(len(x), len(features)))
