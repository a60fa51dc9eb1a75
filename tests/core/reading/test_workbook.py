import io
import re
from datetime import datetime

import openpyxl
import pytest

from biasvar.core.errors import TooLargeError
from biasvar.core.limits import Limits
from tests.core.reading.files import (
    NAMES,
    ROWS,
    SHEET,
    as_xlsx,
    assert_clean,
    contents,
    days,
    parts_of,
    read,
    refusal,
    saved,
    zipped,
)

BOOK = as_xlsx(About=[["Flats"], ["for sale"]], Flats=[NAMES, *ROWS], Other=[["x", "y"], [1, 2]])


def test_the_first_sheet_with_a_table_is_read_and_the_others_named():
    table = read(BOOK)
    assert_clean(table)
    assert "'Flats' was read" in table.notes[0]
    assert "'About', 'Other'" in table.notes[0]


@pytest.mark.parametrize("sheet", ["Other", "other", "3"])
def test_a_sheet_is_chosen_by_name_or_position(sheet):
    assert contents(read(BOOK, sheet=sheet)) == {"x": [1], "y": [2]}


def test_an_unknown_sheet_suggests_the_nearest():
    assert "did you mean 'Flats'?" in refusal(BOOK, sheet="Flat")


def test_an_empty_workbook_is_refused():
    assert refusal(as_xlsx([])) == "the workbook is empty"


def test_a_table_may_stand_anywhere_among_titles_and_notes():
    rows = [[], ["Flats for sale"], [], NAMES, *ROWS[:3], [], *ROWS[3:], [], ["Source: registry"]]
    assert_clean(read(as_xlsx([[None, None, *row] for row in rows])))


def test_a_fault_is_placed_by_the_row_number_that_excel_shows():
    data = as_xlsx(
        [[], [], [None, "x", "y"], [None, 1, 1.5], [], [None, 2, "oops"], [None, 3, 2.5]]
    )
    assert refusal(data).startswith("sheet 'Data', row 6, column 'y': 'oops'")


def test_cells_keep_their_types_and_errors_are_missing():
    moment = datetime(2025, 1, 17, 13, 5)
    rows = [
        [True, moment, 1.234, "007"],
        [False, moment, "#DIV/0!", "008"],
        [True, None, "2.5", "007"],
    ]
    assert contents(read(as_xlsx([["ok", "at", "x", "code"], *rows]))) == {
        "ok": ["true", "false", "true"],
        "at": [days(moment), days(moment), None],
        "x": [1.234, None, 2.5],
        "code": ["007", "008", "007"],
    }


def test_the_decimal_option_is_for_text_and_leaves_true_numbers_alone():
    data = as_xlsx([["x", "y"], [1.234, "1.234"], [2.345, "2.345"]])
    assert contents(read(data, decimal="comma")) == {"x": [1.234, 2.345], "y": [1234, 2345]}


def test_cells_need_not_say_where_they_are():
    parts = parts_of(as_xlsx([NAMES, *ROWS]))
    parts[SHEET] = re.sub(rb' r="\w+"', b"", parts[SHEET])
    assert_clean(read(zipped(parts)))


def test_a_lone_value_far_away_is_refused_before_the_rectangle_is_allocated():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["CV10000"] = 1
    with pytest.raises(TooLargeError, match="UNPACKED_BYTES"):
        read(saved(workbook), Limits(unpacked_bytes=10**7))


def test_an_empty_cell_far_away_does_not_count():
    workbook = openpyxl.load_workbook(io.BytesIO(as_xlsx([NAMES, *ROWS])))
    workbook.active["XFD10000"].number_format = "0.0"
    assert_clean(read(saved(workbook)))


def test_a_shared_string_counts_once_for_each_cell():
    parts = parts_of(as_xlsx([[0]] * 1000))
    parts[SHEET] = parts[SHEET].replace(b't="n"', b't="s"')
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'x' * 30_000}</t></si></sst>"
    with pytest.raises(TooLargeError, match="UNPACKED_BYTES"):
        read(zipped(parts), Limits(unpacked_bytes=10**7))


def test_a_date_that_makes_the_parser_panic_is_refused():
    parts = parts_of(as_xlsx([NAMES, *ROWS]))
    parts[SHEET] = parts[SHEET].replace(b"<v>45900</v>", b"<v>-1e300</v>")
    assert "cannot be read" in refusal(zipped(parts))
