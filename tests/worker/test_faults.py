"""Real processes under real faults. Tests share a deployment, and each leaves it repaired."""

import signal
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import select

from biasvar.store.tables import experiments, leases
from tests.deployments import Cluster, Embedded
from tests.fixtures import running
from tests.servers import is_running, wait_until
from tests.working import SMALL_SPEC, undisturbed_rows

# So many attempts that a lease lost to a busy machine fails nothing.
SETTINGS = {"lease_seconds": 2, "shard_attempts": 50}


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    yield from running(lambda: Embedded(tmp_path_factory.mktemp("embedded"), **SETTINGS))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    yield from running(lambda: Cluster(tmp_path_factory.mktemp("cluster"), **SETTINGS))


@pytest.fixture(params=["embedded", "cluster"])
def service(request):
    deployment = request.getfixturevalue(request.param)
    deployment.wait_until_ready()
    return deployment


def stalled(service, job):
    """Submit a job that finishes three shards and then has both processes stuck in a fit."""
    experiment_id = service.submit(job.spec)
    wait_until(lambda: len(job.fits()) >= 5, "two stuck fits")
    wait_until(lambda: service.experiment(experiment_id)["progress"]["done"] == 3, "three shards")
    return experiment_id


def lease_lengths(service, experiment_id):
    """The seconds from each claim on the experiment to the present end of its lease."""
    query = select(leases.c.expires_at - leases.c.started_at).where(
        leases.c.experiment == experiments.c.number, experiments.c.id == experiment_id
    )
    with closing(service.database()) as database, database.read() as connection:
        return connection.scalars(query).all()


def refused_commits(service):
    sources = [(event["logger"], event["level"]) for event in service.events()]
    return sources.count(("biasvar_worker.runner", "warning"))


def assert_ends_as_if_undisturbed(service, job, experiment_id):
    assert service.final(experiment_id)["status"] == "succeeded"
    fits = job.fits()
    assert [Counter(fits)[seed] for seed in fits[:3]] == [1, 1, 1]
    assert service.results(experiment_id)["rows"] == undisturbed_rows(job.spec)


def assert_still_works(service):
    assert service.final(service.submit(SMALL_SPEC))["status"] == "succeeded"


@pytest.mark.parametrize(
    ("service", "fault"),
    [("embedded", fault) for fault in Embedded.FAULTS if fault != "frozen_worker"]
    + [("cluster", fault) for fault in Cluster.FAULTS if fault != "frozen_worker"],
    indirect=["service"],
)
def test_a_fault_changes_no_figure_and_repeats_no_finished_shard(service, fault, script):
    job = script(after=3)
    experiment_id = stalled(service, job)
    refusals = refused_commits(service)
    with getattr(service, fault)():
        job.open_gate()
        if isinstance(service, Cluster) and fault in ("crashed_postgresql", "full_disk"):
            wait_until(lambda: refused_commits(service) > refusals, "a refused commit")
    assert_ends_as_if_undisturbed(service, job, experiment_id)


def test_a_worker_frozen_past_its_lease_is_replaced_and_then_ignored(cluster, script):
    cluster.wait_until_ready()
    job = script(after=3)
    experiment_id = stalled(cluster, job)
    with cluster.frozen_worker():
        job.open_gate()
        finished = cluster.final(experiment_id)
        assert len(lease_lengths(cluster, experiment_id)) == 1
    wait_until(lambda: not lease_lengths(cluster, experiment_id), "the worker to let go")
    assert cluster.experiment(experiment_id) == finished
    assert_ends_as_if_undisturbed(cluster, job, experiment_id)


def test_an_experiment_accepted_while_redis_is_down_runs_when_it_is_back(cluster):
    cluster.wait_until_ready()
    with cluster.killed_redis():
        experiment_id = cluster.submit(SMALL_SPEC)
        assert "broker" in cluster.http.get("/readyz").json()["detail"]
    assert cluster.final(experiment_id)["status"] == "succeeded"


def test_a_full_disk_refuses_submissions_until_there_is_room(service):
    with service.full_disk():
        refusal = service.http.post("/v1/experiments", json=SMALL_SPEC)
    assert (refusal.status_code, refusal.json()["code"]) == (503, "unavailable")
    service.wait_until_ready()
    assert_still_works(service)


def test_killing_every_idle_child_process_stops_nothing(embedded):
    embedded.wait_until_ready()
    assert_still_works(embedded)
    for process in embedded.api.process.children():
        process.kill()
    assert_still_works(embedded)


def test_cancelling_frees_workers_from_a_native_fit_and_keeps_what_was_finished(service, script):
    experiment_id = stalled(service, script(after=3, trouble="hang"))
    cancelled = service.http.post(f"/v1/experiments/{experiment_id}/cancel").json()
    results = service.results(experiment_id)
    assert cancelled["status"] == "cancelled"
    assert (results["partial"], results["replications"]) == (True, 3)
    assert_still_works(service)


def test_a_fit_that_holds_the_interpreter_keeps_its_lease(embedded, script):
    embedded.wait_until_ready()
    experiment_id = stalled(embedded, script(after=3, trouble="hang"))
    renewed = 2 * SETTINGS["lease_seconds"]
    wait_until(lambda: sum(s > renewed for s in lease_lengths(embedded, experiment_id)) == 2)
    embedded.http.delete(f"/v1/experiments/{experiment_id}").raise_for_status()
    assert_still_works(embedded)


def test_no_process_outlives_a_killed_parent(service, script):
    job = script(after=3, trouble="hang")
    experiment_id = stalled(service, job)
    worker = service.workers[0]
    children = worker.process.children(recursive=True)
    worker.kill()
    assert children
    wait_until(lambda: not any(map(is_running, children)), "the children to die")
    job.open_gate()
    worker.start()
    service.experiment(experiment_id)
    service.http.post(f"/v1/experiments/{experiment_id}/cancel").raise_for_status()


@pytest.mark.parametrize(
    ("service", "stop"),
    [
        ("embedded", lambda command: command.signal_all(signal.SIGINT)),
        ("cluster", lambda command: command.process.terminate()),
    ],
    ids=["ctrl-c", "sigterm"],
    indirect=["service"],
)
def test_a_signal_stops_cleanly_in_the_middle_of_a_fit(service, stop, script):
    job = script(after=3, trouble="hang")
    experiment_id = stalled(service, job)
    for command in service.commands:
        children = command.process.children(recursive=True)
        said_before = len(command.output)
        stop(command)
        assert command.process.wait(120) == 0
        wait_until(lambda children=children: not any(map(is_running, children)))
        assert all(line.startswith("{") for line in command.output[said_before:].splitlines())
    job.open_gate()
    for command in service.commands:
        command.start()
    assert_ends_as_if_undisturbed(service, job, experiment_id)


def test_logs_name_experiments_and_hold_no_passwords_or_data(cluster, script):
    cluster.wait_until_ready()
    experiment_id = cluster.submit(script(trouble="raise").spec)
    cluster.final(experiment_id)
    with cluster.killed_redis(), cluster.crashed_postgresql():
        said = len(cluster.events())
        cluster.http.get("/readyz")
        wait_until(lambda: len(cluster.events()) > said + 3)
    assert experiment_id in {event["experiment"] for event in cluster.events("experiment final")}
    assert "secret" not in "".join(command.output for command in cluster.commands)


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_memory_bytes": 2**29, "max_shard_seconds": 8, "shard_attempts": 2}
    yield from running(lambda: Embedded(tmp_path_factory.mktemp("strict"), **limits))


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ("allocate", "BIASVAR_MAX_MEMORY_BYTES"),
        ("hang", "BIASVAR_MAX_SHARD_SECONDS"),
        ("die", "died in each of 2 attempts"),
    ],
)
def test_a_shard_past_a_limit_fails_its_own_experiment_and_no_other(
    strict, script, trouble, reason
):
    strict.wait_until_ready()
    failing = strict.submit(script(4, trouble=trouble, after=3, seconds=2.0).spec)
    other = strict.submit(script(seconds=2.0).open_gate().spec)
    failed = strict.final(failing)
    assert failed["status"] == "failed"
    assert reason in failed["failure"]
    assert strict.results(failing)["partial"]
    assert strict.final(other)["status"] == "succeeded"
