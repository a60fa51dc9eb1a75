import base64
import errno
import json
import logging
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from biasvar.core.queries import ResultQuery
from biasvar.core.results import Row
from biasvar_service.responses import json_response
from tests.service.calls import SPEC, finished, pointers, problem

AWKWARD = st.sampled_from(
    ["", "%00", "a%00b", "%ED%A0%80", "%FF", "9" * 5000, "-1", "1e999", "NaN", "%25", "a:%00", "'"]
) | st.text().map(quote)


def test_the_frameworks_own_errors_are_problems(sqlite_api):
    problem(sqlite_api.get("/v1/nothing"), 404, "not_found")
    wrong_method = sqlite_api.put("/v1/experiments")
    problem(wrong_method, 405, "method_not_allowed")
    assert wrong_method.headers["Allow"] == "GET, HEAD, OPTIONS, POST"


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"{", b"\xff", b'{"seed": NaN}', b'{"name": "\\ud800"}', b'{"name": "\\u0000"}'],
)
def test_a_body_that_is_no_spec_is_invalid(sqlite_api, body):
    assert problem(sqlite_api.post("/v1/experiments", data=body), 422, "invalid_spec")["errors"]


def test_deep_nesting_names_its_limit(sqlite_api):
    response = sqlite_api.post("/v1/experiments", data="[" * 1000 + "]" * 1000)
    assert "BIASVAR_MAX_NESTING" in problem(response, 422, "limit_exceeded")["detail"]


@pytest.mark.parametrize(
    ("query", "pointer"),
    [
        ("limit=0", "/limit"),
        ("limit=1&limit=2", "/limit"),
        ("staus=queued", "/staus"),
        ("status=done", "/status"),
        ("sort=params", "/sort"),
        ("tag=a:b&tag=:b", "/tag/1"),
        ("created_after=0001-01-01T00:00:00%2B05:00", "/created_after"),
        ("created_before=2030", "/created_before"),
        ("cursor=nonsense", "/cursor"),
    ],
)
def test_a_wrong_parameter_is_named(sqlite_api, query, pointer):
    response = sqlite_api.get("/v1/results?" + query)
    assert pointers(problem(response, 422, "invalid_parameter")) == [pointer]


def test_no_id_filter_or_cursor_gives_a_server_error(api):
    finished(api)
    scalars = st.none() | st.integers() | st.floats() | st.sampled_from(["error", "\x00", 2**63])
    cursors = st.lists(scalars, max_size=4).map(
        lambda key: base64.urlsafe_b64encode(json.dumps(key).encode()).decode()
    )

    @settings(suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(list(ResultQuery.model_fields)), AWKWARD, cursors)
    def check(name, text, cursor):
        for path in (
            f"/v1/experiments/{text}/results",
            f"/v1/datasets/{text}",
            f"/v1/comparisons?experiments={text}",
            f"/v1/results?{name}={text}",
            *(f"/v1/{kind}?cursor={cursor}" for kind in ("experiments", "results", "datasets")),
        ):
            assert api.get(path).status_code < 500, path

    check()


def test_figures_that_are_not_finite_are_null():
    row = Row(index=0, params={}, error=float("inf"), variance=float("nan"))
    body = json.loads(json_response(row).data, parse_constant=pytest.fail)
    assert (body["error"], body["variance"]) == (None, None)


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (KeyError("a user's cell"), 500, "internal_error"),
        (OSError(errno.ENOSPC, "a user's cell"), 503, "unavailable"),
        (MemoryError(), 503, "unavailable"),
    ],
)
def test_a_failure_is_a_problem_that_keeps_its_cause_to_itself(sqlite_api, error, status, code):
    @sqlite_api.application.get("/failing")
    def fail():
        raise error

    assert "cell" not in problem(sqlite_api.get("/failing"), status, code)["detail"]


def test_the_log_ties_a_request_to_its_experiment(sqlite_api, caplog):
    with caplog.at_level(logging.INFO, "biasvar_service"):
        response = sqlite_api.post("/v1/experiments", json=SPEC, headers={"X-Request-Id": "mine-1"})
    record = caplog.records[-1]
    assert response.headers["X-Request-Id"] == record.request == "mine-1"
    assert (record.experiment, record.status) == (response.json["id"], 202)


def test_a_request_id_that_is_not_a_plain_word_is_replaced(sqlite_api):
    response = sqlite_api.get("/healthz", headers={"X-Request-Id": "<a b>"})
    assert response.headers["X-Request-Id"].isalnum()


def test_browsers_may_not_frame_sniff_or_keep_an_answer(sqlite_api):
    headers = sqlite_api.get("/v1/nothing").headers
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")
