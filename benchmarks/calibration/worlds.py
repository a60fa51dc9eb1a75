"""Worlds with a known truth, from which the benchmark draws its datasets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, softmax

from biasvar.core.arrays import Matrix, Vector

Inputs = Callable[[Generator, int], Matrix]


class Sample(NamedTuple):
    x: Matrix
    y: Vector
    truth: Matrix
    """(rows, 1) means of y, or (rows, classes) probabilities."""


@dataclass(frozen=True)
class World:
    name: str
    inputs: Inputs
    truth: Callable[[Matrix], Vector | Matrix]
    """f(x), or the probability of each class."""
    noise_sd: Callable[[Matrix], Vector | float] = lambda x: 1.0
    classes: int = 0
    heavy_tailed: bool = False
    """Whether the noise is Student's t on 3 degrees of freedom instead of normal."""
    held_out: bool = False
    """Whether the world had no part in choosing any formula or constant."""

    def draw(self, rng: Generator, rows: int) -> Sample:
        x = self.inputs(rng, rows)
        truth = self.truth(x).reshape(rows, -1)
        if self.classes:
            above = rng.random((rows, 1)) > truth.cumsum(axis=1)[:, :-1]
            return Sample(x, above.sum(axis=1).astype(float), truth)
        unit = rng.standard_t(3, rows) / np.sqrt(3) if self.heavy_tailed else rng.normal(size=rows)
        return Sample(x, truth[:, 0] + self.noise_sd(x) * unit, truth)

    @property
    def features(self) -> int:
        return int(self.inputs(np.random.default_rng(0), 1).shape[1])


def uniform(features: int, low: float = -1, high: float = 1) -> Inputs:
    return lambda rng, rows: rng.uniform(low, high, (rows, features))


def normal(features: int, correlation: float = 0) -> Inputs:
    def draw(rng: Generator, rows: int) -> Matrix:
        own, common = rng.normal(size=(rows, features)), rng.normal(size=(rows, 1))
        return np.asarray(np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common)

    return draw


def _levels(rng: Generator, rows: int) -> Matrix:
    return rng.integers(0, 5, (rows, 3)).astype(float)


def _friedman(x: Matrix) -> Vector:
    wave = 10 * np.sin(np.pi * x[:, 0] * x[:, 1])
    return np.asarray(wave + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4])


def _two_classes(logit: Vector) -> Matrix:
    return np.column_stack([expit(-logit), expit(logit)])


def _three_classes(x: Matrix) -> Matrix:
    logits = [2 * x[:, 0], 2 * x[:, 1] - x[:, 2], x[:, 0] * x[:, 3] - 0.5]
    return np.asarray(softmax(np.column_stack(logits), axis=1))


TUNING = (
    World("sine", uniform(1), lambda x: np.sin(np.pi * x[:, 0]), lambda x: 0.3),
    World(
        "steps",
        uniform(2),
        lambda x: 2.0 * (x[:, 0] > 0.2) + 1.5 * (x[:, 0] + x[:, 1] < -0.3),
        lambda x: 0.5,
    ),
    World("friedman", uniform(5, 0, 1), _friedman),
    World(
        "uneven",
        normal(3, correlation=0.5),
        lambda x: x[:, 0] + np.tanh(2 * x[:, 1]) - 0.5 * x[:, 2],
        lambda x: 0.4 + 0.5 * np.abs(x[:, 0]),
    ),
    World(
        "outliers", uniform(10), lambda x: 2 * x[:, 0] + 3 * x[:, 1] * x[:, 2], heavy_tailed=True
    ),
    World("waves", uniform(2), lambda x: np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]), lambda x: 0.15),
    World(
        "faint",
        normal(20, correlation=0.5),
        lambda x: x[:, :4].sum(axis=1) + x[:, 5] ** 2 / 2,
        lambda x: 2.0,
    ),
    World("wide", normal(50), lambda x: x @ (1 / np.arange(1, 51))),
    World(
        "ring",
        normal(4),
        lambda x: _two_classes(1.5 * (x[:, 0] ** 2 + x[:, 1] ** 2 - 1.5) + x[:, 2]),
        classes=2,
    ),
    World(
        "plane",
        normal(10, correlation=0.2),
        lambda x: _two_classes(x[:, :3].sum(axis=1) - 1.5),
        classes=2,
    ),
)

HELD_OUT = (
    World(
        "chirp",
        uniform(1, 0, 1),
        lambda x: np.sin(12 * x[:, 0] ** 2) + (x[:, 0] > 0.4),
        lambda x: 0.2 + 0.4 * x[:, 0],
        held_out=True,
    ),
    World(
        "levels",
        _levels,
        lambda x: np.sqrt(x[:, 0] * x[:, 1]) + (x[:, 2] == 2),
        lambda x: 0.8,
        held_out=True,
    ),
    World(
        "bump",
        uniform(4),
        lambda x: 3 * np.exp(-2 * (x[:, 0] ** 2 + x[:, 1] ** 2)) + x[:, 2],
        lambda x: 0.7,
        heavy_tailed=True,
        held_out=True,
    ),
    World(
        "hinges",
        normal(8, correlation=0.3),
        lambda x: 2 * np.maximum(x[:, 0], x[:, 1]) + np.abs(x[:, 2]) - (x[:, 3] > 0),
        held_out=True,
    ),
    World(
        "collinear",
        normal(30, correlation=0.7),
        lambda x: x[:, :5].sum(axis=1) - x[:, 5:8].sum(axis=1) + np.sin(2 * x[:, 8]),
        lambda x: 1.5,
        held_out=True,
    ),
    World("three classes", normal(5), _three_classes, classes=3, held_out=True),
    World(
        "rare class",
        uniform(3),
        lambda x: _two_classes(3 * x[:, 0] + 2 * np.sin(3 * x[:, 1]) - 3.5),
        classes=2,
        held_out=True,
    ),
)

WORLDS = {world.name: world for world in TUNING + HELD_OUT}
