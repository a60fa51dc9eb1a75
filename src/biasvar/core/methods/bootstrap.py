"""Training sets drawn from one sample with replacement."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from biasvar.core.estimators.base import Cost, TrainingSet
from biasvar.core.grid import shape_at
from biasvar.core.job import Block, Job
from biasvar.core.methods.base import Draw
from biasvar.core.streams import Purpose, fit_seed, stream


class Bootstrap:
    reuses_rows = True

    def __init__(self, job: Job) -> None:
        self._job = job

    def draws(self, replication: int, size: int | None) -> Iterator[Draw]:
        sample = self._job.sample
        rng = stream(self._job.seed, Purpose.REPLICATION, replication)
        units = sample.unit_count
        drawn = units if size is None else max(round(units * size / sample.size), 1)
        counts = sample.row_counts(np.bincount(rng.integers(units, size=drawn), minlength=units))
        probes = sample.unseen(counts)
        if len(probes):
            training = TrainingSet(sample.y, counts, sample.probe_rows[probes], fit_seed(rng))
            yield Draw(sample.features, training, probes)

    def cost(self, block: Block, replications: int) -> Cost:
        shape = replace(shape_at(self._job.shape, block.size), fits=replications)
        return block.cost(shape, self._job.test_size)
