import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasvar import NotFoundError, SpecError
from biasvar.client.spec_file import find_file, load_spec, parse_yaml
from tests.client.samples import POLYNOMIALS


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-4", 1e-4),
        ("1.0", 1.0),
        ("-3", -3),
        ("True", True),
        ("None", None),
        ("none", "none"),
        ("yes", "yes"),
        ("010", "010"),
        ("1:30", "1:30"),
        ("2024-01-31", "2024-01-31"),
    ],
)
def test_yaml_scalars_mean_what_they_look_like(text, value):
    assert parse_yaml(text) == value
    assert type(parse_yaml(text)) is type(value)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.none()))
def test_numbers_written_as_json_read_the_same_as_yaml(values):
    assert parse_yaml(json.dumps(values)) == values


@pytest.mark.parametrize("suffix", [".json", ".yaml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_reads_the_same_with_a_byte_order_mark(tmp_path, suffix, encoding):
    path = tmp_path / f"spec{suffix}"
    path.write_text(json.dumps({**POLYNOMIALS, "name": "σ²"}, ensure_ascii=False), encoding)
    assert load_spec(path) == load_spec({**POLYNOMIALS, "name": "σ²"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"data":\n }', "not valid JSON: .* line 2"),
        ("a.yaml", b"data: [1,\nestimator: }", "not valid YAML: .* line 2"),
        ("a.yaml", b"", "not a spec"),
        ("a.yaml", b"name: caf\xe9 au lait", "save it as UTF-8"),
        ("a.yaml", b"a: &x [1]\nb: *x", "aliases"),
        ("a.yaml", b"data: !!python/name:os.getcwd ''", "not valid YAML"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
    ],
    ids=["json", "yaml", "empty", "encoding", "alias", "tag", "deep"],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SpecError, match=message):
        load_spec(tmp_path / name)


def test_a_missing_spec_is_named(tmp_path):
    with pytest.raises(NotFoundError, match=r"absent\.json"):
        load_spec(tmp_path / "absent.json")


def test_data_is_looked_for_beside_the_spec_and_then_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    specs = tmp_path / "specs"
    specs.mkdir()
    for path in (specs / "both.csv", tmp_path / "both.csv", tmp_path / "here.csv"):
        path.touch()
    assert find_file("both.csv", specs) == specs / "both.csv"
    assert find_file("here.csv", specs).resolve() == tmp_path / "here.csv"
    assert find_file("nowhere.csv", specs) is None
