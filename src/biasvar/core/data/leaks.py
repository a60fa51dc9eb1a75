"""Finds what makes a model look better than it is: repeated rows, and copies of the target."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from biasvar.core.arrays import Array, Vector
from biasvar.core.table import Column

_CHECKED_ROWS = 20_000
_COPY_CORRELATION = 0.99999


def leak_notes(
    features: Sequence[Column], y: Vector, others: Iterable[Array], grouped: bool
) -> list[str]:
    """`others` are the values of further columns that tell rows apart."""
    notes = [
        f"{column.name!r} is a copy of the target, up to scale or labels. That is a leak unless it"
        " is known at prediction time: put it in `exclude`."
        for column in features
        if _is_copy(column, y)
    ]
    columns = chain([y], (column.values for column in features), others)
    if not grouped and (repeats := _repeated_rows(len(y), columns)):
        notes.append(
            f"{repeats:,} of {len(y):,} rows are exact duplicates of an earlier one. If they record"
            " the same case, held-out errors are too low: remove them, or set `group`."
        )
    return notes


def _is_copy(column: Column, y: Vector) -> bool:
    rows = slice(None, None, max(len(y) // _CHECKED_ROWS, 1))
    known = ~column.missing[rows]
    values, y = column.values[rows][known], y[rows][known]
    if len(y) < 10 or values.min() == values.max() or y.min() == y.max():
        return False
    if column.is_coded:
        # Each level goes with one value of the target, and each value with one level.
        pairs = len(np.unique(values + 1j * y))
        return pairs == len(np.unique(values)) == len(np.unique(y)) and 2 * pairs <= len(y)
    with np.errstate(all="ignore"):
        return bool(abs(np.corrcoef(values, y)[0, 1]) > _COPY_CORRELATION)


def _repeated_rows(rows: int, columns: Iterable[Array]) -> int:
    """Counted by a 64-bit hash of each row, so that no copy of the table is sorted."""
    hashes = np.zeros(rows, dtype=np.uint64)
    for values in columns:
        hashes ^= np.ascontiguousarray(values, dtype=np.float64).view(np.uint64)
        hashes ^= hashes >> np.uint64(31)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    hashes.sort()
    return int((hashes[1:] == hashes[:-1]).sum())
