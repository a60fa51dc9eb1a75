"""Runs a case through the product, by default and by the bootstrap, beside its truth."""

import time
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from benchmarks.calibration.cases import Case
from benchmarks.calibration.truth import Truth, true_terms
from biasvar.core.compute import compute_shard
from biasvar.core.merge import merge
from biasvar.core.plan import Plan
from biasvar.core.results import Results

METHODS = ("auto", "bootstrap")


@dataclass(frozen=True)
class Measurement:
    case: Case
    truth: Truth
    results: dict[str, list[Results]]
    """By method, for each dataset."""
    seconds: dict[str, float]
    """Of processor time, by method."""


def run(plan: Plan) -> Results:
    partials = {shard.index: compute_shard(plan, shard.index) for shard in plan.shards}
    return merge(plan, partials).results


def measure(case: Case) -> Measurement:
    results: dict[str, list[Results]] = {method: [] for method in METHODS}
    seconds = dict.fromkeys(METHODS, 0.0)
    # Planning loads the estimator, and with it any BLAS library that has to be limited.
    warm_up = case.plan(0, "bootstrap", replications=2, cv=None)
    with threadpool_limits(1):
        run(warm_up)
        for number in range(case.datasets):
            for method in METHODS:
                start = time.process_time()
                results[method].append(run(case.plan(number, method)))
                seconds[method] += time.process_time() - start
        return Measurement(case, true_terms(case), results, seconds)
