"""CSV and its relatives. Arrow splits the rows, and converts columns that are plainly numbers."""

import re
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median_low
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from biasvar.core.limits import Limits
from biasvar.core.reading.body import Body, data_rows, ragged_error
from biasvar.core.reading.dialect import (
    Dialect,
    Record,
    after_lines,
    find_delimiter,
    line_at,
    occurrences,
)
from biasvar.core.reading.header import HEAD_ROWS, Header, Row, find_header
from biasvar.core.reading.missing import MissingWords
from biasvar.core.reading.numbers import plain_mark
from biasvar.core.reading.options import Mark, ReadOptions
from biasvar.core.reading.raw import Cells, RawTable, check_shape, check_unpacked

_EXCEL_HINT = re.compile(rb'"?sep=([\t!#-/:-@|~^])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_EMPTY_LINE = re.compile(rb"\n\r?\n|\r\r")
_NAMED_DELIMITERS = {"tab": "\t", "space": " "}
# A row must fit in a block. Small blocks are quicker, and large ones are for the second try.
_BLOCK_BYTES, _LARGE_BLOCK_BYTES = 2**21, 2**26
_HEAD_CELLS = 200_000
# More than these cannot all be footnotes, so there is no need to read on.
_MOST_RAGGED_ROWS = 100


def read_delimited(data: bytes, options: ReadOptions, limits: Limits) -> RawTable:
    """Read UTF-8 text."""
    hint = _EXCEL_HINT.match(data)
    skipped = max(options.skip_rows or 0, bool(hint))
    if options.delimiter:
        delimiter = _NAMED_DELIMITERS.get(options.delimiter, options.delimiter)
    else:
        delimiter = hint[1].decode() if hint else find_delimiter(data, after_lines(data, skipped))
    dialect = Dialect(delimiter)
    data = dialect.standardised(data)
    start = after_lines(data, skipped)

    records, rows = _head(data, start, dialect, limits)
    header = find_header(rows, lambda row: f"line {line_at(data, records[row].start)}", options)
    header, width = _fitted(header, rows[header.end :])
    top, start = start, records[header.end].start if header.end < len(records) else len(data)
    dialect.check_quotes(data[:start], top)
    body = _BodyParser(data, start, dialect, width, options, limits).parse(rows[header.end :])
    table = data_rows(header, body, options)
    notes = list(table.notes)
    if width == 1 and _EMPTY_LINE.search(data, start, len(data.rstrip())):
        notes.append('Left out empty lines; in a file of one column, write NA or "" for a gap.')
    return replace(table, notes=notes, delimiter=delimiter)


def _head(
    data: bytes, start: int, dialect: Dialect, limits: Limits
) -> tuple[list[Record], list[Row]]:
    """The first rows that are not empty."""
    records: list[Record] = []
    rows: list[Row] = []
    delimiter = dialect.delimiter.encode()
    for record in dialect.records(data, start):
        outside_quotes = re.sub(rb'"[^"]*+"', b"", record.text)
        check_shape(
            1, outside_quotes.count(delimiter) + (not record.text.endswith(delimiter)), limits
        )
        if record.text.strip(delimiter + b' "') and any(row := dialect.cells(record.text)):
            records.append(record)
            rows.append(row)
            if len(rows) >= HEAD_ROWS or (len(rows) >= 20 and len(rows) * len(row) > _HEAD_CELLS):
                break
    return records, rows


def _fitted(header: Header, rows: list[Row]) -> tuple[Header, int]:
    """The width of the table, and the header with a name for R's column of row names."""
    names = header.names
    if not rows:
        return header, max(1, len(names))
    width = median_low([len(row) for row in rows if len(row) > 1] or [1])
    named = max((position + 1 for position, name in enumerate(names) if name), default=0)
    if not names or width <= len(names):
        return header, max(width, named)
    if not any(any(row[len(names) :]) for row in rows):
        return header, width
    is_one_short = all(len(row) != len(names) for row in rows) and width == len(names) + 1
    if is_one_short and len({row[0] for row in rows}) == len(rows):
        note = "The header is one name short, so the first column was read as row names, as in R."
        return replace(header, names=["", *names], notes=[*header.notes, note]), width
    return header, len(names)


@dataclass(frozen=True)
class _BodyParser:
    """Parses the rows from the offset `start` on."""

    data: bytes
    start: int
    dialect: Dialect
    width: int
    options: ReadOptions
    limits: Limits

    def parse(self, first_rows: list[Row]) -> Body:
        """Expect the file to go on as it starts, and take more care if it does not."""
        if self.start == len(self.data):
            return Body([pa.array([], pa.string())] * self.width, self._place)
        marks = self._plain_columns(first_rows)
        try:
            columns = self._columns(marks)
        except pa.ArrowInvalid:
            return self._parse_carefully()
        self._check_rows(len(columns[0]))
        if b'"' in self.data:
            # If each line is a row, only the last can have left a quote open.
            last_line = self.data.rfind(b"\n", 0, -1) + 1
            lines = occurrences(memoryview(self.data)[self.start : last_line], b"\n") + 1
            is_row_a_line = lines == len(columns[0])
            self.dialect.check_quotes(self.data, last_line if is_row_a_line else self.start)
        return Body(columns, self._place, marks=marks)

    def _plain_columns(self, rows: list[Row]) -> dict[int, Mark | None]:
        """The columns that start with fractions, and so are no codes, with their decimal mark."""
        if self.options.labels:
            return {}
        marks = {p: plain_mark(cells) for p, cells in enumerate(zip(*rows, strict=False)) if p}
        mark = self.options.decimal or next(filter(None, marks.values()), "point")
        return {p: mark for p in marks if marks[p] == mark and p < self.width}

    def _parse_carefully(self) -> Body:
        """Keep every cell as text, and put rows of another width back in their places."""
        self.dialect.check_quotes(self.data, self.start)
        odd: dict[int, Row] = {}
        ragged: dict[int, int] = {}
        most_odd = self.limits.unpacked_bytes // (8 * self.width)
        most_ragged = _MOST_RAGGED_ROWS + (self.options.skip_footer or 0)

        def set_aside(invalid: Any) -> str:
            if invalid.actual_columns > max(self.width, self.limits.columns):
                ragged[invalid.number - 1] = invalid.actual_columns
                return "error"
            row = odd[invalid.number - 1] = self.dialect.cells(invalid.text.encode())
            # Delimiters that trail a full row, and lines of spaces, lose nothing.
            if any(row[self.width :]) or (len(row) < self.width and any(row)):
                ragged[invalid.number - 1] = len(row)
            is_hopeless = self.options.ragged_rows is None and len(ragged) > most_ragged
            return "error" if is_hopeless or len(odd) > most_odd else "skip"

        try:
            columns = self._columns({}, set_aside)
        except pa.ArrowInvalid:
            self._check_rows(len(odd))
            check_shape(1, max(ragged.values(), default=1), self.limits)
            if not ragged:
                raise
            first = min(ragged)
            raise ragged_error(self._place(first), ragged[first], self.width) from None
        self._check_rows(len(columns[0]) + len(odd))
        return Body(_with_rows(columns, odd) if odd else columns, self._place, ragged)

    def _columns(self, marks: dict[int, Mark | None], on_odd_row: Any = None) -> list[Cells]:
        kinds = {str(p): pa.float64() if p in marks else pa.string() for p in range(self.width)}
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(self.data).slice(self.start)),
            csv.ReadOptions(
                column_names=list(kinds),
                block_size=_LARGE_BLOCK_BYTES if on_odd_row else _BLOCK_BYTES,
                # Arrow numbers the odd rows only on one thread.
                use_threads=not on_odd_row,
            ),
            csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                newlines_in_values=b'"' in self.data,
                invalid_row_handler=on_odd_row,
            ),
            csv.ConvertOptions(
                column_types=kinds,
                null_values=sorted(MissingWords.from_options(self.options).among_labels),
                decimal_point="," if "comma" in marks.values() else ".",
                check_utf8=False,
            ),
        )
        return list(table.columns)

    def _check_rows(self, count: int) -> None:
        check_unpacked(8 * count * self.width, self.limits)

    def _place(self, row: int) -> str:
        record = next(islice(self.dialect.records(self.data, self.start), row, None), None)
        return f"line {line_at(self.data, record.start if record else len(self.data))}"


def _with_rows(columns: list[Cells], rows: dict[int, Row]) -> list[Cells]:
    """The columns with more rows, cut or padded to fit, at these ascending positions."""
    is_added = np.zeros(len(columns[0]) + len(rows), bool)
    is_added[list(rows)] = True
    order = np.argsort(np.argsort(is_added, kind="stable"), kind="stable")
    is_footer = is_added[-len(rows) :].all()
    whole = []
    for position, cells in enumerate(columns):
        added = [row[position] if position < len(row) else "" for row in rows.values()]
        joined = pa.chunked_array([*cells.chunks, pa.array(added, pa.string())])
        whole.append(joined if is_footer else joined.take(order))
    return whole
