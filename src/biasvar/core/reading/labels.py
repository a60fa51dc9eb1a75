"""Columns of labels: categories, and text such as names, ids and comments."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.arrays import Array
from biasvar.core.reading.missing import MissingWords
from biasvar.core.reading.raw import Cells, shown
from biasvar.core.spec import ColumnType
from biasvar.core.table import Column

# Beside one of these, NA is North America or Namibia.
_PLACE_CODES = {"EU", "EMEA", "APAC", "LATAM", "US", "GB", "FR", "ZA", "NG", "CN", "JP", "BR", "BW"}
_INVISIBLE = "\x00\x1a\ufeff\u200b"
_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001)))) + _INVISIBLE
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|합계|총계|소계", re.IGNORECASE)


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, _SPACE)


def stripped(text: str) -> str:
    return text.strip(_SPACE)


def tidy(text: str) -> str:
    """Text in one form, however a system stores its accents, spaces and line ends."""
    text = text.replace("\x00", "").replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    return unicodedata.normalize("NFC", stripped(text))


def read_labels(
    name: str, cells: Cells, missing: MissingWords, *, as_written: bool = False
) -> tuple[Column, list[str]]:
    """The column of these labels, and notes on it. `as_written` keeps letter case apart."""
    coded = pc.dictionary_encode(pc.fill_null(cells, "").cast(pa.large_string()))
    coded = pa.chunked_array(coded).combine_chunks()
    labels = [tidy(label) for label in coded.dictionary.to_pylist()]
    codes = np.asarray(coded.indices)

    absent, notes = _absent_words(labels, missing)
    present = {label for label in labels if label not in absent}
    if not present:
        return Column(name, "number", np.full(len(cells), np.nan)), []
    column = coded_column(name, [label if label in present else None for label in labels], codes)
    if len(present) <= 6 and {label.lower() for label in present} <= {"true", "false"}:
        return coded_column(name, [*map(str.lower, column.levels), None], column.values), []
    if column.type == "category" and not as_written:
        column, spelling_notes = _with_one_spelling(column)
        notes += spelling_notes
    if total := next(filter(_TOTAL.fullmatch, column.levels), None):
        notes.append(f"has the label {shown(total)}; remove such rows if they sum up others.")
    return column, notes


def coded_column(name: str, labels: list[str | None], codes: Array) -> Column:
    """The column whose row i has `labels[codes[i]]`. Labels may repeat, and None is missing."""
    array = pa.array(labels, pa.large_string())
    distinct = pc.unique(array).drop_null()
    levels = distinct.take(pc.sort_indices(distinct))
    values = np.asarray(pc.fill_null(pc.index_in(array, levels), -1), dtype=np.int32)[codes]
    kind = _type_of(levels, int((values >= 0).sum()))
    return Column(name, kind, values, tuple(levels.to_pylist()))


def _type_of(levels: Cells, count: int) -> ColumnType:
    """Labels are text if they hardly ever repeat, or seldom do and are sentences."""
    if len(levels) <= 1 or 2 * len(levels) <= count:
        return "category"
    if len(levels) == count or (len(levels) > 20 and len(levels) > 0.9 * count):
        return "text"
    spaces = pc.mean(pc.count_substring(levels, " ")).as_py()
    return "text" if spaces >= 4 else "category"


def _absent_words(labels: list[str], missing: MissingWords) -> tuple[frozenset[str], list[str]]:
    absent = missing.among_labels
    if "NA" not in absent or "NA" in missing.added or "NA" not in labels:
        return absent, []
    others = set(labels) - absent
    if not others or not all(label.isupper() and len(label) <= 5 for label in others):
        return absent, []
    if others & _PLACE_CODES:
        return absent - {"NA"}, ["keeps 'NA' as the code of a place; missing=NA makes it missing."]
    if any(len(label) == 2 for label in others):
        return absent, ["has 'NA' read as missing; not_missing=NA keeps it as a code."]
    return absent, []


def _with_one_spelling(column: Column) -> tuple[Column, list[str]]:
    """Make Seoul, SEOUL and seoul. the commonest of them, but keep genotypes such as AA and Aa."""
    counts = np.bincount(column.values[column.values >= 0], minlength=len(column.levels))
    spellings = defaultdict(list)
    for index in np.argsort(-counts, kind="stable"):
        spellings[_folded(column.levels[index])].append(column.levels[index])
    groups = {word: group for word, group in spellings.items() if len(group) > 1}
    if not groups:
        return column, []
    are_words = any(sum(map(str.isalpha, set(word))) > 2 for word in groups) and all(
        label in (label.upper(), label.lower(), label.title(), label.capitalize())
        for group in groups.values()
        for label in group
    )
    usual, other = map(shown, next(iter(groups.values()))[:2])
    if not are_words:
        return column, [f"keeps {usual} and {other} apart, though they are spelt alike."]
    merged: list[str | None] = [spellings[_folded(level)][0] for level in column.levels]
    return coded_column(column.name, [*merged, None], column.values), [
        f"has labels that differ only in letter case or a final point, so {other} was read as"
        f" {usual}; labels={column.name} keeps them apart."
    ]


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).lower().removesuffix(".")
