"""Feature columns before they are encoded, and the encoding that a training set learns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Index, Mask, Matrix, Vector
from biasvar.core.table import Column

MOST_LEVELS = 64
"""A category keeps this many of its commonest levels. The rest encode as unseen ones do."""

_CHUNK_ROWS = 4096

Encoding = tuple[float | tuple[int, ...], ...]
"""For each column: what fills its gaps, or the levels that get an indicator."""


@dataclass(frozen=True, eq=False)
class Features:
    """Columns of one length, which may hold categories and gaps."""

    columns: tuple[Column, ...]
    source_rows: Index | None = None
    """On a dataset, each row's position in the table."""
    matrix: Matrix | None = None
    """The columns side by side, where they were cut from a matrix with no gaps."""

    @classmethod
    def of_matrix(cls, x: Matrix, names: tuple[str, ...]) -> "Features":
        columns = tuple(Column(name, "number", x[:, j]) for j, name in enumerate(names))
        return cls(columns, matrix=None if np.isnan(x).any() else x)

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def take(self, rows: Index) -> "Features":
        source_rows = None if self.source_rows is None else self.source_rows[rows]
        if not self.is_numeric:
            return Features(tuple(column.take(rows) for column in self.columns), source_rows)
        # As views of the matrix that fits will read, the columns take no memory of their own.
        x = self._encode(self.encoding, rows)
        columns = tuple(Column(c.name, c.type, x[:, j]) for j, c in enumerate(self.columns))
        return Features(columns, source_rows, x)

    @cached_property
    def _gaps(self) -> tuple[Index, ...]:
        """The rows at which each column lacks a number."""
        none = np.empty(0, dtype=np.int64)
        if self.matrix is not None:
            return (none,) * len(self.columns)
        return tuple(none if c.is_coded else np.flatnonzero(c.missing) for c in self.columns)

    @cached_property
    def _has_gaps(self) -> bool:
        return any(map(len, self._gaps))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether there is nothing to encode."""
        return not self._has_gaps and not any(column.is_coded for column in self.columns)

    @property
    def is_fixed(self) -> bool:
        """Whether training sets can differ only in lacking a level, whose indicator is then 0."""
        few_levels = all(len(column.levels) < MOST_LEVELS for column in self.columns)
        return few_levels and not self._has_gaps

    @property
    def width(self) -> int:
        """About how many columns the encoding gives."""
        return sum(min(len(c.levels), MOST_LEVELS) if c.is_coded else 1 for c in self.columns)

    def learn(self, counts: Index, *, fill: bool | None = None) -> Encoding:
        """The encoding that the first rows teach, each repeated `counts` times.

        A gap in a number is filled with the mean. A missing category is a level of its own.
        `fill` says whether every number column learns its mean, as it must for rows that are yet
        to come, or none does. By default those do that have a gap here.
        """
        weights, total = np.zeros(len(self)), int(counts.sum())
        weights[: len(counts)] = counts
        encoding: list[float | tuple[int, ...]] = []
        for column, gaps in zip(self.columns, self._gaps, strict=True):
            if column.is_coded:
                encoding.append(_commonest_levels(column, weights))
            elif len(gaps) if fill is None else fill:
                values = column.values.copy()
                values[gaps] = 0.0
                encoding.append(float(values.dot(weights) / max(total - weights[gaps].sum(), 1)))
            else:
                encoding.append(np.inf)
        return tuple(encoding)

    @cached_property
    def encoding(self) -> Encoding:
        """The encoding that all the rows teach."""
        return self.learn(np.ones(len(self), dtype=np.int64))

    def names(self, encoding: Encoding) -> tuple[str, ...]:
        names: list[str] = []
        for column, rule in zip(self.columns, encoding, strict=True):
            if isinstance(rule, tuple):
                labels = (*column.levels, "(missing)")
                names += [f"{column.name}={labels[code]}" for code in rule]
            else:
                names.append(column.name)
        return tuple(names)

    def encode(self, encoding: Encoding) -> Matrix:
        """(rows, width), with an indicator for each level. A fill of infinity fills nothing."""
        return self._encode(encoding, None)

    def _encode(self, encoding: Encoding, rows: Index | None) -> Matrix:
        if self.matrix is not None and all(rule == np.inf for rule in encoding):
            return self.matrix if rows is None else self.matrix.take(rows, axis=0)
        starts = np.cumsum([0, *_widths(encoding)])
        x = np.empty((len(self if rows is None else rows), starts[-1]))
        # Columns are written a chunk of rows at a time, which stays in the processor's cache.
        for first in range(0, len(x), _CHUNK_ROWS):
            chunk = slice(first, first + _CHUNK_ROWS)
            for column, rule, start in zip(self.columns, encoding, starts, strict=False):
                values = column.values[chunk if rows is None else rows[chunk]]
                if isinstance(rule, tuple):
                    x[chunk, start : start + len(rule)] = values[:, None] == np.array(rule)
                elif rule == np.inf:
                    x[chunk, start] = values
                else:
                    x[chunk, start] = np.where(np.isnan(values), rule, values)
        return x

    @cached_property
    def encoded(self) -> Matrix:
        """The rows under the encoding that all of them teach."""
        return self.encode(self.encoding)

    def encode_rows(self, encoding: Encoding, rows: Index) -> Matrix:
        """Some rows under an encoding that some rows taught.

        Cutting them from `encoded` and filling their gaps again is several times the faster way.
        """
        pairs = zip(self.encoding, encoding, strict=True)
        if any(isinstance(usual, tuple) and usual != rule for usual, rule in pairs):
            return self._encode(encoding, rows)
        fills = np.repeat([0.0 if isinstance(r, tuple) else r for r in encoding], _widths(encoding))
        x = self.encoded.take(rows, axis=0)
        cells = np.flatnonzero(self._filled.take(rows, axis=0))
        x.put(cells, fills[cells % len(fills)])
        return x

    @cached_property
    def _filled(self) -> Mask:
        """The cells of `encoded` that were gaps."""
        filled = np.zeros(self.encoded.shape, dtype=np.bool_)
        for gaps, end in zip(self._gaps, np.cumsum(_widths(self.encoding)), strict=True):
            filled[gaps, end - 1] = True
        return filled


def _widths(encoding: Encoding) -> list[int]:
    return [len(rule) if isinstance(rule, tuple) else 1 for rule in encoding]


def _commonest_levels(column: Column, weights: Vector) -> tuple[int, ...]:
    """Their codes, ascending."""
    seen = np.bincount(column.values + 1, weights)
    if len(seen) > MOST_LEVELS:
        seen[np.argsort(-seen, kind="stable")[MOST_LEVELS:]] = 0.0
    return tuple((seen.nonzero()[0] - 1).tolist())
