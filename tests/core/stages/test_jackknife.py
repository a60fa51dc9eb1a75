import numpy as np
import pytest

from biasvar.core.compute import compute_shard
from biasvar.core.merge import merge
from biasvar.core.stages.jackknife import SLOTS, slot_of
from tests.running import plan_of, results_of, synthetic

FIXED = {"design": "fixed"}


@pytest.mark.parametrize("rounds", [(200,), (64,), (25, 50, 100, 200, 400), (5000,)])
def test_the_slots_fill_evenly(rounds):
    sizes = np.bincount([slot_of(replication, rounds) for replication in range(rounds[-1])])
    assert len(sizes) == SLOTS
    assert np.ptp(sizes) <= len(rounds) + 1


def test_the_standard_error_of_a_constants_variance_is_that_of_a_normal_sample_variance():
    spec = synthetic("constant", {}, data=FIXED, method="simulate", replications=100)
    rows = [results_of(spec | {"seed": seed}).rows[0] for seed in range(20)]
    variance = 0.3**2 / 15
    mean_square = np.mean([row.variance_se**2 for row in rows])
    assert mean_square == pytest.approx(2 * variance**2 / 99, rel=0.3)
    assert not any(row.heavy_tailed for row in rows)


def test_two_standard_errors_cover_the_exact_terms():
    spec = synthetic("knn", {"n_neighbors": [1, 3, 7]}, data=FIXED, replications=100)
    exact, covered = results_of(spec).rows, []
    for seed in range(80):
        rows = results_of(spec | {"method": "simulate", "seed": seed}).rows
        covered += [
            abs(getattr(row, term) - getattr(truth, term)) <= 2 * getattr(row, f"{term}_se")
            for row, truth in zip(rows, exact, strict=True)
            for term in ("error", "bias2", "variance", "train_error")
            if getattr(row, f"{term}_se")
        ]
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_high_degree_on_few_random_inputs_is_heavy_tailed():
    rows = results_of(synthetic("polynomial", {"degree": [1, 9]})).rows
    assert [row.heavy_tailed for row in rows] == [False, True]


def test_a_long_run_has_standard_errors_after_its_first_shard():
    plan = plan_of(synthetic("constant", {}, replications=100_000))
    row = merge(plan, {0: compute_shard(plan, 0)}, partial=True).results.rows[0]
    assert 0 < row.variance_se < row.variance


def test_two_replications_have_no_standard_error_rather_than_one_of_zero():
    row = results_of(synthetic("constant", {}, replications=2)).rows[0]
    assert row.variance > 0
    assert (row.error_se, row.variance_se, row.noise_se) == (None, None, 0)
