"""Normal observations of one or more means, for estimating a parameter."""

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.data.sample import Probes
from biasvar.core.data.source import Glimpse, World
from biasvar.core.errors import LimitError
from biasvar.core.limits import Limits
from biasvar.core.losses import Loss
from biasvar.core.spec import NormalData


class NormalObservations(World):
    """An observation's inputs are its coordinate and σ, and the probes are the coordinates."""

    spec: NormalData
    is_fixed = True
    feature_names = ("coordinate", "sd")

    def __init__(
        self, spec: NormalData, size: int | None, estimand: str, seed: int, limits: Limits
    ) -> None:
        self.seed, self._estimand = seed, estimand
        self._mean = np.array(spec.mean, dtype=np.float64).reshape(-1)
        self.rows, self.width = size or spec.n, len(self._mean)
        self.spec = spec.model_copy(update={"n": self.rows})
        if 64 * self.rows * self.width > limits.memory_bytes:
            detail = f"the observations need more memory than {limits.describe('memory_bytes')}"
            raise LimitError.at("/data/n", detail)

    def _coordinates(self) -> Matrix:
        return np.column_stack([np.arange(self.width), np.full(self.width, self.spec.sd)])

    def inputs(self, rng: np.random.Generator, size: int) -> Matrix:
        return np.tile(self._coordinates(), (size, 1))

    def targets(self, rng: np.random.Generator, x: Matrix) -> Vector:
        return rng.normal(self._mean, self.spec.sd, (len(x) // self.width, self.width)).reshape(-1)

    def glimpse(self) -> Glimpse:
        return Glimpse(self._coordinates(), self._mean)

    def test_size(self, most: int) -> int:
        return self.width

    def probes(self, loss: Loss, most: int) -> Probes:
        truth = self._mean if self._estimand == "mean" else np.full(self.width, self.spec.sd**2)
        ones, zeros = np.ones(self.width), np.zeros(self.width)
        return Probes(ones, truth[:, None], sampled=False, noise=zeros, x=self._coordinates())

    def subject(self) -> dict[str, str]:
        return {"data": self.spec.model_dump_json(), "parameter": self._estimand}
