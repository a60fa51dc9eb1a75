"""Numbers as people write them: either decimal mark, grouped digits, signs and units.

A column of a million numbers has only a few *shapes*, which are its cells with every digit
replaced by 9. The shapes are parsed one by one, and the cells converted all at once.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.arrays import Index, Mask, Vector
from biasvar.core.reading.options import Mark
from biasvar.core.reading.raw import Cells, as_mask

_LONGEST = 400
_MINUSES = "-−–"
_SPACES = " \u00a0\u202f\u2009"
_GROUPERS = _SPACES + "'’"
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₩₹₽₺₪₫฿¢￦￥]|USD|EUR|GBP|KRW|JPY|CHF|CNY|INR|CAD|AUD"
_SYMBOL = re.compile(rf"{_CURRENCY}|[%‰원円元]|°[CF]?")
# Those who write these before a number use a decimal point.
_POINT_CURRENCIES = frozenset("$£¥₩₹￦￥원円元")
_MEASURE = re.compile(r"[kmcµ]?[gm][²³]?|ms|min|m?[lL]|lbs?|ft|[kM]?Wh?|[kKMGT]B|[kMG]?Hz")
_SIGN = rf"[{_MINUSES}+(]"
_GAP = rf"[{_SPACES}]*"
_EXPONENT = r"(?:[eE][+-]?9+)?"
_SHAPE = re.compile(
    rf"(?P<before>{_SIGN}?{_GAP}(?P<currency>{_CURRENCY})?{_GAP}{_SIGN}?)"
    rf"(?P<digits>[.,]?9(?:[9.,{_GROUPERS}]*9)?\.?{_EXPONENT})"
    rf"(?P<after>\)?(?P<gap>{_GAP})(?P<unit>{_SYMBOL.pattern}|[^\W\d](?:[^\W\d]|/){{0,11}})?[)-]?)"
)
_DIGITS: dict[Mark, re.Pattern[str]] = {
    # The second way of grouping is the Indian one: 12,34,567.
    "point": re.compile(
        rf"(?:9*|9{{1,3}}(?:[,{_GROUPERS}]999)+|99?(?:,99)+,999)(?:\.9*)?{_EXPONENT}"
    ),
    "comma": re.compile(rf"(?:9*|9{{1,3}}(?:[.{_GROUPERS}]999)+)(?:,9+)?{_EXPONENT}"),
}
_PROOF = re.compile(
    r"[+-]?(?:(?:0|\d{4,})([.,])\d+|\d+([.,])(?:\d\d?|\d{4,}))(?:[eE][+-]?\d+)?", re.ASCII
)
_NINES = bytes.maketrans(b"012345678", b"9" * 9)


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers. A cell that is not one is NaN.

    `mark` is the decimal mark, where the cells prove it. `doubt` is the first row that would be
    another number under the other mark, where they do not. `units` gives the first row of each
    unit that was dropped, with "" for none.
    """

    values: Vector
    mark: Mark | None
    doubt: int | None
    units: dict[str, int]

    @property
    def clash(self) -> tuple[int, int] | None:
        """Two rows in different units. A price may lack its $, but 0.12 beside 12% is unclear."""
        rows = sorted(row for unit, row in self.units.items() if unit or "%" in self.units)
        return (rows[0], rows[1]) if len(rows) > 1 else None


@dataclass(frozen=True)
class _Shape:
    before: str = ""
    digits: str = ""
    after: str = ""
    unit: str = ""
    is_unit_clear: bool = False
    is_negative: bool = False
    marks: frozenset[Mark] = frozenset()


def looks_like_number(text: str) -> bool:
    """Whether this is a number, bare or with a unit that we know."""
    shape = _shape_of(text)
    return bool(shape.marks) and (not shape.unit or shape.is_unit_clear)


def could_be_number(text: str) -> bool:
    """Whether this is a number, if any word after it turns out to be its column's unit."""
    return bool(_shape_of(text).marks)


def plain_numbers(cells: Cells) -> Vector | None:
    """The values, if every cell is null or a number as programs write it."""
    try:
        # A cast that fails still visits every cell, and slowly, so try a few first.
        cells.slice(0, 200).cast(pa.float64())
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def plain_mark(cells: Iterable[str]) -> Mark | None:
    """The decimal mark of numbers as programs write them, if one cannot be grouping digits."""
    proven = {match[1] or match[2] for cell in cells if (match := _PROOF.fullmatch(cell))}
    return None if len(proven) != 1 else "point" if "." in proven else "comma"


def parse_numbers(cells: Cells, mark: Mark | None) -> Numbers:
    """Read trimmed text as numbers, with the given decimal mark or the one that fits best."""
    shapes, codes = _shapes(cells)
    counts = np.bincount(codes, minlength=len(shapes))
    shapes = _without_odd_units(shapes, counts)

    def rows(flags: list[bool]) -> Mask:
        return np.array(flags)[codes]

    proven, doubt = mark, None
    if mark is None:
        either = rows([len(s.marks) == 2 and bool({*s.digits} & {*".,"}) for s in shapes])
        proven = _proven_mark(shapes, counts) or _mark_by_custom(cells.filter(either), shapes)
        if proven is None and either.any():
            doubt = int(either.argmax())
    mark = proven or "point"

    fitting = [shape for shape in shapes if mark in shape.marks]
    fits = rows([mark in shape.marks for shape in shapes])
    values = np.full(len(cells), np.nan)
    values[fits] = _convert(cells.filter(fits), fitting, mark)
    values[rows([shape.is_negative for shape in shapes])] *= -1
    units = {}
    for unit in {shape.unit for shape in fitting}:
        # Zero is the same in any unit.
        found = rows([shape.unit == unit for shape in shapes]) & fits & (values != 0)
        if found.any():
            units[unit] = int(found.argmax())
    return Numbers(values, proven, doubt, units)


def _shapes(cells: Cells) -> tuple[list[_Shape], Index]:
    """The distinct shapes, and the index of each cell's."""
    text = pa.chunked_array(pc.fill_null(cells, "").cast(pa.large_string())).combine_chunks()
    _, offsets, characters = text.buffers()
    nines = pa.py_buffer(characters.to_pybytes().translate(_NINES))
    coded = pa.Array.from_buffers(
        text.type, len(text), [None, offsets, nines], offset=text.offset
    ).dictionary_encode()
    shapes = [_parse_shape(shape[: _LONGEST + 1]) for shape in coded.dictionary.to_pylist()]
    return shapes, np.asarray(coded.indices, dtype=np.int64)


def _shape_of(text: str) -> _Shape:
    return _parse_shape(text[: _LONGEST + 1].translate(_NINES))


@lru_cache(maxsize=1024)
def _parse_shape(text: str) -> _Shape:
    match = _SHAPE.fullmatch(text) if len(text) <= _LONGEST else None
    if match is None:
        return _Shape()
    before, digits, after = match["before"], match["digits"], match["after"]
    unit = match["currency"] or match["unit"] or ""
    signs = re.findall(_SIGN, before + after)
    if (
        len(signs) > 1
        or before.count("(") != after.count(")")
        or (match["currency"] and match["unit"])
        # Ledgers write 12.50-, but 2- is a grade.
        or (after.endswith("-") and not {*digits} & {*".,"})
    ):
        return _Shape()
    return _Shape(
        before,
        digits,
        after,
        unit,
        is_unit_clear=bool(_SYMBOL.fullmatch(unit) or _MEASURE.fullmatch(unit)),
        is_negative=signs not in ([], ["+"]),
        marks=frozenset(mark for mark, form in _DIGITS.items() if form.fullmatch(digits)),
    )


def _without_odd_units(shapes: list[_Shape], counts: Index) -> list[_Shape]:
    """A word after a number is a unit only if every number has it: not in 1st, 2nd or 4G, 5G."""
    numbers = [shape for shape in shapes if shape.marks]
    is_shared = len({shape.unit for shape in numbers}) == 1 and counts.sum() > 1
    is_measured = any(shape.is_unit_clear or shape.after[:1].isspace() for shape in numbers)
    if is_shared and is_measured:
        return shapes
    return [
        replace(shape, marks=frozenset())
        if shape.unit and not _SYMBOL.fullmatch(shape.unit)
        else shape
        for shape in shapes
    ]


def _proven_mark(shapes: list[_Shape], counts: Index) -> Mark | None:
    votes: Counter[Mark] = Counter()
    for shape, count in zip(shapes, counts, strict=True):
        if len(shape.marks) == 1:
            votes[min(shape.marks)] += int(count)
    return votes.most_common(1)[0][0] if votes else None


def _mark_by_custom(doubtful: Cells, shapes: list[_Shape]) -> Mark | None:
    """The mark of cells such as 1,234, since nobody groups 0,234 or writes $1,234 for a dollar."""
    zero_first = doubtful.filter(as_mask(pc.match_substring_regex(doubtful, r"^\D*0")))
    if len(zero_first):
        return "comma" if "," in zero_first[0].as_py() else "point"
    if len(doubtful) and any(shape.unit in _POINT_CURRENCIES for shape in shapes):
        is_grouped_by_commas = "," in doubtful[0].as_py()
        return "point" if is_grouped_by_commas else None
    return None


def _convert(cells: Cells, shapes: list[_Shape], mark: Mark) -> Vector:
    """The magnitudes of cells that have these shapes."""
    if before := "".join({character for shape in shapes for character in shape.before}):
        cells = pc.utf8_ltrim(cells, before)
    if after := "".join({character for shape in shapes for character in shape.after}):
        cells = pc.utf8_rtrim(cells, after)
    used = {character for shape in shapes for character in shape.digits}
    for grouper in used & {*_GROUPERS, "," if mark == "point" else "."}:
        cells = pc.replace_substring(cells, grouper, "")
    if mark == "comma":
        cells = pc.replace_substring(cells, ",", ".")
    return np.asarray(cells.cast(pa.float64()))
