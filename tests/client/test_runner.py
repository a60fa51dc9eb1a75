import _thread
import os
import threading

import numpy as np
import psutil
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from threadpoolctl import threadpool_info, threadpool_limits

import biasvar
from biasvar.client import runner
from biasvar.client.local import LocalLimits
from biasvar.client.plan_process import PlanProcess
from biasvar.core.compute import compute_shard
from biasvar.core.limits import Limits
from biasvar.core.merge import merge
from tests.client.samples import POLYNOMIALS
from tests.running import partials_of, plan_of, synthetic
from tests.servers import is_running, wait_until

SHARDED = synthetic("ridge", {"alpha": [0.1, 1.0]}, replications=600)
X = np.arange(40.0).reshape(20, 2)


def mean_model(on_fit):
    """A regressor whose class has no importable name, and which calls `on_fit` in each fit."""

    class Mean(RegressorMixin, BaseEstimator):
        def fit(self, x, y):
            on_fit()
            self.mean_ = y.mean()
            return self

        def predict(self, x):
            return np.full(len(x), self.mean_)

    return Mean()


@pytest.fixture
def processes_at_once(monkeypatch):
    """Each thread but the first waits for its process, so that the process surely computes."""
    start, work = runner._Lanes._start_processes, runner._Lanes._work
    computed = threading.Event()

    def enter(lanes):
        start(lanes)
        for lane in range(lanes._count):
            threading.Thread(target=run_lane, args=[lanes, lane], daemon=True).start()
        return lanes

    def run_lane(lanes, lane):
        if lanes._processes:
            wait_until(computed.is_set if lane == 0 else lambda: lanes._processes[lane].is_ready)
        work(lanes, lane)

    def compute(process, index, compute=PlanProcess.compute):
        computed.set()
        return compute(process, index)

    monkeypatch.setattr(runner._Lanes, "__enter__", enter)
    monkeypatch.setattr(PlanProcess, "compute", compute)


@pytest.mark.parametrize("cores", [1, 3])
def test_the_figures_do_not_depend_on_the_cores(cores):
    plan = plan_of(SHARDED)
    assert len(plan.shards) > 1
    assert biasvar.run(SHARDED, cores=cores).rows == merge(plan, partials_of(plan)).results.rows


def test_a_tolerance_ends_the_run_at_a_round():
    results = biasvar.run({**SHARDED, "tolerance": 0.5})
    assert (results.replications, results.partial) == (25, False)


def test_ctrl_c_keeps_the_finished_shards(monkeypatch):
    plan = plan_of(SHARDED)

    def interrupt_the_second(plan, index, on_progress):
        def is_stopped():
            on_progress(0)  # Raises once the run has been stopped.

        if index == 1:
            wait_until(lambda: stored)
            _thread.interrupt_main()
            wait_until(is_stopped)
        return compute_shard(plan, index)

    stored, add = [], runner._Partials.add
    monkeypatch.setattr(runner._Partials, "add", lambda *given: stored.append(add(*given)))
    monkeypatch.setattr(runner, "compute_shard", interrupt_the_second)
    with pytest.warns(UserWarning, match="interrupted"):
        results = biasvar.run(SHARDED, cores=1)
    assert results.partial
    assert results.rows == merge(plan, {0: compute_shard(plan, 0)}, partial=True).results.rows


def test_even_a_few_fits_of_an_unknown_object_run_side_by_side():
    threads = set()

    def meet_another():
        threads.add(threading.get_ident())
        wait_until(lambda: len(threads) == 2, "a second thread")

    results = biasvar.decompose(mean_model(meet_another), X, X[:, 0], method="cv", cv=3, cores=2)
    assert (len(threads), results.best.failure) == (2, None)


def test_fits_have_one_thread_each_and_the_callers_limit_comes_back():
    def limits():
        return {library["num_threads"] for library in threadpool_info()}

    seen = set()
    with threadpool_limits(2):
        before = limits()
        biasvar.decompose(mean_model(lambda: seen.update(limits())), X, X[:, 0], method="cv", cv=2)
        assert (seen, limits()) == ({1}, before)


@pytest.mark.usefixtures("processes_at_once")
def test_a_process_runs_a_class_without_a_name_to_the_same_figures_and_then_ends(tmp_path):
    model = mean_model(lambda: (tmp_path / str(os.getpid())).touch())
    options = {"replications": 200, "method": "bootstrap"}
    results = biasvar.decompose(model, X, X[:, 0], cores=2, **options)
    (child,) = {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
    assert not (psutil.pid_exists(child) and is_running(psutil.Process(child)))
    assert results.rows == biasvar.decompose(model, X, X[:, 0], cores=1, **options).rows


@pytest.mark.usefixtures("processes_at_once")
def test_a_process_that_dies_fails_the_run_with_a_reason():
    parent = os.getpid()
    model = mean_model(lambda: os.getpid() == parent or os._exit(1))
    with pytest.raises(biasvar.RunError, match="process died"):
        biasvar.decompose(model, X, X[:, 0], cores=2, replications=200)


@pytest.mark.usefixtures("processes_at_once")
def test_threads_finish_a_job_that_cannot_be_pickled():
    lock = threading.Lock()
    results = biasvar.decompose(mean_model(lambda: lock.locked()), X, X[:, 0], cores=2)
    assert results.best.variance > 0


def test_a_servers_default_limits_do_not_bind_here_but_a_set_one_does(monkeypatch):
    many = {**SHARDED, "replications": Limits().replications + 1}
    assert plan_of(many, LocalLimits.from_environment()).spec.replications == many["replications"]
    monkeypatch.setenv("BIASVAR_MAX_GRID_POINTS", "2")
    with pytest.raises(biasvar.LimitError, match="BIASVAR_MAX_GRID_POINTS"):
        biasvar.run(POLYNOMIALS)
