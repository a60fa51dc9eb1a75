"""CSV and its relatives. Arrow splits the rows; every cell stays text until its column is typed."""

import re
from dataclasses import replace
from itertools import islice
from statistics import median_low
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from biasvar.core.limits import Limits
from biasvar.core.reading.body import Body, data_rows, ragged_error
from biasvar.core.reading.dialect import Dialect, Record, after_lines, find_delimiter, line_at
from biasvar.core.reading.header import HEAD_ROWS, Header, Row, find_header
from biasvar.core.reading.options import ReadOptions
from biasvar.core.reading.raw import Cells, RawTable, check_shape

_EXCEL_HINT = re.compile(rb'"?sep=([\t!#-/:-@|~^])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_NAMED_DELIMITERS = {"tab": "\t", "space": " "}
_BLOCK_BYTES = 2**22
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
    dialect.check_quotes(data, start)

    records, rows = _head(data, start, dialect, limits)
    header = find_header(rows, lambda row: f"line {line_at(data, records[row].start)}", options)
    header, width = _fitted(header, rows[header.end :])
    start = records[header.end].start if header.end < len(records) else len(data)
    body = _BodyParser(data, start, dialect, width).parse(options, limits)
    table = data_rows(header, body, options)
    notes = list(table.notes)
    if width == 1 and re.compile(rb"(?:\n\r?\n|\r\r)\s*+\S").search(data, start):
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
        check_shape(1, outside_quotes.rstrip(delimiter).count(delimiter) + 1, limits)
        if record.text.strip(delimiter + b' "') and any(row := dialect.cells(record.text)):
            check_shape(1, len(row) - 1 if len(row) > 2**14 else 1, limits)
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


class _BodyParser:
    """Parses the rows from an offset on."""

    def __init__(self, data: bytes, start: int, dialect: Dialect, width: int) -> None:
        self._data = data
        self._start = start
        self._dialect = dialect
        self._width = width

    def parse(self, options: ReadOptions, limits: Limits) -> Body:
        if self._start == len(self._data):
            return Body([pa.array([], pa.string())] * self._width, self._place)
        try:
            columns = self._columns(_BLOCK_BYTES)
        except pa.ArrowInvalid:
            return self._parse_with_ragged_rows(options, limits)
        check_shape(len(columns[0]), min(self._width, limits.columns), limits)
        return Body(columns, self._place)

    def _parse_with_ragged_rows(self, options: ReadOptions, limits: Limits) -> Body:
        """Parse again, on one thread so that rows are numbered, and in one block for long rows."""
        width = self._width
        odd: dict[int, Row] = {}
        ragged: dict[int, int] = {}
        is_strict = options.ragged_rows is None
        most = _MOST_RAGGED_ROWS + (options.skip_footer or 0)

        def set_aside(invalid: Any) -> str:
            row = odd[invalid.number - 1] = self._dialect.cells(invalid.text.encode())
            # Delimiters that trail a full row, and lines of spaces, lose nothing.
            if any(row[width:]) or (len(row) < width and any(row)):
                ragged[invalid.number - 1] = len(row)
            is_hopeless = is_strict and len(ragged) > most
            return (
                "error" if is_hopeless or len(odd) * width * 8 > limits.unpacked_bytes else "skip"
            )

        try:
            columns = self._columns(min(len(self._data) + 1, 2**30), set_aside)
        except pa.ArrowInvalid:
            check_shape(len(odd), min(width, limits.columns), limits)
            if not ragged:
                raise
            first = min(ragged)
            raise ragged_error(self._place(first), ragged[first], width) from None
        count = len(columns[0]) + len(odd)
        check_shape(count, min(width, limits.columns), limits)
        is_odd = np.zeros(count, bool)
        is_odd[list(odd)] = True
        order = np.argsort(np.argsort(is_odd, kind="stable"), kind="stable")
        for position, cells in enumerate(columns):
            extra = [
                (row[position] or None) if position < len(row) else None for row in odd.values()
            ]
            whole = pa.chunked_array([*cells.chunks, pa.array(extra, pa.string())])
            columns[position] = whole.take(order)
        return Body(columns, self._place, ragged)

    def _columns(self, block_bytes: int, on_ragged_row: Any = None) -> list[Cells]:
        names = [str(position) for position in range(self._width)]
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(self._data).slice(self._start)),
            csv.ReadOptions(
                column_names=names, block_size=block_bytes, use_threads=on_ragged_row is None
            ),
            csv.ParseOptions(
                delimiter=self._dialect.delimiter,
                newlines_in_values=b'"' in self._data,
                invalid_row_handler=on_ragged_row,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return list(table.columns)

    def _place(self, row: int) -> str:
        records = self._dialect.records(self._data, self._start)
        record = next(islice(records, row, None), None)
        return f"line {line_at(self._data, record.start if record else len(self._data))}"
