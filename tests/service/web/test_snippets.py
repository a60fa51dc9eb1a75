import ast
import json
import shlex

from hypothesis import given
from hypothesis import strategies as st

from biasvar_service.web import snippets

URL = "http://localhost:8000"
SPECS = st.builds(
    lambda text: {"name": text, "data": {"target": text}, "grid": {text: [1.0, None, True]}},
    st.text("'\"\\$`!\n é;a", max_size=90),
)


@given(SPECS)
def test_a_shell_reads_the_curl_command_as_one_body_that_is_the_spec(spec):
    words = shlex.split(snippets.curl(URL, spec, with_token=False).replace(" \\\n  -", " -"))
    assert words[:-1] == [
        "curl",
        f"{URL}/v1/experiments",
        "-H",
        "Content-Type: application/json",
        "-d",
    ]
    assert json.loads(words[-1]) == spec


@given(SPECS)
def test_the_python_assigns_a_literal_that_is_the_spec(spec):
    _, assignment, _ = ast.parse(snippets.python(URL, spec)).body
    assert ast.literal_eval(assignment.value) == spec


def test_the_curl_command_names_the_tokens_variable_where_one_is_needed():
    assert '-H "Authorization: Bearer $BIASVAR_TOKEN"' in snippets.curl(URL, {}, with_token=True)
