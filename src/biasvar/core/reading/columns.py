"""Giving one column its type: number, date, category or text."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.arrays import Mask, Vector
from biasvar.core.errors import DataError
from biasvar.core.reading import dates, numbers
from biasvar.core.reading.labels import read_labels, stripped, trimmed
from biasvar.core.reading.missing import MISSING_ANYWHERE, MissingWords, is_among
from biasvar.core.reading.options import ReadOptions
from biasvar.core.reading.raw import (
    EXACT_INTEGERS,
    Cells,
    RawColumn,
    RawTable,
    as_mask,
    counted,
    shown,
)
from biasvar.core.spec import ColumnType
from biasvar.core.table import Column

_SAMPLE = 200
_ADVICE = "name any words that mean missing in the option `missing`."
_INFINITY = r"(?i)^[-+−]?(inf|infinity|∞)$"
_CODE = r"(?i)^([A-Z]|[A-Z]+-?[\d.]+[A-Z]*|\d+[A-Z]+\d*)$"
_OPEN_END = r"^[<>≤≥]?=?\d+\+?$"


@dataclass(frozen=True)
class Doubt:
    """A column that an option would settle. `example` is a cell that could be read either way."""

    option: str
    example: str
    error: DataError


@dataclass(frozen=True)
class Reading:
    """A typed column. `proven` has the options that its cells leave no doubt about."""

    column: Column
    notes: list[str]
    proven: dict[str, str] = field(default_factory=dict)


class ColumnReader:
    """Reads one column. Each note that it makes continues the words "Column 'x' …"."""

    def __init__(self, raw: RawColumn, table: RawTable, options: ReadOptions) -> None:
        self._raw = raw
        self._table = table
        self._options = options
        self._mark = raw.mark or options.decimal
        self._missing = MissingWords.from_options(options)
        self._notes: list[str] = []
        self._proven: dict[str, str] = {"decimal": raw.mark} if raw.mark else {}
        self._cells = raw.cells

    def read(self) -> Reading | Doubt:
        kind = self._cells.type
        if self._raw.is_labels:
            missing = MissingWords(self._missing.added, removed=MISSING_ANYWHERE - {""})
            return Reading(*read_labels(self._raw.name, self._cells, missing, as_written=True))
        if pa.types.is_floating(kind):
            return self._finished("number", np.asarray(self._cells))
        if pa.types.is_temporal(kind):
            return self._finished("date", dates.days_of(self._cells))
        if (values := self._plain_numbers()) is not None:
            return self._numbers_or_codes(values)
        sample = Counter(self._sample())
        if _is_common(dates.looks_like_date, sample):
            self._blank_missing_words()
            return self._dates()
        if _is_common(numbers.could_be_number, sample):
            self._blank_missing_words()
            return self._numbers()
        return self._labels()

    def _sample(self) -> list[str]:
        """Some cells that are not missing, from the whole length of the column."""
        absent = self._missing.among_values
        sample = [cell for cell in map(stripped, _spread(self._cells)) if cell not in absent]
        if len(sample) >= _SAMPLE // 4 or len(self._cells) < 2 * _SAMPLE:
            return sample
        cells = trimmed(self._cells)
        return _spread(cells.filter(pc.invert(is_among(cells, absent))).drop_null())

    def _blank_missing_words(self) -> None:
        cells = trimmed(self._cells)
        absent = is_among(cells, self._missing.among_values)
        words = set(pc.unique(cells.filter(absent)).to_pylist()) - self._missing.among_labels
        if words:
            self._notes.append(f"has {', '.join(map(shown, sorted(words)))} read as missing.")
        self._cells = pc.if_else(absent, None, cells)

    def _plain_numbers(self) -> Vector | None:
        """The values of a column that a program wrote, unless its points may group digits."""
        if self._mark == "comma" or (values := numbers.plain_numbers(self._cells)) is None:
            return None
        if numbers.plain_mark(self._cells.slice(0, _SAMPLE).drop_null().to_pylist()):
            self._proven["decimal"] = "point"
        elif self._mark is None and self._table.delimiter != ",":
            return None if pc.any(pc.match_substring(self._cells, ".")).as_py() else values
        return values

    def _numbers(self) -> Reading | Doubt:
        if (values := self._plain_numbers()) is not None:
            return self._numbers_or_codes(values)
        parsed = numbers.parse_numbers(self._cells, self._mark)
        values, strays = parsed.values, self._strays(parsed.values)
        if strays.any():
            values[as_mask(pc.match_substring_regex(self._cells, _INFINITY))] = np.inf
            strays = self._strays(values)
        if strays.sum() >= np.count_nonzero(~np.isnan(values)):
            return self._labels()
        if strays.any() and _are_labels(self._cells, values, strays):
            return self._mixed_labels(strays, "numbers")
        self._check_units(parsed)
        self._settle_strays(strays, "a number")
        if parsed.doubt is not None:
            return self._doubt(
                parsed.doubt,
                "decimal",
                "could have a decimal mark or a thousands separator;"
                " set decimal=point (1,234.5) or decimal=comma (1.234,5)",
            )
        if parsed.mark:
            self._proven["decimal"] = parsed.mark
        return self._numbers_or_codes(values)

    def _dates(self) -> Reading | Doubt:
        parsed = dates.parse_dates(self._cells, self._options.date_order)
        strays = self._strays(parsed.values)
        if strays.sum() >= np.isfinite(parsed.values).sum():
            if self._options.date_order and parsed.order:
                raise self._error(
                    int(strays.argmax()), f"is not a date in the order {parsed.order}"
                )
            return self._mixed_labels(strays, "dates") if not strays.all() else self._labels()
        self._settle_strays(strays, "a date")
        if parsed.doubt is not None:
            return self._doubt(
                parsed.doubt,
                "date_order",
                "could be more than one day; set date_order=dmy (day first), date_order=mdy"
                " (month first) or date_order=ymd (year first)",
            )
        if parsed.order:
            self._proven["date_order"] = parsed.order
        if parsed.has_short_years:
            order = f" in the order {parsed.order}" if parsed.order else ""
            self._notes.append(f"has two-digit years, read as 1940 to 2039{order}.")
        return self._finished("date", parsed.values)

    def _numbers_or_codes(self, values: Vector) -> Reading:
        """Numbers, unless they are digits that would lose something by becoming numbers."""
        cells = self._cells
        if not _are_digits(cells.slice(0, _SAMPLE)) or not _are_digits(cells):
            return self._finished("number", values)
        if (padded := as_mask(pc.starts_with(cells, "0")) & (values > 0)).any():
            reason = f"leading zeros, as in {shown(cells[int(padded.argmax())])}"
        elif (values > EXACT_INTEGERS).any() and len(pc.unique(cells)) > len(np.unique(values)):
            reason = "more digits than a number can hold"
        else:
            return self._finished("number", values)
        self._notes = [f"was read as labels for its {reason}; the spec's `types` can change that."]
        return Reading(read_labels(self._raw.name, cells, self._missing)[0], self._notes)

    def _labels(self) -> Reading:
        """Labels, with a note if half of the different ones are numbers."""
        column, notes = read_labels(self._raw.name, self._raw.cells, self._missing)
        levels = column.levels[:: len(column.levels) // _SAMPLE + 1]
        if 2 * sum(map(numbers.looks_like_number, levels)) >= len(levels) > 0:
            notes.append(f"was read as labels, as many rows have a word or units differ; {_ADVICE}")
        return Reading(column, notes)

    def _mixed_labels(self, strays: Mask, among: str) -> Reading:
        column, notes = read_labels(self._raw.name, self._raw.cells, self._missing)
        row = int(strays.argmax())
        note = (
            f"was read as labels, since {counted(int(strays.sum()), 'value')} such as"
            f" {shown(self._cells[row])} ({self._table.place(row)}) cannot be {among}; {_ADVICE}"
        )
        return Reading(column, [note, *notes])

    def _strays(self, values: Vector) -> Mask:
        return np.isnan(values) & as_mask(self._cells.is_valid())

    def _settle_strays(self, strays: Mask, expected: str) -> None:
        if not strays.any():
            return
        row, count = int(strays.argmax()), int(strays.sum())
        if self._options.stray_values is None:
            others = f", nor are {count - 1:,} more" if count > 2 else ""
            is_first = row == 0 and count <= 2 and self._table.has_header
            header = f", or header_rows={count + 1} if its row is header" if is_first else ""
            raise self._error(
                row,
                f"is not {expected} like the rest of its column{others}; correct it, or set"
                " stray_values=missing to read such values as missing, or"
                f" labels={self._raw.name} if the column holds labels{header}",
            )
        self._notes.append(
            f"has {counted(count, 'stray value')} read as missing, the first being"
            f" {shown(self._cells[row])} ({self._table.place(row)})."
        )

    def _check_units(self, parsed: numbers.Numbers) -> None:
        if parsed.clash:
            first, second = parsed.clash
            raise self._error(
                second,
                f"is not in the unit of {shown(self._cells[first])}; convert the column to one"
                f" unit, or set labels={self._raw.name} if it holds labels",
            )
        for unit in filter(None, parsed.units):
            self._notes.append(f"was read as numbers, without their {shown(unit)}.")

    def _finished(self, kind: ColumnType, values: Vector) -> Reading:
        """The column in the one form that equal tables share: one NaN, and no −0."""
        values = np.require(values, requirements="W")
        values += 0.0
        if kind == "date":
            outside = (values < dates.FIRST_DAY) | (values >= dates.END_DAY)
            self._settle_strays(outside, "a date in the years 1 to 9999")
        else:
            outside = np.isinf(values)
            self._settle_strays(outside, "a finite number")
            for word in self._missing.added:
                outside |= values == numbers.parse_numbers(pa.array([word]), self._mark).values[0]
        values[outside | np.isnan(values)] = np.nan
        return Reading(Column(self._raw.name, kind, values), self._notes, self._proven)

    def _doubt(self, row: int, option: str, cause: str) -> Doubt:
        return Doubt(option, self._cells[row].as_py(), self._error(row, cause))

    def _error(self, row: int, cause: str) -> DataError:
        cell = self._cells[row]
        value = cell.cast(pa.int64()) if pa.types.is_timestamp(cell.type) else cell
        return DataError(
            f"{self._table.place(row)}, column {shown(self._raw.name)}: {shown(value)} {cause}"
        )


def _spread(cells: Cells) -> list[str]:
    """Evenly spaced cells, without nulls. Slicing with a step would first join all the chunks."""
    rows = range(0, len(cells), max(1, len(cells) // _SAMPLE))
    return [text for row in rows if (text := cells[row].as_py()) is not None]


def _is_common(fits: Callable[[str], bool], sample: Counter[str]) -> bool:
    return 3 * sum(count for cell, count in sample.items() if fits(cell)) > sample.total()


def _are_labels(cells: Cells, values: Vector, strays: Mask) -> bool:
    """Whether cells that mix numbers and words are labels, and not numbers with slips in them."""
    found, count = values[~np.isnan(values)], int(strays.sum())
    words = pc.unique(cells.filter(strays))
    share = count / (count + len(found))
    are_whole = bool((found == np.round(found)).all())
    # Tickets, boats or diagnoses: 113803, A/5 21171, 15A, V57.
    is_padded = pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py()
    if are_whole and (is_padded or (len(words) > 5 and share > 0.1)):
        return True
    if len(words) > (1 if are_whole else 5) and _all_match(words, _CODE):
        return True
    # A scale or a short list: 1, 2, 3, 4+.
    is_short = are_whole and len(words) <= 5 and len(np.unique(found)) <= 25
    return is_short and count >= 3 * len(words) and (share >= 0.01 or _all_match(words, _OPEN_END))


def _are_digits(cells: Cells) -> bool:
    return bool(pc.all(pc.ascii_is_decimal(cells), min_count=0).as_py())


def _all_match(cells: Cells, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())
