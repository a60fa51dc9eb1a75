import math

import pytest
from playwright.sync_api import expect

from biasvar.figures import report
from tests.browser import MARKUP, chart, drawn_line
from tests.figures.documents import details_of, results_over

BACKGROUND = "(element) => getComputedStyle(element).backgroundColor"
WIDTH = "(element) => element.clientWidth"


@pytest.fixture
def open_report(page, tmp_path):
    def open_it(results, **detail):
        path = tmp_path / "report.html"
        path.write_text(report(results, details_of(results, **detail)), encoding="utf-8")
        page.goto(path.as_uri())

    return open_it


def test_a_report_works_from_a_file_by_keyboard(page, open_report):
    open_report(results_over({"degree": list(range(8))}), curves=True)
    fits = chart(page, "fits")
    fits.get_by_role("slider", name="Setting").press("ArrowRight")
    expect(fits.locator("[name=setting]")).to_have_text("degree = 4")
    fits.get_by_role("slider", name="x₀").press("End")
    expect(fits.locator("[name=place]")).to_have_text("x₀ = 1")
    assert drawn_line(fits, "Mean fit")[-1] == pytest.approx(4 * math.sin(1))
    bias2 = (3 * math.sin(1)) ** 2
    expect(fits.locator("[name=terms]")).to_have_text(f"Noise 1Bias² {bias2:.3g}Variance 0.01")


def test_charts_follow_dark_mode_the_log_switch_and_a_phones_width(page, open_report):
    open_report(results_over({"degree": list(range(8))}), curves=True)
    terms = chart(page, "terms")
    terms.get_by_label("Log scale").check()
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})
    drawing = terms.locator("svg.main-svg").first
    expect(drawing).to_have_css("background-color", terms.evaluate(BACKGROUND))
    expect(drawing).to_have_attribute("width", str(terms.locator(".plot").evaluate(WIDTH)))
    assert terms.evaluate(BACKGROUND) != "rgb(255, 255, 255)"
    assert terms.locator(".plot").evaluate("(plot) => plot.layout.yaxis.type") == "log"
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_users_text_stays_text_in_a_report_and_its_charts(page, open_report):
    short = "<b>x</b> %{y} &amp;"
    results = results_over(
        {MARKUP: [short, "b"]}, scale="category", spec={"name": MARKUP}, notes=[MARKUP]
    )
    open_report(results, features=[short])
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".notes li")).to_have_text(MARKUP)
    expect(chart(page, "terms").locator(".xtitle")).to_have_text(MARKUP)
    expect(chart(page, "terms").locator(".xtick").first).to_have_text(short)
    expect(chart(page, "coefficients").locator(".ytick")).to_have_text(short)
    expect(page.get_by_role("link")).to_have_count(0)
