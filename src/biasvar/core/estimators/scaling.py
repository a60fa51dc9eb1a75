"""The mean and scale that `StandardScaler` learns, from rows with repeat counts."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from biasvar.core.arrays import Index, Mask, Matrix, Vector

EPSILON = float(np.finfo(np.float64).eps)

_BLOCK_CELLS = 2**16


class Scaling(NamedTuple):
    """Each is (features,)."""

    mean: Vector
    scale: Vector

    def apply(self, x: Matrix) -> Matrix:
        scaled = x - self.mean
        scaled /= self.scale
        return scaled


@lru_cache(maxsize=256)
def blocks(rows: int, columns: int, least: int = 256) -> tuple[slice, ...]:
    """Consecutive ranges of rows that stay in cache, but are at `least` so tall."""
    height = max(_BLOCK_CELLS // max(columns, 1), least)
    return tuple(slice(start, min(start + height, rows)) for start in range(0, rows, height))


def is_constant(mean: Vector, variance: Vector, rows: float) -> Mask:
    """Where a variance is within the rounding error of computing it: `StandardScaler`'s test."""
    return variance <= (rows * EPSILON * mean) ** 2


def standard_scale(mean: Vector, variance: Vector, rows: float) -> Vector:
    """The standard deviation, or 1 for a constant column."""
    return np.sqrt(np.where(is_constant(mean, variance, rows), 1.0, variance))


def mean_and_variance(x: Matrix, counts: Index | Vector) -> tuple[Vector, Vector]:
    """Of each column of `x[: len(counts)]`, with row i repeated `counts[i]` times."""
    weights = counts / counts.sum()
    mean = weights @ x[: len(counts)]
    error, square = np.zeros((2, x.shape[1]))
    for block in blocks(len(counts), x.shape[1]):
        deviation = x[block] - mean
        error += weights[block] @ deviation
        square += weights[block] @ np.square(deviation, out=deviation)
    # `error` is the rounding in `mean`. Taking it out is the corrected two-pass algorithm.
    return mean + error, np.maximum(square - error**2, 0.0)


def learn_scaling(x: Matrix, counts: Index) -> Scaling:
    """As `StandardScaler` on `x[: len(counts)]`, with row i repeated `counts[i]` times."""
    mean, variance = mean_and_variance(x, counts)
    return Scaling(mean, standard_scale(mean, variance, int(counts.sum())))


def with_scaler(model: Any, standardize: bool) -> Any:
    """The scikit-learn `model`, behind a `StandardScaler` if `standardize`."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), model) if standardize else model
