import pytest

from biasvar.core.errors import DataError
from biasvar.core.reading import retype
from tests.core.reading.files import days, one_column, read, values


def column_of(cells, **options):
    return read(one_column(cells), **options).columns[1]


@pytest.mark.parametrize(
    ("cells", "to", "expected"),
    [
        (["10", "2.5", "", "10"], "category", ["10", "2.5", None, "10"]),
        (["2025-01-17", ""], "category", ["2025-01-17", None]),
        (["a", "b"], "category", ["a", "b"]),
        (["a", "a"], "text", ["a", "a"]),
        (["01", "", "12"], "number", [1, None, 12]),
        (["True", "False"], "number", [1, 0]),
        (["1970-01-03", ""], "number", [2, None]),
        (["20250117", ""], "date", [days("2025-01-17"), None]),
        (["2024", "2025"], "date", [days("2024-01-01"), days("2025-01-01")]),
        (["", ""], "date", [None, None]),
    ],
)
def test_a_column_takes_another_type(cells, to, expected):
    column = retype(column_of(cells), to)
    assert (column.type, values(column)) == (to, expected)


def test_the_levels_of_numbers_are_sorted_as_text():
    assert retype(column_of(["10", "9", "-1"]), "category").levels == ("-1", "10", "9")


@pytest.mark.parametrize(
    ("cells", "to", "message"),
    [
        (["1", "3+"], "number", r"'3\+' in row 2 is not a number"),
        (["7", "1,234"], "number", "'1,234' in row 2 could be more than one number"),
        (["$5", "€5"], "number", "'€5' in row 2 is in another unit"),
        (["2025-01-17", "soon"], "date", "'soon' in row 2 is not a date"),
        (["03/04/2025"], "date", "could be more than one date"),
    ],
)
def test_a_value_that_cannot_have_the_type_is_named(cells, to, message):
    with pytest.raises(DataError, match=f"column 'x' cannot be a {to}: .*{message}"):
        retype(column_of(cells, labels="x"), to)
