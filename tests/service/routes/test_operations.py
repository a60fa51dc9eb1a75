import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.calls import SPEC, app_on, configured, finished, problem, submitted
from tests.working import drain


@pytest.fixture
def refusing_port():
    """A port that this test holds and does not listen on."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def samples(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_working_service_is_healthy_and_ready(api):
    assert api.get("/healthz").json == {"status": "ok"}
    assert api.get("/readyz").json == {"status": "ok", "workers": 0}


def test_with_the_broker_down_a_submission_is_kept(sqlite_database, refusing_port):
    with configured(sqlite_database, broker_url=f"redis://127.0.0.1:{refusing_port}") as database:
        api = app_on(database).test_client()
        assert problem(api.get("/readyz"), 503, "unavailable")["detail"] == "the broker is down"
        assert samples(api)["biasvar_broker_up",] == 0
        address = submitted(api)
        drain(database)
        assert api.get(address).json["status"] == "succeeded"


def test_with_the_database_down_requests_get_503_and_no_secret(sqlite_database, refusing_port):
    url = f"postgresql://someone:hunter2@127.0.0.1:{refusing_port}/biasvar"
    with configured(sqlite_database, database_url=url) as database:
        api = app_on(database).test_client()
        assert api.get("/healthz").status_code == 200
        assert problem(api.get("/readyz"), 503, "unavailable")["detail"] == "the database is down"
        assert samples(api)["biasvar_database_up",] == 0
        for response in (
            api.get("/v1/experiments"),
            api.get("/v1/experiments/any", headers={"Prefer": "wait=5"}),
            api.post("/v1/experiments", json=SPEC),
            app_on(database, "0.0.0.0")
            .test_client()
            .get("/metrics", headers={"Authorization": "Bearer x"}),
        ):
            detail = problem(response, 503, "unavailable")["detail"]
            assert "hunter2" not in detail
            assert str(refusing_port) not in detail
            assert int(response.headers["Retry-After"]) > 0


def test_a_database_without_tables_is_not_ready(sqlite_database, tmp_path):
    with configured(sqlite_database, database_url=f"sqlite:///{tmp_path}/empty.db") as database:
        response = app_on(database).test_client().get("/readyz")
    assert "biasvar migrate" in problem(response, 503, "unavailable")["detail"]


def test_metrics_count_what_has_happened(api):
    finished(api)
    submitted(api)
    api.get("/no/such/route")
    found = samples(api)
    assert found["biasvar_queued_experiments",] == found["biasvar_queue_depth",] == 1
    assert found["biasvar_finished_experiments_total", "succeeded"] == 1
    assert found["biasvar_shard_seconds_count",] == 1
    assert found["biasvar_live_workers",] == 0
    assert found["biasvar_http_request_seconds_count", "submit_experiment", "202"] == 2
    assert found["biasvar_http_request_seconds_count", "unknown", "404"] == 1
