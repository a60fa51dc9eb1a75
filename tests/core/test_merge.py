"""Shards, stopping early, and the detail of a row."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from biasvar.core import shards
from biasvar.core.compute import compute_shard
from biasvar.core.errors import RunError
from biasvar.core.merge import is_precise_enough, merge
from biasvar.core.results import FIGURES
from tests.core.tables import mixed, numeric
from tests.running import (
    detail_of,
    figures,
    on_table,
    outcome_of,
    partials_of,
    plan_of,
    results_of,
    synthetic,
)

FIXED = {"design": "fixed"}


@pytest.fixture
def small_shards(monkeypatch):
    return lambda: monkeypatch.setattr(shards, "_LONGEST_SECONDS", 1e-3)


@given(
    st.lists(
        st.lists(st.integers(1, 300), min_size=1, max_size=3, unique=True), min_size=1, max_size=3
    ),
    st.data(),
)
def test_shards_hold_every_unit_once_and_in_its_round(ends, data):
    rounds = [tuple(sorted(stage)) for stage in ends]
    costs = st.lists(st.floats(1e-5, 5), min_size=len(rounds), max_size=len(rounds))
    seconds = data.draw(st.lists(costs, min_size=1, max_size=3))
    units = [
        (shard.block, stage, unit, shard.round)
        for shard in shards.cut(rounds, seconds)
        for stage, piece in shard.pieces
        for unit in piece
    ]
    assert sorted(units) == [
        (block, stage, unit, np.searchsorted(stage_ends, unit, "right"))
        for block in range(len(seconds))
        for stage, stage_ends in enumerate(rounds)
        for unit in range(stage_ends[-1])
    ]


@pytest.mark.parametrize(
    "spec",
    [
        synthetic("random_forest", {"n_estimators": [2, 5]}, replications=40),
        on_table("lasso", {"alpha": [0.01, 0.3]}, method="bootstrap", replications=40),
        on_table("knn", {"n_neighbors": [1, 5]}, replications=40),
    ],
)
def test_figures_do_not_depend_on_the_size_of_shards(spec, small_shards):
    whole = results_of(spec, table=mixed())
    small_shards()
    plan = plan_of(spec, table=mixed())
    assert len(plan.shards) > 3
    backwards = {shard.index: compute_shard(plan, shard.index) for shard in plan.shards[::-1]}
    cut_up = merge(plan, backwards).results
    for name in FIGURES:
        assert_allclose(figures(cut_up, name), figures(whole, name), rtol=1e-8, atol=1e-12)


def test_a_grid_point_has_the_same_figures_alone_as_among_others():
    def rows(degrees):
        return results_of(synthetic("polynomial", {"degree": degrees}, replications=30)).rows

    assert rows([2])[0].variance == pytest.approx(rows([5, 2, 0])[1].variance)


def test_a_stopped_experiment_gives_the_figures_of_the_replications_it_finished(small_shards):
    small_shards()
    spec = synthetic("polynomial", {"degree": [1, 3]}, replications=100)
    plan = plan_of(spec)
    stopped = merge(plan, {index: compute_shard(plan, index) for index in range(3)}, partial=True)
    done = stopped.results.replications
    assert stopped.results.partial
    assert 2 < done < 100
    shorter = results_of(spec | {"replications": done})
    assert_allclose(figures(stopped.results, "variance"), figures(shorter, "variance"))


def test_an_experiment_stopped_before_any_work_says_so_on_each_row():
    outcome = merge(plan_of(on_table("ridge"), table=numeric()), {}, partial=True)
    assert all("stopped before" in row.failure for row in outcome.results.rows)
    assert outcome.results.selection.min is None
    assert detail_of(outcome).points == []


def test_an_experiment_fails_when_every_point_does():
    with pytest.raises(RunError, match=r"every grid point failed: .*positive=True"):
        results_of(synthetic("sklearn.Ridge", params={"solver": "lbfgs"}, replications=2))


def test_a_tolerance_is_met_at_the_first_check_that_is_precise_enough():
    # A mean of 15 has variance v = 0.006, whose estimate from B has the error v√(2/B). Against an
    # error of 0.096 that is 1.25% at 50 replications, and 0.44% at 400.
    data = FIXED | {"truth": "0"}
    plan = plan_of(
        synthetic("constant", {}, data=data, method="simulate", tolerance=0.008, replications=5000)
    )
    partials = {}
    for number in range(plan.shards[-1].round + 1):
        partials |= {
            s.index: compute_shard(plan, s.index) for s in plan.shards if s.round == number
        }
        if is_precise_enough(plan, partials):
            break
    results = merge(plan, partials).results
    assert results.replications in (100, 200, 400)
    assert results.rows[0].error_se <= 0.008 * results.rows[0].error


def test_a_tolerance_that_is_not_met_is_noted():
    results = results_of(synthetic("constant", {}, tolerance=1e-6, replications=60))
    assert results.replications == 60
    assert any("tolerance was not reached" in note for note in results.notes)


def test_progress_counts_every_unit():
    plan, counts = plan_of(on_table("ridge", replications=7), table=numeric()), []
    compute_shard(plan, 0, counts.append)
    assert counts == list(range(1, plan.shards[0].units + 1))
    assert len(partials_of(plan)) == len(plan.shards)


def test_a_high_degree_on_few_random_inputs_is_flagged_as_heavy_tailed():
    results = results_of(synthetic("polynomial", {"degree": [0, 9]}))
    assert [row.heavy_tailed for row in results.rows] == [False, True]
    assert results.rows[1].regime == "overfit"


def test_fits_that_do_not_converge_are_counted():
    spec = synthetic("sklearn.MLPRegressor", params={"max_iter": 1}, replications=4)
    assert results_of(spec).rows[0].not_converged == 4


@pytest.mark.parametrize(
    "spec",
    [
        synthetic("polynomial", {"degree": [2]}, data=FIXED),
        synthetic("knn", {}, data={"truth": "x1*x2"}, replications=20),
        on_table("knn", {}, replications=20),
        on_table("knn", {}, method="bootstrap", replications=4, data={"noise_sd": 0.5}),
    ],
)
def test_the_terms_at_the_test_points_average_to_the_row(spec):
    detail = detail_of(outcome_of(spec, table=numeric()))
    for term in ("error", "variance", "bias2_plus_noise"):
        mean = sum(point.weight * getattr(point, term) for point in detail.points if point.weight)
        assert mean == pytest.approx(getattr(detail, term))


@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_curves_hold_the_truth_thirty_fits_and_the_sample_of_the_first(method):
    spec = synthetic("polynomial", {"degree": [3]}, data=FIXED, method=method, replications=40)
    curves = detail_of(outcome_of(spec)).curves
    assert_allclose(curves.truth, np.sin(np.pi * np.array(curves.x)), atol=1e-12)
    assert np.shape(curves.fits) == (30, len(curves.x))
    fit = np.polynomial.Polynomial.fit(curves.sample.x, curves.sample.y, 3)
    assert_allclose(curves.fits[0], fit(np.array(curves.x)), atol=1e-6)
    assert_allclose(curves.mean, np.mean(curves.fits, axis=0), atol=0.12)


def test_coefficients_are_in_the_tables_own_names_and_units():
    table = mixed(400).dropna()
    table["y"] = 0.03 * table["a1"] + np.random.default_rng(0).normal(0, 0.1, len(table))
    outcome = outcome_of(on_table("lasso", {"alpha": [0.03]}, replications=30), table=table)
    found = {c.feature: c for c in detail_of(outcome).coefficients}
    assert found["a1"].mean == pytest.approx(0.03, rel=0.02)
    assert found["a1"].selected == 1
    assert found["city=north"].selected < 0.2


def test_a_sampled_training_error_is_within_its_standard_error_of_the_whole():
    table = numeric(60_000, 12).assign(y=np.random.default_rng(1).normal(size=60_000))
    plan = plan_of(on_table("knn", {"n_neighbors": [4]}, method="cv"), table=table)
    first = {0: compute_shard(plan, 0)}
    (row,) = merge(plan, first, partial=True).results.rows
    # A row is one of its own four neighbours, so pure noise leaves 1 − 1/4 of its variance.
    assert row.train_error == pytest.approx(0.75, abs=4 * row.train_error_se)
    assert row.train_error_se == pytest.approx(0.75 * np.sqrt(2 / 10_000), rel=0.1)
