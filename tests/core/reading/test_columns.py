import pytest

from tests.core.reading.files import contents, one_column, read, refusal, values


def typed(cells, **options):
    table = read(one_column(cells), **options)
    return table.columns[1].type, values(table.columns[1]), " ".join(table.notes)


@pytest.mark.parametrize(
    "word", ["", " ", "NA", "n/a", "null", "?", "NaN", "#DIV/0!", "#N/A", r"\N"]
)
def test_the_usual_words_are_missing_in_any_column(word):
    assert typed(["1.5", word, "2"]) == ("number", [1.5, None, 2], "")
    assert typed(["red", word, "red"]) == ("category", ["red", None, "red"], "")


@pytest.mark.parametrize("word", ["None", "-", "."])
def test_other_words_are_missing_only_among_numbers(word):
    assert typed(["1", word, "2"]) == (
        "number",
        [1, None, 2],
        f"Column 'x' has {word!r} read as missing.",
    )
    assert typed(["brick", word, "brick"])[1] == ["brick", word, "brick"]


def test_options_add_and_remove_missing_words():
    assert typed(["1.5", "-999.0", "absent", "2"], missing="-999, absent")[1] == [
        1.5,
        None,
        None,
        2,
    ]
    assert typed(["1.5", "-999", "2"], missing="-999")[1] == [1.5, None, 2]
    assert typed(["null", "alt", "alt"], not_missing="null")[1] == ["null", "alt", "alt"]


def test_na_beside_other_places_is_a_place():
    _, labels, notes = typed(["EU", "NA", "AS", "EU"])
    assert labels == ["EU", "NA", "AS", "EU"]
    assert "missing=NA" in notes


def test_na_beside_other_codes_is_missing_with_a_note():
    _, labels, notes = typed(["NY", "NA", "TX", "NY"])
    assert labels == ["NY", None, "TX", "NY"]
    assert "not_missing=NA" in notes


def test_a_column_with_no_values_is_missing_numbers():
    assert typed(["", "NA"]) == ("number", [None, None], "")


@pytest.mark.parametrize("stray", ["about 3", "3 kg", "<0.5", "inf", "-Infinity", "1e999", "1..5"])
def test_a_stray_among_numbers_is_refused_until_an_option_settles_it(stray):
    cells = ["1.5", "2.5", stray, "4.5"]
    message = refusal(one_column(cells))
    assert message.startswith("line 4, column 'x'")
    assert "stray_values=missing" in message
    kind, numbers, notes = typed(cells, stray_values="missing")
    assert (kind, numbers) == ("number", [1.5, 2.5, None, 4.5])
    assert "1 stray value" in notes
    assert typed(cells, labels="X")[1] == cells


def test_many_words_among_measurements_are_still_refused():
    assert "nor are 19 more" in refusal(one_column([*range(60), *["unknown"] * 20]))


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2", "3+"] * 5,
        [*map(str, range(1000, 1020)), *(f"A/5 {i}" for i in range(6))],
        ["1", "2", "3", "4", "15A", "B"],
        ["absent"] * 10 + ["1.5", "2.5", "3.5"],
        ["absent"] * 3000 + [f"{i}.5" for i in range(100)],
    ],
    ids=["scale", "tickets", "boats", "mostly one word", "nearly all one word"],
)
def test_numbers_become_labels_only_with_a_note(cells):
    _, labels, notes = typed(cells)
    assert labels == cells
    assert "was read as labels" in notes


def test_a_few_numbers_among_names_need_no_note():
    cells = ["Up", "Jaws", "1917", "Heat", "300", "Alien"]
    assert typed(cells) == ("text", cells, "")


def test_codes_keep_their_leading_zeros():
    kind, labels, notes = typed(["10115", "", "01067", "10115"])
    assert (kind, labels) == ("category", ["10115", None, "01067", "10115"])
    assert "leading zeros" in notes


def test_ids_that_a_double_would_merge_stay_apart():
    cells = ["90071992547409921", "90071992547409922"] * 2
    assert typed(cells)[:2] == ("category", cells)


def test_booleans_have_the_same_levels_in_any_spelling():
    assert typed(["TRUE", "False", "", "true"])[:2] == ("category", ["true", "false", None, "true"])


def test_words_in_another_case_take_the_commonest_spelling_with_a_note():
    cells = ["SEOUL", "Seoul", "Seoul", "seoul.", "Busan", "Busan"]
    _, labels, notes = typed(cells)
    assert labels == ["Seoul"] * 4 + ["Busan"] * 2
    assert "labels=x" in notes
    assert typed(cells, labels="x")[1] == cells


@pytest.mark.parametrize("cells", [["AA", "Aa", "aa"], ["m", "M"], ["AABBCC", "AaBbCc"]])
def test_codes_in_another_case_stay_apart_with_a_note(cells):
    _, labels, notes = typed(cells * 2)
    assert labels == cells * 2
    assert "apart" in notes


def test_levels_are_sorted_trimmed_and_composed():
    column = read(one_column(["b", " é", "e\u0301 ", "A\u00a0", "b", "b"])).columns[1]
    assert column.levels == ("A", "b", "é")
    assert column.values.tolist() == [1, 2, 2, 0, 1, 1]
    assert column.values.dtype == "int32"


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"id{i}" for i in range(10)], "text"),
        ([f"name {i % 98}" for i in range(100)], "text"),
        ([f"it was good but too dear {i % 60}" for i in range(100)], "text"),
        ([f"town {i % 3000}" for i in range(5000)], "category"),
        (["I agree with all of it", "I agree with none of it"] * 5, "category"),
    ],
)
def test_labels_that_hardly_repeat_are_text(cells, kind):
    assert typed(cells)[0] == kind


def test_an_unknown_column_in_labels_suggests_the_nearest():
    assert "did you mean 'price'?" in refusal("price,n\n1,2\n", labels="prise")


def test_a_name_with_a_comma_is_quoted_in_labels():
    assert contents(read('"a,b",c\n1,2\n', labels='"a,b"')) == {"a,b": ["1"], "c": [2]}


def test_notes_are_few_however_wide_the_table():
    table = read(",".join(f"c{i}" for i in range(80)) + "\n" + "5%," * 79 + "5%\n")
    assert table.notes[50:] == ("There are 30 more notes on columns.",)
