"""The one fit to all the training rows, which gives a sample's `train_error` and `df`."""

from dataclasses import dataclass

import numpy as np

from biasvar.core.arrays import Index
from biasvar.core.estimators.base import Cost, TrainingSet
from biasvar.core.estimators.scaling import blocks
from biasvar.core.grid import shape_at
from biasvar.core.job import Block, Job
from biasvar.core.partial import Findings, Partial
from biasvar.core.stages.averages import Averages, read_averages
from biasvar.core.stages.base import Tick
from biasvar.core.streams import Purpose, at_most, stream

_SCOPE = "whole"
# Past this many predictions, the training error is read from a seeded sample of the rows.
_MOST_PREDICTIONS = 5_000_000
# It is read from this many where scoring them all would double a slow fit's time, as for k-NN.
_ENOUGH_ROWS = 10_000


def fixed_training_set(job: Job, rows: Index, test: Index) -> TrainingSet:
    """Each of `rows` once. Like a scikit-learn model's `random_state`, the seed never changes."""
    counts = np.zeros(len(job.sample.y), dtype=np.int64)
    counts[rows] = 1
    return TrainingSet(job.sample.y, counts, test, model_seed(job))


def model_seed(job: Job) -> int:
    return job.seed % 2**32


@dataclass(frozen=True, eq=False)
class WholeFit:
    job: Job
    rounds = (1,)

    def _most_scored(self, block: Block) -> int:
        shape, cells = shape_at(self.job.shape, block.size), len(self.job.grid.points)
        most = min(shape.rows, max(_MOST_PREDICTIONS // (cells * self.job.loss.width), 1000))
        fewer = min(most, _ENOUGH_ROWS)
        of_most, of_fewer = (block.cost(shape, rows).seconds for rows in (most, fewer))
        return fewer if of_most > max(2 * of_fewer, 0.25) else most

    def cost(self, block: Block) -> Cost:
        return block.cost(shape_at(self.job.shape, block.size), self._most_scored(block))

    def run(self, block: Block, units: range, partial: Partial, tick: Tick) -> None:
        sample, loss = self.job.sample, self.job.loss
        rng = stream(self.job.seed, Purpose.SUBSAMPLE, 0)
        rows = at_most(np.arange(len(sample.y)), block.size or len(sample.y), rng)
        scored = at_most(rows, self._most_scored(block), rng)
        training = fixed_training_set(self.job, rows, scored)
        prediction = block.fitter(sample.features, training, reused=False)
        z, target = partial.take_in(prediction, loss), loss.target(sample.y[scored])
        losses = np.empty(z.shape[:2])
        for part in blocks(len(z), z[0].size):
            losses[part] = loss.of(z[part], target[part])
        error = losses.mean(axis=0)
        losses -= error
        spread = np.einsum("ig,ig->g", losses, losses) / len(scored)
        partial.add("whole/train_error", error)
        partial.add("whole/train_error_se", np.sqrt(spread / max(len(scored) - 1, 1)))
        averages = Averages(partial, _SCOPE)
        averages.add_fit(prediction)
        averages.flush()
        tick()

    def read(self, block: Block, partial: Partial, findings: Findings) -> None:
        read_averages(partial, _SCOPE, findings)
        findings.figures |= {k: v for k, v in partial.under("whole/").items() if "/" not in k}
