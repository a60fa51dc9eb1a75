import csv
import io
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasvar.core.export import flatten, rows_to_csv
from biasvar.core.resources import ExperimentRow
from biasvar.core.results import Row


def records(rows):
    return list(csv.DictReader(io.StringIO(rows_to_csv(rows), newline="")))


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_keeps_its_sign_and_every_digit(value):
    (record,) = records([Row(index=0, params={"toward": value}, bias2=value)])
    assert float(record["bias2"]) == float(record["toward"]) == value


def test_pandas_reads_figures_as_numbers_and_unknown_ones_as_missing():
    rows = [
        Row(index=0, params={"degree": 1}, bias2=-0.25, error=float("inf")),
        Row(index=1, params={"degree": 2}, bias2=1e-9, heavy_tailed=True),
    ]
    frame = pd.read_csv(io.StringIO(rows_to_csv(rows)))
    assert frame["degree"].tolist() == [1, 2]
    assert frame["bias2"].tolist() == [-0.25, 1e-9]
    assert frame["error"].isna().all()
    assert frame["heavy_tailed"].tolist() == [False, True]


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\tx", "\rx", " =1", "＝1"])
def test_text_that_would_be_a_formula_gets_an_apostrophe_in_cells_and_headings(text):
    (record,) = records([Row(index=0, params={text: text}, failure=text)])
    assert record["'" + text] == record["failure"] == "'" + text


@given(st.text('=+-@;\t ,"a1'), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_assumes(text, separator):
    exported = rows_to_csv([Row(index=0, params={"kernel": text})])
    for line in csv.reader(io.StringIO(exported, newline=""), delimiter=separator):
        assert not [cell for cell in line if re.match(r" *[-=+@]", cell)]


@pytest.mark.parametrize("text", ["rbf", 'a "b", c\nd', "σ − 1", "x-1"])
def test_other_text_is_unchanged(text):
    assert records([Row(index=0, params={"kernel": text})])[0]["kernel"] == text


def test_a_list_parameter_is_json():
    assert records([Row(index=0, params={"sizes": [8, 4]})])[0]["sizes"] == "[8, 4]"


def test_a_parameter_named_like_a_figure_has_its_own_column():
    columns = flatten([Row(index=0, params={"df": 5}, df=4.99)])
    assert (columns["param_df"], columns["df"]) == ([5], [4.99])


def test_rows_of_different_experiments_share_one_set_of_columns():
    columns = flatten(
        [
            ExperimentRow(experiment="a", index=0, params={"alpha": 1.0}),
            ExperimentRow(experiment="b", index=3, params={"max_depth": 2}),
        ]
    )
    assert list(columns.items())[:4] == [
        ("experiment", ["a", "b"]),
        ("index", [0, 3]),
        ("alpha", [1.0, None]),
        ("max_depth", [None, 2]),
    ]


def test_no_rows_give_the_headings_alone():
    (line,) = rows_to_csv([]).splitlines()
    assert line.startswith("index,error,")
