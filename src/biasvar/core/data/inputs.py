"""The distributions of synthetic inputs: drawing from one, and integrating over one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.errors import SpecError
from biasvar.core.formula import Formula
from biasvar.core.spec import Inputs

_PANELS = 96
_NODES = 5
_MOST_BREAKS = 200
_JUMP_CELLS = 2048
_HALVINGS = 30
# A polynomial of degree 15 has its variance within 10σ, though the inputs stay within 4σ.
_NORMAL_REACH = 10.0


class Quadrature(NamedTuple):
    x: Vector
    weights: Vector


@dataclass(frozen=True)
class Uniform:
    low: float
    high: float
    dim: int

    @property
    def spec(self) -> Inputs:
        return Inputs(distribution="uniform", low=self.low, high=self.high, dim=self.dim)

    @property
    def bulk(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def draw(self, rng: np.random.Generator, size: int) -> Matrix:
        return rng.uniform(self.low, self.high, (size, self.dim))

    def density(self, x: Vector) -> Vector:
        """Up to a constant."""
        return np.ones_like(x)


@dataclass(frozen=True)
class Normal:
    mean: float
    sd: float
    correlation: float
    dim: int

    @property
    def spec(self) -> Inputs:
        return Inputs(
            distribution="normal",
            mean=self.mean,
            sd=self.sd,
            correlation=self.correlation,
            dim=self.dim,
        )

    @property
    def bulk(self) -> tuple[float, float]:
        return self.mean - 3 * self.sd, self.mean + 3 * self.sd

    @property
    def support(self) -> tuple[float, float]:
        return self.mean - _NORMAL_REACH * self.sd, self.mean + _NORMAL_REACH * self.sd

    def draw(self, rng: np.random.Generator, size: int) -> Matrix:
        # Equal correlations have two eigenvalues: 1 + (p − 1)ρ along the ones, and 1 − ρ across.
        z = rng.standard_normal((size, self.dim))
        along = z.mean(axis=1, keepdims=True)
        z = math.sqrt(1 - self.correlation) * (z - along)
        z += math.sqrt(1 + (self.dim - 1) * self.correlation) * along
        return np.asarray(self.mean + self.sd * z)

    def density(self, x: Vector) -> Vector:
        """Up to a constant."""
        return np.exp(-0.5 * ((x - self.mean) / self.sd) ** 2)


Distribution = Uniform | Normal


def distribution(spec: Inputs, dim: int) -> Distribution:
    uniform = spec.distribution == "uniform"
    for key in ("mean", "sd", "correlation") if uniform else ("low", "high"):
        if getattr(spec, key) is not None:
            detail = f"a {spec.distribution} distribution has no `{key}`"
            raise SpecError.at(f"/data/inputs/{key}", detail)
    if uniform:
        low, high = -1.0 if spec.low is None else spec.low, 1.0 if spec.high is None else spec.high
        if low >= high:
            raise SpecError.at("/data/inputs/high", f"{high:g} must be above `low`, {low:g}")
        return Uniform(low, high, dim)
    mean, sd = spec.mean or 0.0, 1.0 if spec.sd is None else spec.sd
    if mean + sd == mean:
        raise SpecError.at("/data/inputs/sd", "this is too small for the inputs to differ")
    correlation = spec.correlation or 0.0
    if 1 + (dim - 1) * correlation <= 0:
        detail = f"{dim} inputs can share only a correlation above {-1 / (dim - 1):.3g}"
        raise SpecError.at("/data/inputs/correlation", detail)
    return Normal(mean, sd, correlation, dim)


def quadrature(
    inputs: Distribution, design: Vector | None, formulas: Sequence[Formula]
) -> Quadrature:
    """Gauss–Legendre panels over one input.

    Panels also end at a small fixed design's points and midpoints, where a spline has its knots
    and where nearest neighbours change, and wherever one of the `formulas` jumps.
    """
    low, high = inputs.support
    breaks = [np.linspace(0.0, 1.0, _PANELS + 1)]
    breaks += [(_jumps(f, low, high) - low) / (high - low) for f in formulas if f.may_jump]
    if design is not None and len(design) <= _MOST_BREAKS:
        knots = np.unique((design - low) / (high - low))
        breaks += [knots, (knots[1:] + knots[:-1]) / 2]
    edges = np.unique(np.concatenate(breaks).clip(0.0, 1.0).round(12))
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    widths = np.diff(edges)[:, None]
    x = low + (high - low) * (edges[:-1, None] + widths * (nodes + 1) / 2).reshape(-1)
    mass = (widths * weights).reshape(-1) * inputs.density(x)
    return Quadrature(x, mass / mass.sum())


def _jumps(formula: Formula, low: float, high: float) -> Vector:
    """Where the formula's largest jumps are.

    Each cell is halved towards its steeper side. A slope's rise vanishes, and a jump's stays.
    """

    def rise(left: Vector, width: float) -> Vector:
        return np.abs(formula(left[:, None] + width) - formula(left[:, None]))

    left, width = np.linspace(low, high, _JUMP_CELLS, endpoint=False), (high - low) / _JUMP_CELLS
    with np.errstate(invalid="ignore"):
        over_cell = rise(left, width)
        for _ in range(_HALVINGS):
            width /= 2
            left = np.where(rise(left + width, width) > rise(left, width), left + width, left)
        # Three widths, so that rounding cannot leave the jump outside.
        heights = rise(left - width, 3 * width)
        found = np.flatnonzero(heights > 1e-3 * over_cell.max(where=over_cell < np.inf, initial=0))
    return np.asarray(left[found[np.argsort(-heights[found])[:_MOST_BREAKS]]])
