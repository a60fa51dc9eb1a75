"""The rows below the header of a sheet or a text file: which of them are data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.arrays import Index, Mask, Vector
from biasvar.core.errors import DataError
from biasvar.core.reading.header import Header, Row, filled, is_value
from biasvar.core.reading.labels import trimmed
from biasvar.core.reading.options import Mark, ReadOptions
from biasvar.core.reading.raw import (
    Cells,
    Place,
    RawColumn,
    RawTable,
    as_mask,
    counted,
    shown,
    text_of,
)
from biasvar.core.table import Table

_MOST_FOOTNOTES = 30
_FOOTNOTE = re.compile(
    r"[*#©†※]|```|\(?\d+ rows?\b|(sources?|notes?|generated|exported|copyright|출처|자료)\b", re.I
)
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|합계|총계|총합|合計|合计)( ?:| \(.*\))?", re.I
)
_AVERAGE = re.compile(r"(average|mean|평균):?", re.I)
_TOTALS_ADVICE = "set skip_footer={} to leave it out, or skip_footer=0 to keep it as data"


@dataclass(frozen=True)
class Body:
    """Columns of text, or but for the first of doubles.

    `ragged` gives the true width of each row that was cut or padded to fit, and `marks` the decimal
    mark of each column where it is known.
    """

    columns: Sequence[Cells]
    place: Place
    ragged: Mapping[int, int] = field(default_factory=dict)
    marks: Mapping[int, Mark | None] = field(default_factory=dict)

    def row(self, index: int) -> Row:
        return [(text_of(cells[index].as_py()) or "").strip() for cells in self.columns]


def data_rows(header: Header, body: Body, options: ReadOptions) -> RawTable:
    """The table without its empty rows and columns, repeats of the header and footnotes."""
    width = len(body.columns)
    names = [*header.names, *[""] * width][:width]
    keep = np.ones(len(body.columns[0]), bool)
    notes = list(header.notes)

    def leave_out(rows: Index, what: str) -> None:
        rows = rows[keep[rows]]
        if len(rows):
            keep[rows] = False
            notes.append(f"Left out {counted(len(rows), what)}, from {body.place(int(rows[0]))}.")

    if width > 1:
        empty = _rows_like([""] * width, body)
        leave_out(empty[[body.ragged.get(int(row), 0) <= width for row in empty]], "empty row")
    if len(header.written) == width and not all(map(is_value, filter(None, header.written))):
        leave_out(_rows_like(header.written, body), "repeated header")
    rows = np.flatnonzero(keep)
    footer = _footnotes(body, rows) if options.skip_footer is None else options.skip_footer
    leave_out(rows[max(0, len(rows) - footer) :], "footer row")

    ragged = np.array([row for row in body.ragged if keep[row]], np.int64)
    if options.ragged_rows == "skip":
        leave_out(ragged, "ragged row")
    elif len(ragged):
        notes.append(_padded(ragged, body, options))
    rows = np.flatnonzero(keep)
    if options.skip_footer is None and len(rows) > 2:
        _refuse_named_totals(body, names, rows, footer)

    columns = [
        RawColumn(name, _kept(cells, keep), body.marks.get(position))
        for position, (name, cells) in enumerate(zip(names, body.columns, strict=True))
    ]
    columns = [column for column in columns if column.name or not _is_empty(column.cells)]
    return RawTable(columns, lambda row: body.place(int(rows[row])), notes, has_header=True)


def refuse_unnamed_totals(table: Table, place: Place) -> None:
    """Refuse a last row that holds the sums of the others, though no label says so."""
    numbers = [c for c in table.columns if c.type == "number" and not np.isnan(c.values[-1])]
    sums = [column.name for column in numbers if _ends_with_sum(column.values)]
    labels = [column for column in table.columns if column.type != "number"]
    is_unlabelled = bool(labels) and all(column.missing[-1] for column in labels)
    if len(sums) >= max(2 - is_unlabelled, len(numbers) / 2):
        raise DataError(
            f"{place(table.rows - 1)}, column {shown(sums[0])}: the last row holds the sum of the"
            f" others, so it looks like a totals row; {_TOTALS_ADVICE.format(1)}"
        )


def _ends_with_sum(values: Vector) -> bool:
    terms, last = values[:-1], values[-1]
    # A sum of mixed signs can be small by chance, and so can that of a few small numbers.
    if (np.abs(terms[:1000]) >= abs(last)).any() or np.count_nonzero(np.abs(terms) > 0) < 4:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isclose(np.nansum(terms), last, rtol=1e-5, atol=0))


def _rows_like(row: Row, body: Body) -> Index:
    """The rows whose trimmed cells are these. Each column looks only at those still possible."""
    rows = None
    for text, cells in zip(row, body.columns, strict=True):
        candidates = cells if rows is None else cells.take(rows).cast(pa.string())
        found = np.flatnonzero(as_mask(pc.equal(pc.fill_null(trimmed(candidates), ""), text)))
        rows = found if rows is None else rows[found]
        if not len(rows):
            break
    return np.asarray(rows, np.int64)


def _footnotes(body: Body, rows: Index) -> int:
    """How many of the last rows are remarks: a lone first cell, unlike those of the data."""
    if len(body.columns) == 1:
        return 0
    lone: list[str] = []
    for index in rows[:0:-1][:_MOST_FOOTNOTES].tolist():
        row = body.row(index)
        is_short = body.ragged.get(index, len(row)) < len(row)
        if filled(row) > 1 and not (is_short and _FOOTNOTE.match(row[0])):
            break
        lone.insert(0, next(filter(None, row), ""))
    if not lone:
        return 0
    data = rows[: len(rows) - len(lone)][-100:]
    cells = [cell or "" for cell in body.columns[0].take(data).to_pylist()]
    most_words = max(len(cell.split()) for cell in cells)
    for position, text in enumerate(lone):
        is_wordy = len(text.split()) > max(2, 2 * most_words) and body.row(rows[-1])[0] != ""
        if (_FOOTNOTE.match(text) or is_wordy) and text not in cells:
            return len(lone) - position
    return 0


def _padded(ragged: Index, body: Body, options: ReadOptions) -> str:
    """The note on padding short rows. Raises unless the options allow it and no row is long."""
    width = len(body.columns)
    for row in ragged.tolist():
        if options.ragged_rows is None or body.ragged[row] > width:
            raise ragged_error(body.place(row), body.ragged[row], width)
    first = body.place(int(ragged[0]))
    return f"Padded {counted(len(ragged), 'short row')} with missing values, from {first}."


def ragged_error(place: str, found: int, width: int) -> DataError:
    advice = (
        "put quotes around a value that holds the delimiter, or set"
        if found > width
        else "set ragged_rows=pad to fill such rows with missing values, or"
    )
    return DataError(
        f"{place}, column {min(found, width) + 1}: the row has {counted(found, 'value')} but the"
        f" table has {counted(width, 'column')}; {advice} ragged_rows=skip to leave them out"
    )


def _refuse_named_totals(body: Body, names: Row, rows: Index, footer: int) -> None:
    for from_end, index in enumerate(rows[:0:-1][:3].tolist()[::-1]):
        row = body.row(index)
        position = next((p for p, cell in enumerate(row) if cell and not is_value(cell)), 0)
        label = row[position]
        is_average = position == 0 and len(rows) > 10 and _AVERAGE.fullmatch(label)
        if not (_TOTAL.fullmatch(label) or is_average) or not any(map(is_value, row)):
            continue
        if len(_rows_like([label], Body([body.columns[position]], body.place))) == 1:
            below = min(3, len(rows) - 1) - from_end
            raise DataError(
                f"{body.place(index)}, column {shown(names[position] or position + 1)}:"
                f" {shown(label)} marks a totals row, which is not an observation;"
                f" {_TOTALS_ADVICE.format(footer + below)}"
            )


def _kept(cells: Cells, keep: Mask) -> Cells:
    count = int(keep.sum())
    return cells.slice(0, count) if keep[:count].all() else cells.filter(keep)


def _is_empty(cells: Cells) -> bool:
    is_text = pa.types.is_string(cells.type)
    return is_text and not pc.any(pc.not_equal(trimmed(cells), "")).as_py()
