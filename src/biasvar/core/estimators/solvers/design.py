"""One training set's least-squares problem, read from the pool in blocks that stay in cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Index, Matrix, Vector
from biasvar.core.estimators.base import TrainingSet
from biasvar.core.estimators.scaling import blocks, is_constant
from biasvar.core.estimators.solvers.spectrum import (
    TOO_LARGE,
    centre_and_multiplier,
    triangular_root,
)
from biasvar.core.jit import kernel, vector_kernel

_is_constant = kernel(is_constant)

# Rows in a part of the Gram matrix's sum. A power of two would put all columns in one cache set.
_PART_ROWS = 248

Four = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Design:
    """The first `width` columns of `x`, and how a fit centres and scales them."""

    x: Matrix
    width: int
    fit_intercept: bool
    standardize: bool


class Problem:
    """Fit targets b by Aθ, where A is centred and scaled, and both are weighted by √count.

    A tall problem, with more distinct rows than columns, is held as `gram`. A wide one is `root`.
    """

    gram: Matrix
    """[b A]ᵀ[b A]"""
    centre: Vector
    """(1 + width,): what was taken from the targets and from each column."""
    multiplier: Vector
    """(width,): what each column was multiplied by. A constant one has 0."""

    def __init__(self, design: Design, training: TrainingSet) -> None:
        self.design, self.training = design, training
        self.rows, self.total = _distinct(training.counts)
        self.is_centred = design.fit_intercept or design.standardize
        self.is_wide = len(self.rows) <= design.width
        if self.is_wide:
            self._measure_columns()
        else:
            self.centre, self.gram, self.multiplier = _normal_equations(
                design.x,
                training.y,
                training.counts,
                self.rows,
                design.width,
                self.is_centred,
                design.standardize,
            )
        self.intercept = self.centre[0] if design.fit_intercept else 0.0

    @cached_property
    def root(self) -> Matrix:
        """[b A] with its rows rotated into as few as will do, which keeps every sum of squares."""
        if self.is_wide:
            root = self._gather(self.rows)
            unit, root = root[:, -1] / np.sqrt(self.total), root[:, :-1]
            if self.is_centred:
                # Reflect the constant onto the first row, and drop that.
                root = root[1:] - np.outer(unit[1:] / (1 + unit[0]), root[0] + unit @ root)
        else:
            parts = (np.roll(part, 1, axis=1) for part in self._parts(aspect=4))
            root = triangular_root(parts)[int(self.is_centred) :, 1:]
        root[:, 1:] *= self.multiplier
        return root

    def lengths_along(self, directions: Matrix) -> Vector:
        """‖Av‖ for each column v of `directions`, from the rows and so to full precision."""
        unscaled = self.multiplier[:, None] * directions
        squares = np.zeros(directions.shape[1])
        for part in self._parts():
            along = unscaled.T @ part.T[1:-1]
            squares += np.vecdot(along, along)
        return np.sqrt(squares)

    def predict(self, solutions: Matrix) -> tuple[Matrix, Matrix]:
        """For θ of shape (width, G): the test predictions, and θ in the units of `x`."""
        test, width = self.training.test, self.design.width
        coefficients = _unscale(np.ascontiguousarray(solutions), self.multiplier, self.intercept)
        values = np.empty((len(test), solutions.shape[1]))
        for block in blocks(len(test), width):
            inputs = _gather_inputs(self.design.x, test[block], self.centre)
            np.dot(inputs, coefficients, out=values[block])
        return values, coefficients[:-1]

    def _measure_columns(self) -> None:
        design, counts = self.design, self.training.counts[self.rows]
        centre, self.multiplier = centre_and_multiplier(
            design.x[self.rows, : design.width], counts, design.fit_intercept, design.standardize
        )
        mean = counts @ self.training.y[self.rows] / self.total if self.is_centred else 0.0
        self.centre = np.append(mean, centre)

    def _parts(self, aspect: int = 1) -> Iterator[Matrix]:
        width = self.design.width
        for block in blocks(len(self.rows), width, least=aspect * width):
            yield self._gather(self.rows[block])

    def _gather(self, rows: Index) -> Matrix:
        columns, (y, counts, _, _) = np.empty((self.design.width + 2, len(rows))), self.training
        _gather_weighted(self.design.x, y, counts, rows, self.centre, columns)
        return columns.T


@kernel
def _distinct(counts: Index) -> tuple[Index, int]:
    """The rows with a count, and the sum of the counts. It has no branch to mispredict."""
    rows = np.empty(len(counts), np.int64)
    found = total = 0
    for row in range(len(counts)):
        rows[found] = row
        found += counts[row] > 0
        total += counts[row]
    return rows[:found], total


@kernel
def _gather_weighted(
    x: Matrix, y: Vector, counts: Index, rows: Index, centre: Vector, columns: Matrix
) -> None:
    """Sets `columns[:, i]` to √count · [y − centre[0], x − centre[1:], 1] of `rows[i]`."""
    width = len(centre) - 1
    for i in range(len(rows)):
        row = rows[i]
        weight = np.sqrt(counts[row])
        columns[0, i] = (y[row] - centre[0]) * weight
        for j in range(width):
            columns[j + 1, i] = (x[row, j] - centre[j + 1]) * weight
        columns[width + 1, i] = weight


@vector_kernel
def _plus_times(sums: Four, factor: float, values: Four) -> Four:
    (a, b, c, d), (e, f, g, h) = sums, values
    return a + factor * e, b + factor * f, c + factor * g, d + factor * h


@vector_kernel
def _add_products(columns: Matrix, rows: int, sums: Matrix) -> None:
    """Adds the lower triangle of CCᵀ, for C = `columns[:, :rows]`, by tiles of 4 × 4.

    A tile stays in registers, and unlike BLAS this needs no packed copy of so narrow a matrix.
    """
    for j in range(0, len(columns), 4):
        for k in range(0, j + 1, 4):
            a = b = c = d = (0.0, 0.0, 0.0, 0.0)
            for i in range(rows):
                values = columns[k, i], columns[k + 1, i], columns[k + 2, i], columns[k + 3, i]
                a = _plus_times(a, columns[j, i], values)
                b = _plus_times(b, columns[j + 1, i], values)
                c = _plus_times(c, columns[j + 2, i], values)
                d = _plus_times(d, columns[j + 3, i], values)
            for down, line in enumerate((a, b, c, d)):
                for across in range(4):
                    sums[j + down, k + across] += line[across]


@kernel
def _normal_equations(
    x: Matrix,
    y: Vector,
    counts: Index,
    rows: Index,
    width: int,
    is_centred: bool,
    standardize: bool,
) -> tuple[Vector, Matrix, Vector]:
    """A tall `Problem`'s centre, Gram matrix and multipliers."""
    centre = _rough_mean(x, y, rows, width) if is_centred else np.zeros(width + 1)
    size = (width + 2 + 3) // 4 * 4
    columns, sums = np.zeros((size, min(len(rows), _PART_ROWS))), np.zeros((size, size))
    for first in range(0, len(rows), _PART_ROWS):
        part = rows[first : first + _PART_ROWS]
        _gather_weighted(x, y, counts, part, centre, columns)
        _add_products(columns, len(part), sums)
    gram, multiplier = _centre_and_scale(sums, centre, is_centred, standardize)
    return centre, gram, multiplier


@kernel
def _gather_inputs(x: Matrix, rows: Index, centre: Vector) -> Matrix:
    """[x − centre[1:], 1] for each of `rows`."""
    width = len(centre) - 1
    part = np.empty((len(rows), width + 1))
    for i in range(len(rows)):
        row = rows[i]
        for j in range(width):
            part[i, j] = x[row, j] - centre[j + 1]
        part[i, width] = 1.0
    return part


@kernel
def _unscale(solutions: Matrix, multiplier: Vector, intercept: float) -> Matrix:
    """The coefficients of `_gather_inputs`' columns."""
    width, points = solutions.shape
    coefficients = np.empty((width + 1, points))
    for j in range(width + 1):
        for g in range(points):
            coefficients[j, g] = solutions[j, g] * multiplier[j] if j < width else intercept
    return coefficients


@kernel
def _rough_mean(x: Matrix, y: Vector, rows: Index, width: int) -> Vector:
    """The mean of [y, x] over a few of `rows`, exact for a column that is constant.

    Sums of squares about it lose next to no digits when they are moved to the true mean.
    """
    mean = np.zeros(width + 1)
    for seen in range(min(len(rows), 32)):
        row, share = rows[seen * max(len(rows) // 32, 1)], 1 / (seen + 1)
        mean[0] += (y[row] - mean[0]) * share
        for j in range(width):
            mean[j + 1] += (x[row, j] - mean[j + 1]) * share
    return mean


@kernel
def _centre_and_scale(
    sums: Matrix, centre: Vector, is_centred: bool, standardize: bool
) -> tuple[Matrix, Vector]:
    """The Gram matrix and multipliers, from the products of `_gather_weighted`'s columns.

    Moves `centre` to the true mean.
    """
    size = len(centre)
    total = sums[size, size]
    shift, multiplier = np.zeros(size), np.empty(size)
    for j in range(size):
        if not np.isfinite(sums[j, j]):
            raise OverflowError(TOO_LARGE)
        multiplier[j] = 1.0
        if is_centred:
            shift[j] = sums[size, j] / total
            centre[j] += shift[j]
            variance = sums[j, j] / total - shift[j] ** 2
            if j > 0 and _is_constant(centre[j], variance, total):
                multiplier[j] = 0.0
            elif j > 0 and standardize:
                multiplier[j] = 1 / np.sqrt(variance)
    gram = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            centred = sums[i, j] - total * shift[i] * shift[j]
            gram[i, j] = gram[j, i] = centred * multiplier[i] * multiplier[j]
    return gram, multiplier[1:]
