"""A fresh training set in each replication."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from biasvar.core.arrays import Matrix
from biasvar.core.data.features import Features
from biasvar.core.data.source import World
from biasvar.core.estimators.base import Cost, TrainingSet
from biasvar.core.grid import shape_at
from biasvar.core.job import Block, Job
from biasvar.core.methods.base import Draw
from biasvar.core.streams import Purpose, fit_seed, stream

# On more rows than this, the training error is read at evenly spaced ones.
_MOST_SCORED_ROWS = 2000


class Simulation:
    reuses_rows = False

    def __init__(self, job: Job, world: World) -> None:
        self._job, self._world = job, world
        self._designs: dict[int, tuple[Matrix, Features]] = {}

    def design(self, rng: np.random.Generator, size: int | None) -> tuple[Matrix, Features]:
        """The training inputs, alone and followed by the probes."""
        size = size or self._world.rows
        if size in self._designs:
            return self._designs[size]
        x = self._world.inputs(rng, size)
        design = x, self._world.features(x, self._job.probes)
        return self._designs.setdefault(size, design) if self._world.is_fixed else design

    def draws(self, replication: int, size: int | None) -> Iterator[Draw]:
        rng = stream(self._job.seed, Purpose.REPLICATION, replication)
        x, features = self.design(rng, size)
        y, n = self._world.targets(rng, x), len(x)
        scored = 0 if self._job.estimator.estimand else min(n, _MOST_SCORED_ROWS)
        probes = np.arange(len(features) - n)
        test = np.concatenate([np.arange(scored) * n // max(scored, 1), n + probes])
        training = TrainingSet(y, np.ones(n, dtype=np.int64), test, fit_seed(rng))
        yield Draw(features, training, probes, self._world.is_fixed)

    def cost(self, block: Block, replications: int) -> Cost:
        shape = shape_at(self._job.shape, block.size)
        shape = replace(shape, fits=replications if self._world.is_fixed else 1)
        fit = block.cost(shape, self._job.test_size + min(shape.rows, _MOST_SCORED_ROWS))
        return Cost(fit.seconds + 5e-5 + 2e-8 * shape.rows * shape.features, fit.memory_bytes)
