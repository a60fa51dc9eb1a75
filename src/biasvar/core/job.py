"""What every stage of an experiment works from."""

from dataclasses import dataclass
from functools import cached_property

from biasvar.core.data.sample import Probes, Sample
from biasvar.core.data.source import Source
from biasvar.core.estimators.base import Cost, Estimator, Shape
from biasvar.core.fitting import Fitter
from biasvar.core.grid import Grid, GridPoint
from biasvar.core.losses import Loss


@dataclass(frozen=True, eq=False)
class Job:
    source: Source
    estimator: Estimator
    loss: Loss
    grid: Grid
    shape: Shape
    seed: int
    most_test_points: int

    @property
    def test_size(self) -> int:
        return self.source.test_size(self.most_test_points)

    @cached_property
    def probes(self) -> Probes:
        return self.source.probes(self.loss, self.most_test_points)

    @cached_property
    def sample(self) -> Sample:
        return self.source.sample(self.probes)


@dataclass(frozen=True, eq=False)
class Block:
    """Grid points that are fitted together: they share a training size and preprocessing."""

    points: tuple[GridPoint, ...]
    fitter: Fitter

    def __len__(self) -> int:
        return len(self.points)

    @property
    def size(self) -> int | None:
        """Its value on the `n_train` axis."""
        return self.points[0].size

    def cost(self, shape: Shape, test_rows: int) -> Cost:
        """Of one fit, with the handling of its rows and of its predictions."""
        fit = self.fitter.estimator.cost(shape, test_rows, self.fitter.points)
        predictions = test_rows * len(self) * max(shape.classes, 1)
        cells = (shape.rows + test_rows) * shape.features
        steps = len(self.fitter.steps) * (1e-3 + 5e-8 * cells)
        seconds = fit.seconds + steps + 5e-5 + 1e-8 * shape.rows + 2e-9 * predictions
        return Cost(seconds, fit.memory_bytes + 16.0 * cells + 24.0 * predictions)
