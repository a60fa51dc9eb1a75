"""Awkward tables, and the means to fit them, for the tests of the linear families."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from biasvar.core.estimators.base import Pool, Shape, TrainingSet
from biasvar.core.estimators.registry import find_estimator


@dataclass(frozen=True)
class Case:
    """A training set of the first rows of `x`. Every row is predicted."""

    x: np.ndarray
    y: np.ndarray
    counts: np.ndarray
    standardize: bool = False
    classes: int = 0

    @property
    def pool(self):
        names = tuple(f"x{j + 1}" for j in range(self.x.shape[1]))
        x = np.ascontiguousarray(self.x, dtype=float)
        return Pool(x, len(self.y), names, self.classes, self.standardize, shared=True)

    @property
    def shape(self):
        rows = int(self.counts.sum())
        return Shape(rows, rows, self.x.shape[1], self.classes, self.standardize)

    @property
    def repeated(self):
        rows = np.repeat(np.arange(len(self.y)), self.counts)
        return self.x[rows], self.y[rows]

    def but(self, **changes):
        return replace(self, **changes)

    def once(self):
        return self.but(counts=np.ones_like(self.counts))

    def fit(self, name, points, seed=0):
        fit = find_estimator(name).prepare(self.pool, filled(name, points))
        return fit(TrainingSet(self.y, self.counts, np.arange(len(self.x)), seed))

    def linear_fits(self, name, points):
        return list(find_estimator(name).linear_fits(self.pool, filled(name, points)))

    def default_points(self, name, parameter):
        grid = find_estimator(name).default_grid(self.shape, *self.repeated)
        return [{parameter: value} for value in grid[parameter]]


def filled(name, points):
    defaults = {key: value.default for key, value in find_estimator(name).parameters.items()}
    return [defaults | point for point in points]


def bootstrap_case(x, truth, noise=0.5, trainable=None, seed=1):
    rng = np.random.default_rng(seed)
    trainable = trainable or 3 * len(x) // 4
    counts = np.bincount(rng.integers(trainable, size=trainable), minlength=trainable)
    return Case(x, (truth + noise * rng.normal(size=len(x)))[:trainable], counts)


def table(kind, rows=80):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(rows, 4))
    one_hot = np.eye(3)[rng.integers(3, size=rows)]
    x = {
        "plain": z,
        "offsets": np.add(z, [1e9, -1e6, 0, 5]),
        "scales": z * [1e-8, 1e8, 1, 1e3],
        "nearly_collinear": np.c_[z, z[:, 0] + 1e-7 * rng.normal(size=rows)],
        "duplicate_column": np.c_[z, z[:, 0], -2 * z[:, 1]],
        "duplicate_rows": np.r_[z[np.arange(rows - 10) % 3], z[-10:]],
        "one_hot": np.c_[z, one_hot, np.eye(2)[rng.integers(2, size=rows)]],
        "one_hot_and_scales": np.c_[one_hot, z * [1e-3, 1e7, 1, 1e3]],
        "constant_in_training": np.c_[z, np.where(np.arange(rows) < rows - 5, 0.1, 7.0)],
        "wide": np.c_[z, rng.normal(size=(rows, rows))],
    }[kind]
    return bootstrap_case(x, 3 + z @ [1, -2, 0.5, 0] + one_hot[:, 0])


def rational_ridge(x, y, alpha, test):
    """Ridge predictions with an intercept, from the normal equations in exact arithmetic."""
    x, y, test = (np.frompyfunc(Fraction, 1, 1)(array) for array in (x, y, test))
    mean = x.sum(axis=0) / len(x)
    system = (x - mean).T @ np.c_[x - mean, y]
    size = len(system)
    system[range(size), range(size)] += Fraction(alpha)
    for i in range(size):
        system[i] /= system[i, i]
        for other in set(range(size)) - {i}:
            system[other] -= system[other, i] * system[i]
    return ((test - mean) @ system[:, -1] + y.sum() / len(y)).astype(float)
