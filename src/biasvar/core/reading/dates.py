"""Dates and times in their usual spellings, as days since 1970-01-01 in UTC."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.arrays import Index, Mask, Vector
from biasvar.core.reading.options import Order
from biasvar.core.reading.raw import Cells, as_mask

MICROSECONDS_A_DAY = 86_400_000_000
# The first day of the year 1, and the first of the year 10000.
FIRST_DAY, END_DAY = -719_162, 2_932_897

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3])
}
_MONTH = f"(?P<m>{'|'.join(_MONTHS)})"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +|:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r"[ \x{202f}]?(?P<half>am|pm)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_CLEAR_SPELLINGS = (
    r"(?P<y>\d{4})[-/.년年] ?(?P<m>\d\d?)[-/.월月] ?(?P<d>\d\d?)[.일日]?",
    rf"{_DAY}[-/. ]*{_MONTH}[-/., ]*{_YEAR}",
    rf"{_MONTH}[-/. ]+{_DAY}[-/., ]+{_YEAR}",
    rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    rf"{_MONTH}[-/., ]+(?P<y>\d{{4}})",
)
# With points and a short year, only 01.02.03 is a date: 1.2.10 is a version.
_UNORDERED_SPELLINGS = (
    r"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/](?P<c>\d{4}|\d\d)",
    r"(?P<a>\d\d?)\. ?(?P<b>\d\d?)\. ?(?P<c>\d{4})",
    r"(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<c>\d\d)",
)
_YEAR_AND_MONTH = r"^(1[6-9]|2\d)\d\d-(0[1-9]|1[0-2])$"
_ANY_SPELLING = re.compile(
    re.sub(r"\?P<\w+>", "?:", "|".join(_CLEAR_SPELLINGS + _UNORDERED_SPELLINGS)).join(
        [f"{_WEEKDAY}(?:", r")(?:$|[t ,:]+\d\d?:)|\d{4}-\d\d$"]
    ),
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Dates:
    """A column read as dates. A cell that is not one is NaN.

    `order` is that of dates such as 31/01/2025, where the cells prove it. `doubt` is the first
    row that would be another day in another order, where they do not.
    """

    values: Vector
    order: Order | None = None
    doubt: int | None = None
    has_short_years: bool = False


def looks_like_date(text: str) -> bool:
    return _ANY_SPELLING.match(text[:100]) is not None


def days_of(moments: Cells) -> Vector:
    """Arrow dates or timestamps as days. One without a time zone is taken to be in UTC."""
    zone = getattr(moments.type, "tz", None)
    # Only a cast from nanoseconds loses anything, and it cannot overflow.
    is_finer = getattr(moments.type, "unit", None) == "ns"
    ticks = moments.cast(pa.timestamp("us", zone), safe=not is_finer).cast(pa.int64())
    return np.asarray(ticks.cast(pa.float64(), safe=False), np.float64) / MICROSECONDS_A_DAY


def parse_dates(cells: Cells, order: Order | None) -> Dates:
    """Read trimmed text as dates, in the given order or the one that fits best."""
    for zone in (None, "UTC"):
        try:
            cells.slice(0, 200).cast(pa.timestamp("us", zone))
            return Dates(days_of(cells.cast(pa.timestamp("us", zone))))
        except pa.ArrowInvalid:
            continue
    # 2010-11 is a month only if all its neighbours are: beside 2012-13 it is a season.
    if pc.all(pc.match_substring_regex(cells, _YEAR_AND_MONTH)).as_py():
        return Dates(days_of(pc.strptime(cells, "%Y-%m", "us")))

    distinct = pc.unique(pc.fill_null(cells, ""))
    codes = np.asarray(pc.index_in(pc.fill_null(cells, ""), distinct))
    text = pc.ascii_lower(distinct)
    clear = _Parts(text, _CLEAR_SPELLINGS)
    unordered = _Parts(pc.if_else(clear.found, None, text), _UNORDERED_SPELLINGS)
    known = clear.days("y", "m", "d")
    has_short_years = clear.is_short("y") or unordered.is_short("c")
    if not unordered.found.any():
        return Dates(known[codes], has_short_years=has_short_years)

    orders = [order] if order else _likely_orders(text.filter(unordered.found), unordered)
    readings = {each: unordered.days(*("abc"[each.index(p)] for p in "ymd")) for each in orders}
    fits = {each: int(np.isfinite(days).sum()) for each, days in readings.items()}
    best, *rivals = (each for each in orders if fits[each] == max(fits.values()))
    days = readings[best]
    differs = np.zeros(len(days), bool)
    for rival in rivals:
        differs |= np.isfinite(days) & (readings[rival] != days)
    return Dates(
        np.where(clear.found, known, days)[codes],
        order=None if rivals else best,
        doubt=int(differs[codes].argmax()) if differs.any() else None,
        has_short_years=has_short_years,
    )


def _likely_orders(text: Cells, parts: "_Parts") -> list[Order]:
    first = text[0].as_py().split()[0]
    if parts.is_short("c") and ("/" not in first or (parts.number("a") > 31).any()):
        return ["dmy", "ymd"] if "." in first else ["dmy", "mdy", "ymd"]
    if "." in first and not (parts.number("b") > 12).any():
        return ["dmy"]
    return ["dmy", "mdy"]


class _Parts:
    """The named parts of each cell, by the first of some spellings that fits it."""

    def __init__(self, text: Cells, spellings: tuple[str, ...]) -> None:
        self.found: Mask = np.zeros(len(text), bool)
        self._matches: list[tuple[Mask, Cells]] = []
        for spelling in spellings:
            rest = pc.if_else(self.found, None, text)
            match = pc.extract_regex(rest, f"^{_WEEKDAY}{spelling}{_TIME}$")
            if (fits := as_mask(match.is_valid())).any():
                self._matches.append((fits, match.filter(fits)))
                self.found |= fits

    def text(self, name: str) -> Cells:
        """A part of each cell, or "" where it has none."""
        whole = pa.repeat("", len(self.found))
        for fits, match in self._matches:
            if name in match.type.names:
                whole = pc.replace_with_mask(whole, fits, match.field(name).cast(pa.string()))
        return whole

    def number(self, name: str, default: int = 0) -> Index:
        coded = self.text(name).dictionary_encode()
        words = coded.dictionary.to_pylist()
        numbers = [_MONTHS.get(word) or int(word or default) for word in words]
        return np.array(numbers, np.int64)[np.asarray(coded.indices, np.int64)]

    def is_short(self, name: str) -> bool:
        return bool(pc.any(pc.equal(pc.binary_length(self.text(name)), 2)).as_py())

    def days(self, year_part: str, month_part: str, day_part: str) -> Vector:
        """The dates that these parts make, or NaN where the calendar has none."""
        year, month, day = self.number(year_part), self.number(month_part), self.number(day_part, 1)
        # Data is mostly about the past, so 63 is 1963.
        is_short = as_mask(pc.less(pc.binary_length(self.text(year_part)), 4))
        year = np.where(is_short, (year - 40) % 100 + 1940, year)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        start, end = ((months + n).astype("datetime64[D]").astype(np.int64) for n in (0, 1))
        time, is_time = self._time()
        is_day = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
        ticks = (start + day - 1) * MICROSECONDS_A_DAY + time
        return np.where(self.found & is_day & is_time, ticks / MICROSECONDS_A_DAY, np.nan)

    def _time(self) -> tuple[Index, Mask]:
        """Microseconds after midnight in UTC, and whether a clock can show the time."""
        hour, minute, second = map(self.number, ("hour", "minute", "second"))
        is_time = (hour <= 24) & (minute < 60) & (second <= 60)
        for half, first_hour in (("am", 0), ("pm", 12)):
            hour = np.where(
                as_mask(pc.equal(self.text("half"), half)), hour % 12 + first_hour, hour
            )
        zone = self.number("zone_hour") * 60 + self.number("zone_minute")
        zone = np.where(as_mask(pc.equal(self.text("sign"), "-")), -zone, zone)
        part = pc.utf8_rpad(pc.utf8_slice_codeunits(self.text("part"), 0, 6), 6, "0")
        seconds = (hour * 60 + minute - zone) * 60 + second
        return seconds * 1_000_000 + np.asarray(part.cast(pa.int64())), is_time
