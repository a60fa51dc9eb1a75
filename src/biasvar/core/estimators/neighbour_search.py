"""Finds each query's nearest rows exactly, in memory that is linear in the rows.

A key is a candidate neighbour: its squared distance, rounded to 29 bits, above its row number.
Keys sort by distance and then by row, so ties go to the earlier row however they were searched.
"""

import math
from typing import NamedTuple

import numpy as np

from biasvar.core.arrays import Index, Matrix, Singles, Vector
from biasvar.core.jit import kernel, vector_kernel

ROW = 2**24 - 1
"""The bits of a key that hold its row. As a mask on an index, it saves a sign test."""

_FAR = 2**63 - 1
_LEAF_ROWS = 24
_TILE_QUERIES, _TILE_ROWS = 256, 1024


class _Candidates(NamedTuple):
    """The best keys seen so far for each query, with as much room again for new ones."""

    keys: Index
    """(queries, 2k)"""
    filled: Index
    worst: Index
    """(queries,) No key above this can be among the best k."""

    @staticmethod
    def none(queries: int, k: int) -> "_Candidates":
        keys = np.full((queries, 2 * k), _FAR)
        return _Candidates(keys, np.zeros(queries, np.int64), np.full(queries, _FAR))

    def ascending(self) -> Index:
        """(queries, k)"""
        self.keys.sort(axis=1)
        return self.keys[:, : self.keys.shape[1] // 2]


def _prefers_tree(rows: int, features: int, queries: int, k: int) -> bool:
    """Whether a k-d tree would skip enough rows, for enough queries, to beat a scan of all."""
    return queries >= 50 and features <= 2 + math.log2(1 + rows / (k + 20)) / 2.2


def search_seconds(rows: int, features: int, queries: int, k: int) -> float:
    """About how long `nearest` takes."""
    if _prefers_tree(rows, features, queries, k):
        return 1e-4 + 1e-7 * rows + queries * 1.2e-8 * (k + 20) * 1.6**features
    query = 1e-9 * min(rows, _TILE_ROWS) + rows * (3e-10 + 3e-11 * features) + 4e-8 * k
    return 1e-4 + rows * (2e-8 + 2e-9 * features) + queries * query


def nearest(x: Matrix, rows: Index, queries: Matrix, weights: Vector, k: int) -> Index:
    """(queries, k) ascending keys of the nearest of `x[rows]`, with columns times `weights`."""
    search = _BoxTree if _prefers_tree(len(rows), x.shape[1], len(queries), k) else _Scan
    index, found = search(x, rows, weights), np.empty((len(queries), k), np.int64)
    for start in range(0, len(queries), _TILE_QUERIES):
        block = slice(start, start + _TILE_QUERIES)
        found[block] = index.search(queries[block], k)
    return found


class _BoxTree:
    """A k-d tree whose node i has the children 2i and 2i + 1, each with half of its rows."""

    def __init__(self, x: Matrix, rows: Index, weights: Vector) -> None:
        nodes = 2 << (len(rows) // _LEAF_ROWS).bit_length()
        self.rows, self.weights = rows.copy(), weights
        self.boxes, self.spans = np.empty((nodes, 2, x.shape[1])), np.empty((nodes, 3), np.int64)
        _build_tree(x, self.rows, weights, self.boxes, self.spans)
        self.x = x.take(self.rows, axis=0)

    def search(self, queries: Matrix, k: int) -> Index:
        best = _Candidates.none(len(queries), k)
        _search_tree(self.x, self.rows, self.weights, self.boxes, self.spans, queries, best)
        return best.ascending()


class _Scan:
    """Bounds every distance from below with a single-precision matrix product.

    Only rows whose bound could place them among the nearest have their distance measured.
    """

    def __init__(self, x: Matrix, rows: Index, weights: Vector) -> None:
        # In a table sorted by a feature, each row would displace the one before it.
        self.rows = np.random.default_rng(0).permutation(rows)
        self.x, self.weights = x.take(self.rows, axis=0), weights
        self.centre = self.x[:_TILE_ROWS].mean(axis=0)
        self.terms = np.empty((len(rows), x.shape[1] + 2), np.float32)
        reach = np.abs((self.x[:_TILE_ROWS] - self.centre) * weights).max()
        self.unit = float(reach) or 1.0
        _product_terms(self.x, self.centre, weights / self.unit, 1.0, self.terms)
        # Each side's ‖z‖² must meet the other side's 1.
        self.terms[:, -2:] = self.terms[:, :-3:-1]
        self._bounds = np.empty(_TILE_QUERIES * min(len(rows), _TILE_ROWS), np.float32)

    def search(self, queries: Matrix, k: int, guess: bool = True) -> Index:
        """With `guess`, look only as far as the first tile suggests, and again if that is short."""
        best = _Candidates.none(len(queries), k)
        terms = np.empty((len(queries), self.terms.shape[1]), np.float32)
        _product_terms(queries, self.centre, self.weights / self.unit, -2.0, terms)
        for start in range(0, len(self.rows), _TILE_ROWS):
            tile = slice(start, start + _TILE_ROWS)
            x, rows = self.x[tile], self.rows[tile]
            bounds = self._bounds[: len(queries) * len(rows)].reshape(len(queries), len(rows))
            with np.errstate(over="ignore", invalid="ignore"):
                np.matmul(terms, self.terms[tile].T, out=bounds)
                if guess and not start:
                    best.worst[:] = self._likely_worst(bounds, k)
                limits = (best.worst | ROW).view(float) / self.unit / self.unit
                # "Not above" also holds where either side is NaN, as the limit of `_FAR` is.
                hits = np.flatnonzero(~(bounds > limits.astype(np.float32)[:, None]))
            _measure_hits(x, rows, self.weights, queries, hits, best)
        found, short = best.ascending(), best.filled < k
        if short.any():
            found[short] = self.search(queries[short], k, guess=False)
        return found

    def _likely_worst(self, bounds: Singles, k: int) -> Index:
        """For each query, a key that k rows very likely beat, from bounds on a sample of rows."""
        share = bounds.shape[1] / len(self.rows)
        expected, spread = k * share, math.sqrt(k * share * (1 - share))
        rank = min(int(expected + 2.5 * spread) + 1, bounds.shape[1] - 1)
        distances = np.fmax(np.partition(bounds, rank, axis=1)[:, rank], 0).astype(float)
        keys: Index = (1.001 * distances * self.unit * self.unit).view(np.int64) | ROW
        return keys


@vector_kernel
def _product_terms(
    x: Matrix, centre: Vector, weights: Vector, factor: float, terms: Singles
) -> None:
    """Rows of (factor × z, ‖z‖², 1), for ‖q − z‖² = −2 q·z + ‖q‖² + ‖z‖².

    ‖z‖² is lowered by more than the product's rounding error. Where it would overflow it is −∞.
    """
    features = x.shape[1]
    for row in range(len(x)):
        square = 0.0
        for feature in range(features):
            z = (x[row, feature] - centre[feature]) * weights[feature]
            terms[row, feature] = factor * z
            square += z * z
        lowered = square * (1 - (features + 8) * 2.0**-22) - 1e-30
        terms[row, features], terms[row, features + 1] = lowered if square < 1e30 else -np.inf, 1


@kernel
def _key(distance: float, row: int) -> int:
    # The bits of positive floats are in order. Rounding them lets distances that differ only by
    # rounding error, as on an even grid, tie.
    return int((np.float64(distance).view(np.int64) + (ROW >> 1)) & ~ROW | row)


@kernel
def _distance_of(key: int) -> float:
    """No less than the squared distance of any key up to `key`. NaN for `_FAR`."""
    return float(np.int64(key | ROW).view(np.float64))


@vector_kernel
def _distance(x: Matrix, row: int, queries: Matrix, query: int, weights: Vector) -> float:
    total = 0.0
    for feature in range(len(weights)):
        total += ((x[row, feature] - queries[query, feature]) * weights[feature]) ** 2
    return total


@kernel
def _select(keys: Index, at: int) -> None:
    """Reorder the distinct `keys` so that smaller ones precede `keys[at]`."""
    low, high, random = 0, len(keys), 1
    while high - low > 1:
        random = (random * 1103515245 + 12345) & 0x7FFFFFFF
        chosen = low + (random * (high - low) >> 31)
        pivot, keys[chosen] = keys[chosen], keys[high - 1]
        smaller = low
        for other in range(low, high - 1):
            key = keys[other & _FAR]
            keys[other & _FAR], keys[smaller & _FAR] = keys[smaller & _FAR], key
            smaller += key < pivot
        keys[high - 1], keys[smaller] = keys[smaller], pivot
        if smaller == at:
            return
        low, high = (smaller + 1, high) if smaller < at else (low, smaller)


@kernel
def _keep_best(keys: Index, filled: int) -> tuple[int, int]:
    """Drop all but the best half of one query's keys, and return the new `filled` and `worst`."""
    k = len(keys) // 2
    _select(keys[:filled], k - 1)
    for stale in range(k, len(keys)):
        keys[stale] = _FAR
    return k, keys[k - 1]


@kernel
def _measure_hits(
    x: Matrix, rows: Index, weights: Vector, queries: Matrix, hits: Index, best: _Candidates
) -> None:
    """`hits` are ascending positions in the flattened (queries, rows) table."""
    at = 0
    for query in range(len(queries)):
        keys, filled, worst = best.keys[query], best.filled[query], best.worst[query]
        while at < len(hits) and hits[at] < (query + 1) * len(rows):
            row, at = hits[at] - query * len(rows), at + 1
            key = _key(_distance(x, row, queries, query, weights), rows[row])
            keys[filled], filled = key, filled + (key < worst)
            if filled == len(keys):
                filled, worst = _keep_best(keys, filled)
        best.filled[query], best.worst[query] = filled, worst


@kernel
def _build_tree(x: Matrix, rows: Index, weights: Vector, boxes: Matrix, spans: Index) -> None:
    """Reorder `rows`, and give each node its bounding box and its (start, end, earliest row)."""
    spans[1, 0], spans[1, 1] = 0, len(rows)
    for node in range(1, len(spans)):
        start, end = spans[node, 0], spans[node, 1]
        widest, width, earliest = 0, 0.0, ROW
        for feature in range(len(weights)):
            low, high = np.inf, -np.inf
            for at in range(start, end):
                row = rows[at] & ROW
                low, high = min(low, x[row, feature]), max(high, x[row, feature])
                rows[at], earliest = row, min(earliest, row)
            boxes[node, 0, feature], boxes[node, 1, feature] = low, high
            if (high - low) * weights[feature] > width:
                widest, width = feature, (high - low) * weights[feature]
        spans[node, 2] = earliest
        if 2 * node < len(spans):
            for at in range(start, end):
                rows[at] = _key(abs(x[rows[at], widest] - boxes[node, 0, widest]), rows[at])
            middle = (start + end) // 2
            _select(rows[start:end], middle - start)
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, end


@kernel
def _search_tree(
    x: Matrix,
    rows: Index,
    weights: Vector,
    boxes: Matrix,
    spans: Index,
    queries: Matrix,
    best: _Candidates,
) -> None:
    # With each node goes the least key that it could hold, which also prunes runs of duplicates.
    nodes, least = np.empty(64, np.int64), np.empty(64, np.int64)
    for query in range(len(queries)):
        keys, filled, worst = best.keys[query], best.filled[query], best.worst[query]
        nodes[0], least[0], waiting = 1, 0, 1
        while waiting:
            waiting -= 1
            node = nodes[waiting]
            if least[waiting] > worst:
                continue
            if 2 * node >= len(spans):
                for at in range(spans[node, 0], spans[node, 1]):
                    key = _key(_distance(x, at, queries, query, weights), rows[at])
                    keys[filled], filled = key, filled + (key < worst)
                    if filled == len(keys) or (2 * filled == len(keys) and worst == _FAR):
                        filled, worst = _keep_best(keys, filled)
                continue
            for child in range(2 * node, 2 * node + 2):
                gap = 0.0
                for feature in range(len(weights)):
                    value = queries[query, feature]
                    inside = min(max(value, boxes[child, 0, feature]), boxes[child, 1, feature])
                    gap += ((value - inside) * weights[feature]) ** 2
                nodes[waiting], least[waiting] = child, _key(gap, spans[child, 2])
                waiting += 1
            if least[waiting - 2] < least[waiting - 1]:
                nodes[waiting - 2], nodes[waiting - 1] = nodes[waiting - 1], nodes[waiting - 2]
                least[waiting - 2], least[waiting - 1] = least[waiting - 1], least[waiting - 2]


@kernel
def repeat_listed(lists: Index, slots: Index, counts: Index, neighbours: Index) -> None:
    """Fill each row of `neighbours` from the keys `lists[slot]`, taking a row `counts[row]` times.

    It ends in −1 where the slot is −1 or the list runs out.
    """
    k = neighbours.shape[1]
    for query in range(len(slots)):
        found = 0
        for at in range(lists.shape[1] if slots[query] >= 0 else 0):
            row = lists[slots[query], at] & ROW
            # Most counts are below 3, and writing two places regardless saves a branch.
            neighbours[query, found & ROW] = neighbours[query, min(found + 1, k - 1) & ROW] = row
            for place in range(found + 2, min(found + counts[row], k)):
                neighbours[query, place] = row
            found += counts[row]
            if found >= k:
                break
        if found < k:
            neighbours[query, k - 1] = -1


@kernel
def rerank_listed(
    lists: Index,
    slots: Index,
    counts: Index,
    x: Matrix,
    queries: Matrix,
    weights: Vector,
    shrink: float,
    ranked: Index,
) -> None:
    """Fill each row of `ranked` with the best keys under `weights`, until their counts reach k.

    No squared distance under `weights` is below `shrink` times the listed one, which proves when
    the rest of a list can be ignored. Where nothing does, the query's slot becomes −1.
    """
    k, length = ranked.shape[1] - 1, lists.shape[1]
    likely_last = min(k * len(counts) // counts.sum(), length - 1)
    for query in range(len(slots)):
        slot, kept, total, worst = slots[query], 0, 0, _FAR
        proven = length == len(counts)
        if slot < 0:
            continue
        reach = _distance_of(lists[slot, -1]) * shrink
        if not proven and reach <= _distance_of(lists[slot, likely_last]):
            slots[query] = -1  # The list is too short to be worth trying.
            continue
        for at in range(length):
            row = lists[slot, at] & ROW
            if _distance_of(lists[slot, at]) * shrink > _distance_of(worst):
                proven = True
                break
            if not counts[row]:
                continue
            key = _key(_distance(x, row, queries, query, weights), row)
            if key > worst:
                continue
            place = kept
            while place and ranked[query, place - 1] > key:
                ranked[query, place] = ranked[query, place - 1]
                place -= 1
            ranked[query, place], kept, total = key, kept + 1, total + counts[row]
            while total - counts[ranked[query, kept - 1] & ROW] >= k:
                kept, total = kept - 1, total - counts[ranked[query, kept - 1] & ROW]
            if total >= k:
                worst = ranked[query, kept - 1]
        slots[query] = query if proven else -1
