"""Finding the names of the columns among the first rows of a sheet or a text file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise, zip_longest
from statistics import median_low

from biasvar.core.errors import DataError
from biasvar.core.reading.dates import looks_like_date
from biasvar.core.reading.missing import MISSING_AMONG_VALUES
from biasvar.core.reading.numbers import looks_like_number
from biasvar.core.reading.options import ReadOptions
from biasvar.core.reading.raw import Place, counted, shown

Row = Sequence[str]

HEAD_ROWS = 120
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%‰$€£¥₩°㎡원].?|[kmcµn]?[gmslLVAW][²³23]?(/\w{1,3})?|USD|EUR|GBP|KRW"
    r"|years?|days?|h|min|count|units?"
)


@dataclass(frozen=True)
class Header:
    """The rows from `start` to before `end`, of which the first is `written`. It may have none."""

    names: Row
    start: int
    end: int
    written: Row
    notes: list[str] = field(default_factory=list)


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, and so unlike a name."""
    return looks_like_number(cell) or looks_like_date(cell)


def filled(row: Row) -> int:
    return sum(map(bool, row))


def find_header(rows: Sequence[Row], place: Place, options: ReadOptions) -> Header:
    """The header among a table's first rows, whose cells are trimmed and none all empty."""
    if not rows:
        raise DataError("the file is empty" + (" after skip_rows" if options.skip_rows else ""))
    head = _Head(rows)
    start, has_names = head.start() if options.skip_rows is None else (0, not head.is_data(0))
    if options.header_rows is not None:
        if options.header_rows > 1 and options.skip_rows is None:
            start = head.top_of_header(start, options.header_rows)
        end = start + options.header_rows
        header = Header(_joined(rows[start:end]), start, end, rows[start] if end > start else [])
    elif has_names:
        header = _names_at(start, head, place)
    else:
        note = (
            f"The file seems to have no header, so {place(start)} was read as data and columns"
            " are named by position; header_rows=1 reads it as names."
        )
        header = Header([], start, start, [], [note])
    return _with_preamble(header, rows, place) if header.start else header


def _names_at(start: int, head: "_Head", place: Place) -> Header:
    """The header whose names are in this row, with any groups above it and units below it."""
    rows, end, notes = head.rows, start + 1, []
    names = _uncommented(rows[start], head.width)
    if start and _has_repeats(names) and 1 < filled(rows[start - 1]) <= len(names):
        start -= 1
        names = _joined(rows[start:end])
        notes.append(f"The names in {place(start)} and {place(start + 1)} were joined.")
    elif head.has_values_for_names(start):
        notes.append(f"Read {place(start)} as names; header_rows=0 reads it as data.")
    if head.is_units(end):
        notes.append(
            f"Left out {place(end)}, which holds units or more of the header:"
            f" {_excerpt(rows[end])}; header_rows=1 reads it as data."
        )
        end += 1
    return Header(names, start, end, rows[start], notes)


def _with_preamble(header: Header, rows: Sequence[Row], place: Place) -> Header:
    """Note what stands above the header, or refuse it if it is data."""
    above = rows[: header.start]
    with_data = [i for i, row in enumerate(above) if sum(map(is_value, row)) > 1]
    if len(with_data) > 1:
        raise DataError(
            f"{place(with_data[0])} holds data, but a wider table starts at {place(header.start)};"
            " set skip_rows to the number of lines above the header that you mean"
        )
    note = (
        f"Left out {counted(len(above), 'row')} above the table, from {place(0)}:"
        f" {_excerpt(rows[0])}; skip_rows sets how many lines to pass over."
    )
    return replace(header, notes=[note, *header.notes])


class _Head:
    """The first rows. The later half is taken as data, and shows what a row of data is like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        later = rows[len(rows) // 2 :]
        # Notes below a short table are not its data.
        later = [row for row in later if filled(row) > 1] or later
        self._usual = median_low(map(filled, later))
        self.width = median_low(map(len, later))
        # The columns of numbers or dates, with the forms that their cells take.
        self._value_columns = {
            position: set(map(_form, cells))
            for position, cells in enumerate(zip_longest(*later, fillvalue=""))
            if 2 * sum(map(is_value, cells)) > sum(map(_is_present, cells))
        }

    def start(self) -> tuple[int, bool]:
        """The table's first row, and whether it holds names."""
        rows = self.rows
        first = next(i for i, row in enumerate(rows) if filled(row) >= self._usual)
        while first + 2 < len(rows) and self._is_above_names(first):
            first += 1
        if not self.is_data(first):
            lacks_corner = first > 0 and self._lacks_corner(rows[first - 1])
            return first - (lacks_corner and not self._words(rows[first])), True
        while first and self._values(rows[first - 1]) and self.is_data(first - 1):
            first -= 1
        if first and self._could_name(rows[first - 1]):
            return first - 1, True
        return first, False

    def top_of_header(self, names: int, height: int) -> int:
        """Where a header of `height` rows starts, given that row `names` is one of them."""
        below = names + 1
        while below < min(len(self.rows), names + height) and self._words(self.rows[below]):
            below += 1
        return max(0, below - height) if self._value_columns else names

    def is_data(self, index: int) -> bool:
        row = self.rows[index]
        if index + 1 == len(self.rows):
            return all(map(is_value, filter(None, row)))
        if self._words(row) or self.has_values_for_names(index):
            return False
        recurring = self._labels_recur(index)
        return bool(self._values(row)) or (len(recurring) > 1 and all(recurring))

    def has_values_for_names(self, index: int) -> bool:
        """Whether a row's numbers are names, as positions, years, doses and wavelengths can be."""
        row, below = self.rows[index], self.rows[index + 1 : index + 10]
        values = self._values(row)
        if not values or self._words(row) or any(recurring := self._labels_recur(index)):
            return False
        is_series = _counts_up(values) and not any(_counts_up(self._values(r)) for r in below)
        if index and self._could_name(self.rows[index - 1]):
            return is_series and _are_years(values)
        forms = self._value_columns
        is_unlike = all(_form(cell) not in forms[p] for p, cell in enumerate(row) if p in forms)
        return is_series or is_unlike or (bool(recurring) and _is_rising(values))

    def is_units(self, index: int) -> bool:
        if index + 1 >= len(self.rows) or any(map(is_value, self.rows[index])):
            return False
        row = self.rows[index]
        if self.width > 1 and all(re.fullmatch("[-–:=]*", cell) for cell in row):
            return True
        words = self._words(row)
        are_only_words = len(set(words)) > 1 and len(words) == sum(map(_is_present, row))
        if any(map(_UNIT.fullmatch, words)):
            return not any(self._labels_recur(index))
        return are_only_words and not any(re.search(r"(?i)\d|inf", word) for word in words)

    def _is_above_names(self, index: int) -> bool:
        """Whether a full row is still a comment, a detail of the export or a row of groups."""
        row, below = self.rows[index : index + 2]
        is_remark = re.match(r"#.|.*:$", row[0]) is not None
        if is_remark and (len(row) != self.width or re.match(r"#.|.*:$", below[0])):
            return True
        has_names_below = (
            bool(self._words(below))
            and not any(map(is_value, below))
            and not any(map(_UNIT.fullmatch, self._words(below)))
        )
        is_partial = filled(row) < filled(below) - (not row[0])
        return has_names_below and (is_remark or is_partial or self._is_grouping(row, below))

    def _is_grouping(self, row: Row, below: Row) -> bool:
        return _has_repeats(row) and len(set(self._words(below))) > 1

    def _could_name(self, row: Row) -> bool:
        if row[0].startswith("#"):
            return len(_uncommented(row, self.width)) == self.width and filled(row) > 1
        return filled(row) > 1 or self._lacks_corner(row) or (not row[0] and bool(row[-1]))

    def _lacks_corner(self, row: Row) -> bool:
        """Whether a row names all columns but the first, as pandas and R do."""
        return filled(row) == self.width - 1 and (
            not row[0] or (len(row) < self.width and (len(row) > 1 or " " not in row[0]))
        )

    def _values(self, row: Row) -> list[str]:
        return [cell for p, cell in enumerate(row) if p in self._value_columns and is_value(cell)]

    def _words(self, row: Row) -> list[str]:
        """The cells that stand above numbers or dates without being any."""
        cells = (cell for position, cell in enumerate(row) if position in self._value_columns)
        return [cell for cell in cells if _is_present(cell) and not is_value(cell)]

    def _labels_recur(self, index: int) -> list[bool]:
        """For each label in a row, whether some different row below has it in the same column."""
        row = self.rows[index]
        below = [other for other in self.rows[index + 1 :] if other != row]
        return [
            any(position < len(other) and other[position] == cell for other in below)
            for position, cell in enumerate(row)
            if _is_present(cell) and position not in self._value_columns
        ]


def _is_present(cell: str) -> bool:
    return cell not in MISSING_AMONG_VALUES


def _form(cell: str) -> str:
    return "date" if looks_like_date(cell) else "bare" if cell[-1:].isdigit() else "with a unit"


def _are_years(cells: Row) -> bool:
    return all(re.fullmatch("(18|19|20)[0-9][0-9]", cell) for cell in cells)


def _counts_up(cells: Row) -> bool:
    """Whether cells are years in order, or number the columns from 0 or 1."""
    if len(cells) < 2:
        return False
    if _are_years(cells):
        return sorted({*cells}) in ([*cells], [*reversed(cells)])
    positions = list(map(str, range(len(cells) + 1)))
    return cells == positions[:-1] or (len(cells) > 2 and cells == positions[1:])


def _is_rising(cells: Row) -> bool:
    if len(cells) < 5 or not all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell) for cell in cells):
        return False
    return all(float(before) < float(after) for before, after in pairwise(cells))


def _has_repeats(row: Row) -> bool:
    return len({*row} - {""}) < filled(row)


def _uncommented(row: Row, width: int) -> Row:
    """Names without the comment sign that NumPy puts before them."""
    if row[0] == "#" and len(row) > width:
        return row[1:]
    return [row[0].removeprefix("# "), *row[1:]] if re.match("# (?!of )", row[0]) else row


def _joined(rows: Sequence[Row]) -> Row:
    """One name a column. A group's name holds for the empty cells to its right."""
    columns = list(zip_longest(*rows, fillvalue=""))
    groups: list[Row] = [
        list(accumulate(row, lambda a, b: b or a)) for row in zip(*columns, strict=True)
    ]
    return [
        " ".join(filter(None, [*(group[p] for group in groups[:-1]), cells[-1]]))
        if any(cells)
        else ""
        for p, cells in enumerate(columns)
    ]


def _excerpt(row: Row) -> str:
    return shown(", ".join(filter(None, row)))
