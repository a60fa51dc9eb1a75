import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from biasvar_service.parameters import LONGEST_WAIT_SECONDS, wait_seconds
from biasvar_service.waiting import WaitingRoom
from tests.service.calls import id_in, problem, submitted
from tests.working import drain

FOR_EVER = 3600


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("wait=10", 10),
        ('respond-async, WAIT = "0.5"; x=1', 0.5),
        ("wait=" + "9" * 5000, LONGEST_WAIT_SECONDS),
        ("wait=-1", 0),
        ("wait=soon", 0),
        ("", 0),
    ],
)
def test_prefer_is_read_as_rfc_7240_says(sqlite_api, header, seconds):
    with sqlite_api.application.test_request_context(headers={"Prefer": header}):
        assert wait_seconds() == seconds


def test_a_wait_ends_when_its_time_is_up_or_there_is_nothing_to_wait_for(api):
    assert api.get(submitted(api), headers={"Prefer": "wait=0.01"}).json["status"] == "queued"
    problem(api.get("/v1/experiments/none", headers={"Prefer": "wait=300"}), 404, "not_found")


def test_a_waiter_is_answered_when_final_and_one_without_a_seat_at_once(api, database):
    experiment_id, room = id_in(submitted(api)), WaitingRoom(database, seats=1)
    seated = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(room.wait, experiment_id, FOR_EVER, seated.set)
        seated.wait()
        unseated = room.wait(experiment_id, FOR_EVER, lambda: pytest.fail("it waited"))
        drain(database)
    assert (unseated.status, waiter.result().status) == ("queued", "succeeded")


def test_a_client_that_has_left_is_not_waited_for(sqlite_api):
    left = {"waitress.client_disconnected": lambda: True}
    response = sqlite_api.get(
        submitted(sqlite_api), headers={"Prefer": "wait=300"}, environ_overrides=left
    )
    assert response.json["status"] == "queued"
