"""A parsed table: what every reader gives and every experiment on a dataset takes."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Array, Index, Mask
from biasvar.core.spec import ColumnType

# hashlib releases the GIL.
_HASHING_THREADS = 4


@dataclass(frozen=True, eq=False)
class Column:
    """One column.

    A number is a finite float64, and a date is float64 days since 1970-01-01; NaN is missing.
    A category or text is an int32 index into the sorted `levels`; −1 is missing.
    A column that the file left unnamed has the name `Unnamed: <position from 0>`.
    """

    name: str
    type: ColumnType
    values: Array
    levels: tuple[str, ...] = ()

    @property
    def is_coded(self) -> bool:
        return self.type in ("category", "text")

    @property
    def missing(self) -> Mask:
        return self.values < 0 if self.is_coded else np.isnan(self.values)

    def labels(self) -> Array:
        """The values of a category or text as strings, with an empty one where missing."""
        labels: Array = np.array([*self.levels, ""], dtype=object)[self.values]
        return labels

    def take(self, rows: Index) -> "Column":
        return Column(self.name, self.type, self.values[rows], self.levels)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length, with distinct names. `notes` say what reading them decided."""

    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return len(self.columns[0].values)

    @cached_property
    def digest(self) -> str:
        """A hash of the names, types and values, and so the same however the file was saved."""
        with ThreadPoolExecutor(_HASHING_THREADS) as pool:
            return hashlib.sha256(b"".join(pool.map(_hash, self.columns))).hexdigest()[:32]


def _hash(column: Column) -> bytes:
    digest = hashlib.sha256(json.dumps([column.name, column.type, column.levels]).encode())
    digest.update(np.ascontiguousarray(column.values).data)
    return digest.digest()
