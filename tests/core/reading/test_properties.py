"""Generated tables survive every dialect and format, and no bytes make the reader crash."""

import csv
import gzip
import json
import re
from datetime import date

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar.core.errors import DataError, TooLargeError
from biasvar.core.limits import MIB, Limits
from biasvar.core.reading import ReadOptions, describe, read_table, table_from_frame
from tests.core.reading.files import (
    CLEAN,
    NAMES,
    ROWS,
    SHEET,
    as_csv,
    as_xlsx,
    contents,
    days,
    parts_of,
    read,
    zipped,
)

LABELS = ["red", "dark blue", "a, b", "x;y", "p|q", 'the "best"', "two\nlines", "Zürich", "서울"]
CELLS = [
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    st.integers(-(10**12), 10**12),
    st.dates(date(1901, 1, 1), date(2200, 1, 1)),
    st.sampled_from(LABELS),
]


@st.composite
def tables(draw, cells=CELLS):
    """Columns by name. The first counts the rows, so that none is empty."""
    rows = draw(st.integers(1, 12))
    columns = {"row": list(range(1, rows + 1))}
    for name in draw(
        st.lists(st.sampled_from(["x", "net price", "größe", "y_2"]), min_size=1, unique=True)
    ):
        cell = draw(st.sampled_from(cells))
        columns[name] = draw(st.lists(cell | st.none(), min_size=rows, max_size=rows))
    return columns


def expected(columns):
    return {
        name: [days(cell) if isinstance(cell, date) else cell for cell in cells]
        for name, cells in columns.items()
    }


def rows_of(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


@settings(max_examples=200)
@given(
    columns=tables(),
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    decimal=st.sampled_from(["point", "comma"]),
    grouping=st.sampled_from(["", ",", " "]),
    gap=st.sampled_from(["", "NA", "null", "?"]),
    spelling=st.sampled_from(["%Y-%m-%d", "%d %b %Y", "%B %d, %Y", "%d.%m.%Y"]),
    title=st.sampled_from([[], [["A report"], []]]),
)
def test_a_table_survives_any_dialect(
    columns, delimiter, line_end, quoting, encoding, decimal, grouping, gap, spelling, title
):
    def written(cell):
        if isinstance(cell, int | float):
            text = f"{cell:,}".replace(",", grouping)
            return text.translate(str.maketrans(".,", ",.")) if decimal == "comma" else text
        return gap if cell is None else cell.strftime(spelling) if isinstance(cell, date) else cell

    rows = [*title, *([written(cell) for cell in row] for row in rows_of(columns))]
    text = as_csv(rows, delimiter=delimiter, lineterminator="\r\n", quoting=quoting)
    data = text.replace("\r\n", line_end).encode(encoding)
    assert contents(read(data, decimal=decimal)) == expected(columns)


# A workbook keeps 16 digits.
@settings(max_examples=40)
@given(tables(CELLS[1:]))
def test_a_table_has_one_digest_in_every_format(columns):
    names, *rows = rows_of(columns)
    records = [dict(zip(names, row, strict=True)) for row in rows]
    frame = pd.DataFrame(columns)
    table = table_from_frame(frame)
    assert contents(table) == expected(columns)
    for data in (
        as_csv([names, *rows]),
        as_csv([names, *rows], delimiter=";"),
        gzip.compress(as_csv([names, *rows], delimiter="\t").encode()),
        as_xlsx([names, *rows]),
        frame.to_parquet(),
        json.dumps(records, default=str),
        "\n".join(json.dumps(record, default=str) for record in records),
    ):
        assert read(data).digest == table.digest


PIECES = [*',;\t| "\n\r\\#.-+()%$e:/{}[]\x00', "\r\n", "1", "0", "007", "1,234", "1.5", "1e999"]
PIECES += [
    "a",
    "é",
    "NA",
    "Total",
    "inf",
    "sep=",
    "2025-01-17",
    "3/4/25",
    "9999-12-31 23:59:59.9999",
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*PIECES, "\ud800"]),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["a", "0", "data", "columns"]), inner)
    ),
    max_leaves=12,
)
FRAME = pd.DataFrame(ROWS, columns=NAMES)
SOUND = [
    CLEAN.encode(),
    gzip.compress(CLEAN.encode(), mtime=0),
    FRAME.to_parquet(),
    as_xlsx([NAMES, *ROWS]),
]
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "delimiter": st.sampled_from([",", "tab", "space", "\\", "]", "."]),
        "skip_rows": st.integers(0, 3),
        "header_rows": st.integers(0, 3),
        "skip_footer": st.integers(0, 3),
        "ragged_rows": st.sampled_from(["pad", "skip"]),
        "decimal": st.sampled_from(["point", "comma"]),
        "date_order": st.sampled_from(["dmy", "mdy", "ymd"]),
        "missing": st.sampled_from(["a", "1", "1,5", '"', "inf"]),
        "not_missing": st.sampled_from(["NA", "-"]),
        "stray_values": st.just("missing"),
        "labels": st.sampled_from(["a", "listed"]),
    },
)


@st.composite
def damaged(draw):
    data = bytearray(draw(st.sampled_from(SOUND)))
    for _ in range(draw(st.integers(1, 4))):
        data[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data)


@st.composite
def odd_workbooks(draw):
    """A sound archive whose XML has other numbers, references or types."""
    parts = parts_of(SOUND[-1])
    name = draw(st.sampled_from([SHEET, SHEET, SHEET, "xl/workbook.xml", "xl/styles.xml"]))
    pieces = re.split(rb'((?<=")\w+(?=")|(?<=>)[\w.]+(?=<))', parts[name])
    odd = [
        b"",
        b"0",
        b"-1",
        b"1e300",
        b"-1e300",
        b"NaN",
        b"4294967295",
        b"A0",
        b"ZZ9",
        b"s",
        b"d",
        b"e",
    ]
    for _ in range(draw(st.integers(1, 3))):
        pieces[2 * draw(st.integers(0, len(pieces) // 2 - 1)) + 1] = draw(st.sampled_from(odd))
    return zipped(parts | {name: b"".join(pieces)})


def jumble(most):
    return st.lists(st.sampled_from(PIECES), max_size=most).map("".join)


@settings(max_examples=600)
@given(
    st.binary()
    | damaged()
    | odd_workbooks()
    | jumble(40).map(str.encode)
    | st.lists(st.lists(jumble(2), min_size=2, max_size=3)).map(lambda rows: as_csv(rows).encode())
    | JSON.map(lambda value: json.dumps(value).encode()),
    st.just({}) | OPTIONS,
)
def test_any_bytes_give_a_sound_table_or_a_refusal(data, options):
    try:
        table = read_table(data, ReadOptions(**options), Limits(unpacked_bytes=10 * MIB))
    except (DataError, TooLargeError) as error:
        # Text is never "damaged": that would hide a fault of ours behind a library's error.
        assert "the text file" not in str(error)  # noqa: PT017
        return
    assert len({column.name for column in table.columns}) == len(table.columns)
    for column in table.columns:
        assert len(column.values) == table.rows > 0
        assert not np.isinf(column.values).any()
        assert list(column.levels) == sorted(set(column.levels))
    describe(table).model_dump_json()
