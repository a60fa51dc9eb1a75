"""How a text file separates and quotes its values."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np

from biasvar.core.errors import DataError
from biasvar.core.reading.header import HEAD_ROWS, Row, is_value
from biasvar.core.reading.labels import tidy

# Stands for the delimiter of a file with one column.
NO_DELIMITER = "\x1f"
# Rarer ones come first and win ties: 1,5;2,5 has two values and not three.
_DELIMITERS = "\t;|,"
_SAMPLE_BYTES = _BLOCK_BYTES = 2**18
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_BACKSLASH_QUOTED = rb'"(?:[^"\\]|\\.)*+"'
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class Record:
    """A row of a text file, which may span lines, and the offset at which it starts."""

    start: int
    text: bytes


class Dialect:
    """Splits text as Arrow's parser does, for the few rows that need a closer look."""

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        self._mark = mark = re.escape(delimiter).encode()
        field = rb"(?:%s)?+[^%s\r\n]*+" % (_QUOTED, mark)
        self._record = re.compile(rb"(?=[^\r\n])%s(?:%s%s)*+" % (field, mark, field))
        self._field = re.compile(rb"(%s)?+([^%s]*+)%s" % (_QUOTED, mark, mark))

    def records(self, data: bytes, start: int = 0) -> Iterator[Record]:
        """The rows from an offset on, without empty lines."""
        return (Record(match.start(), match[0]) for match in self._record.finditer(data, start))

    def cells(self, text: bytes) -> Row:
        fields = self._field.findall(text + self.delimiter.encode())
        return [
            tidy((quoted[1:-1].replace(b'""', b'"') + rest).decode(errors="replace"))
            for quoted, rest in fields
        ]

    def standardised(self, data: bytes) -> bytes:
        """The text as RFC 4180 quotes it, with no padding before quotes and no backslashes."""
        if self.delimiter == " ":
            padding = rb"(%s)|(?<![^\r\n]) +| +(?![^\r\n])|( ) +" % _QUOTED
            if any(run in data for run in (b"  ", b" \n", b" \r", b"\n ", b"\r ")):
                data = re.sub(padding, rb"\1\2", data)
            data = data.strip(b" ")
        if b'"' not in data:
            return data
        field_start = rb"(?<![^%s\r\n])" % self._mark
        if occurrences(data, self.delimiter.encode() + b' "'):
            data = re.sub(rb"%s *(%s)" % (field_start, _QUOTED), rb"\1", data)
        is_escaped = b"\\" in data and self._end_of_good_quotes(data, _QUOTED) < len(data)
        if is_escaped and self._end_of_good_quotes(data, _BACKSLASH_QUOTED) == len(data):
            data = re.sub(rb'(\\\\)|\\(")', rb"\1\2\2", data)
        return data

    def check_quotes(self, data: bytes, start: int) -> None:
        """Refuse a quote that is left open, which would swallow the rows after it."""
        if data.find(b'"', start) < 0:
            return
        # In `"Big" Joe` the quote does no harm.
        harmless = rb'%s|"[^"%s\r\n]*+"[^%s\r\n]*+' % (_QUOTED, self._mark, self._mark)
        if (end := self._end_of_good_quotes(data, harmless, start)) < len(data):
            line_start = max(data.rfind(b"\n", 0, end), data.rfind(b"\r", 0, end)) + 1
            raise DataError(
                f"line {line_at(data, end)}, column {len(self.cells(data[line_start:end]))}: a"
                ' quote opens a value and none closes it; close it, and write "" for a quote inside'
            )

    def _end_of_good_quotes(self, data: bytes, quoted: bytes, start: int = 0) -> int:
        inner = rb"[^%s\r\n]" % self._mark
        good = rb'(?:[^"]++|(?<=%s)"|(?:%s) *(?!%s))*+' % (inner, quoted, inner)
        match = re.compile(good, re.DOTALL).match(data, start)
        return match.end() if match else start


def occurrences(data: bytes | memoryview, text: bytes) -> int:
    """At how many offsets `text` starts. NumPy is several times quicker than `bytes.count`."""
    codes, count = np.frombuffer(data, np.uint8), 0
    starts = len(codes) - len(text) + 1
    for start in range(0, starts, _BLOCK_BYTES):
        end = min(start + _BLOCK_BYTES, starts)
        matches = (codes[start + k : end + k] == code for k, code in enumerate(text))
        count += int(np.count_nonzero(reduce(np.logical_and, matches)))
    return count


def line_at(data: bytes, offset: int) -> int:
    """The line, from 1, that an offset is in."""
    feeds, returns, both = (data.count(end, 0, offset) for end in (b"\n", b"\r", b"\r\n"))
    return 1 + feeds + returns - both


def after_lines(data: bytes, count: int) -> int:
    """The offset at which the text after its first `count` lines starts."""
    if not count:
        return 0
    last = next(islice(_LINE_END.finditer(data), count - 1, None), None)
    return last.end() if last else len(data)


def find_delimiter(data: bytes, start: int) -> str:
    """The delimiter that splits the first rows most evenly, and into the most numbers and dates."""
    sample = data[start : start + _SAMPLE_BYTES]
    scores = {delimiter: _score(_rows(sample, delimiter)) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    lines = [row[0] for row in _rows(sample, NO_DELIMITER)] or [""]
    spaced, is_quoted = _rows(sample, " "), b'" "' in sample
    if _are_spaced(spaced, is_quoted=is_quoted):
        is_best_within_quotes = is_quoted and best not in lines[0]
        if is_best_within_quotes or scores[best] < min(1.5, _score(spaced)):
            return " "
    # One column of numbers such as 12,5 under a name.
    with_commas = [line for line in lines if "," in line]
    if best == "," and with_commas and "," not in lines[0] and all(map(is_value, with_commas)):
        return NO_DELIMITER
    return best if scores[best] else NO_DELIMITER


def _rows(sample: bytes, delimiter: str) -> list[Row]:
    if delimiter != NO_DELIMITER and delimiter.encode() not in sample:
        return []
    dialect = Dialect(delimiter)
    lines = sample[: after_lines(sample, 2 * HEAD_ROWS)]
    is_cut = len(lines) < len(sample) or len(lines) == _SAMPLE_BYTES
    # The lines of a quoted value that is cut off would look like ragged rows.
    if is_cut and lines.count(b'"') % 2:
        lines = lines[: lines.rfind(b'"') + 1]
    records = list(islice(dialect.records(dialect.standardised(lines)), HEAD_ROWS))
    if is_cut and len(records) > 2:
        records.pop()
    rows = [row for record in records if any(row := dialect.cells(record.text))]
    return [row for row in rows if not row[0].startswith("#")] or rows


def _score(rows: list[Row]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0
    width = max(widths, key=lambda each: (widths[each], each))
    even = [row for row in rows if len(row) == width]
    from_first = len(rows) - rows.index(even[0])
    if len(rows[0]) == 1 and (len(even) < 2 or 2 * len(even) <= from_first):
        return 0.0
    cells = [cell for row in even[-10:] for cell in row[:100]]
    splits_header = even[0] is rows[0] or not any(map(is_value, even[0]))
    return splits_header + len(even) / len(rows) + sum(map(is_value, cells)) / len(cells) / 2


def _are_spaced(rows: list[Row], *, is_quoted: bool) -> bool:
    """Whether spaces separate values, and not the words of one column."""
    if len(rows) < 2:
        return False
    width = len(rows[-1])
    even = sum(len(row) == width for row in rows[1:])
    has_header = len(rows[0]) == width or (len(rows[0]) == width - 1 and (is_quoted or width > 2))
    has_values = all(any(map(is_value, row)) for row in rows[1:][-3:])
    return has_header and even >= 0.9 * (len(rows) - 1) and (is_quoted or has_values)
