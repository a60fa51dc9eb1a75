import json

import pandas as pd
import pytest

from biasvar.core.errors import TooLargeError
from tests.core.reading.files import NAMES, ROWS, assert_clean, contents, read, refusal

FRAME = pd.DataFrame(ROWS, columns=NAMES)


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_each_layout_of_pandas_is_read(orient):
    index = False if orient == "table" else None
    assert_clean(read(FRAME.to_json(orient=orient, date_format="iso", index=index)))


def test_an_object_of_lists_is_columns():
    assert_clean(read(json.dumps(FRAME.to_dict("list"), default=str)))


def test_comments_and_code_fences_between_records_are_passed_over():
    assert contents(read('```jsonl\n// two\n{"x": 1}\n\n{"x": 2}\n```\n')) == {"x": [1, 2]}


def test_one_line_is_one_record():
    assert contents(read('{"x": 1, "y": "a"}\n')) == {"x": [1], "y": ["a"]}


def test_keys_may_come_in_any_order_or_not_at_all():
    table = read('[{"x": 1, "y": null}, {"z": true, "x": "2"}, {"y": NaN}]')
    assert contents(table) == {"x": [1, 2, None], "y": [None] * 3, "z": [None, "true", None]}


def test_a_key_may_first_appear_far_down():
    table = read('{"x": 1}\n' * 10_500 + '{"y": 2}\n' * 10_500)
    assert contents(table) == {
        "x": [1] * 10_500 + [None] * 10_500,
        "y": [None] * 10_500 + [2] * 10_500,
    }


def test_nested_objects_are_columns_and_lists_are_labels():
    table = read('[{"at": {"x": 1, "y": 2}, "tags": ["a"]}, {"at": null, "tags": []}]')
    assert contents(table) == {"at.x": [1, None], "at.y": [2, None], "tags": ['["a"]', "[]"]}


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ('{"x": 1}\n\n{"x": "oops"}\n{"x": 3}\n', "line 3, column 'x': 'oops'"),
        ('[{"x": 1}, {"x": Infinity}]', "record 2, column 'x': 'inf'"),
        ('{"x": 1}\n{"x": 2 3}\n', "line 2, column 9: the JSON is broken"),
        ('[{"x": 1, "x": 2}]', "a JSON object has the key 'x' twice"),
        ("[[1, 2], [3, 4]]", "record 1 is '[1, 2]', not an object"),
        ('{"x": [1, 2], "y": [1]}', "the JSON's lists differ in length"),
        ('{"a": [{"x": 1}], "b": [{"x": 2}]}', "the JSON has records under both"),
        ("[]", "the JSON has no records"),
        ("[{}]", "the table has no columns"),
    ],
)
def test_faulty_json_is_refused_with_its_place(text, start):
    assert refusal(text).startswith(start)


@pytest.mark.parametrize("depth", [40, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deep_nesting_is_refused(depth, opening, closing):
    with pytest.raises(TooLargeError, match="NESTING"):
        read('[{"x":' + opening * depth + "1" + closing * depth + "}]")


def test_names_in_brackets_are_not_json():
    assert contents(read("[id],[x]\n1,2\n")) == {"[id]": [1], "[x]": [2]}


def test_half_an_emoji_is_a_question_mark():
    assert contents(read(r'[{"x\ud83d": "cut \ud83d"}]')) == {"x?": ["cut ?"]}


def test_sparse_records_keep_each_value_in_its_row():
    records = [{f"k{row % 7}": row + 0.5, "in": {f"k{row % 3}": row}} for row in range(5000)]
    table = read("\n".join(map(json.dumps, records)))
    expected = pd.json_normalize(records).astype(object)
    assert contents(table) == expected.where(expected.notna(), None).to_dict("list")
