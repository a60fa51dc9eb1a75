import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar.core.errors import LimitError, SpecError
from biasvar.core.formula import parse_formula
from biasvar.core.limits import Limits


def value(text, *x):
    return parse_formula(text, "/f", Limits())(np.array([x], dtype=float))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x**2 + 2**-1", -0.25 + 0.5),
        ("x1 - x2 - 1", 0.5 - 3 - 1),
        ("x2 / x1 / 4", 1.5),
        (" SIN(pi * X)\n + e", 1 + math.e),
        ("where(x2 > 2, log(x2), 0) + (x1 <= 0) - (x1 < 1)", math.log(3) - 1),
        ("clip(x2, 0, 1) * max(x1, 2) % 1.5", 0.5),
        ("sigmoid(x)", 1 / (1 + math.exp(-0.5))),
        ("relu(x) + relu(-x2) + erf(x)", 0.5 + math.erf(0.5)),
        ("7", 7),
    ],
)
def test_a_formula_has_its_mathematical_value(text, expected):
    assert value(text, 0.5, 3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').getcwd()", "functions by their bare name"),
        ("x.real", "holds only"),
        ("[x for x in (1, 2)]", "holds only"),
        ("(lambda: 1)()", "holds only"),
        ("'text'", "holds only"),
        ("0 < x < 1", "single comparisons"),
        ("sine(x)", "did you mean 'sin"),
        ("sin(x, x)", "takes 1 argument"),
        ("x^2", r"\*\*"),
        ("y + x0", "unknown name"),
        ("2x", "not a formula"),
        ("", "not a formula"),
        ("(" * 900 + "x" + ")" * 900, "not a formula"),
    ],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(SpecError, match=cause) as refusal:
        value(text, 1)
    assert refusal.value.faults[0].pointer == "/f"


@pytest.mark.parametrize("text", ["x" + " " * 2000, "x" + "+x" * 501, "-" * 600 + "x"])
def test_a_formula_past_a_limit_is_refused(text):
    with pytest.raises(LimitError, match="BIASVAR_MAX_FORMULA"):
        value(text, 1)


def test_a_tower_of_powers_overflows_instead_of_being_worked_out():
    assert value("9**9**9**9", 0) == value("1" + "0" * 400, 0) == math.inf


WORDS = "x x2 pi 1 0.5 1e999 1j + - * / ** % < ( ) , . sin where [ ] ' \\ \0 if not := é"


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=12).map(" ".join) | st.text(max_size=30))
def test_any_text_is_a_formula_or_a_spec_error(text):
    with contextlib.suppress(SpecError):
        formula = parse_formula(text, "", Limits())
        assert formula(np.ones((3, max(formula.dim, 1)))).shape == (3,)
