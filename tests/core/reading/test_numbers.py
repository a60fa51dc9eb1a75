import pytest

from tests.core.reading.files import contents, one_column, read, refusal


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", "+.5", "2.", "-1.5E-2"], [1000, 0.5, 2, -0.015]),
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000.000"], [1234.5, 12, 1e6]),
        (["1 234,5", "1\u00a0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1,5e3", "2"], [1500, 2]),
        (["$1,234", "$5", "7"], [1234, 5, 7]),
        (["-$5.50", "$-2", "($1,000.00)", "$ (3)"], [-5.5, -2, -1000, -3]),
        (["5,50 €", "-1.000,00 €"], [5.5, -1000]),
        (["USD 5", "USD 6.5"], [5, 6.5]),
        (["12%", "0", "-3.5 %"], [12, 0, -3.5]),
        (["(12.5)", "3", "4.25-"], [-12.5, 3, -4.25]),
        (["−1.5", "2", "–3"], [-1.5, 2, -3]),
        (["5kg", "6.5 kg"], [5, 6.5]),
        (["36 months", "60 months", "36 months"], [36, 60, 36]),
        (["01.5", "02.5"], [1.5, 2.5]),
        (
            ["0.1", "9007199254740993.0", "2.2250738585072011e-308"],
            [0.1, 2**53, 2.2250738585072011e-308],
        ),
    ],
)
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_numbers_are_read_as_people_write_them(cells, expected, delimiter):
    assert contents(read(one_column(cells, delimiter)))["x"] == expected


def test_a_dropped_unit_is_noted():
    assert read(one_column(["12%", "5%"])).notes == (
        "Column 'x' was read as numbers, without their '%'.",
    )


@pytest.mark.parametrize("cells", [["$5", "€6"], ["12%", "0.12"]])
def test_mixed_units_are_refused(cells):
    assert refusal(one_column(cells)).startswith(f"line 3, column 'x': {cells[1]!r} is not in the")


@pytest.mark.parametrize("cells", [["1st", "2nd"], ["4G", "5G"], ["5 kg", "7 lb"], ["1-5", "6-9"]])
def test_labels_that_start_with_digits_stay_labels(cells):
    assert contents(read(one_column(cells * 2)))["x"] == cells * 2


@pytest.mark.parametrize("delimiter", [",", "\t", "|"])
def test_three_decimals_are_plain_decimals(delimiter):
    table = read(one_column(["1.234", "12.345", "7"], delimiter))
    assert contents(table)["x"] == [1.234, 12.345, 7]
    assert table.notes == ()


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        (one_column(["7", "1,234"]), 1234, 1.234),
        (one_column(["7", "1,234"], ";"), 1234, 1.234),
        (one_column(["7", "1.234"], ";"), 1.234, 1234),
    ],
)
def test_a_mark_that_could_be_either_is_refused_until_the_option_settles_it(text, point, comma):
    assert refusal(text).startswith("line 3, column 'x'")
    assert "decimal=comma" in refusal(text)
    assert contents(read(text, decimal="point"))["x"] == [7, point]
    assert contents(read(text, decimal="comma"))["x"] == [7, comma]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1.234;2,5\n2.000;3,5\n", [1234, 2000]),
        ("x\ty\n1.234\t2,5\n2.000\t3,5\n", [1234, 2000]),
        ("x;y\n1,234;2,5\n2,000;3,5\n", [1.234, 2]),
        ('y,x\n2.5,"1,234"\n3.5,"2,000"\n', [1234, 2000]),
    ],
)
def test_another_column_settles_the_mark_with_a_note(text, expected):
    table = read(text)
    assert contents(table)["x"] == expected
    assert "like the other columns" in table.notes[0]


def test_a_value_with_the_other_mark_is_refused():
    assert refusal(one_column(["1.5", "2.5", "3,5"], ";")).startswith("line 4, column 'x': '3,5'")


def test_a_point_among_decimal_commas_is_not_a_decimal_point():
    text = one_column(["1,5"] * 200 + ["1.234"], ";")
    assert contents(read(text))["x"][-1] == 1234


def test_every_zero_and_every_gap_has_one_digest():
    assert read(one_column(["-0.0", "-nan", "1"])).digest == read(one_column(["0", "", "1"])).digest
