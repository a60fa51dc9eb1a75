import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.calls import (
    SPEC,
    app_on,
    configured,
    finished,
    id_in,
    pointers,
    problem,
    submitted,
)
from tests.working import drain


def test_an_experiment_goes_from_queued_to_succeeded(api, database):
    response = api.post("/v1/experiments", json=SPEC | {"name": "σ", "tags": {"a": "b"}})
    queued = response.json
    assert (response.status_code, response.location) == (202, f"/v1/experiments/{queued['id']}")
    assert (queued["status"], queued["name"], queued["tags"]) == ("queued", "σ", {"a": "b"})
    assert queued["spec"]["loss"] == "squared"
    assert "worker" in queued["waiting_for"]
    drain(database)
    final = api.get(response.location).json
    assert final["status"] == "succeeded"
    assert final["progress"]["done"] == final["progress"]["total"] > 0
    assert final["finished_at"].endswith("Z")


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "text/plain", None])
def test_a_spec_is_read_under_any_content_type(sqlite_api, kind):
    response = sqlite_api.post("/v1/experiments", data=json.dumps(SPEC), content_type=kind)
    assert response.status_code == 202


@pytest.mark.parametrize(
    ("change", "code", "pointer"),
    [
        ({"replicatons": 5}, "invalid_spec", "/replicatons"),
        ({"estimator": {"name": "ridg"}}, "invalid_spec", "/estimator/name"),
        ({"data": {"kind": "dataset", "id": "none", "target": "y"}}, "invalid_spec", "/data/id"),
        ({"webhooks": ["unknown"]}, "invalid_spec", "/webhooks/0"),
        ({"method": "simulate", "replications": 10**8}, "limit_exceeded", "/replications"),
    ],
)
@pytest.mark.parametrize("query", ["", "?dry_run=true"])
def test_a_spec_that_cannot_run_is_refused_at_submission(sqlite_api, query, change, code, pointer):
    response = sqlite_api.post("/v1/experiments" + query, json=SPEC | change)
    assert pointers(problem(response, 422, code)) == [pointer]
    assert sqlite_api.get("/v1/experiments").json["items"] == []


def test_a_dry_run_estimates_and_queues_nothing(sqlite_api):
    response = sqlite_api.post("/v1/experiments?dry_run=true", json=SPEC)
    assert response.status_code == 200
    assert response.json["spec"]["data"]["design"] == "fixed"
    assert response.json["estimated_seconds"] > 0
    assert response.json["estimated_memory_bytes"] > 0
    assert sqlite_api.get("/v1/experiments").json["items"] == []


def test_requests_that_share_an_idempotency_key_make_one_experiment(api):
    def send(spec):
        client = api.application.test_client()
        return client.post("/v1/experiments", json=spec, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(4) as pool:
        assert len({response.json["id"] for response in pool.map(send, [SPEC] * 4)}) == 1
    problem(send(SPEC | {"seed": 1}), 409, "idempotency_key_reused")
    assert len(api.get("/v1/experiments").json["items"]) == 1


@pytest.mark.parametrize("key", ["", "k" * 256, "é"])
def test_a_malformed_idempotency_key_is_refused(sqlite_api, key):
    response = sqlite_api.post("/v1/experiments", json=SPEC, headers={"Idempotency-Key": key})
    assert pointers(problem(response, 422, "invalid_parameter")) == ["/Idempotency-Key"]


def test_a_full_queue_says_when_to_try_again(sqlite_database):
    with configured(sqlite_database, {"queued_experiments": 1}) as database:
        api = app_on(database).test_client()
        submitted(api)
        response = api.post("/v1/experiments", json=SPEC)
        assert "BIASVAR_MAX_QUEUED_EXPERIMENTS" in problem(response, 429, "queue_full")["detail"]
        assert int(response.headers["Retry-After"]) > 0
        drain(database)
        submitted(api)


def test_a_cancelled_experiment_serves_partial_results(api):
    address = submitted(api)
    assert api.post(address + "/cancel").json["status"] == "cancelled"
    assert api.get(address + "/results").json["partial"] is True


def test_cancelling_leaves_a_final_experiment_as_it_is(sqlite_api):
    address = finished(sqlite_api)
    assert sqlite_api.post(address + "/cancel").json["status"] == "succeeded"


def test_an_edit_changes_only_the_keys_that_it_gives(api):
    address = submitted(api, name="old", tags={"a": "1"}, note="kept")
    edited = api.patch(address, json={"name": "NEW", "tags": {"b": "2"}}).json
    assert (edited["name"], edited["tags"], edited["note"]) == ("NEW", {"b": "2"}, "kept")
    assert edited["spec"]["name"] == "old"
    assert api.get("/v1/experiments?name=new&tag=b:2").json["items"] == [edited]
    assert api.get("/v1/experiments?tag=a").json["items"] == []
    assert api.patch(address, json={}).json == edited
    cleared = api.patch(address, json={"name": None, "tags": {}}).json
    assert (cleared["name"], cleared["tags"]) == (None, {})
    problem(api.patch(address, json={"seed": 1}), 422, "invalid_spec")


def test_a_rerun_is_a_new_experiment_with_the_same_figures_and_the_present_labels(api, database):
    first = finished(api, method="simulate", replications=5, seed=3)
    api.patch(first, json={"name": "renamed"})
    again = api.post(first + "/rerun")
    assert (again.status_code, again.json["name"]) == (202, "renamed")
    assert again.location != first
    drain(database)
    rows = [api.get(address + "/results").json["rows"] for address in (first, again.location)]
    assert rows[0] == rows[1]


@pytest.mark.parametrize("make", [submitted, finished])
def test_a_deleted_experiment_is_gone_with_its_rows(api, database, make):
    kept, address = finished(api), make(api)
    assert api.delete(address).status_code == 204
    drain(database)
    problem(api.get(address), 404, "not_found")
    problem(api.delete(address), 404, "not_found")
    assert {row["experiment"] for row in api.get("/v1/results").json["items"]} == {id_in(kept)}


def test_an_example_can_be_submitted_by_name_or_as_listed(sqlite_api):
    listed = {item["name"]: item["spec"] for item in sqlite_api.get("/v1/examples").json["items"]}
    by_name = sqlite_api.post("/v1/examples/diabetes")
    assert by_name.status_code == 202
    as_listed = sqlite_api.get(submitted(sqlite_api, listed["diabetes"]))
    assert by_name.json["spec"] == as_listed.json["spec"]
    wrong = problem(sqlite_api.post("/v1/examples/diabets"), 404, "not_found")
    assert "'diabetes'" in wrong["detail"]


def test_the_estimators_are_listed_with_their_parameters(sqlite_api):
    listed = {item["name"]: item for item in sqlite_api.get("/v1/estimators").json["items"]}
    assert "alpha" in listed["ridge"]["params"]
    assert "squared" in listed["ridge"]["losses"]
