import pytest

from tests.core.reading.files import BODY, CLEAN, HEADER, assert_clean, contents, read, refusal

ABOVE = {
    "title": "Flats for sale\n\n",
    "padded title": "Flats for sale,,,,\n,,,,\n",
    "title with commas": "Flats for sale, Korea, 2025\n",
    "year": "2025,,,,\n",
    "comments": "# Exported: 2021-10-20\n# Source: a, b, c, d, e, f\n",
    "details": "Exported,2021-10-20\nRows,6\n\n",
    "more details than rows": "".join(f"Detail {i}: none\n" for i in range(12)),
    "groups": "Place,Size,,Offer,\n",
    "repeated groups": "Place,Size,Size,Offer,Offer\n",
}


@pytest.mark.parametrize("above", ABOVE.values(), ids=ABOVE)
def test_rows_above_the_table_are_left_out_with_a_note(above):
    table = read(above + CLEAN)
    assert_clean(table)
    assert "above the table, from line 1" in table.notes[0]


@pytest.mark.parametrize("units", [",-,-,,$", ",m²,count,,KRW", "name,[m2],[1],[date],[won]"])
def test_a_units_row_is_left_out_with_a_note(units):
    table = read(f"{HEADER}{units}\n{BODY}")
    assert_clean(table)
    assert "line 2, which holds units" in table.notes[0]


@pytest.mark.parametrize(
    "text", ["n,x\na,oops\nb,1\nc,2\n", "x\noops\n1\n2\n", "x,y\n1,oops\n2,3\n4,5\n"]
)
def test_a_stray_word_in_the_first_row_is_not_a_unit(text):
    assert refusal(text).startswith("line 2, column")


def test_a_first_row_of_missing_values_is_data():
    assert contents(read("x,y\nNA,NA\n1,2\n3,5\n")) == {"x": [None, 1, 3], "y": [None, 2, 5]}


def test_groups_tell_repeated_names_apart():
    table = read(",height,,weight,\nid,min,max,min,max\n1,2,5,4,7\n2,3,6,5,9\n")
    assert list(contents(table)) == ["id", "height min", "height max", "weight min", "weight max"]


def test_the_rows_of_a_header_can_be_joined():
    table = read("a,b\nm,kg\n1,2\n3,5\n", header_rows=2)
    assert contents(table) == {"a m": [1, 3], "b kg": [2, 5]}


def test_skip_rows_says_where_the_header_is():
    assert_clean(read("a,b,c,d,e\n1,2,3,4,9\n\n" + CLEAN, skip_rows=3))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2.5\n3.5,4.5\n5.5,6.5\n",
        "1,2\n3,4\n5,6\n",
        "0,1\n1,1\n0,1\n",
        "5.1,setosa\n4.9,setosa\n6.3,virginica\n",
        "1,5;2,5\n3,5;4,5\n5,5;6,5\n",
        "1.5e+00 2.5e+00\n3.5e+00 4.5e+00\n5.5e+00 6.5e+00\n",
        "p,x\ne,x\np,b\n",
        "1.5,\n3.5,4.5\n5.5,6.5\n",
    ],
)
def test_a_file_with_no_header_keeps_its_first_row(text):
    table = read(text)
    assert list(contents(table)) == ["Unnamed: 0", "Unnamed: 1"]
    assert table.rows == 3
    assert "no header" in table.notes[0]


@pytest.mark.parametrize(
    "names", [["0", "1", "2"], ["country", "2019", "2020"], ["id", "10", "25"], ["#", "x", "y"]]
)
def test_names_may_be_numbers_or_signs(names):
    assert list(contents(read(",".join(names) + "\n7,1.5,3\n8,2.5,4\n9,0.5,1\n"))) == names


def test_years_name_columns_beside_labels():
    table = read("country,2019,2020\nPeru,1.5,3\nChad,2.5,4\n")
    assert list(contents(table)) == ["country", "2019", "2020"]


def test_header_rows_overrides_the_guess():
    assert contents(read("10,25\n1,2\n3,7\n", header_rows=1)) == {"10": [1, 3], "25": [2, 7]}
    assert read("a,b\nc,d\n", header_rows=0).rows == 2


@pytest.mark.parametrize("text", ["# x,y\n1,2\n3,5\n", "# x y\n1 2\n3 5\n"])
def test_the_header_of_numpy_savetxt_loses_its_comment_sign(text):
    assert contents(read(text)) == {"x": [1, 3], "y": [2, 5]}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",x\n0,1.5\n1,2.5\n", ["Unnamed: 0", "x"]),
        (",x,y\nr,a,b\ns,c,d\n", ["Unnamed: 0", "x", "y"]),
        (",0,1\n0,1.5,2\n1,2.5,4\n", ["Unnamed: 0", "0", "1"]),
        (",,x\n0,a,1.5\n1,b,2.5\n", ["Unnamed: 0", "Unnamed: 1", "x"]),
    ],
)
def test_a_pandas_index_is_an_unnamed_column(text, names):
    table = read(text)
    assert list(contents(table)) == names
    assert table.rows == 2


def test_repeated_names_are_numbered_with_a_note():
    table = read("x,x,x.1,x\n1,2,3,9\n5,6,7,1\n")
    assert contents(table) == {"x": [1, 5], "x.2": [2, 6], "x.1": [3, 7], "x.3": [9, 1]}
    assert "'x.2'" in table.notes[0]


def test_a_name_is_one_tidy_line():
    assert list(contents(read('" net\n price ",cafe\u0301\n1,2\n'))) == ["net price", "café"]


@pytest.mark.parametrize("text", [HEADER, HEADER + ",,,,\n", "x\n"])
def test_a_header_alone_is_refused(text):
    assert "no rows of data" in refusal(text)


@pytest.mark.parametrize(
    "names",
    [
        ["dose", "10%", "20%"],
        ["shop", "2025-01-01", "2025-02-01"],
        ["kind", *["400", "410", "425", "430", "450"]],
    ],
)
def test_values_unlike_those_below_them_are_names_with_a_note(names):
    table = read(",".join(names) + "".join(f"\n{c}" + ",7" * (len(names) - 1) for c in "aab"))
    assert list(contents(table)) == names
    assert "header_rows=0" in table.notes[0]


def test_a_first_row_that_counts_up_below_a_header_is_data():
    assert contents(read(",x,y\n0,1,2\n1,7,3\n2,4,4\n"))["x"] == [1, 7, 4]


@pytest.mark.parametrize("first", ["inf,-inf,", "<0.1,<0.5,", "unknown,absent,Bob"])
def test_a_first_row_of_strays_is_not_units(first):
    message = refusal(f"x,y,name\n{first}\n1,2,Al\n3,4,Cy\n5,9,Di\n")
    assert message.startswith("line 2, column 'x'")
    assert "header_rows=2" in message


def test_a_table_above_a_wider_one_is_not_taken_for_a_title():
    text = "x,y\n1,2\n3,4\n\n" + CLEAN
    assert refusal(text).startswith("line 2 holds data, but a wider table starts at line 5")
    assert_clean(read(text, skip_rows=4))
