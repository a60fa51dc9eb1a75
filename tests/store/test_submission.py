import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from biasvar.core.errors import SpecError
from biasvar.core.limits import Limits
from biasvar.core.spec_parsing import parse_spec
from biasvar.store import submission
from biasvar.store.submission import IdempotencyError, QueueFullError, submit
from biasvar.store.tables import experiments
from tests.working import SMALL_SPEC, drain

SPEC = parse_spec(SMALL_SPEC)
OTHER_SPEC = parse_spec(SMALL_SPEC | {"seed": 1})


def stored(database):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(experiments))


def submit_at_once(database, broker, specs, monkeypatch):
    """Submit under one key, with every request past the look-up before any of them writes."""
    barrier, plan_for = threading.Barrier(len(specs)), submission.plan_for

    def plan_together(*arguments):
        barrier.wait()
        return plan_for(*arguments)

    monkeypatch.setattr(submission, "plan_for", plan_together)
    with ThreadPoolExecutor(len(specs)) as pool:
        return [pool.submit(submit, database, broker, spec, "key") for spec in specs]


def test_a_key_sent_again_gives_the_first_experiment(database, broker):
    first = submit(database, broker, SPEC, "any\0text")
    assert submit(database, broker, SPEC, "any\0text") == first
    assert submit(database, broker, SPEC, "another") != first
    assert submit(database, broker, SPEC) != submit(database, broker, SPEC)


def test_a_key_sent_with_another_spec_is_refused(database, broker):
    first = submit(database, broker, SPEC, "key")
    with pytest.raises(IdempotencyError, match=first):
        submit(database, broker, OTHER_SPEC, "key")


def test_one_key_sent_many_times_at_once_makes_one_experiment(database, broker, monkeypatch):
    answers = submit_at_once(database, broker, [SPEC] * 4, monkeypatch)
    assert len({answer.result() for answer in answers}) == stored(database) == 1


def test_of_two_specs_sent_at_once_with_one_key_one_is_refused(database, broker, monkeypatch):
    answers = submit_at_once(database, broker, [SPEC, OTHER_SPEC], monkeypatch)
    assert {type(answer.exception()) for answer in answers} == {type(None), IdempotencyError}


def test_a_full_queue_refuses_new_work_until_some_has_finished(database, broker):
    limits = Limits(queued_experiments=2)
    database.settings = database.settings.model_copy(update={"limits": limits})
    first = submit(database, broker, SPEC, "key")
    submit(database, broker, SPEC)
    with pytest.raises(QueueFullError, match="BIASVAR_MAX_QUEUED_EXPERIMENTS"):
        submit(database, broker, SPEC)
    assert submit(database, broker, SPEC, "key") == first
    drain(database)
    submit(database, broker, SPEC)
    assert stored(database) == 3


def test_a_spec_that_cannot_run_stores_nothing(database, broker):
    data = {"kind": "dataset", "id": "unknown", "target": "y"}
    with pytest.raises(SpecError, match="/data/id"):
        submit(database, broker, parse_spec(SMALL_SPEC | {"data": data}))
    assert stored(database) == 0
