import pytest

from tests.core.reading.files import (
    BODY,
    CLEAN,
    HEADER,
    LINES,
    assert_clean,
    contents,
    read,
    refusal,
)

TOTALS = "550.95,17,,18755.6\n"


def test_empty_rows_are_left_out_with_a_note():
    table = read(CLEAN.replace("\nBusan", "\n,,,,\nBusan") + ", ,,,\n")
    assert_clean(table)
    assert table.notes == ("Left out 2 empty rows, from line 5.",)


def test_the_header_of_a_second_file_joined_on_is_left_out_with_a_note():
    table = read("".join([HEADER, *LINES[:3], HEADER, *LINES[3:]]))
    assert_clean(table)
    assert table.notes == ("Left out 1 repeated header, from line 5.",)


@pytest.mark.parametrize(
    "below",
    [
        "\nSource: the land registry\n",
        "Source: registry, 2025\n",
        "Prices are in ten thousand won,,,,\n",
        "(6 rows)\n",
        ",,,,\nNotes,,,,\n* estimated,,,,\n",
    ],
)
def test_footnotes_are_left_out_with_a_note(below):
    table = read(CLEAN + below)
    assert_clean(table)
    assert "footer row" in table.notes[-1]


def test_a_last_row_with_only_its_label_is_data():
    assert contents(read(CLEAN + "New York,,,,\n"))["city"][-1] == "New York"


@pytest.mark.parametrize("label", ["Total", "GRAND TOTAL:", "합계"])
def test_a_totals_row_is_refused_with_its_line_and_the_option(label):
    message = refusal(f"{CLEAN}{label},{TOTALS}")
    assert message.startswith(f"line 8, column 'city': {label!r} marks a totals row")
    assert "skip_footer=1" in message


def test_the_advice_on_a_totals_row_counts_the_footnotes_below_it():
    text = f"{CLEAN}Total,{TOTALS}\nSource: the land registry\n"
    assert "skip_footer=2" in refusal(text)
    assert_clean(read(text, skip_footer=2))


@pytest.mark.parametrize("label", ["", "All"])
def test_a_totals_row_is_known_by_its_sums(label):
    assert refusal(f"{CLEAN}{label},{TOTALS}").startswith("line 8, column 'area': the last row")


def test_a_totals_row_can_be_kept():
    table = read(f"{CLEAN}Total,{TOTALS}", skip_footer=0)
    assert table.rows == 7
    assert "'Total'" in table.notes[0]


def test_a_label_total_that_recurs_is_a_category():
    assert read("loss,x\nTotal,1\nPartial,2\nPartial,7\nTotal,4\n").rows == 4


def test_a_named_column_with_no_values_is_kept():
    table = read(HEADER.replace("\n", ",extra\n") + BODY.replace("\n", ",\n"))
    assert contents(table)["extra"] == [None] * 6
