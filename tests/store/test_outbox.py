from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import insert, select, update

from biasvar.store.database import now
from biasvar.store.outbox import (
    RETRY_SECONDS,
    claim_call,
    count_undelivered,
    record_delivery,
    record_failure,
)
from biasvar.store.tables import webhook_calls
from tests.store.stored import store_experiment


@pytest.fixture
def owing(database):
    """A database with one call due to the webhook `ci`."""
    call = {"experiment": store_experiment(database, "a"), "webhook": "ci", "attempts": 0}
    with database.write() as connection:
        connection.execute(insert(webhook_calls).values(**call, due_at=0))
    return database


def let_time_pass(database):
    with database.write(durable=False) as connection:
        connection.execute(update(webhook_calls).values(due_at=webhook_calls.c.due_at - 10**6))


def clock_and_due(database):
    with database.read() as connection:
        return connection.execute(select(now(), webhook_calls.c.due_at)).one()


def test_one_of_several_senders_gets_a_call(owing):
    assert claim_call(owing, "other") is None
    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(claim_call, [owing] * 4, ["ci"] * 4))
    assert [call.experiment_id for call in claims if call] == ["a"]


def test_the_call_of_a_sender_that_died_goes_to_another(owing):
    abandoned = claim_call(owing, "ci")
    let_time_pass(owing)
    record_delivery(owing, claim_call(owing, "ci"))
    record_failure(owing, abandoned, "late", retry=True)
    let_time_pass(owing)
    assert claim_call(owing, "ci") is None
    assert count_undelivered(owing) == (0, 0)


def test_failures_back_off_and_at_last_give_up(owing):
    for pause in RETRY_SECONDS:
        before, _ = clock_and_due(owing)
        record_failure(owing, claim_call(owing, "ci"), "HTTP 500", retry=True)
        after, due = clock_and_due(owing)
        assert before - 0.001 <= due - pause <= after + 0.001
        let_time_pass(owing)
    assert count_undelivered(owing) == (1, 0)
    record_failure(owing, claim_call(owing, "ci"), "HTTP 500", retry=True)
    assert count_undelivered(owing) == (0, 1)
