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

_DENSE, _SPARSE = 0.8, 0.2
"""Lists are made long enough for training sets with one of these shares of the pool's rows."""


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


def list_length(k: int, trainable: int, standardize: bool, share: float = _SPARSE) -> int:
    """Enough that nearly every list holds k rows of a training set, even once it is rescaled."""
    margin = 1.25 if standardize else 1.0
    return min(math.ceil(margin * (k + 3 * math.sqrt(k) + 2) / share), trainable)


class NeighbourLists:
    """Each test row's nearest trainable rows, found once for all the training sets of a pool.

    The lists only save time. A row that its list cannot settle is searched for, to the same end.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool, self._lock = pool, threading.Lock()
        self._weights = column_weights(pool.x, np.ones(pool.trainable, np.int64), pool.standardize)
        self._start_afresh(length=1)

    def _start_afresh(self, length: int) -> None:
        rows = len(self._pool.x)
        room = min(LIST_BYTES // (8 * length), rows)
        self._lists, self._filled = np.empty((room, length), np.int64), 0
        self._slots = np.full(rows, -1)
        # Where not every row has room, it goes to those that come back. Cross-validation and the
        # training error ask for each row just once each.
        self._asks_to_wait = np.full(rows, 1 if room == rows else 3)

    def neighbours(self, counts: Index, weights: Vector, test: Index, k: int) -> Index:
        """As `search_neighbours`, for the pool's rows `test`."""
        x, standardize = self._pool.x, self._pool.standardize
        share = _DENSE if counts.sum() >= _DENSE * len(counts) else _SPARSE
        lists, slots = self._look_up(test, list_length(k, len(counts), standardize, share))
        if standardize:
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

    def _look_up(self, test: Index, length: int) -> tuple[Index, Index]:
        """Lists of at least `length` keys, and which is each test row's, or −1 if it has none."""
        with self._lock:
            if length > self._lists.shape[1]:
                self._start_afresh(length)
            self._asks_to_wait[test] -= 1
            due = test[self._asks_to_wait[test] == 0][: len(self._lists) - self._filled]
            if len(due):
                x, slots = self._pool.x, self._filled + np.arange(len(due))
                rows = np.arange(self._pool.trainable)
                self._lists[slots] = nearest(x, rows, x[due], self._weights, self._lists.shape[1])
                self._slots[due], self._filled = slots, self._filled + len(due)
            return self._lists, self._slots[test]
