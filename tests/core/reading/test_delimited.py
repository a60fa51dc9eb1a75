import csv

import pytest

from tests.core.reading.files import (
    BODY,
    CLEAN,
    HEADER,
    LINES,
    NAMES,
    ROWS,
    as_csv,
    assert_clean,
    contents,
    read,
    refusal,
)

SEMICOLONS = CLEAN.replace(",", ";")
DIALECTS = {
    "commas": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned with spaces": "".join(f"  {line}" for line in [HEADER, *LINES]).replace(",", "   "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.rstrip(),
    "quoted": as_csv([NAMES, *ROWS], quoting=csv.QUOTE_ALL),
    "quoted decimal commas": as_csv([NAMES, *ROWS], quoting=csv.QUOTE_ALL).replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": as_csv([NAMES, *ROWS], quoting=csv.QUOTE_ALL).replace(",", ", "),
    "Excel's hint": "sep=;\r\n" + SEMICOLONS,
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "trailing delimiter in rows only": HEADER + BODY.replace("\n", ",\n"),
    "trailing delimiter in the header only": HEADER.replace("\n", ",\n") + BODY,
    "trailing delimiter in one row": CLEAN.replace("2736.4", "2736.4,"),
    "empty lines": "\n\n" + CLEAN.replace("\n", "\n\n"),
    "a line of spaces": CLEAN.replace("\nBusan", "\n   \nBusan"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "Markdown": f"|{HEADER}{'|---' * 5}\n{BODY}".replace(",", "|")
    .replace("\n", "|\n|")
    .replace("||", "|")[:-1],
}


@pytest.mark.parametrize("text", DIALECTS.values(), ids=DIALECTS)
def test_a_dialect_reads_as_the_clean_file(text):
    assert_clean(read(text))


def test_the_clean_file_needs_no_notes():
    assert read(CLEAN).notes == ()


def test_an_unusual_delimiter_is_given_as_an_option():
    assert_clean(read(CLEAN.replace(",", "~"), delimiter="~"))


def test_a_semicolon_in_every_value_is_not_the_delimiter():
    assert contents(read("id,tags\n1,a;b\n2,c;d\n3,e;f\n"))["tags"] == ["a;b", "c;d", "e;f"]


def test_one_column_of_decimal_commas_does_not_outvote_semicolons():
    table = read("x;y;z\n1;2,5;7\n2;3,5;8\n3;4,25;1\n")
    assert contents(table) == {"x": [1, 2, 3], "y": [2.5, 3.5, 4.25], "z": [7, 8, 1]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1.5\n2\n", [1.5, 2]),
        ("x\n1,5\n2,25\n3,5\n", [1.5, 2.25, 3.5]),
        ("x\n1,234.5\n2,000.25\n", [1234.5, 2000.25]),
        ("x\nNew York\nSan Jose\nLas Vegas\n", ["New York", "San Jose", "Las Vegas"]),
        ('x\n"a, b"\nc\n', ["a, b", "c"]),
        ('x\n1\n""\n3\n', [1, None, 3]),
    ],
)
def test_a_file_may_have_one_column(text, expected):
    assert contents(read(text)) == {"x": expected}


def test_empty_lines_in_a_file_of_one_column_are_noted():
    assert "empty lines" in read("x\n1\n\n3\n").notes[0]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_quotes_keep_delimiters_line_breaks_and_quotes(line_end):
    text = 'x,y\n"a, b",1\n"two\nlines",2\n"5"" nail",3\n6" nail,4\n'.replace("\n", line_end)
    assert contents(read(text))["x"] == ["a, b", "two\nlines", '5" nail', '6" nail']


def test_quotes_may_be_escaped_with_backslashes():
    assert contents(read('x,y\n"say \\"hi\\", then",1\n"b",2\n'))["x"] == ['say "hi", then', "b"]


def test_a_backslash_before_a_closing_quote_is_text():
    assert contents(read('x,y\n"C:\\",1\n"D:\\",2\n'))["x"] == ["C:\\", "D:\\"]


@pytest.mark.parametrize(
    "text",
    ['x,y\n1,a\n2,"b\n3,c\n4,d\n', 'x,y\n1,a\n2,"b\n3,"c\n4,d\n', 'x,y\n1,"a"\n2,"cut sho'],
    ids=["never closed", "closed by a later one", "cut short"],
)
def test_an_open_quote_does_not_swallow_rows(text):
    assert refusal(text).startswith("line 3, column 2: a quote opens")


def test_a_line_number_counts_quoted_breaks_and_empty_lines():
    assert refusal('x,y\n"a\nb\nc",1.5\n\nd,2.5\ne,oops\nf,3.5\n').startswith("line 7, column 'y'")


def test_a_value_longer_than_a_block_is_read():
    long = "x" * 5_000_000
    assert contents(read(f"n,x\n1,a\n2,{long}\n3,b\n"))["x"] == ["a", long, "b"]


def test_the_row_names_of_write_csv_are_an_unnamed_column():
    table = read('"","x","kind"\n"1",1.5,"a"\n"2",NA,"b"\n"3",2.5,"a"\n')
    assert contents(table) == {"Unnamed: 0": [1, 2, 3], "x": [1.5, None, 2.5], "kind": [*"aba"]}


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_the_header_of_write_table_is_one_short(delimiter):
    text = '"mpg"|"cyl"\n"Mazda RX4"|21|6\n"Datsun 710"|22.8|4\n"Valiant"|18.1|6\n'
    table = read(text.replace("|", delimiter))
    assert contents(table) == {
        "Unnamed: 0": ["Mazda RX4", "Datsun 710", "Valiant"],
        "mpg": [21, 22.8, 18.1],
        "cyl": [6, 4, 6],
    }
    assert "row names" in table.notes[0]


def test_a_short_header_over_repeating_first_cells_is_refused():
    assert refusal("x,y\na,1,5\na,2,5\nb,3,5\n").startswith("line 2, column 3: the row has 3")


SHORT = CLEAN.replace(",2736.4", "")
LONG = CLEAN.replace("2736.4", "2,736.4")


def test_a_ragged_row_is_refused_with_its_line_and_the_options():
    assert refusal(SHORT).startswith("line 5, column 5: the row has 4 values")
    assert "ragged_rows=pad" in refusal(SHORT)
    assert refusal(LONG).startswith("line 5, column 6: the row has 6 values")


def test_a_file_cut_short_in_its_last_row_is_refused():
    assert refusal(CLEAN + "Seo").startswith("line 8, column 2")


def test_short_rows_can_be_padded_in_their_place():
    table = read(SHORT.replace("\nDaegu", "\n\nDaegu"), ragged_rows="pad")
    assert contents(table)["price"] == [4057.45, 4223.38, 2992.71, None, 2017.55, 2728.11]
    assert table.notes == ("Padded 1 short row with missing values, from line 6.",)


def test_padding_does_not_cut_a_long_row():
    assert "ragged_rows=skip" in refusal(LONG, ragged_rows="pad")


def test_ragged_rows_can_be_skipped():
    table = read(LONG, ragged_rows="skip")
    assert contents(table)["rooms"] == [2, 4, 1, 2, 3]
    assert table.notes == ("Left out 1 ragged row, from line 5.",)


def test_a_file_of_mostly_ragged_rows_is_refused_at_the_first():
    assert refusal(HEADER + BODY * 50 + "Seoul,1\n" * 5000).startswith("line 302, column 3")


MANY = "n,x,k\n" + "a,1.5,7\n" * 300_000


@pytest.mark.parametrize(
    ("row", "start"),
    [
        ("a,oops,7", "line 300002, column 'x': 'oops'"),
        ("a,1.5,oops", "line 300002, column 'k': 'oops'"),
        ("a,1e999,7", "line 300002, column 'x': 'inf'"),
        ("a,1.5", "line 300002, column 3"),
    ],
)
def test_a_fault_far_down_a_file_is_found(row, start):
    assert refusal(f"{MANY}{row}\na,1.5,7\n").startswith(start)


def test_a_new_spelling_far_down_a_file_is_read():
    _, x, k = read(MANY + 'a,"1,000.5",none\n').columns
    assert x.values[-1] == 1000.5
    assert k.missing.sum() == 1


def test_values_of_many_lines_do_not_hide_the_delimiter():
    essay = "one more line\n" * 100 + "end"
    assert contents(read('"n" "x"\n' + f'1 "{essay}"\n' * 5))["x"] == [essay] * 5
