"""Synthetic data: inputs from a distribution, and targets from a formula with noise."""

import hashlib
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.data.inputs import Quadrature, Uniform, distribution, quadrature
from biasvar.core.data.sample import CURVE_POINTS, Probes
from biasvar.core.data.source import World
from biasvar.core.data.target import LARGEST_VALUE
from biasvar.core.errors import LimitError, SpecError
from biasvar.core.formula import Formula, parse_formula
from biasvar.core.limits import Limits
from biasvar.core.losses import Loss
from biasvar.core.spec import Points, SyntheticData
from biasvar.core.streams import Purpose, stream

_CHECKED_POINTS = 2000


class Synthetic(World):
    spec: SyntheticData

    def __init__(
        self, spec: SyntheticData, size: int | None, classify: bool, seed: int, limits: Limits
    ) -> None:
        """`size` is the largest value of an `n_train` axis, if the grid has one."""
        self.seed = seed
        self.labels = ("0", "1") if classify else ()
        self._truth = parse_formula(str(spec.truth), "/data/truth", limits)
        self._noise_sd = _noise_formula(spec, classify, limits)
        self._x = _points(spec.x, "/data/x")
        self._x_test = _points(spec.x_test, "/data/x_test")

        self.width = self._dim(spec, limits)
        names = tuple(f"x{j + 1}" for j in range(self.width))
        self.feature_names = ("x",) if self.width == 1 else names
        self._inputs = distribution(spec.inputs, self.width)
        self.rows = self._rows(spec, size)
        if 24 * self.rows * self.width > limits.memory_bytes:
            detail = f"{self.rows:,} × {self.width:,} inputs need more memory than "
            raise LimitError.at("/data/n_train", detail + limits.describe("memory_bytes"))
        design = spec.design or ("random" if spec.x is None else "fixed")
        if design == "random" and spec.x is not None:
            raise SpecError.at("/data/design", "`x` fixes the inputs, so the design is `fixed`")
        self.is_fixed = design == "fixed"
        filled = {"inputs": self._inputs.spec, "n_train": self.rows, "design": design}
        self.spec = spec.model_copy(update=filled)
        self._check_formulas()

    def _dim(self, spec: SyntheticData, limits: Limits) -> int:
        needed = max(self._truth.dim, self._noise_sd.dim, 1)
        given = {"/data/inputs/dim": spec.inputs.dim}
        for at, points in (("/data/x", self._x), ("/data/x_test", self._x_test)):
            given[at] = None if points is None else points.shape[1]
        dim = next((value for value in given.values() if value is not None), needed)
        for at, value in given.items():
            if value is not None and (value != dim or value < needed):
                detail = f"this gives {value} input(s), and {max(dim, needed)} are needed"
                raise SpecError.at(at, detail)
        if dim > limits.columns:
            detail = f"{dim:,} inputs are more than {limits.describe('columns')}"
            raise LimitError.at("/data/inputs/dim", detail)
        return dim

    def _rows(self, spec: SyntheticData, size: int | None) -> int:
        if self._x is None:
            if not (rows := size or spec.n_train):
                raise SpecError.at("/data/n_train", "give the number of rows in a training set")
            return rows
        if size is not None:
            raise SpecError.at("/grid/n_train", "`data.x` fixes the training inputs' number")
        if spec.n_train not in (None, len(self._x)):
            raise SpecError.at("/data/n_train", f"`x` has {len(self._x)} rows, not {spec.n_train}")
        return len(self._x)

    def _check_formulas(self) -> None:
        """Refuse now what a replication would stumble on."""
        rng = stream(self.seed, Purpose.SUBSAMPLE)
        if self.is_fixed:
            self.moments(self.inputs(rng, self.rows))
        else:
            self.moments(self._inputs.draw(rng, _CHECKED_POINTS))
        self.moments(self._test_points(_CHECKED_POINTS)[0])

    def moments(self, x: Matrix) -> tuple[Vector, Vector]:
        """f(x) and σ(x). Raises `SpecError` where a formula is out of range."""
        f, sd = self._truth(x), self._noise_sd(x)
        if self.labels:
            _require(f, x, (0.0, 1.0), "/data/truth", "a probability lies between 0 and 1")
        else:
            bounds = (-LARGEST_VALUE, LARGEST_VALUE)
            _require(f, x, bounds, "/data/truth", "it must be finite, and within ±1e60")
        rule = "it must be finite, and from 0 to 1e60"
        _require(sd, x, (0.0, LARGEST_VALUE), "/data/noise_sd", rule)
        return f, sd

    def inputs(self, rng: np.random.Generator, size: int) -> Matrix:
        if not self.is_fixed:
            return self._inputs.draw(rng, size)
        if self._x is not None:
            return self._x
        if self.width == 1 and isinstance(self._inputs, Uniform):
            return np.linspace(*self._inputs.support, size)[:, None]
        return self._inputs.draw(stream(self.seed, Purpose.DESIGN), size)

    def targets(self, rng: np.random.Generator, x: Matrix) -> Vector:
        f, sd = self.moments(x)
        if self.labels:
            return np.asarray(rng.random(len(x)) < f, dtype=np.float64)
        return f + sd * rng.standard_normal(len(x))

    @cached_property
    def _quadrature(self) -> Quadrature:
        rng = stream(self.seed, Purpose.DESIGN)
        design = self.inputs(rng, self.rows)[:, 0] if self.is_fixed else None
        return quadrature(self._inputs, design, (self._truth, self._noise_sd))

    def _test_points(self, most: int) -> tuple[Matrix, Vector]:
        if self._x_test is None and self.width == 1:
            return self._quadrature.x[:, None], self._quadrature.weights
        x = self._x_test
        if x is None:
            x = self._inputs.draw(stream(self.seed, Purpose.TEST_POINTS), most)
        return x, np.full(len(x), 1 / len(x))

    def test_size(self, most: int) -> int:
        if self._x_test is not None:
            return len(self._x_test)
        return len(self._quadrature.x) if self.width == 1 else most

    def probes(self, loss: Loss, most: int) -> Probes:
        x, weights = self._test_points(most)
        if self.width == 1:
            x = np.vstack([x, self._curve()])
        f, sd = self.moments(x)
        target = loss.truth(f)
        noise = loss.floor(target) if self.labels else sd**2
        return Probes(weights, target, self._x_test is None and self.width > 1, noise, x=x)

    def _curve(self) -> Matrix:
        """Evenly spaced inputs, without any where a formula has no value, as log(x) at 0."""
        given = [points[:, 0] for points in (self._x, self._x_test) if points is not None]
        reach = np.concatenate([self._inputs.bulk, *given])
        x = np.linspace(reach.min(), reach.max(), CURVE_POINTS)[:, None]
        f, sd = self._truth(x), self._noise_sd(x)
        valid = (f >= 0) & (f <= 1) if self.labels else np.abs(f) <= LARGEST_VALUE
        return np.asarray(x[valid & (sd >= 0) & (sd <= LARGEST_VALUE)])

    def subject(self) -> dict[str, str]:
        rest = self.spec.model_dump_json(include={"inputs", "x", "x_test"})
        drawn_once = self.is_fixed and self._x is None
        drawn_once &= self.width > 1 or not isinstance(self._inputs, Uniform)
        return {
            "data": "synthetic",
            "truth": "".join(str(self.spec.truth).lower().split()),
            "noise": "".join(str(self.spec.noise_sd).lower().split()),
            "training size": str(self.rows),
            "design": str(self.spec.design),
            "inputs": hashlib.sha256(f"{rest}{drawn_once and self.seed}".encode()).hexdigest()[:12],
        }


def _noise_formula(spec: SyntheticData, classify: bool, limits: Limits) -> Formula:
    if classify and spec.noise_sd is not None:
        detail = "under a classification loss `truth` is P(y = 1), and there is no `noise_sd`"
        raise SpecError.at("/data/noise_sd", detail)
    if not classify and spec.noise_sd is None:
        detail = "give the noise's standard deviation (0 for none), or a classification `loss`"
        raise SpecError.at("/data/noise_sd", detail)
    if isinstance(spec.noise_sd, str):
        return parse_formula(spec.noise_sd, "/data/noise_sd", limits)
    return Formula((float(spec.noise_sd or 0.0),))


def _points(points: Points | None, at: str) -> Matrix | None:
    if points is None:
        return None
    lengths = {len(point) if isinstance(point, list) else 1 for point in points}
    if len(lengths) > 1 or 0 in lengths:
        raise SpecError.at(at, "every row must hold the same number of inputs, one or more")
    return np.array(points, dtype=np.float64).reshape(len(points), -1)


def _require(values: Vector, x: Matrix, bounds: tuple[float, float], at: str, rule: str) -> None:
    valid = (values >= bounds[0]) & (values <= bounds[1])
    if not valid.all():
        row = int(valid.argmin())
        where = ", ".join(f"{value:.4g}" for value in x[row, :10])
        raise SpecError.at(at, f"the formula gives {values[row]:.4g} at x = {where}; {rule}")
