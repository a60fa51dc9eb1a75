"""Grows and reads CART trees. Columns are sorted once, and each split keeps them in order.

A key is one row in one column: the value's order in its high 32 bits, and the row in the low 32.
A node owns the same range of keys in every column.
"""

from typing import NamedTuple

import numpy as np

from biasvar.core.arrays import Array, Index, Mask, Matrix, Singles, Vector
from biasvar.core.jit import kernel

_ROW = 2**32 - 1
_PLACE = 2**62 - 1
"""Masking an index tells the compiler that it is not negative, which saves a test."""
_WEIGHT, _IMPURITY, _ROUNDING, _VALUE = range(4)
"""The columns of a node's totals. `_ROUNDING` is what its mean lost, and its value has a column
for each output."""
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
        # Level 0 stays sorted. Successive depths keep their keys in levels 1 and 2 in turn.
        self._keys = np.empty((3, *x.shape[::-1]), np.int64)
        _make_keys(self.x.view(np.int32), self._keys[0])
        self._keys[0].sort(axis=1)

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
        keys, kept = self._keys, int(np.count_nonzero(sizes))
        level = int(kept < len(sizes))
        if level:
            _keep_rows(keys[0], sizes > 0, keys[level])
        most = 2 * min(kept, 2 ** min(rules.max_depth, 32)) - 1
        totals = np.zeros((most, _VALUE + max(classes, 1)))
        tree = Nodes(np.zeros(most, np.int64), np.full(most, np.inf), np.arange(most), totals)
        rows = _Rows(y, weights, sizes, classes)
        features = np.arange(self.x.shape[1]) if features is None else features
        used = _grow(keys.reshape(-1), self.x, rows, features, rules, (level, kept, seed), tree)
        arrays: list[Array] = [tree.feature, tree.threshold, tree.left, totals[:, _VALUE:]]
        return Nodes(*(array[:used].copy() for array in arrays))


class _Rows(NamedTuple):
    y: Vector
    weights: Vector
    sizes: Index
    classes: int


_Span = tuple[int, int, int]


@kernel
def _make_keys(bits: Array, keys: Index) -> None:
    for first in range(0, len(bits), 64):
        for feature in range(len(keys)):
            for row in range(first, min(first + 64, len(bits))):
                value = np.int64(bits[row, feature])
                # The bits of negative floats are in reverse order.
                keys[feature, row] = (value ^ ((value >> 31) & 0x7FFFFFFF)) << 32 | row


@kernel
def _keep_rows(keys: Index, wanted: Mask, kept: Index) -> None:
    for feature in range(len(keys)):
        at = 0
        for key in keys[feature]:
            kept[feature, at & _ROW] = key
            at += wanted[key & _ROW]


@kernel
def _next_random(state: int) -> int:
    """A step of Knuth's linear congruential generator, with its high bits folded into its low."""
    state = state * 6364136223846793005 + 1442695040888963407
    return state ^ ((state >> 32) & _ROW)


@kernel
def _summarise(keys: Index, start: int, end: int, rows: _Rows, node: int, totals: Matrix) -> int:
    """Fill in a node's totals. Return its size, or 0 if its targets are all equal."""
    y, weights, sizes, classes = rows
    origin = y[keys[start] & _ROW]
    size, weight, shift, square = 0, 0.0, 0.0, 0.0
    for at in range(start & _PLACE, end):
        row = keys[at] & _ROW
        size += sizes[row]
        weight += weights[row]
        shift += weights[row] * (y[row] - origin)
        square += weights[row] * (y[row] - origin) ** 2
        if classes:
            totals[node, _VALUE + int(y[row])] += weights[row]
    # Two classes are split as the targets 0 and 1 would be.
    impurity = 1.0 if classes > 2 else square / weight - (shift / weight) ** 2
    for output in range(_VALUE, _VALUE + classes):
        totals[node, output] /= weight
        impurity -= totals[node, output] ** 2 * (classes > 2)
    if not classes:
        totals[node, _VALUE] = origin + shift / weight
        totals[node, _ROUNDING] = (origin - totals[node, _VALUE]) + shift / weight
    totals[node, _WEIGHT], totals[node, _IMPURITY] = weight, impurity
    return size if square > 0 else 0


@kernel
def _scan_means(
    keys: Index, span: _Span, terms: Matrix, weight: float, best: float, tie: float
) -> tuple[float, int]:
    """The gain to beat after this column, and the left child's length if the column beat `best`."""
    start, first, last = span
    cut, left, deviation = 0, 0.0, 0.0
    # The gain to beat is a fraction, which keeps division out of the loop.
    above, below = best, 1.0
    for at in range(start & _PLACE, last):
        key = keys[at]
        left += terms[key & _ROW, 0]
        deviation += terms[key & _ROW, 1]
        # A split lowers the variance by deviation² / (left weight × right weight).
        balance = left * (weight - left)
        if deviation**2 * below > above * balance and at >= first and (key ^ keys[at + 1]) >> 32:
            above, below, cut = deviation**2 + tie * balance, balance, at + 1 - start
    return above / below, cut


@kernel
def _scan_classes(
    keys: Index, span: _Span, terms: Matrix, totals: Vector, lefts: Vector, best: float, tie: float
) -> tuple[float, int]:
    """As `_scan_means`, with deviation² = Σₖ (leftₖ − left × shareₖ)² updated row by row."""
    start, first, last = span
    cut, left, square, cross, above, below = 0, 0.0, 0.0, 0.0, best, 1.0
    weight, share_square = totals[_WEIGHT], 1 - totals[_IMPURITY]
    for label in range(len(lefts)):
        lefts[label] = 0.0
    for at in range(start & _PLACE, last):
        key = keys[at]
        added, label = terms[key & _ROW, 0], int(terms[key & _ROW, 1]) & _ROW
        square += added * (2 * lefts[label] + added)
        cross += added * totals[_VALUE + label]
        lefts[label] += added
        left += added
        deviation2 = square - left * (2 * cross - left * share_square)
        balance = left * (weight - left)
        if deviation2 * below > above * balance and at >= first and (key ^ keys[at + 1]) >> 32:
            above, below, cut = deviation2 + tie * balance, balance, at + 1 - start
    return above / below, cut


@kernel
def _is_constant(first_key: int, last_key: int) -> bool:
    return (first_key == _CONSTANT) | ((first_key ^ last_key) >> 32 == 0)


@kernel
def _allowed_cuts(keys: Index, start: int, end: int, sizes: Index, smallest: int) -> _Span:
    """`start`, and the range of places that a cut may follow if each side needs `smallest` rows."""
    first, last = start, end - 1
    if smallest > 1:
        size = sizes[keys[first] & _ROW]
        while size < smallest:
            first += 1
            size += sizes[keys[first] & _ROW]
        size = sizes[keys[last] & _ROW]
        while size < smallest:
            last -= 1
            size += sizes[keys[last] & _ROW]
    return start, first, last


@kernel
def _partition(keys: Index, start: int, end: int, goes_left: Mask, left: int, right: int) -> None:
    """Copy `keys[start:end]`, in order, to the places from `left` and from `right`."""
    for at in range(start & _PLACE, end):
        key = keys[at]
        side = goes_left[key & _ROW]
        keys[(left if side else right) & _PLACE] = key
        left += side
        right += 1 - side


@kernel
def _grow(
    keys: Index,
    x: Singles,
    rows: _Rows,
    features: Index,
    rules: Rules,
    root: tuple[int, int, int],
    tree: Nodes,
) -> int:
    """Fill `tree` depth first, with totals for its values, and return how many nodes it has.

    `root` is the level that holds the root's keys, their number in each column, and the seed.
    """
    (y, weights, sizes, classes), totals = rows, tree.value
    terms, goes_left = np.empty((len(y), 2)), np.empty(len(y), np.bool_)
    shuffled, lefts = np.empty(len(features), np.int64), np.empty(classes)
    level, end, random = root
    stack = [(0, level, 0, end, 0, random)]
    used = len(stack)
    size = _summarise(keys, level * x.size, level * x.size + end, rows, used - 1, totals)
    if size < rules.min_samples_split:
        return used
    while stack:
        node, level, start, end, depth, random = stack.pop()
        weight, impurity, shares = totals[node, _WEIGHT], totals[node, _IMPURITY], totals[node]
        origin, length = level * x.size + start, end - start

        # Features are tried in a random order, so a tie goes to any of them alike.
        for at in range(len(features)):
            shuffled[at] = features[at]
        best, tie, cut, chosen, has_terms = -1.0, _TIE * impurity, 0, 0, False
        for tried in range(len(features)):
            if best >= impurity or (tried >= rules.max_features and has_terms):
                break
            random = _next_random(random)
            at = tried + ((random & _ROW) * (len(features) - tried) >> 32)
            feature, shuffled[at] = shuffled[at], shuffled[tried]
            column = origin + feature * len(x)
            if _is_constant(keys[column], keys[column + length - 1]):
                continue
            if not has_terms:
                has_terms, mean, rounding = True, totals[node, -1], totals[node, _ROUNDING]
                for at in range(column, column + length):
                    row = keys[at] & _ROW
                    terms[row, 0] = weights[row]
                    deviation = (y[row] - mean) - rounding
                    terms[row, 1] = y[row] if classes > 2 else weights[row] * deviation
            span = _allowed_cuts(keys, column, column + length, sizes, rules.min_samples_leaf)
            if classes > 2:
                best, found = _scan_classes(keys, span, terms, shares, lefts, best, tie)
            else:
                best, found = _scan_means(keys, span, terms, weight, best, tie)
            if found:
                cut, chosen = found, feature
        if not cut:
            continue

        column, waiting, below = origin + chosen * len(x), len(stack), 1 + level % 2
        lower, upper = keys[column + cut - 1] & _ROW, keys[column + cut] & _ROW
        tree.feature[node], tree.left[node] = chosen, used
        tree.threshold[node] = (np.float64(x[lower, chosen]) + np.float64(x[upper, chosen])) / 2
        for low, high in ((0, cut), (cut, length)):
            size = _summarise(keys, column + low, column + high, rows, used, totals)
            # A child's seed comes from its parent's, so the top of a tree ignores `max_depth`.
            random = _next_random(random)
            if size >= rules.min_samples_split and depth + 1 < rules.max_depth:
                stack.append((used, below, start + low, start + high, depth + 1, ~random))
            used += 1
        if len(stack) > waiting:
            for at in range(length):
                goes_left[keys[column + at] & _ROW] = at < cut
            for feature in features:
                column, copy = origin + feature * len(x), below * x.size + feature * len(x) + start
                if _is_constant(keys[column], keys[column + length - 1]):
                    keys[copy] = keys[copy + cut] = _CONSTANT
                else:
                    _partition(keys, column, column + length, goes_left, copy, copy + cut)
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
