"""Grows and reads CART trees. Columns are sorted once, and each split keeps them in order.

A key is one row in one column: the value's order in its high 32 bits, and the row in the low 32.
A node owns the same range of keys in every column.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasvar.core.arrays import Index, Mask, Matrix, Vector
from biasvar.core.jit import kernel

Singles = NDArray[np.float32]

_ROW = 2**32 - 1
_CONSTANT = -1
"""In place of a node's first key: this column no longer varies, and was not carried along."""
_TIE = 1e-10
"""Gains that differ by less than this share of the node's impurity differ only by rounding."""


class Nodes(NamedTuple):
    """A tree. Node 0 is the root, and a leaf is its own left child with an infinite threshold."""

    feature: Index
    threshold: Vector
    left: Index
    """The child for values up to the threshold. The next node is the other child."""
    value: Matrix
    """(nodes, outputs): the mean target, or each class's share."""

    def reached(self, x: Singles, depths: Index) -> Index:
        """(rows, depths): where each row of `x` ends if the tree is cut at each ascending depth."""
        reached = np.empty((len(x), len(depths)), np.int64)
        _descend(self.feature, self.threshold, self.left, x, depths, reached)
        return reached


class Rules(NamedTuple):
    """When to stop splitting, and how many features each split may choose from."""

    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    max_features: int


def single_precision(x: Matrix) -> Singles:
    """Inputs as scikit-learn's trees see them, so that a row on a threshold goes the same way."""
    largest = float(np.finfo(np.float32).max)
    singles = np.empty(x.shape, np.float32)
    np.clip(x, -largest, largest, out=singles, casting="same_kind")
    singles += 0.0  # −0.0 becomes 0.0
    return singles


class Grower:
    """Grows any number of trees on the rows `x`. It is for one thread at a time."""

    def __init__(self, x: Matrix) -> None:
        self.x = single_precision(x)
        self._sorted = np.empty(x.shape[::-1], np.int64)
        _make_keys(self.x.view(np.int32), self._sorted)
        self._sorted.sort(axis=1)
        self._root = np.empty_like(self._sorted)
        self._levels = np.empty((2, *self._sorted.shape), np.int64)

    def grow(
        self,
        y: Vector,
        classes: int,
        weights: Vector,
        sizes: Index,
        rules: Rules,
        seed: int,
        features: Index | None = None,
    ) -> Nodes:
        """Lower squared error or Gini impurity, using only `features` if they are given.

        Row i counts as `sizes[i]` rows towards `rules`, and is left out if that is 0.
        """
        rows = int(np.count_nonzero(sizes))
        features = np.arange(len(self._sorted)) if features is None else features
        root = self._sorted
        if rows < len(sizes):
            root = self._root
            _keep_rows(self._sorted, sizes, root)
        most = 2 * min(rows, 2 ** min(rules.max_depth, 32)) - 1
        tree = Nodes(
            np.zeros(most, np.int64),
            np.full(most, np.inf),
            np.arange(most),
            np.zeros((most, max(classes, 1))),
        )
        scratch = _Scratch(
            self._levels,
            np.empty((len(y), 2)),
            np.empty(len(y), np.bool_),
            np.empty_like(features),
            np.empty(classes),
            np.empty((most, 2)),
            np.empty((rows, 5), np.int64),
        )
        used = _grow(root, rows, features, self.x, y, weights, sizes, rules, seed, scratch, tree)
        return Nodes(*(array[:used].copy() for array in tree))


class _Scratch(NamedTuple):
    levels: Index
    """(2, features, rows): the keys of nodes at even and at odd depths."""
    terms: Matrix
    """(rows, 2): a row's weight, and its weighted deviation from the node's mean."""
    goes_left: Mask
    shuffled: Index
    class_weights: Vector
    totals: Matrix
    """(nodes, 2): a node's weight and its impurity."""
    stack: Index
    """Nodes that wait to be split: number, start, end, depth and seed."""


@kernel
def _make_keys(bits: NDArray[np.int32], keys: Index) -> None:
    for first in range(0, len(bits), 64):
        for feature in range(len(keys)):
            for row in range(first, min(first + 64, len(bits))):
                value = np.int64(bits[row, feature])
                # The bits of negative floats are in reverse order.
                keys[feature, row] = (value ^ ((value >> 31) & 0x7FFFFFFF)) << 32 | row


@kernel
def _keep_rows(keys: Index, sizes: Index, kept: Index) -> None:
    for feature in range(len(keys)):
        at = 0
        for key in keys[feature]:
            kept[feature, at & _ROW] = key
            at += sizes[key & _ROW] > 0


@kernel
def _next_random(state: int) -> int:
    """A step of Knuth's linear congruential generator, with its high bits folded into its low."""
    state = state * 6364136223846793005 + 1442695040888963407
    return state ^ ((state >> 32) & _ROW)


@kernel
def _summarise(
    keys: Index, y: Vector, weights: Vector, sizes: Index, value: Vector, totals: Vector
) -> int:
    """Fill in a node's value and totals. Return its size, or 0 if its targets are all equal."""
    origin = y[keys[0] & _ROW]
    size, weight, shift, square = 0, 0.0, 0.0, 0.0
    for key in keys:
        row = key & _ROW
        size += sizes[row]
        weight += weights[row]
        shift += weights[row] * (y[row] - origin)
        square += weights[row] * (y[row] - origin) ** 2
    totals[0] = weight
    if len(value) == 1:
        value[0] = origin + shift / weight
        totals[1] = square / weight - (shift / weight) ** 2
    else:
        for key in keys:
            value[int(y[key & _ROW])] += weights[key & _ROW]
        totals[1] = 1.0
        for label in range(len(value)):
            value[label] /= weight
            totals[1] -= value[label] ** 2
        if len(value) == 2:
            totals[1] /= 2  # Two classes are split as the targets 0 and 1 would be.
    return size if square > 0 else 0


@kernel
def _scan_means(
    keys: Index, first: int, last: int, terms: Matrix, weight: float, best: float, tie: float
) -> tuple[float, int]:
    """The gain to beat after this column, and the left child's length if the column won."""
    cut, left, deviation = 0, 0.0, 0.0
    for at in range(last):
        key = keys[at]
        left += terms[key & _ROW, 0]
        deviation += terms[key & _ROW, 1]
        # A split lowers the variance by deviation² / (left weight × right weight).
        balance = left * (weight - left)
        if (deviation**2 > best * balance) & ((key ^ keys[at + 1]) >> 32 != 0) and at >= first:
            best, cut = deviation**2 / balance + tie, at + 1
    return best, cut


@kernel
def _scan_classes(
    keys: Index,
    first: int,
    last: int,
    y: Vector,
    weights: Vector,
    shares: Vector,
    lefts: Vector,
    weight: float,
    best: float,
    tie: float,
) -> tuple[float, int]:
    """As `_scan_means`, with deviation² = Σₖ (leftₖ − left × shareₖ)² updated row by row."""
    cut, left, square, cross, share_square = 0, 0.0, 0.0, 0.0, 0.0
    for label in range(len(shares)):
        lefts[label] = 0.0
        share_square += shares[label] ** 2
    for at in range(last):
        key = keys[at]
        label, added = int(y[key & _ROW]) & _ROW, weights[key & _ROW]
        square += added * (2 * lefts[label] + added)
        cross += added * shares[label]
        lefts[label] += added
        left += added
        deviation2, balance = (
            square - left * (2 * cross - left * share_square),
            left * (weight - left),
        )
        if (deviation2 > best * balance) & ((key ^ keys[at + 1]) >> 32 != 0) and at >= first:
            best, cut = deviation2 / balance + tie, at + 1
    return best, cut


@kernel
def _is_constant(keys: Index) -> bool:
    return bool(keys[0] == _CONSTANT or (keys[0] ^ keys[-1]) >> 32 == 0)


@kernel
def _allowed_cuts(keys: Index, sizes: Index, smallest: int) -> tuple[int, int]:
    """The range of positions that a split may follow, if each side needs `smallest` rows."""
    first, last = 0, len(keys) - 1
    if smallest > 1:
        size = sizes[keys[first] & _ROW]
        while size < smallest:
            first += 1
            size += sizes[keys[first] & _ROW]
        size = sizes[keys[last] & _ROW]
        while size < smallest:
            last -= 1
            size += sizes[keys[last] & _ROW]
    return first, last


@kernel
def _partition(keys: Index, goes_left: Mask, cut: int, parted: Index) -> None:
    if _is_constant(keys):
        parted[0] = parted[cut] = _CONSTANT
        return
    left, right = 0, cut
    for key in keys:
        side = goes_left[key & _ROW]
        parted[(left if side else right) & _ROW] = key
        left += side
        right += 1 - side


@kernel
def _grow(
    root: Index,
    rows: int,
    features: Index,
    x: Singles,
    y: Vector,
    weights: Vector,
    sizes: Index,
    rules: Rules,
    seed: int,
    scratch: _Scratch,
    tree: Nodes,
) -> int:
    """Fill `tree` depth first, and return how many nodes it has."""
    levels, terms, goes_left, shuffled, lefts, totals, stack = scratch
    value = tree.value
    size = _summarise(root[0, :rows], y, weights, sizes, value[0], totals[0])
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3], stack[0, 4] = 0, 0, rows, 0, seed
    used, waiting = 1, int(size >= rules.min_samples_split)
    while waiting:
        waiting -= 1
        node, start, end = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
        depth, random = stack[waiting, 3], stack[waiting, 4]
        keys = levels[depth % 2] if depth else root
        weight, impurity = totals[node, 0], totals[node, 1]

        # Features are tried in a random order, so a tie goes to any of them alike.
        for at in range(len(features)):
            shuffled[at] = features[at]
        best, cut, chosen, has_terms = -1.0, 0, 0, False
        for tried in range(len(features)):
            if best >= impurity or (tried >= rules.max_features and has_terms):
                break
            random = _next_random(random)
            at = tried + ((random & _ROW) * (len(features) - tried) >> 32)
            feature, shuffled[at] = shuffled[at], shuffled[tried]
            column = keys[feature, start:end]
            if _is_constant(column):
                continue
            if not has_terms:
                has_terms, mean = True, value[node, -1]
                for key in column:
                    row = key & _ROW
                    terms[row, 0], terms[row, 1] = weights[row], weights[row] * (y[row] - mean)
            first, last = _allowed_cuts(column, sizes, rules.min_samples_leaf)
            tie = _TIE * impurity
            if len(lefts) > 2:
                best, found = _scan_classes(
                    column, first, last, y, weights, value[node], lefts, weight, best, tie
                )
            else:
                best, found = _scan_means(column, first, last, terms, weight, best, tie)
            if found:
                cut, chosen = found, feature
        if not cut:
            continue

        column = keys[chosen, start:end]
        below, above = x[column[cut - 1] & _ROW, chosen], x[column[cut] & _ROW, chosen]
        tree.feature[node], tree.left[node] = chosen, used
        tree.threshold[node] = (np.float64(below) + np.float64(above)) / 2
        waiting_before = waiting
        for low, high in ((start, start + cut), (start + cut, end)):
            size = _summarise(keys[chosen, low:high], y, weights, sizes, value[used], totals[used])
            # A child's seed comes from its parent's, so the top of a tree ignores `max_depth`.
            random = _next_random(random)
            if size >= rules.min_samples_split and depth + 1 < rules.max_depth:
                stack[waiting, 0], stack[waiting, 1], stack[waiting, 2] = used, low, high
                stack[waiting, 3], stack[waiting, 4] = depth + 1, ~random
                waiting += 1
            used += 1
        if waiting > waiting_before:
            for at in range(len(column)):
                goes_left[column[at] & _ROW] = at < cut
            parted = levels[(depth + 1) % 2]
            for feature in features:
                _partition(keys[feature, start:end], goes_left, cut, parted[feature, start:end])
    return used


@kernel
def _descend(
    feature: Index, threshold: Vector, left: Index, x: Singles, depths: Index, reached: Index
) -> None:
    # A block of rows steps down together, so that one row's loads need not wait for another's.
    nodes = np.empty(64, np.int64)
    for first in range(0, len(x), len(nodes)):
        block = x[first : first + len(nodes)]
        for row in range(len(block)):
            nodes[row] = 0
        depth, moved = 0, 1
        for column in range(len(depths)):
            while moved and depth < depths[column]:
                depth, moved = depth + 1, 0
                for row in range(len(block)):
                    node = nodes[row] & _ROW
                    nodes[row] = left[node] + (block[row, feature[node] & _ROW] > threshold[node])
                    moved |= nodes[row] ^ node
            for row in range(len(block)):
                reached[first + row, column] = nodes[row]
