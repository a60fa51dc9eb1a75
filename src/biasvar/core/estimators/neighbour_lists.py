"""The neighbours of test rows in one training set: searched for, or read from shared lists."""

import math
import threading

import numpy as np

from biasvar.core.arrays import Index, Matrix, Vector
from biasvar.core.estimators.base import Pool
from biasvar.core.estimators.neighbour_search import nearest, repeat_listed, rerank_listed
from biasvar.core.estimators.scaling import learn_scaling

LIST_BYTES = 2**28
"""The most memory that one pool's lists take."""

_SPARSEST = 0.2
"""Lists are long enough for training sets with this share of the pool."""


def column_weights(x: Matrix, counts: Index, standardize: bool) -> Vector:
    """What each column's differences are multiplied by. Centring would not change a distance."""
    return 1 / learn_scaling(x, counts).scale if standardize else np.ones(x.shape[1])


def search_neighbours(x: Matrix, counts: Index, weights: Vector, queries: Matrix, k: int) -> Index:
    """(queries, k) rows of `x`, nearest first, in which a row stands as often as its count."""
    rows = np.flatnonzero(counts)
    keys = nearest(x, rows, queries, weights, min(k, len(rows)))
    neighbours = np.empty((len(queries), k), np.int64)
    repeat_listed(keys, np.arange(len(queries)), counts, neighbours)
    return neighbours


def list_length(k: int, trainable: int, standardize: bool) -> int:
    """Enough that nearly every list holds k rows of a sparse training set, even once rescaled."""
    margin = 1.25 if standardize else 1.0
    return min(math.ceil(margin * (k + 3 * math.sqrt(k)) / _SPARSEST), trainable)


class NeighbourLists:
    """Each test row's nearest trainable rows, found once for all the training sets of a pool.

    The lists only save time. A row that its list cannot settle is searched for, to the same end.
    """

    def __init__(self, pool: Pool, k: int) -> None:
        self._pool = pool
        self._weights = column_weights(pool.x, np.ones(pool.trainable, np.int64), pool.standardize)
        length = list_length(k, pool.trainable, pool.standardize)
        room = min(LIST_BYTES // (8 * length), len(pool.x))
        self._lists = np.empty((room, length), np.int64)
        self._slots = np.full(len(pool.x), -1)
        self._filled = 0
        # Where not every row has room, it goes to those that come back. Cross-validation and the
        # training error ask for each row just once each.
        self._asks_to_wait = np.full(len(pool.x), 1 if room == len(pool.x) else 3)
        self._lock = threading.Lock()

    def neighbours(self, counts: Index, weights: Vector, test: Index, k: int) -> Index:
        """As `search_neighbours`, for the pool's rows `test`."""
        x, lists, slots = self._pool.x, self._lists, self._slots_of(test)
        if self._pool.standardize:
            # The last factor allows for the rounding of the listed distances.
            shrink = (weights / self._weights).min() ** 2 * (1 - 1e-7)
            ranked = np.empty((len(test), k + 1), np.int64)
            rerank_listed(lists, slots, counts, x, x.take(test, axis=0), weights, shrink, ranked)
            lists = ranked
        neighbours = np.empty((len(test), k), np.int64)
        repeat_listed(lists, slots, counts, neighbours)
        unsettled = np.flatnonzero(neighbours[:, -1] < 0)
        if len(unsettled):
            neighbours[unsettled] = search_neighbours(x, counts, weights, x[test[unsettled]], k)
        return neighbours

    def _slots_of(self, test: Index) -> Index:
        with self._lock:
            self._asks_to_wait[test] -= 1
            due = test[self._asks_to_wait[test] == 0][: len(self._lists) - self._filled]
            if len(due):
                x, slots = self._pool.x, self._filled + np.arange(len(due))
                rows, length = np.arange(self._pool.trainable), self._lists.shape[1]
                self._lists[slots] = nearest(x, rows, x[due], self._weights, length)
                self._slots[due], self._filled = slots, self._filled + len(due)
            return self._slots[test]
