import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasvar.figures import text


@pytest.mark.parametrize(
    ("figure", "shown"),
    [
        (None, "—"),
        (-0.0, "0"),
        (0.123456, "0.1235"),
        (2994.3, "2994"),
        (9999.7, "10,000"),
        (123456.7, "123,457"),
        (2.5e9, "2.5e9"),
        (-1.5e-7, "-1.5e-7"),
    ],
)
def test_a_number_has_four_digits_and_a_short_exponent(figure, shown):
    assert text.number(figure) == shown


@given(st.floats(-1e100, 1e100, allow_subnormal=False))
def test_a_shown_number_reads_back_to_four_digits(figure):
    assert float(text.number(figure).replace(",", "")) == pytest.approx(figure, rel=5e-4, abs=0)


def test_an_exact_figure_is_shown_without_a_standard_error():
    assert text.measured(0.5, 0) == "0.5"
    assert text.measured(0.5, 0.01234) == "0.5 ± 0.012"


def test_a_setting_spells_its_values_as_a_spec_does():
    params = {"alpha": 0.012345678, "depth": None, "sizes": [8, 8], "kernel": "rbf"}
    assert text.setting(params) == "alpha = 0.01235, depth = null, sizes = [8, 8], kernel = rbf"


def test_the_share_one_is_told_from_the_count_one():
    assert (text.value(1.0), text.value(1)) == ("1.0", "1")


def test_prose_sets_backticks_as_code_and_escapes_all_else():
    assert text.prose("`<a>` & <b>") == "<code>&lt;a&gt;</code> &amp; &lt;b&gt;"


@given(st.text("<>&%{}$;#ab ", max_size=40))
def test_a_literal_label_holds_no_markup_and_decodes_to_the_text(label):
    literal = text.literal(label)
    assert not set(literal) & set("<>%$")
    assert html.unescape(literal) == label


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(0.2, "under a second"), (12.4, "about 12 s"), (600, "about 10 min"), (7200, "about 2 h")],
)
def test_a_duration_is_rounded_to_one_unit(seconds, shown):
    assert text.duration(seconds) == shown
