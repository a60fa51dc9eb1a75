import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import event, func, select, update

from biasvar.core.compute import compute_shard
from biasvar.core.errors import ConflictError, NotFoundError
from biasvar.core.spec_parsing import parse_spec
from biasvar.store import leases, merging, queue, tables
from biasvar.store.activity import queue_statistics
from biasvar.store.editing import delete_experiment
from biasvar.store.experiment_queries import get_experiment
from biasvar.store.queue import MERGE, Holder, StaleClaimError, claim_next
from biasvar.store.result_queries import get_results
from biasvar.store.submission import submit
from biasvar_worker import runner as runner_module
from tests.working import SMALL_SPEC, drain, runner, undisturbed_rows

A, B = Holder("a", 1), Holder("b", 1)


@pytest.fixture
def send(database, broker):
    return lambda spec: submit(database, broker, parse_spec(spec))


def commit(database, claim, seconds=1.0):
    partial = compute_shard(merging.rebuild_plan(database, claim), claim.position)
    return queue.commit_shard(database, claim, partial, seconds)


def expire_leases(database):
    with database.write() as connection:
        connection.execute(update(tables.leases).values(expires_at=0))
    leases.sweep(database)


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def statistics(database):
    with database.read() as connection:
        return queue_statistics(connection)


def rows(database, experiment_id):
    return get_results(database, experiment_id).model_dump(mode="json")["rows"]


def test_stored_results_are_those_of_the_engine_alone(database, send, script):
    specs = [SMALL_SPEC, script().open_gate().spec]
    ids = [send(spec) for spec in specs]
    drain(database)
    assert [rows(database, id_) for id_ in ids] == [undisturbed_rows(spec) for spec in specs]
    for experiment in (get_experiment(database, id_) for id_ in ids):
        assert experiment.status == "succeeded"
        assert experiment.progress.done == experiment.progress.total > 0


def test_a_final_experiment_leaves_nothing_in_the_queue(database, send, script):
    send(script().open_gate().spec)
    drain(database)
    assert [count(database, t) for t in (tables.queue, tables.shards, tables.leases)] == [0, 0, 0]


def test_workers_that_race_compute_each_shard_once_and_finish_once(database, send, script):
    jobs = [script(12).open_gate() for _ in range(3)]
    for job in jobs:
        send(job.spec | {"webhooks": ["ci", "chat"]})

    def work(pid):
        own = runner(database, pid)
        while own.run_next():
            pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert [(len(job.fits()), len(set(job.fits()))) for job in jobs] == [(12, 12)] * 3
    assert statistics(database).finished == {"succeeded": 3, "failed": 0, "cancelled": 0}
    assert statistics(database).shard_seconds[-1][1] == 36
    assert count(database, tables.webhook_calls) == 6


def test_a_commit_with_a_stale_attempt_is_refused(database, send, script):
    send(script().open_gate().spec)
    slow = claim_next(database, A)
    expire_leases(database)
    successor = claim_next(database, B)
    assert (successor.position, successor.attempt) == (slow.position, slow.attempt + 1)
    with pytest.raises(StaleClaimError):
        commit(database, slow)
    commit(database, successor)
    with pytest.raises(StaleClaimError):
        commit(database, successor)


def test_a_heartbeat_renews_only_the_leases_of_live_processes(database, send, script):
    send(script().spec)
    living, dead = claim_next(database, Holder("a", 1)), claim_next(database, Holder("a", 2))
    with database.write() as connection:
        connection.execute(update(tables.leases).values(expires_at=0))
    leases.heartbeat(database, "a", [living.holder.pid])
    leases.sweep(database)
    assert claim_next(database, B).position == dead.position
    assert statistics(database).lost_shards == 1


def test_a_worker_that_resigns_gives_its_shards_back_without_blame(database, send, script):
    send(script().spec)
    leases.heartbeat(database, "a", [1])
    given_back = claim_next(database, A)
    leases.resign(database, "a")
    leases.sweep(database)
    assert claim_next(database, B).position == given_back.position
    assert (statistics(database).lost_shards, statistics(database).workers) == (0, 0)


def test_a_merge_whose_worker_dies_is_done_by_another_from_the_same_shards(database, send, script):
    job = script(2).open_gate()
    experiment_id = send(job.spec)
    first, second = claim_next(database, A), claim_next(database, B)
    assert commit(database, second) is None
    assert commit(database, first).position == MERGE
    expire_leases(database)
    drain(database)
    assert len(job.fits()) == 2
    assert rows(database, experiment_id) == undisturbed_rows(job.spec)


def test_a_shard_lost_too_often_fails_its_experiment_and_keeps_the_rest(database, send, script):
    experiment_id = send(script().open_gate().spec)
    for _ in range(3):
        runner(database).run_next()
    for _ in range(database.settings.shard_attempts):
        claim_next(database, A)
        expire_leases(database)
    drain(database)
    assert "died in each of 5 attempts" in get_experiment(database, experiment_id).failure
    assert get_results(database, experiment_id).replications == 3


def test_an_experiment_whose_every_merge_dies_still_ends(database, send, script):
    experiment_id = send(script(2).open_gate().spec)
    commit(database, claim_next(database, A))
    commit(database, claim_next(database, A))
    expire_leases(database)
    while claim_next(database, A):
        expire_leases(database)
    assert get_experiment(database, experiment_id).status == "failed"
    with pytest.raises(ConflictError):
        get_results(database, experiment_id)


def test_running_out_of_memory_fails_only_that_experiment(database, send, script):
    failing, other = send(script(trouble="exhaust", after=3).spec), send(SMALL_SPEC)
    drain(database)
    results = get_results(database, failing)
    assert "out of memory" in get_experiment(database, failing).failure
    assert (results.partial, results.replications) == (True, 3)
    assert get_experiment(database, other).status == "succeeded"


@pytest.mark.parametrize("seconds", [1e-6, 10.0], ids=["one shard", "many shards"])
def test_an_experiment_fails_when_every_grid_point_does(database, send, script, seconds):
    experiment_id = send(script(trouble="raise", seconds=seconds).spec)
    drain(database)
    assert get_experiment(database, experiment_id).status == "failed"
    assert "secret data" in get_results(database, experiment_id).rows[0].failure


def test_a_shard_that_does_not_fit_on_the_disk_is_kept_until_it_does(
    sqlite_database, broker, script, monkeypatch
):
    job, pauses = script().open_gate(), []
    experiment_id = submit(sqlite_database, broker, parse_spec(job.spec))

    @event.listens_for(sqlite_database.engine, "checkout")
    def limit_size(connection, *_):
        connection.execute(f"PRAGMA max_page_count={10**6 if len(pauses) >= 2 else 1}")

    # The runner's own clock alone, since other threads in this process sleep too.
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=pauses.append)
    monkeypatch.setattr(runner_module, "time", clock)
    drain(sqlite_database)
    assert (len(pauses), len(job.fits())) == (2, 8)
    assert rows(sqlite_database, experiment_id) == undisturbed_rows(job.spec)


def test_a_bug_fails_the_experiment_without_quoting_data(database, send, monkeypatch):
    monkeypatch.setattr(runner_module, "compute_shard", lambda *_: float("a cell"))
    experiment_id = send(SMALL_SPEC)
    drain(database)
    failure = get_experiment(database, experiment_id).failure
    assert "ValueError" in failure
    assert "cell" not in failure


def test_an_experiment_that_this_version_would_cut_otherwise_fails(database, send):
    experiment_id = send(SMALL_SPEC)
    with database.write() as connection:
        connection.execute(update(tables.queue).values(fingerprint="of another version"))
    drain(database)
    assert "another version" in get_experiment(database, experiment_id).failure


def test_a_plan_is_built_once_and_let_go_after_its_experiment(database, send, script, monkeypatch):
    built, rebuild_plan = [], merging.rebuild_plan

    def watched(*arguments):
        plan = rebuild_plan(*arguments)
        built.append(weakref.ref(plan))
        return plan

    monkeypatch.setattr(merging, "rebuild_plan", watched)
    work = runner(database)
    for spec in (script().open_gate().spec, SMALL_SPEC):
        send(spec)
        while work.run_next():
            pass
    assert [plan() for plan in built] == [None, None]


def test_a_small_experiment_goes_before_the_rest_of_a_large_one(database, send, script):
    send(script().spec)
    claim_next(database, A)
    small = send(SMALL_SPEC)
    assert claim_next(database, B).experiment_id == small


def test_a_stream_of_small_experiments_does_not_starve_a_large_one(
    database, send, script, monkeypatch
):
    monkeypatch.setattr(runner_module, "PATIENCE_SECONDS", 1e-9)
    large = send(script(3).open_gate().spec)
    small = [send(SMALL_SPEC) for _ in range(6)]
    work = runner(database)
    for _ in range(6):
        work.run_next()
    assert get_experiment(database, large).status == "succeeded"
    assert [get_experiment(database, id_).status for id_ in small].count("succeeded") == 3


@pytest.mark.parametrize(("tolerance", "stops_early"), [(10.0, True), (1e-9, False)])
def test_later_rounds_run_only_while_the_tolerance_is_unmet(
    database, send, script, tolerance, stops_early
):
    job = script(400, tolerance, seconds=0.05).open_gate()
    experiment_id = send(job.spec)
    drain(database)
    progress = get_experiment(database, experiment_id).progress
    assert (len(job.fits()) < 400) == stops_early
    assert get_results(database, experiment_id).replications == len(job.fits())
    assert progress.done == progress.total


def test_progress_moves_inside_a_shard(database, send, script):
    experiment_id = send(script(400, seconds=0.05).spec)
    queue.report_progress(database, claim_next(database, A), 2)
    experiment = get_experiment(database, experiment_id)
    assert (experiment.status, experiment.progress.done) == ("running", 2)


def test_time_left_comes_from_measured_time_and_the_processes_at_work(database, send, script):
    experiment_id = send(script(10).open_gate().spec)
    database.settings = database.settings.model_copy(update={"lease_seconds": 3600})
    leases.heartbeat(database, "a", [1])
    assert get_experiment(database, experiment_id).eta_seconds is None
    for _ in range(2):
        commit(database, claim_next(database, A), seconds=3.0)
    assert get_experiment(database, experiment_id).eta_seconds == pytest.approx(8 * 3.0, rel=0.01)
    claim_next(database, A)
    claim_next(database, B)
    assert get_experiment(database, experiment_id).eta_seconds == pytest.approx(4 * 3.0, rel=0.01)


def test_a_queued_experiment_says_when_no_worker_is_alive(database, send):
    experiment_id = send(SMALL_SPEC)
    assert "none is alive" in get_experiment(database, experiment_id).waiting_for
    leases.heartbeat(database, "a", [1])
    assert get_experiment(database, experiment_id).waiting_for is None


class TestCancelling:
    def test_serves_what_was_finished_at_once(self, database, broker, send, script):
        job = script().open_gate()
        experiment_id = send(job.spec)
        for _ in range(3):
            runner(database).run_next()
        merging.cancel(database, broker, experiment_id)
        results = get_results(database, experiment_id)
        assert get_experiment(database, experiment_id).status == "cancelled"
        assert results.partial
        three = undisturbed_rows(job.spec | {"replications": 3})
        assert results.rows[0].error == pytest.approx(three[0]["error"])

    def test_makes_running_shards_stale(self, database, broker, send, script):
        experiment_id = send(script().open_gate().spec)
        claim = claim_next(database, A)
        merging.cancel(database, broker, experiment_id)
        with database.read() as connection:
            assert [lease.is_wanted for lease in leases.leases_of(connection, "a")] == [False]
        with pytest.raises(StaleClaimError):
            queue.report_progress(database, claim, 1)
        with pytest.raises(StaleClaimError):
            commit(database, claim)

    def test_leaves_a_large_merge_to_a_worker(self, database, broker, send, script, monkeypatch):
        monkeypatch.setattr(merging, "_MOST_SHARDS_IN_A_REQUEST", 2)
        experiment_id = send(script().open_gate().spec)
        for _ in range(3):
            runner(database).run_next()
        merging.cancel(database, broker, experiment_id)
        assert get_experiment(database, experiment_id).status == "running"
        drain(database)
        assert get_experiment(database, experiment_id).status == "cancelled"
        assert get_results(database, experiment_id).replications == 3

    def test_does_not_change_a_final_experiment(self, database, broker, send):
        experiment_id = send(SMALL_SPEC)
        drain(database)
        before = get_experiment(database, experiment_id)
        merging.cancel(database, broker, experiment_id)
        assert get_experiment(database, experiment_id) == before

    def test_an_unknown_experiment_is_an_error(self, database, broker):
        with pytest.raises(NotFoundError):
            merging.cancel(database, broker, "no\0such")


def test_a_deleted_experiment_takes_no_commit(database, send, script):
    experiment_id = send(script().open_gate().spec)
    claim = claim_next(database, A)
    delete_experiment(database, experiment_id)
    with pytest.raises(StaleClaimError):
        commit(database, claim)
    assert claim_next(database, B) is None


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["claim", "claim", "commit", "commit", "expire"]), max_size=14))
def test_any_order_of_claims_commits_and_expiries_gives_the_same_figures_once(
    database, send, script, steps
):
    database.settings = database.settings.model_copy(update={"shard_attempts": 100})
    job = script(3).open_gate()
    succeeded = statistics(database).finished["succeeded"]
    experiment_id = send(job.spec)
    claims = []
    for pid, step in enumerate(steps):
        if step == "expire":
            expire_leases(database)
        elif step == "claim":
            claims.append(claim_next(database, Holder("a", pid)))
        elif claims and (claim := claims.pop(0)):
            with suppress(StaleClaimError):
                if claim.position == MERGE:
                    merging.run_merge(database, claim, merging.rebuild_plan(database, claim))
                else:
                    claims.append(commit(database, claim))
    expire_leases(database)
    drain(database)
    assert rows(database, experiment_id) == undisturbed_rows(job.spec)
    assert statistics(database).finished["succeeded"] == succeeded + 1
