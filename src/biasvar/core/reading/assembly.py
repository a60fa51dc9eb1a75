"""From raw columns to a table: names, types, and the doubts that one column settles for another."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.errors import DataError, suggestion
from biasvar.core.reading.columns import ColumnReader, Doubt, Reading
from biasvar.core.reading.labels import tidy, trimmed
from biasvar.core.reading.missing import MissingWords, is_among, listed
from biasvar.core.reading.options import ReadOptions
from biasvar.core.reading.raw import RawColumn, RawTable, shown, whole
from biasvar.core.table import Table

MOST_NOTES = 50
# Each thread holds a few copies of one column.
MOST_THREADS = 4
# Shorter columns are mostly read in Python, where threads only wait for each other.
_THREADED_ROWS = 10_000


def assemble(raw: RawTable, options: ReadOptions) -> Table:
    """Name and type every column."""
    if not raw.columns:
        raise DataError("the table has no columns")
    if not len(raw.columns[0].cells):
        raise DataError("the table has a header but no rows of data")
    names, name_notes = _distinct_names([column.name for column in raw.columns])
    labels = _chosen(listed(options.labels), names)
    columns = [replace(column, name=name) for column, name in zip(raw.columns, names, strict=True)]
    columns = [
        _as_labels(column, options) if column.name in labels else column for column in columns
    ]
    is_long = len(columns[0].cells) >= _THREADED_ROWS
    with ThreadPoolExecutor(min(pa.cpu_count(), MOST_THREADS) if is_long else 1) as pool:
        first = list(pool.map(lambda column: ColumnReader(column, raw, options).read(), columns))
    proven = {item for each in first if isinstance(each, Reading) for item in each.proven.items()}
    readings = [
        each if isinstance(each, Reading) else _settled(each, column, raw, options, proven)
        for each, column in zip(first, columns, strict=True)
    ]
    notes = [*raw.notes, *name_notes]
    notes += [f"Column {shown(r.column.name)} {note}" for r in readings for note in r.notes]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"There are {len(notes) - MOST_NOTES:,} more notes on columns."]
    return Table(tuple(reading.column for reading in readings), tuple(notes))


def _settled(
    doubt: Doubt,
    column: RawColumn,
    raw: RawTable,
    options: ReadOptions,
    proven: set[tuple[str, str]],
) -> Reading:
    """Read a doubtful column in the way that the rest of the file is written."""
    choices = {value for option, value in proven if option == doubt.option}
    has_point = doubt.option == "decimal" and "." in doubt.example
    # Semicolons come from countries where 1.234 is over a thousand.
    if has_point and (raw.delimiter == "," or (not choices and raw.delimiter != ";")):
        choices = {"point"}
    if len(choices) != 1:
        raise doubt.error
    choice = choices.pop()
    reading = ColumnReader(column, raw, options.model_copy(update={doubt.option: choice})).read()
    if isinstance(reading, Doubt):
        raise reading.error
    if has_point and choice == "point":
        return reading
    note = f"has values such as {shown(doubt.example)}, read with {doubt.option}={choice}"
    return replace(reading, notes=[f"{note} like the other columns.", *reading.notes])


def _distinct_names(written: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tidy names, with repeats numbered as pandas does: x, x.1, x.2."""
    tidied = [
        " ".join(map(str.strip, tidy(whole(name)).split("\n"))) or f"Unnamed: {position}"
        for position, name in enumerate(written)
    ]
    taken, repeats = set(tidied), dict.fromkeys(tidied, -1)
    names, notes = [], []
    for name in tidied:
        repeats[name] += 1
        if repeats[name]:
            while (numbered := f"{name}.{repeats[name]}") in taken:
                repeats[name] += 1
            notes.append(f"A further column named {shown(name)} is called {shown(numbered)}.")
            taken.add(name := numbered)
        names.append(name)
    return names, notes


def _chosen(wanted: list[str], names: list[str]) -> set[str]:
    chosen = set()
    for name in map(tidy, wanted):
        alike = [known for known in names if known.casefold() == name.casefold()]
        if not alike:
            raise DataError(f"labels: there is no column {shown(name)}; {suggestion(name, names)}")
        chosen.update([name] if name in alike else alike)
    return chosen


def _as_labels(column: RawColumn, options: ReadOptions) -> RawColumn:
    cells = trimmed(column.cells.cast(pa.string()))
    absent = is_among(cells, MissingWords.from_options(options).among_labels)
    return replace(column, cells=pc.if_else(absent, None, cells), is_labels=True)
