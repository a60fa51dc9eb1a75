"""The losses. Each says what to accumulate of a prediction, and how its moments split the error.

A loss embeds a prediction as a vector z, and a target as a vector t, along the last axis. A
target is an observed y, or a known truth: f(x), or the class probabilities π(x).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from biasvar.core.arrays import Floats, Matrix, Vector
from biasvar.core.spec import LossName

PROBABILITY_FLOOR = 1e-6


class Moments(NamedTuple):
    """Of the embedded predictions at each test point and grid point, over some `fits`."""

    fits: Floats
    """(..., points, 1)"""
    offset: Floats
    """(..., points, G, width): the mean of z − t."""
    square: Floats
    """(..., points, G): the mean of |z − t|²."""


class Split(NamedTuple):
    """The error above that of predicting the target itself, and its part due to variance."""

    excess: Floats
    variance: Floats
    variance_effect: Floats


@dataclass(frozen=True)
class Loss(ABC):
    classes: int = 0
    positive: int = 1
    """Which of two classes is the positive one."""
    is_squared: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return max(self.classes, 1)

    @abstractmethod
    def embed(self, values: Floats) -> Floats:
        """(rows, G, width), from a `Prediction`'s values."""

    def target(self, y: Vector) -> Matrix:
        """(rows, width), from observed targets."""
        return np.asarray(y[:, None] == np.arange(self.classes), dtype=np.float64)

    def truth(self, f: Vector) -> Matrix:
        """(rows, width), from f(x) or from the probability of the positive one of two classes."""
        return np.column_stack([1.0 - f, f] if self.positive else [f, 1.0 - f])

    @abstractmethod
    def floor(self, truth: Matrix) -> Vector:
        """The noise: the error of the best prediction, given the classes' probabilities."""

    @abstractmethod
    def of(self, z: Floats, target: Matrix) -> Matrix:
        """(rows, G): the loss of each prediction against an observed target."""

    @abstractmethod
    def split(self, moments: Moments, target: Matrix) -> Split:
        """Each part has shape (..., points, G), and means nothing below two fits."""

    def shown(self, z: Floats) -> Floats:
        """z as one number: the prediction, or the positive class's probability or vote share."""
        return z[..., self.positive] if self.classes == 2 else np.full(z.shape[:-1], np.nan)

    def floored(self, values: Floats) -> Vector | None:
        """(G,): how many predictions had a probability raised to the floor."""
        return None


class Squared(Loss):
    """|z − t|². For classes this is the Brier loss, which two classes count once."""

    is_squared = True

    @property
    def width(self) -> int:
        return self.classes if self.classes > 2 else 1

    def _reduced(self, full: Floats) -> Floats:
        return full[..., self.positive, None] if self.classes == 2 else full

    def embed(self, values: Floats) -> Floats:
        return self._reduced(values) if self.classes else values[..., None]

    def target(self, y: Vector) -> Matrix:
        return self._reduced(super().target(y)) if self.classes else y[:, None]

    def truth(self, f: Vector) -> Matrix:
        return f[:, None]

    def floor(self, truth: Matrix) -> Vector:
        return np.asarray((truth * (1.0 - truth)).sum(axis=-1))

    def of(self, z: Floats, target: Matrix) -> Matrix:
        return squared_norm(z - target[:, None, :])

    def split(self, moments: Moments, target: Matrix) -> Split:
        fits, offset, square = moments
        variance = np.maximum(square - squared_norm(offset), 0.0) * (fits / (fits - 1.0))
        return Split(square, variance, variance)

    def shown(self, z: Floats) -> Floats:
        return z[..., 0] if self.width == 1 else super().shown(z)


class _LinearInTarget(Loss):
    """A loss of the form `ceiling` − t·z, whose expectation needs only the mean of z."""

    ceiling = 0.0

    def of(self, z: Floats, target: Matrix) -> Matrix:
        return np.asarray(self.ceiling - np.einsum("...pgc,pc->...pg", z, target))


class Log(_LinearInTarget):
    """−log q(y) in nats. z is log q, whose mean gives the normalised geometric mean q̄."""

    def embed(self, values: Floats) -> Floats:
        floored = np.maximum(values, PROBABILITY_FLOOR)
        return np.asarray(np.log(floored / floored.sum(axis=-1, keepdims=True)))

    def floor(self, truth: Matrix) -> Vector:
        return np.asarray(-(truth * np.log(np.where(truth > 0, truth, 1.0))).sum(axis=-1))

    def split(self, moments: Moments, target: Matrix) -> Split:
        mean = moments.offset + target[:, None, :]
        # E KL(q̄‖q) = −log Σ exp(E log q). About the sample's own q̄ it is short by (B − 1)/B.
        spread = np.maximum(-np.log(np.exp(mean).sum(axis=-1)), 0.0)
        variance = spread * (moments.fits / (moments.fits - 1.0))
        return Split(self.of(mean, target) - self.floor(target)[:, None], variance, variance)

    def shown(self, z: Floats) -> Floats:
        geometric = np.exp(z)
        return super().shown(geometric / geometric.sum(axis=-1, keepdims=True))

    def floored(self, values: Floats) -> Vector | None:
        return np.asarray((values < PROBABILITY_FLOOR).any(axis=-1).sum(axis=0), dtype=np.float64)


class ZeroOne(_LinearInTarget):
    """1 for a wrong class. z marks the predicted class, so its mean is the share of votes."""

    ceiling = 1.0

    def embed(self, values: Floats) -> Floats:
        return np.asarray(values.argmax(axis=-1)[..., None] == np.arange(self.classes), np.float64)

    def floor(self, truth: Matrix) -> Vector:
        return np.asarray(1.0 - truth.max(axis=-1))

    def split(self, moments: Moments, target: Matrix) -> Split:
        # Rounding keeps a tie of votes a tie, so that it goes to the first class on every machine.
        votes = np.round(moments.offset + target[:, None, :], 12)
        error = self.of(votes, target)
        effect = error - self.of(self.embed(votes), target)
        return Split(error - self.floor(target)[:, None], 1.0 - votes.max(axis=-1), effect)


def squared_norm(z: Floats) -> Floats:
    """|z|² along the last axis."""
    return z[..., 0] ** 2 if z.shape[-1] == 1 else np.einsum("...c,...c->...", z, z)


def make_loss(name: LossName, classes: int, positive: int) -> Loss:
    if name in ("squared", "brier"):
        return Squared(classes, positive)
    return Log(classes, positive) if name == "log" else ZeroOne(classes, positive)
