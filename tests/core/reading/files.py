"""Files for the reader's tests, written by libraries other than those that read them."""

import csv
import io
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pytest

from biasvar.core.errors import DataError
from biasvar.core.reading import ReadOptions, read_table

NAMES = ["city", "area", "rooms", "listed", "price"]
ROWS = [
    ["Seoul", 134.7, 2, date(2025, 8, 31), 4057.45],
    ["Daegu", 135.0, 4, date(2025, 1, 17), 4223.38],
    ["Seoul", 97.25, 1, date(2025, 4, 3), 2992.71],
    ["Busan", 67.2, 5, date(2025, 10, 19), 2736.4],
    ["Seoul", 37.0, 2, date(2025, 10, 1), 2017.55],
    ["Daegu", 79.8, 3, date(2025, 2, 7), 2728.11],
]
SHEET = "xl/worksheets/sheet1.xml"


def as_csv(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def as_xlsx(rows=None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, cells in (sheets or {"Data": rows}).items():
        sheet = workbook.create_sheet(name)
        for row in cells:
            sheet.append(row)
    return saved(workbook)


def saved(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


CLEAN = as_csv([NAMES, *ROWS])
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)


def read(content, limits=None, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(data, ReadOptions(**options), limits)


def refusal(content, **options):
    with pytest.raises(DataError) as caught:
        read(content, **options)
    return str(caught.value)


def one_column(cells, delimiter=","):
    """A file whose column `x` has these cells, beside a column that says nothing about them."""
    return as_csv([["n", "x"], *(["a", cell] for cell in cells)], delimiter=delimiter)


def values(column):
    """A column as Python values, with None where one is missing."""
    if column.is_coded:
        return [None if code < 0 else column.levels[code] for code in column.values]
    return [None if np.isnan(value) else float(value) for value in column.values]


def contents(table):
    return {column.name: values(column) for column in table.columns}


def days(moment):
    return (np.datetime64(moment, "us") - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def assert_clean(table):
    """The table is that of NAMES and ROWS."""
    cities, areas, rooms, dates, prices = map(list, zip(*ROWS, strict=True))
    expected = [cities, areas, rooms, [days(day) for day in dates], prices]
    assert contents(table) == dict(zip(NAMES, expected, strict=True))
    assert [c.type for c in table.columns] == ["category", "number", "number", "date", "number"]
    assert table.digest == read(CLEAN).digest
