"""What people do, in Chromium against a real server."""

import json
import re
import shlex

import httpx
import pytest
from playwright.sync_api import expect

from biasvar.core.examples import example_specs
from tests.browser import chart, drawn_line
from tests.service.calls import CSV, SPEC

COLUMN = "<b>x</b> %{y}"


@pytest.fixture
def server(served):
    with httpx.Client(base_url=served.url, timeout=None, headers={"Prefer": "wait=300"}) as client:
        yield client


def upload(page, text):
    file = {"name": "table.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("[type=file]").set_input_files(file)


def run(page):
    """Submits the form, and gives the experiment's address in the API once its page has figures."""
    page.get_by_role("button", name="Run the experiment").click()
    chart(page, "terms")
    return "/v1" + httpx.URL(page.url).path


def type_into(control, text):
    control.fill(text)
    control.press("Tab")


def test_a_file_is_uploaded_run_explored_run_again_and_compared(page, served, server):
    page.goto(f"{served.url}/new")
    upload(page, CSV.replace("x", COLUMN))
    expect(page.get_by_text("40 rows and 2 columns")).to_be_visible()
    expect(page.locator(".preview th b")).to_have_text([COLUMN, "y"])
    expect(page.get_by_label("Target")).to_have_value("y")
    page.get_by_label("Estimator").select_option("polynomial")
    expect(page.get_by_role("group", name="alpha")).to_have_count(0)
    page.get_by_role("group", name="degree").get_by_label("Values", exact=True).fill("0, 1, 2")
    page.locator("#name").fill("journey with curves")
    address = run(page)

    expect(page.locator(".verdict h2")).to_have_text("Choose degree = 1")
    fits = chart(page, "fits")
    expect(fits.locator(".xtitle")).to_have_text(COLUMN)
    fits.get_by_role("slider", name="Setting").press("Home")
    expect(fits.locator("[name=setting]")).to_have_text("degree = 0")
    assert (
        drawn_line(fits, "Mean fit") == server.get(f"{address}/results/0").json()["curves"]["mean"]
    )

    page.get_by_role("link", name="Edit and run again").click()
    page.get_by_label("Estimator").select_option("constant")
    expect(page.get_by_role("group", name="degree")).to_have_count(0)
    page.locator("#name").fill("journey without")
    run(page)

    page.get_by_role("link", name="others on this data").click()
    for name in ("journey with curves", "journey without"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare").click()
    chart(page, "differences")
    expect(page.locator(".verdict h2")).to_have_text("“journey with curves” has the lowest error")
    expect(page.locator("tbody .badge")).to_have_text(["★ best", "worse", "paired"])


def test_a_formula_is_corrected_and_the_shown_curl_holds_what_was_run(page, served, server):
    page.goto(f"{served.url}/new")
    page.get_by_label("A formula").check()
    truth = page.get_by_label("True function")
    truth.fill("sine(x)")
    page.get_by_role("button", name="Run the experiment").click()
    expect(truth).to_be_focused()
    expect(truth).to_have_accessible_description(re.compile("did you mean 'sin'"))

    type_into(truth, "x**2")
    alpha = page.get_by_role("group", name="alpha")
    alpha.get_by_role("combobox").select_option("Log range")
    type_into(alpha.get_by_label("Values", exact=True), "0.01, 100, 5")
    expect(page.locator("#curl")).to_contain_text('"num": 5')
    shown = json.loads(shlex.split(page.locator("#curl").text_content())[-1])
    ran = server.get(run(page)).json()["spec"]
    assert ran["data"]["truth"] == "x**2"
    assert ran == server.post("/v1/experiments?dry_run=true", json=shown).json()["spec"]


def test_an_ambiguous_file_is_settled_by_an_option(page, served, complaints):
    page.goto(f"{served.url}/new")
    upload(page, "day,y\n03/04/2025,1\n05/06/2025,2\n")
    expect(page.locator("#upload [role=status]")).to_contain_text("date_order")
    page.get_by_label("Date order").select_option("dmy")
    expect(page.locator(".preview td").first).to_contain_text("2025-04-03")
    assert "422" in complaints.pop()


def test_an_example_runs_with_one_click_and_can_be_deleted(page, served, server):
    page.goto(served.url)
    name = example_specs()["polynomial-degree"].name
    page.get_by_role("button", name=f"Run {name}").click()
    expect(page.locator(".verdict h2")).to_have_text("Choose degree = 3")
    address = "/v1" + httpx.URL(page.url).path
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    page.wait_for_url(f"{served.url}/")
    assert server.get(address).status_code == 404


def test_a_running_experiment_is_followed_live_and_cancelled(page, served, server):
    spec = {
        "name": "a long wait",
        "data": {"kind": "synthetic", "truth": "x", "noise_sd": 1, "n_train": 500},
        "estimator": {"name": "sklearn.SVR"},
        "replications": 100_000,
    }
    address = server.post("/v1/experiments", json=spec, headers={"Prefer": ""}).headers["Location"]
    try:
        page.goto(f"{served.url}/?name=long+wait")
        other = page.context.new_page()
        other.goto(served.url + address.removeprefix("/v1"))
        expect(other.get_by_role("progressbar")).not_to_have_attribute("value", "0")
        other.get_by_role("button", name="Cancel").click()
        expect(other.get_by_role("heading", name="This experiment was cancelled")).to_be_visible()
        expect(page.locator(".status")).to_have_text("cancelled")
    finally:
        server.post(f"{address}/cancel")


def test_the_slider_reaches_both_ends_of_a_thousand_points(page, served, server):
    grid = {"alpha": {"linear": [1, 1000], "num": 1000}}
    spec = SPEC | {"estimator": {"name": "ridge"}, "grid": grid}
    page.goto(f"{served.url}/experiments/{server.post('/v1/experiments', json=spec).json()['id']}")
    fits = chart(page, "fits")
    for key, alpha in (("End", 1000), ("ArrowLeft", 999), ("Home", 1.0)):
        fits.get_by_role("slider", name="Setting").press(key)
        expect(fits.locator("[name=setting]")).to_have_text(f"alpha = {alpha}")
    expect(page.locator("#rows tbody tr")).to_have_count(1000)


def test_no_page_is_wider_than_a_phone(page, served, server):
    spec = SPEC | {"name": "w" * 200, "tags": {"k" * 100: "v" * 100}}
    first, second = (server.post("/v1/experiments", json=spec).json()["id"] for _ in range(2))
    page.set_viewport_size({"width": 360, "height": 700})
    for path in (
        "/",
        "/new?example=diabetes",
        f"/experiments/{first}",
        f"/compare?experiments={first},{second}",
    ):
        page.goto(served.url + path)
        expect(page.locator("figure:not([data-drawn])")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
