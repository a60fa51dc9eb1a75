from concurrent.futures import ThreadPoolExecutor

import pytest

from biasvar.core.spec_parsing import parse_spec
from biasvar.store import waiting
from biasvar.store.editing import delete_experiment
from biasvar.store.experiment_queries import get_experiment
from biasvar.store.submission import submit
from biasvar.store.waiting import Watcher
from tests.servers import PATIENCE_SECONDS, wait_until
from tests.working import SMALL_SPEC, drain, runner

FOR_EVER = 2 * PATIENCE_SECONDS


@pytest.fixture
def queued(database, broker):
    return lambda: submit(database, broker, parse_spec(SMALL_SPEC))


@pytest.fixture
def waiters(database):
    """Starts a wait on a thread, and gives its future once the watcher knows of it."""
    watcher = Watcher(database)

    def start(experiment_id):
        future = pool.submit(watcher.wait, experiment_id, FOR_EVER)
        wait_until(lambda: experiment_id in watcher._waiters.copy().values())
        return future

    with ThreadPoolExecutor(2) as pool:
        yield start


def test_a_waiter_is_woken_by_the_end_of_its_own_experiment(database, queued, waiters, monkeypatch):
    monkeypatch.setattr(waiting, "_LONGEST_PAUSE", FOR_EVER)  # so that only the news can do it
    first, second = waiters(queued()), waiters(queued())
    runner(database).run_next()
    first.result(PATIENCE_SECONDS)
    assert not second.done()
    drain(database)
    second.result(PATIENCE_SECONDS)


def test_a_waiter_is_woken_when_its_experiment_is_deleted(database, queued, waiters):
    experiment_id = queued()
    waiter = waiters(experiment_id)
    delete_experiment(database, experiment_id)
    assert waiter.exception(PATIENCE_SECONDS) is None


def test_waiting_ends_when_its_time_is_up(database, queued):
    experiment_id = queued()
    Watcher(database).wait(experiment_id, 0.01)
    assert get_experiment(database, experiment_id).status == "queued"
