"""Feature columns before they are encoded, and the encoding that a training set learns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Index, Matrix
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
        return Features(tuple(column.take(rows) for column in self.columns), source_rows)

    @cached_property
    def _has_gaps(self) -> tuple[bool, ...]:
        if self.matrix is not None:
            return (False,) * len(self.columns)
        return tuple(not column.is_coded and bool(column.missing.any()) for column in self.columns)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether there is nothing to encode."""
        return not any(self._has_gaps) and not any(column.is_coded for column in self.columns)

    @property
    def is_fixed(self) -> bool:
        """Whether training sets can differ only in lacking a level, whose indicator is then 0."""
        few_levels = all(len(column.levels) < MOST_LEVELS for column in self.columns)
        return few_levels and not any(self._has_gaps)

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
        encoding: list[float | tuple[int, ...]] = []
        for column, has_gaps in zip(self.columns, self._has_gaps, strict=True):
            values = column.values[: len(counts)]
            if column.is_coded:
                seen = np.bincount(values + 1, weights=counts)
                commonest = np.argsort(-seen, kind="stable")[:MOST_LEVELS]
                encoding.append(tuple(np.sort(commonest[seen[commonest] > 0] - 1).tolist()))
            elif has_gaps if fill is None else fill:
                known = ~np.isnan(values)
                encoding.append(float(values[known] @ counts[known] / max(counts[known].sum(), 1)))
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
        if self.matrix is not None and all(rule == np.inf for rule in encoding):
            return self.matrix
        widths = [len(rule) if isinstance(rule, tuple) else 1 for rule in encoding]
        starts = np.cumsum([0, *widths])
        x = np.empty((len(self), starts[-1]))
        # Columns are written a chunk of rows at a time, which stays in the processor's cache.
        for first in range(0, len(self), _CHUNK_ROWS):
            rows = slice(first, first + _CHUNK_ROWS)
            for column, rule, start in zip(self.columns, encoding, starts, strict=False):
                values = column.values[rows]
                if isinstance(rule, tuple):
                    x[rows, start : start + len(rule)] = values[:, None] == np.array(rule)
                elif rule == np.inf:
                    x[rows, start] = values
                else:
                    x[rows, start] = np.where(np.isnan(values), rule, values)
        return x

    @cached_property
    def encoded(self) -> Matrix:
        """The rows under the encoding that all of them teach."""
        return self.encode(self.encoding)
