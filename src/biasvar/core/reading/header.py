"""Finding the names of the columns among the first rows of a sheet or a text file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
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
    """`names` is empty if there are none. `written` is their row, and data starts at row `end`."""

    names: Row
    written: Row
    end: int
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
    start, has_names = head.start()
    if options.skip_rows is not None:
        start, has_names = 0, options.header_rows is not None or not head.is_data(0)
    notes = []
    if options.header_rows is not None:
        if options.header_rows > 1 and options.skip_rows is None:
            start = head.top_of_header(start, options.header_rows)
        end = start + options.header_rows
        names = _joined(rows[start:end])
    elif not has_names:
        end, names = start, []
        notes.append(
            f"The file seems to have no header, so {place(start)} was read as data and columns"
            " are named by position; header_rows=1 reads it as names."
        )
    else:
        end, names = start + 1, _uncommented(rows[start], head.width)
        if start and _has_repeats(names) and 1 < filled(rows[start - 1]) < len(names) + 1:
            start -= 1
            names = _joined(rows[start:end])
            notes.append(f"The names in {place(start)} and {place(start + 1)} were joined.")
        if head.is_units(end):
            notes.append(
                f"Left out {place(end)}, which holds units or more of the header:"
                f" {_excerpt(rows[end])}; header_rows=1 reads it as data."
            )
            end += 1
    if start:
        notes.insert(
            0,
            f"Left out {counted(start, 'row')} above the table, from {place(0)}:"
            f" {_excerpt(rows[0])}; skip_rows sets how many lines to pass over.",
        )
    return Header(names, rows[min(start, len(rows) - 1)] if names else [], end, notes)


class _Head:
    """The first rows. The later half is taken as data, and shows what a row of data is like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        later = rows[len(rows) // 2 :]
        # Notes below a short table are not its data.
        later = [row for row in later if filled(row) > 1] or later
        self._usual = median_low(map(filled, later))
        self.width = median_low(map(len, later))
        self._value_columns = {
            position
            for position, cells in enumerate(zip_longest(*later, fillvalue=""))
            if 2 * sum(map(is_value, cells)) > sum(map(_is_present, cells))
        }

    def start(self) -> tuple[int, bool]:
        """The table's first row, and whether it holds names."""
        rows = self._rows
        first = next(i for i, row in enumerate(rows) if filled(row) >= self._usual)
        while first + 2 < len(rows) and self._is_above_names(first):
            first += 1
        if not self.is_data(first):
            lacks_corner = first > 0 and self._lacks_corner(rows[first - 1])
            is_unlike_data = self._words(rows[first]) or self._is_series(first)
            return first - (lacks_corner and not is_unlike_data), True
        while first and self._values(rows[first - 1]) and self.is_data(first - 1):
            first -= 1
        if first and self._could_name(rows[first - 1]):
            return first - 1, True
        return first, False

    def top_of_header(self, names: int, height: int) -> int:
        """Where a header of `height` rows starts, given that row `names` is one of them."""
        below = names + 1
        while below < min(len(self._rows), names + height) and self._words(self._rows[below]):
            below += 1
        return max(0, below - height) if self._value_columns else names

    def is_data(self, index: int) -> bool:
        row = self._rows[index]
        if index + 1 == len(self._rows):
            return all(map(is_value, filter(None, row)))
        if self._words(row) or self._is_series(index):
            return False
        labels = [p for p, cell in enumerate(row) if cell and p not in self._value_columns]
        recurring = [self._recurs(index, position) for position in labels]
        if not self._values(row):
            return len(labels) > 1 and all(recurring)
        # Names can be numbers, as wavelengths are, but then the label beside them is like no other.
        is_rising = _is_rising([row[p] for p in sorted(self._value_columns) if p < len(row)])
        return any(recurring) or not labels or not is_rising

    def is_units(self, index: int) -> bool:
        if index + 1 >= len(self._rows) or any(map(is_value, self._rows[index])):
            return False
        row = self._rows[index]
        if self.width > 1 and all(re.fullmatch("[-–:=]*", cell) for cell in row):
            return True
        words = self._words(row)
        if any(_is_present(cell) and self._recurs(index, p) for p, cell in enumerate(row)):
            return False
        return len(set(words)) > 1 or (bool(words) and _UNIT.fullmatch(words[0]) is not None)

    def _is_above_names(self, index: int) -> bool:
        """Whether a full row is still a comment, a detail of the export or a row of groups."""
        row, below = self._rows[index : index + 2]
        is_remark = re.match(r"#.|.*:$", row[0]) is not None
        if is_remark and (len(row) != self.width or re.match(r"#.|.*:$", below[0])):
            return True
        has_names_below = (
            bool(self._words(below))
            and not any(map(is_value, below))
            and not any(map(_UNIT.fullmatch, self._words(below)))
        )
        is_partial = len({*row} - {""}) < len({*below} - {""}) - (not row[0])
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

    def _is_series(self, index: int) -> bool:
        """Whether a row counts up as numbered columns or years do, and those below it do not."""
        return _counts_up(self._rows[index]) and not any(
            map(_counts_up, self._rows[index + 1 :][:9])
        )

    def _values(self, row: Row) -> list[str]:
        return [cell for p, cell in enumerate(row) if p in self._value_columns and is_value(cell)]

    def _words(self, row: Row) -> list[str]:
        """The cells that stand above numbers or dates without being any."""
        cells = (cell for position, cell in enumerate(row) if position in self._value_columns)
        return [cell for cell in cells if _is_present(cell) and not is_value(cell)]

    def _recurs(self, index: int, position: int) -> bool:
        row = self._rows[index]
        return any(
            other[position : position + 1] == row[position : position + 1] and other != row
            for other in self._rows[index + 1 :]
        )


def _is_present(cell: str) -> bool:
    return cell not in MISSING_AMONG_VALUES


def _counts_up(row: Row) -> bool:
    cells = [cell for cell in row if is_value(cell)]
    if len(cells) >= 3 and all(map(looks_like_date, cells)):
        return len(set(cells)) == len(cells)
    if not cells or not all(re.fullmatch("[0-9]{1,4}", cell) for cell in cells):
        return False
    values = [int(cell) for cell in cells]
    steps = {after - before for before, after in pairwise(values)}
    if all(1800 <= value <= 2100 for value in values):
        return bool(steps) and (min(steps) > 0 or max(steps) < 0)
    return steps == {1} and (values[0] == 0 or (values[0] == 1 and len(values) >= 3))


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
