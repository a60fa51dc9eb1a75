"""k nearest neighbours, for every k from one search."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Floats, Index, Mask, Matrix, Vector
from biasvar.core.estimators.base import (
    Cost,
    Fit,
    LinearFit,
    Point,
    PointError,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.learner import Learner, Sample, as_values
from biasvar.core.estimators.neighbour_lists import (
    LIST_BYTES,
    NeighbourLists,
    column_weights,
    list_length,
    search_neighbours,
)
from biasvar.core.estimators.neighbour_search import ROW, search_seconds
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.smoothers import SparseSmoother
from biasvar.core.jit import kernel

MAX_ROWS = 10_000_000

_BLOCK_NEIGHBOURS = 2**22
"""Test rows are predicted in blocks with at most this many neighbours in all."""


def _too_few_rows(k: int, rows: int) -> str:
    return f"{k:,} is more than the {rows:,} training rows"


def _largest_k(points: Sequence[Point]) -> int:
    return int(max(point["n_neighbors"] for point in points))


def _closeness(x: Matrix, weights: Vector, queries: Matrix, neighbours: Index) -> Matrix:
    """(queries, k) votes of 1/distance. Neighbours at no distance, if any, have the only votes."""
    distances = np.empty(neighbours.shape)
    for place, rows in enumerate(neighbours.T):
        distances[:, place] = np.linalg.norm((x[rows] - queries) * weights, axis=1)
    votes: Matrix = (distances == 0) * 1.0
    np.divide(1, distances, out=votes, where=distances[:, :1] > 0)
    return votes


@kernel
def _vote(
    neighbours: Index,
    votes: Matrix,
    y: Vector,
    ks: Index,
    columns: Index,
    classifies: bool,
    values: Floats,
) -> None:
    """Write the mean of the first `ks[i]` neighbours to `values[:, columns[i]]`, as `ks` ascend.

    `votes` has a row for each query, or one for all.
    """
    sums = np.empty(values.shape[2])
    for query in range(len(neighbours)):
        for output in range(len(sums)):
            sums[output] = 0.0
        counted, total, target, voter = 0, 0.0, 0.0, min(query, len(votes) - 1)
        for at in range(len(ks)):
            while counted < ks[at]:
                vote, label = votes[voter, counted], y[neighbours[query, counted] & ROW]
                counted, total = counted + 1, total + vote
                if classifies:
                    sums[int(label) & ROW] += vote
                else:
                    target += vote * label
            if classifies:
                for output in range(len(sums)):
                    values[query, columns[at] & ROW, output] = sums[output] / total
            else:
                values[query, columns[at] & ROW, 0] = target / total


class _Ballot:
    """Turns neighbours into predictions for a grid."""

    def __init__(self, points: Sequence[Point], classes: int) -> None:
        self._classes = classes
        self._ks = np.array([point["n_neighbors"] for point in points])
        self._ascending = np.argsort(self._ks)
        self._by_distance: Mask = np.array([point["weights"] == "distance" for point in points])

    def predict(
        self,
        x: Matrix,
        y: Vector,
        counts: Index,
        weights: Vector,
        queries: Matrix,
        neighbours_of: Callable[[slice, int], Index],
    ) -> Prediction:
        """`neighbours_of(block, k)` gives the k nearest rows of `x` to `queries[block]`."""
        rows, ks = int(counts.sum()), self._ks
        failures = {int(at): _too_few_rows(ks[at], rows) for at in np.flatnonzero(ks > rows)}
        fitted = self._ascending[: len(ks) - len(failures)]
        weighted, even = fitted[self._by_distance[fitted]], fitted[~self._by_distance[fitted]]
        values = np.zeros((len(queries), len(ks), max(self._classes, 1)))
        k = int(ks[fitted].max(initial=1))
        height = max(_BLOCK_NEIGHBOURS // k, 1)
        for start in range(0, len(queries), height):
            block, classifies = slice(start, start + height), self._classes > 0
            neighbours = neighbours_of(block, k)
            _vote(neighbours, np.ones((1, k)), y, ks[even], even, classifies, values[block])
            if len(weighted):
                votes = _closeness(x, weights, queries[block], neighbours)
                _vote(neighbours, votes, y, ks[weighted], weighted, classifies, values[block])
        return Prediction(as_values(values, self._classes), failures)


class NearestNeighbours(Learner[Sample]):
    name = "knn"
    description = "The mean target, or the class shares, of the k nearest training rows."
    parameters = {
        "n_neighbors": Parameter(
            Annotated[int, Field(ge=1)],
            5,
            "How many of the nearest rows, by Euclidean distance, are averaged.",
            simpler="higher",
            scale="log",
            bounds=(1, math.inf),
        ),
        "weights": Parameter(
            Literal["uniform", "distance"],
            "uniform",
            "Whether neighbours count alike, or in inverse proportion to their distance.",
            scale="category",
        ),
    }
    nested = frozenset(parameters)
    standardizes = True
    linear_in_y = True

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        ks = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 75, 100)
        largest = min(shape.fewest_rows, max(shape.rows // 4, 5))
        return {"n_neighbors": [k for k in ks if k <= largest]}

    def check(self, point: Point, shape: Shape) -> None:
        if shape.rows > MAX_ROWS:
            detail = f"knn takes up to {MAX_ROWS:,} training rows, not {shape.rows:,}; set max_rows"
            raise PointError("", detail)
        if point["n_neighbors"] > shape.fewest_rows:
            raise PointError("n_neighbors", _too_few_rows(point["n_neighbors"], shape.fewest_rows))

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        rows, features, k = shape.rows, shape.features, _largest_k(points)
        outputs = len(points) * max(shape.classes, 1)
        scaling = 1.5e-9 * rows * features if shape.standardize else 0.0
        seconds = 5e-5 + scaling + 3e-9 * test_rows * (k + outputs)
        memory = rows * (20 * features + 64) + 8 * test_rows * (outputs + 2 * features)
        memory += 2**23 + 32 * min(test_rows * k, _BLOCK_NEIGHBOURS)
        if shape.fits == 1:
            return Cost(seconds + search_seconds(rows, features, test_rows, k), memory)
        length = list_length(k, rows, shape.standardize)
        listed = min(shape.fits * test_rows, rows + test_rows)
        seconds += search_seconds(rows, features, listed, min(length, 3 * k)) / shape.fits
        seconds += test_rows * k * (1.5e-8 + 1e-9 * features if shape.standardize else 2e-9)
        # New lists are briefly held twice.
        return Cost(seconds, memory + 2 * min(8 * length * (rows + test_rows), LIST_BYTES))

    def train(self, sample: Sample, points: Sequence[Point]) -> list[Sample]:
        return [sample]

    def read(
        self, parts: Iterable[Sample], x: Matrix, points: Sequence[Point], classes: int
    ) -> Prediction:
        (sample,) = parts
        weights = column_weights(sample.x, sample.counts, sample.standardize)

        def search(block: slice, k: int) -> Index:
            return search_neighbours(sample.x, sample.counts, weights, x[block], k)

        ballot = _Ballot(points, classes)
        return ballot.predict(sample.x, sample.y, sample.counts, weights, x, search)

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        if not pool.shared or pool.trainable > MAX_ROWS:
            return super().prepare(pool, points)
        lists, ballot = NeighbourLists(pool), _Ballot(points, pool.classes)

        def fit(training: TrainingSet) -> Prediction:
            y, counts, test, _ = training
            weights = column_weights(pool.x, counts, pool.standardize)

            def look_up(block: slice, k: int) -> Index:
                return lists.neighbours(counts, weights, test[block], k)

            return ballot.predict(pool.x, y, counts, weights, pool.x.take(test, axis=0), look_up)

        return fit

    def linear_fits(self, pool: Pool, points: Sequence[Point]) -> Iterator[LinearFit]:
        once = np.ones(pool.trainable, np.int64)
        weights = column_weights(pool.x, once, pool.standardize)
        neighbours = search_neighbours(pool.x, once, weights, pool.x, _largest_k(points))
        closeness = None
        for point in points:
            k = point["n_neighbors"]
            shares = np.broadcast_to(1 / k, (len(pool.x), k))
            if point["weights"] == "distance":
                if closeness is None:
                    closeness = _closeness(pool.x, weights, pool.x, neighbours)
                shares = closeness[:, :k] / closeness[:, :k].sum(axis=1, keepdims=True)
            yield LinearFit(SparseSmoother(neighbours[:, :k], shares, pool.trainable))
