import httpx
import pytest

import biasvar
from biasvar.client import connection
from tests.client.samples import POLYNOMIALS

EXPERIMENT = {
    "id": "e1",
    "name": None,
    "tags": {},
    "note": None,
    "status": "queued",
    "progress": {"done": 0, "total": 1},
    "eta_seconds": None,
    "spec": POLYNOMIALS,
    "failure": None,
    "created_at": "2025-01-01T00:00:00Z",
    "finished_at": None,
}
ACCEPTED = httpx.Response(202, json=EXPERIMENT)
LOST = httpx.ReadError("the connection was reset")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(connection, "sleep", taken.append)
    return taken


def problem(status, code, headers=None, **more):
    return httpx.Response(status, json={"code": code, "detail": "why", **more}, headers=headers)


def scripted(*answers, url="http://server.test", **options):
    """A client that gets these answers in turn, and the list of the requests that it sends."""
    requests = []

    def answer(request):
        requests.append(request)
        if isinstance(outcome := answers[len(requests) - 1], Exception):
            raise outcome
        return outcome

    return biasvar.Client(url, transport=httpx.MockTransport(answer), **options), requests


def test_a_retried_submission_keeps_its_key_and_the_next_one_has_another():
    client, requests = scripted(LOST, problem(503, "unavailable"), ACCEPTED, ACCEPTED)
    assert client.submit(POLYNOMIALS).id == "e1"
    client.submit(POLYNOMIALS)
    first, second, third, other = (request.headers["Idempotency-Key"] for request in requests)
    assert first == second == third != other


def test_retry_after_sets_the_pause(pauses):
    client, _ = scripted(problem(429, "queue_full", {"Retry-After": "7"}), ACCEPTED)
    client.submit(POLYNOMIALS)
    assert pauses == [7]


def test_a_wait_of_an_hour_is_left_to_the_caller(pauses):
    client, _ = scripted(problem(429, "queue_full", {"Retry-After": "3600"}))
    with pytest.raises(biasvar.ServerError):
        client.submit(POLYNOMIALS)
    assert pauses == []


def test_retries_back_off_and_end_with_an_error_that_holds_no_password(pauses):
    client, requests = scripted(*[LOST] * 4, url="http://me:secret@server.test", retries=3)
    with pytest.raises(biasvar.ServerError, match=r"no answer from http://server\.test"):
        client.experiment("e1")
    assert len(requests) == 4
    assert pauses == sorted(pauses)


def test_a_retried_upload_sends_the_whole_file_again(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"x,y\n1,2\n")
    stored = {"id": "d", "rows": 1, "columns": [], "preview": [], "notes": []}
    client, requests = scripted(LOST, httpx.Response(201, json=stored))
    client.upload(tmp_path / "a.csv", decimal="comma")
    assert [request.content for request in requests] == [b"x,y\n1,2\n"] * 2
    assert dict(requests[1].url.params) == {"decimal": "comma"}


def test_a_delete_whose_first_answer_was_lost_succeeds():
    client, requests = scripted(LOST, problem(404, "not_found"))
    client.delete_dataset("d")
    assert len(requests) == 2


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (401, "unauthorized", biasvar.AccessError),
        (403, "forbidden", biasvar.AccessError),
        (404, "not_found", biasvar.NotFoundError),
        (409, "idempotency_key_reused", biasvar.ConflictError),
        (413, "too_large", biasvar.TooLargeError),
        (422, "invalid_spec", biasvar.SpecError),
        (422, "limit_exceeded", biasvar.LimitError),
        (422, "invalid_data", biasvar.DataError),
        (422, "not_comparable", biasvar.NotComparableError),
        (500, "internal_error", biasvar.ServerError),
        (418, "from_a_later_version", biasvar.BiasvarError),
    ],
)
def test_a_refusal_is_raised_at_once_as_the_error_of_its_code(status, code, kind):
    client, requests = scripted(problem(status, code))
    with pytest.raises(biasvar.BiasvarError, match="why") as raised:
        client.experiment("e1")
    assert (type(raised.value), raised.value.code, len(requests)) == (kind, code, 1)


@pytest.mark.parametrize("status", [200, 302, 404])
def test_an_answer_from_another_program_is_a_server_error(status):
    client, _ = scripted(httpx.Response(status, text="<html>"))
    with pytest.raises(biasvar.ServerError, match=r"server\.test"):
        client.experiment("e1")


def test_the_address_and_token_come_from_the_environment_and_an_id_stays_an_id(monkeypatch):
    monkeypatch.setenv("BIASVAR_URL", "https://server.test/prefix/")
    monkeypatch.setenv("BIASVAR_TOKEN", "t0ken\n")
    client, requests = scripted(ACCEPTED, url=None)
    client.experiment("a/b?c")
    assert str(requests[0].url) == "https://server.test/prefix/v1/experiments/a%2Fb%3Fc"
    assert requests[0].headers["Authorization"] == "Bearer t0ken"


def test_an_address_without_a_scheme_is_refused():
    with pytest.raises(biasvar.BiasvarError, match="http://"):
        biasvar.Client("localhost:8000")


def test_pages_are_fetched_only_as_they_are_reached_and_keep_their_filters():
    pages = [{"items": [EXPERIMENT], "next_cursor": cursor} for cursor in ("next", None)]
    client, requests = scripted(*(httpx.Response(200, json=page) for page in pages))
    experiments = client.experiments(tags={"a": "1", "b": None})
    next(experiments)
    assert len(requests) == 1
    assert len(list(experiments)) == 1
    assert requests[1].url.params["cursor"] == "next"
    assert requests[1].url.params.get_list("tag") == ["a:1", "b"]
