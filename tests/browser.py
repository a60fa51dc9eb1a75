"""A real browser, as fixtures. A test fails on any console error or request to another host."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000
MARKUP = "<b>x</b> <a href='/y'>%{y}</a> </script> &amp;"
"""Text that a page or a chart would change if it read it as anything but text."""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def complaints():
    """What the browser objected to. A test that expects something removes it."""
    found = []
    yield found
    assert not found, found


@pytest.fixture
def page(browser, complaints):
    def note_request(request):
        if request.url.startswith("http") and urlsplit(request.url).hostname != "127.0.0.1":
            complaints.append(f"a request to {request.url}")

    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", note_request)
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        context.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        yield context.new_page()


def chart(page, name):
    """The figure of that name, once it is drawn."""
    figure = page.locator(f"figure[data-chart='{name}'][data-drawn]")
    figure.wait_for()
    return figure


def drawn_line(figure, name):
    """The heights that Plotly holds for a line."""
    script = "(plot, name) => plot.data.findLast((trace) => trace.name === name).y"
    return figure.locator(".plot").evaluate(script, name)
