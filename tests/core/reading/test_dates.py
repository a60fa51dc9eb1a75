import pytest

from tests.core.reading.files import contents, days, one_column, read, refusal


@pytest.mark.parametrize(
    "text",
    [
        "2025-01-17",
        "2025/1/17",
        "2025.01.17",
        "2025. 1. 17.",
        "2025년 1월 17일",
        "17/01/2025",
        "1/17/2025",
        "17.01.2025",
        "17-01-2025",
        "1/17/25",
        "17 Jan 2025",
        "17-JAN-25",
        "17JAN2025",
        "17th January 2025",
        "Jan 17, 2025",
        "Friday, January 17, 2025",
        "2025-01-17 00:00:00",
    ],
)
def test_a_date_is_read_in_its_usual_spellings(text):
    table = read(one_column([text, "NA", text]))
    assert table.columns[1].type == "date"
    assert contents(table)["x"] == [days("2025-01-17"), None, days("2025-01-17")]


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2025-01-17T13:05:09.25", "2025-01-17T13:05:09.25"),
        ("2025-01-17T13:05:09.123456789", "2025-01-17T13:05:09.123456"),
        ("2025-01-17T13:05:09Z", "2025-01-17T13:05:09"),
        ("2025-01-17 03:05:00+09:00", "2025-01-16T18:05"),
        ("2025-01-17 13:05:00 UTC", "2025-01-17T13:05"),
        ("1/17/2025 1:05 PM", "2025-01-17T13:05"),
        ("1/17/2025 12:05:00 AM", "2025-01-17T00:05"),
        ("Fri, 17 Jan 2025 13:05:00 -0330", "2025-01-17T16:35"),
        ("17/01/63", "1963-01-17"),
        ("2025-03", "2025-03-01"),
        ("Mar 2025", "2025-03-01"),
        ("03.04.2025", "2025-04-03"),
    ],
)
def test_times_zones_and_months_are_days_in_utc(text, utc):
    assert contents(read(one_column([text, text])))["x"] == [days(utc)] * 2


def test_spellings_may_be_mixed():
    table = read(one_column(["2025-01-17", "17 Jan 2025", "17/01/2025"]))
    assert contents(table)["x"] == [days("2025-01-17")] * 3


def test_an_order_that_could_be_either_is_refused_until_the_option_settles_it():
    text = one_column(["01/01/2025", "03/04/2025"])
    assert refusal(text).startswith("line 3, column 'x': '03/04/2025' could be more than one day")
    assert contents(read(text, date_order="dmy"))["x"][1] == days("2025-04-03")
    assert contents(read(text, date_order="mdy"))["x"][1] == days("2025-03-04")


def test_one_date_settles_the_order_of_its_column():
    table = read(one_column(["03/04/2025"] * 500 + ["04/13/2025"]))
    assert contents(table)["x"][0] == days("2025-03-04")


def test_another_column_settles_the_order_with_a_note():
    table = read("from,to\n03/04/2025,13/04/2025\n05/04/2025,06/04/2025\n")
    assert contents(table)["from"] == [days("2025-04-03"), days("2025-04-05")]
    assert "date_order=dmy" in table.notes[0]


@pytest.mark.parametrize("stray", ["2025-02-30", "soon", "2025-01-17 25:00"])
def test_a_stray_among_dates_is_refused(stray):
    message = refusal(one_column(["2025-01-17", stray, "2025-01-18"]))
    assert message.startswith(f"line 3, column 'x': {stray!r} is not a date")


def test_dates_in_both_orders_are_refused():
    message = refusal(one_column(["13/04/2025", "14/04/2025", "04/15/2025"]))
    assert message.startswith("line 4, column 'x': '04/15/2025' is not a date")


def test_an_order_that_the_dates_contradict_is_refused():
    assert "in the order mdy" in refusal(one_column(["13/04/2025", "14/04/2025"]), date_order="mdy")


@pytest.mark.parametrize(
    "cells",
    [["2010-11", "2012-13"], ["1.2.10", "1.3.11"], ["May", "June"], ["55-66-7788", "44-55-6677"]],
)
def test_seasons_versions_and_codes_are_not_dates(cells):
    assert contents(read(one_column(cells * 2)))["x"] == cells * 2
