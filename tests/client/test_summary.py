import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from biasvar.client.notebook import to_html
from biasvar.client.summary import summarise_results
from biasvar.client.text_layout import to_text
from tests.client.samples import document

FIGURES = ("cv_error", "error", "bias2_plus_noise", "variance", "train_error")


def figures_near(size):
    errors = {f"{name}_se": size / 10 for name in FIGURES[1:]} | {"cv_se": size / 10}
    return dict.fromkeys(FIGURES, size) | errors | {"regime": "balanced"}


def text_of(results, most_rows=25):
    return to_text(summarise_results(results, most_rows))


def test_a_table_has_figures_with_standard_errors_the_selection_the_advice_and_the_notes():
    text = text_of(document([{"k": 1}, {"k": 5}], best=1, notes=["Mind."], **figures_near(2.5)))
    assert re.search(r"^\* +5 +2\.50±0\.25", text, re.MULTILINE)
    for expected in ("k = 5, with cv error 2.5", "Gather more rows.", "Mind."):
        assert expected in text


@given(
    size=st.floats(1e-30, 1e30),
    grid=st.dictionaries(
        st.text(min_size=1, max_size=40), st.floats(0, 1e9) | st.text(max_size=40), max_size=3
    ),
    note=st.text(max_size=200),
)
def test_any_results_fit_80_columns_with_no_control_characters(size, grid, note):
    lines = text_of(document([grid], notes=[note], **figures_near(size))).split("\n")
    assert max(map(cell_len, lines)) <= 80
    assert not re.search(r"[\x00-\x1f\x7f-\x9f]", "".join(lines))


@pytest.mark.parametrize(
    ("size", "cell", "unit"), [(3.2e10, "32.0±3.2", "1e9"), (4.5e-8, "45.0±4.5", "1e-9")]
)
def test_very_large_and_small_errors_share_a_stated_unit(size, cell, unit):
    text = text_of(document([{"k": 1}], **figures_near(size)))
    assert cell in text
    assert f"in units of {unit}." in text


@pytest.mark.parametrize("extreme", [1e-30, 1e12])
def test_errors_that_vanish_or_blow_up_leave_the_others_readable(extreme):
    results = document([{"k": k} for k in range(5)], cv_error=extreme)
    results.rows[0] = results.rows[0].model_copy(update={"cv_error": 0.123})
    assert float(summarise_results(results).columns[2].cells[0]) == 0.123


def test_a_small_standard_error_does_not_read_as_zero():
    assert "6.870±0.004" in text_of(document([{"k": 1}], cv_error=6.87, cv_se=0.004))


def test_a_big_grid_is_thinned_but_keeps_its_ends_and_the_selected_row():
    results = document([{"k": k} for k in range(1000)], best=333, **figures_near(1.0))
    shown = summarise_results(results).columns[1].cells
    assert len(shown) <= 25
    assert {"0", "333", "999"} <= set(shown)
    assert f"{len(shown)} of 1,000 grid points" in text_of(results)
    assert len(summarise_results(results, None).columns[1].cells) == 1000


def test_zero_one_variance_is_not_shown_among_the_terms():
    figures = {"error": 0.3, "bias2_plus_noise": 0.32, "variance": 0.111, "variance_effect": -0.02}
    text = text_of(document([{"k": 1}], loss="zero_one", cv_error=0.3, **figures))
    assert "-0.0200" in text
    assert "0.111" not in text


def test_a_failed_row_is_marked_and_its_reason_given():
    results = document([{"k": 1}, {"k": 2}], **figures_near(1.0))
    results.rows[1] = type(results.rows[1])(index=1, params={"k": 2}, failure="it diverged")
    text = text_of(results)
    assert re.search(r"^ +2 .*failed$", text, re.MULTILINE)
    assert "k = 2: it diverged" in text


def test_users_text_stays_text_in_the_terminal_and_in_notebooks():
    words = "<b>[red]\x1b[2J"
    summary = summarise_results(document([{words: words}], notes=[words], name=words, cv_error=1.0))
    assert to_text(summary).count(r"<b>[red]\x1b[2J") == 6
    assert "<b>" not in to_html(summary)
    assert to_html(summary).count("&lt;b&gt;") == 6
