import io
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from biasvar.core.errors import DataError, TooLargeError
from biasvar.core.limits import Limits
from biasvar.core.reading import table_from_frame, table_to_frame
from tests.core.reading.files import contents, days, read, refusal

SERIES = {
    "bool": pd.Series([True, False, True]),
    "nullable bool": pd.Series([True, None, True], dtype="boolean"),
    "nullable int": pd.Series([1, None, 3], dtype="Int64"),
    "nullable float": pd.Series([1.5, None, -0.0], dtype="Float64"),
    "float32": pd.Series([0.1, np.nan, 1e-10], dtype="float32"),
    "uint8": pd.Series([1, 2, 255], dtype="uint8"),
    "long ids": pd.Series([2**60, 2**60 + 1, 2**60]),
    "decimal": pd.Series([Decimal("1.10"), None, Decimal("1.234")]),
    "categorical": pd.Series(pd.Categorical(["b", None, "b"], categories=["z", "b", "a"])),
    "strings": pd.Series(["b", "NA", " b"]),
    "numbers as strings": pd.Series(["1.5", "", "2"]),
    "dates": pd.Series([date(2025, 1, 17), None, date(1600, 1, 1)]),
    "datetimes": pd.Series(
        ["2025-01-17 13:05:00.5", None, "1969-01-01 00:00:00.0"], dtype="M8[ns]"
    ),
    "zoned": pd.Series(pd.date_range("2025-03-08 12:00", periods=3, tz="America/New_York")),
    "nothing": pd.Series([None, None, None]),
}


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("series", SERIES.values(), ids=SERIES)
def test_a_frame_agrees_with_its_csv_and_parquet_files(series):
    frame = pd.DataFrame({"n": [5, 3, 9], "x": series})
    expected = read(frame.to_csv(index=False))
    for table in (table_from_frame(frame), read(frame.to_parquet())):
        assert contents(table) == contents(expected)
        assert table.digest == expected.digest


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pd.Series([1, "2.5", None], dtype=object), [1, 2.5, None]),
        (pd.Series(pd.arrays.SparseArray([0.0, 1.5, 0.0])), [0, 1.5, 0]),
        (pd.Series([0.5, 1.5, np.nan], dtype="float16"), [0.5, 1.5, None]),
        (pd.to_timedelta(pd.Series(["1min", None, "1.5s"])), [60, None, 1.5]),
        (pd.Series(pd.period_range("2025-01", periods=1, freq="M")), [days("2025-01-01")]),
        (pd.cut(pd.Series([1, 7, 1]), [0, 5, 10]), ["(0, 5]", "(5, 10]", "(0, 5]"]),
        (pd.Series([[1], [2, 3]]), ["[1]", "[2, 3]"]),
    ],
    ids=["objects", "sparse", "float16", "durations", "periods", "intervals", "lists"],
)
def test_rarer_dtypes_are_read(series, expected):
    assert contents(table_from_frame(series.to_frame("x")))["x"] == expected


def test_a_categorical_is_labels_whatever_they_look_like():
    frame = pd.DataFrame({"x": [1, 2, 1], "y": ["NA", "yes", "YES"]}).astype("category")
    for table in (table_from_frame(frame), read(frame.to_parquet())):
        assert contents(table) == {"x": ["1", "2", "1"], "y": ["NA", "yes", "YES"]}


def test_names_become_distinct_strings():
    frame = pd.DataFrame([[1, 2, 3]], columns=[0, ("a", "b"), "0"])
    assert list(contents(table_from_frame(frame))) == ["0", "a b", "0.1"]


def test_a_frame_keeps_every_row_and_no_index():
    frame = pd.DataFrame({"x": [1.0, np.nan], "y": [2.0, np.nan]}, index=[7, 3])
    for table in (
        table_from_frame(frame),
        read(frame.sample(frac=1).loc[[7, 3]].to_parquet(index=True)),
    ):
        assert contents(table) == {"x": [1, None], "y": [2, None]}


def test_reading_a_frame_leaves_it_as_it_was():
    frame = pd.DataFrame({"x": [-0.0, 1.0]})
    table_from_frame(frame).columns[0].values[1] = 5
    assert np.signbit(frame.x[0])
    assert frame.x[1] == 1


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"x": [1.0, np.inf]}), "row 2, column 'x': 'inf'"),
        (pd.DataFrame({"x": [1j]}), "complex"),
        (pd.DataFrame({"x": [b"\xff"]}), "not text"),
        (pd.DataFrame({"x": np.array(["20000-01-01"], "M8[s]")}), "years 1 to 9999"),
        (pd.DataFrame({"x": []}), "no rows"),
        (pd.DataFrame(), "no columns"),
    ],
)
def test_a_frame_that_is_no_table_is_refused(frame, message):
    with pytest.raises(DataError, match=message):
        table_from_frame(frame)


def test_a_table_comes_back_from_its_frame():
    table = read("a,b,c,d,e\n01,NA,2020-01-01 10:00:01.5,x,1.5\n02,EU,,y,\n01,EU,1700-01-01,z,2\n")
    frame = table_to_frame(table)
    assert frame.c[0] == pd.Timestamp("2020-01-01 10:00:01.5")
    assert table_from_frame(frame).digest == read(frame.to_parquet()).digest == table.digest


def test_a_parquet_struct_is_a_column_for_each_field():
    table = read(as_parquet(at=[{"x": 1, "y": "a"}, None], tags=[["a"], []]))
    assert contents(table) == {"at.x": [1, None], "at.y": ["a", None], "tags": ['["a"]', "[]"]}


def test_options_apply_to_parquet():
    data = as_parquet(x=[1.5, -999.0, np.inf], code=[7, 8, 7])
    assert refusal(data).startswith("row 3, column 'x'")
    table = read(data, missing="-999", stray_values="missing", labels="code")
    assert contents(table) == {"x": [1.5, None, None], "code": ["7", "8", "7"]}


@pytest.mark.parametrize(
    "column",
    [
        pa.nulls(2_000_000, pa.int8()),
        pa.DictionaryArray.from_arrays(np.zeros(1000, "int32"), ["x" * 100_000]),
    ],
    ids=["many rows", "one long text on every row"],
)
def test_a_small_parquet_file_of_a_large_table_is_refused(column):
    with pytest.raises(TooLargeError, match="UNPACKED_BYTES"):
        read(as_parquet(x=column), Limits(unpacked_bytes=10**7))
