"""What the pages say, without a browser."""

import html
import re

import pytest

from biasvar.core.examples import example_specs
from tests.browser import MARKUP
from tests.service.calls import SPEC, dataset_spec, finished, id_in, submitted

FORMULA = {
    "kind": "synthetic",
    "synthetic.truth": "x",
    "synthetic.noise_sd": "1",
    "synthetic.n_train": "10",
    "estimator.name": "knn",
}


@pytest.fixture
def api(sqlite_api):
    return sqlite_api


def page_of(address):
    return address.removeprefix("/v1")


def text_at(response, element_id):
    """The text of an element that holds no other of its kind."""
    found = re.search(rf'<(\w+)[^>]* id="{element_id}"[^>]*>(.*?)</\1>', response.text, re.S)
    return html.unescape(re.sub("<[^>]*>", "", found[2]))


def test_an_empty_list_says_what_to_do_and_offers_every_example(api):
    page = api.get("/").text
    assert "No experiments yet" in page
    assert re.findall(r"POST /v1/examples/([\w-]+)", page) == list(example_specs())


def test_the_list_is_filtered_and_ignores_empty_fields(api):
    submitted(api, name="apples", tags={"kind": "fruit"})
    submitted(api, name="leeks")
    page = api.get("/?name=&status=queued&estimator=&tag=kind:fruit").text
    assert "apples" in page
    assert "leeks" not in page
    assert "No experiment matches" in api.get("/?name=pears").text


def test_the_link_to_older_experiments_keeps_the_filters(api):
    for name in ("kept first", "other", "kept second"):
        submitted(api, name=name)
    link = re.search(r'href="([^"]*)">Older', api.get("/?name=kept&limit=1").text)[1]
    older = api.get(html.unescape(link)).text
    assert re.findall(r'class="name"[^>]*>([^<]*)', older) == ["kept first"]


def test_a_page_allows_only_the_servers_own_scripts(api):
    response = api.get(page_of(finished(api)))
    policy = response.headers["Content-Security-Policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)


def test_plotly_is_cached_and_the_other_files_are_revalidated(api):
    scripts = re.findall(r'<script[^>]* src="([^"]*)"', api.get(page_of(finished(api))).text)
    for address in scripts:
        with api.get(address) as first:
            kept = first.cache_control.max_age
            again = api.get(address, headers={"If-None-Match": first.headers["ETag"]})
        assert bool(kept) == ("plotly" in address)
        assert again.status_code == 304
    assert len(scripts) == 4


def test_users_text_is_escaped_on_every_page(api):
    labels = {"name": MARKUP, "note": MARKUP, "tags": {"<b>": MARKUP}}
    first, second = (id_in(finished(api, **labels)) for _ in range(2))
    for address in ("/", f"/experiments/{first}", f"/new?from={first}"):
        page = api.get(address).text
        assert MARKUP in html.unescape(page)
        assert "<b>x" not in page
    assert "<b>x" not in api.get(f"/compare?experiments={first},{second}").text


def test_a_cancelled_experiment_without_figures_offers_to_run_again(api):
    address = submitted(api)
    assert "Waiting for a worker" in api.get(f"{page_of(address)}/progress").text
    api.post(f"{address}/cancel")
    page = api.get(page_of(address)).text
    assert "It stopped before it had any figures" in page
    assert f"POST {address}/rerun" in page
    assert api.get(f"{page_of(address)}/progress").text == ""


def test_a_failed_experiment_gives_its_reason(api, script):
    address = finished(api, script(trouble="raise").spec)
    page = api.get(page_of(address)).text
    assert "This experiment failed" in page
    assert api.get(address).json["failure"] in html.unescape(page)


def test_the_figures_can_be_drawn_through_another_row(api):
    address = page_of(finished(api, grid={"degree": [0, 1], "fit_intercept": [True, False]}))
    assert "through degree = 1, fit_intercept = false" in api.get(f"{address}?row=3").text
    assert api.get(f"{address}?row=4").status_code == 404


def test_the_report_is_a_download_that_refers_to_no_other_file(api):
    response = api.get(f"{page_of(finished(api))}/report.html")
    assert response.headers["Content-Disposition"].startswith("attachment")
    markup = re.sub(r"<script>.*?</script>", "", response.text, flags=re.S)
    assert re.findall(r'(?:src|href)="([^"]*)"', markup) == ["data:,"]
    assert 'data-chart="fits"' in markup


def test_experiments_on_different_data_are_refused_with_the_reason(api):
    ids = ",".join(id_in(finished(api, spec)) for spec in (SPEC, dataset_spec(api)))
    response = api.get(f"/compare?experiments={ids}")
    reason = api.get(f"/v1/comparisons?experiments={ids}").json["detail"]
    assert (response.status_code, response.mimetype) == (422, "text/html")
    assert reason[1:] in html.unescape(response.text)


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/experiments/nothing", 404),
        ("/new?from=nothing", 404),
        ("/new?example=nothing", 404),
        ("/static/nothing.js", 404),
        ("/compare", 422),
        ("/?status=asleep", 422),
    ],
)
def test_an_error_is_a_page_with_a_way_back(api, address, status):
    response = api.get(address)
    assert response.status_code == status
    assert "Back to the experiments" in response.text


def test_checking_a_form_stores_nothing(api):
    assert "Ready to run" in text_at(api.post("/new", data=FORMULA), "outlook")
    assert api.get("/v1/experiments").json["items"] == []


@pytest.mark.parametrize(
    ("change", "place", "words"),
    [
        ({"synthetic.truth": "sine(x)"}, "synthetic.truth", "sine"),
        ({"seed": "abc"}, "seed", "integer"),
        ({"parameter": "n_neighbors", "mode": "list", "typed": "1, 50"}, "line-1", "50"),
        ({"parameter": "n_neighbors", "mode": "log", "typed": "1"}, "line-1", "2 items"),
        ({"kind": "dataset", "dataset.id": "gone", "dataset.target": "y"}, "dataset.id", "gone"),
    ],
)
def test_a_fault_stands_beside_its_field(api, change, place, words):
    assert words in text_at(api.post("/new", data=FORMULA | change), f"{place}-fault")
