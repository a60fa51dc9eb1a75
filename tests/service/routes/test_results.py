import csv
import io

import pandas as pd
import pytest

from tests.service.calls import dataset_spec, finished, id_in, pointers, problem, submitted


def test_stored_results_have_the_variance_of_least_squares(api):
    results = api.get(finished(api) + "/results").json
    # σ²(d + 1)/n at the training inputs.
    expected = [0.25 * (degree + 1) / 5 for degree in range(4)]
    assert [row["variance"] for row in results["rows"]] == pytest.approx(expected, rel=1e-9)
    assert [row["params"] for row in results["rows"]] == [{"degree": d} for d in range(4)]
    assert (results["method"], results["partial"]) == ("exact", False)


def test_results_are_a_conflict_until_the_experiment_is_final(api):
    address = submitted(api)
    for path in (f"{address}/results", f"{address}/results/0"):
        assert "queued" in problem(api.get(path), 409, "conflict")["detail"]
    problem(api.get(f"/v1/comparisons?experiments={id_in(address)}"), 409, "conflict")


def test_the_csv_holds_the_same_figures_as_the_json(sqlite_api):
    address = finished(sqlite_api) + "/results"
    response = sqlite_api.get(address + "?format=csv")
    assert response.content_type == "text/csv; charset=utf-8"
    errors = [float(record["error"]) for record in csv.DictReader(io.StringIO(response.text))]
    assert errors == [row["error"] for row in sqlite_api.get(address).json["rows"]]


def test_a_rows_detail_averages_to_its_figures(api):
    address = finished(api) + "/results"
    detail = api.get(address + "/2").json
    assert detail["params"] == {"degree": 2}
    mean = sum(point["weight"] * point["variance"] for point in detail["points"])
    assert mean == pytest.approx(0.25 * 3 / 5)
    for index in ("4", "-1", "x", "9" * 12, "9" * 5000):
        problem(api.get(f"{address}/{index}"), 404, "not_found")


def test_csv_pages_of_rows_are_linked(sqlite_api):
    finished(sqlite_api, tags={"a": "b c&d"})
    first = sqlite_api.get("/v1/results?format=csv&limit=3&sort=-variance&tag=a:b+c%26d")
    second = sqlite_api.get(first.headers["Link"].removeprefix("<").removesuffix('>; rel="next"'))
    degrees = [pd.read_csv(io.StringIO(page.text))["degree"].tolist() for page in (first, second)]
    assert degrees == [[3, 2, 1], [0]]
    assert "Link" not in second.headers


def test_a_comparison_puts_the_better_experiment_first(api):
    constant, line = (id_in(finished(api, dataset_spec(api, n))) for n in ("constant", "linear"))
    comparison = api.get(f"/v1/comparisons?experiments={constant},{line}").json
    assert (comparison["by"], comparison["best"]) == ("cv_error", line)
    assert [item["experiment"] for item in comparison["items"]] == [line, constant]
    assert comparison["items"][1]["paired"]
    as_csv = api.get(f"/v1/comparisons?experiments={constant},{line}&format=csv").text
    assert pd.read_csv(io.StringIO(as_csv), dtype=str)["experiment"].tolist() == [line, constant]


def test_a_comparison_refuses_what_is_unlike_unfinished_or_unknown(sqlite_api):
    api = sqlite_api
    of_y, of_x = (id_in(finished(api, dataset_spec(api, target=t))) for t in "yx")
    cancelled = api.post(submitted(api, dataset_spec(api)) + "/cancel").json["id"]
    compare = f"/v1/comparisons?experiments={of_y},"
    problem(api.get(compare + of_x), 422, "not_comparable")
    assert "cancelled" in problem(api.get(compare + cancelled), 422, "not_comparable")["detail"]
    problem(api.get(compare + "unknown"), 404, "not_found")
    assert pointers(problem(api.get("/v1/comparisons"), 422, "invalid_parameter")) == [
        "/experiments"
    ]
