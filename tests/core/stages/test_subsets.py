"""`split` against closed forms. The noise has variance 1 throughout."""

import numpy as np
import pandas as pd
import pytest

from biasvar.core import shards
from biasvar.core.merge import merge
from biasvar.core.results import TERMS
from tests.running import detail_of, figures, on_table, outcome_of, partials_of, plan_of, results_of


def table_of(rows, features=1, seed=0, slope=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("x")
    return table.assign(y=slope * table.x0 + rng.normal(size=rows))


def mean_figures(spec, names, datasets=6, **shape):
    runs = [results_of(spec, table=table_of(seed=seed, **shape)) for seed in range(datasets)]
    return [np.mean([figures(run, name) for run in runs], axis=0) for name in names]


def test_knn_variance_is_noise_over_k_where_the_bootstrap_halves_it():
    spec = on_table("knn", {"n_neighbors": [1, 4, 16]}, cv=None)
    variance, error = mean_figures(spec, ["variance", "error"], rows=500)
    (resampled,) = mean_figures(spec | {"method": "bootstrap"}, ["variance"], rows=500)
    assert variance == pytest.approx([1, 1 / 4, 1 / 16], rel=0.12)
    assert error == pytest.approx([2, 1 + 1 / 4, 1 + 1 / 16], rel=0.07)
    assert resampled[0] < 0.65


def test_least_squares_has_the_terms_of_a_fit_to_all_the_rows():
    spec = on_table("linear", {}, params={"fit_intercept": False}, cv=None)
    variance, error = mean_figures(spec, ["variance", "error"], 10, rows=300, features=50)
    assert variance == pytest.approx(50 / (300 - 50 - 1), rel=0.12)
    assert error == pytest.approx(1 + 50 / (300 - 50 - 1), rel=0.06)


def test_a_learning_curve_has_the_variance_of_each_size():
    sizes = np.array([40, 150, 280, 400])
    spec = on_table("linear", {"n_train": sizes.tolist()}, params={"fit_intercept": False}, cv=None)
    (variance,) = mean_figures(spec, ["variance"], rows=400, features=10)
    assert variance == pytest.approx(10 / (sizes - 10 - 1), rel=0.15)


def test_one_neighbour_has_the_same_variance_at_every_size():
    spec = on_table("knn", {"n_train": [40, 150, 280, 400]}, params={"n_neighbors": 1}, cv=None)
    (variance,) = mean_figures(spec, ["variance"], rows=400)
    assert variance == pytest.approx(1, rel=0.15)


def test_a_setting_too_large_for_the_subsets_stands_with_few_replications():
    spec = on_table("knn", {"n_neighbors": [1, 50]}, replications=6)
    assert np.isfinite(figures(results_of(spec, table=table_of(90)), "variance_se")).all()


def test_a_setting_too_large_for_the_subsets_keeps_the_bootstraps_terms():
    spec, table = on_table("knn", {"n_neighbors": [3, 60]}), table_of(100)
    split, resampled = (
        results_of(spec | {"method": m}, table=table) for m in ("split", "bootstrap")
    )
    assert split.rows[1].failure is None
    assert split.rows[1].variance == pytest.approx(resampled.rows[1].variance)
    assert split.rows[1].error == pytest.approx(resampled.rows[1].error)
    assert split.rows[0].variance != pytest.approx(resampled.rows[0].variance)


@pytest.mark.parametrize("replications", [2, 60])
@pytest.mark.parametrize(
    ("loss", "data"),
    [
        ("squared", {"truth": "f"}),
        ("squared", {"noise_sd": 1.0, "test": {"fraction": 0.3}}),
        ("squared", {"group": "f"}),
        ("squared", {"time": "f"}),
        ("log", {}),
        ("zero_one", {}),
    ],
)
def test_the_points_average_to_the_row_and_its_terms_add_up(loss, data, replications):
    table = table_of(120, slope=1.0)
    table = table.assign(f=table.x0.round(1), y=table.y if loss == "squared" else table.y > 0)
    data = data | {"features": ["x0"]}
    spec = on_table("knn", {"n_neighbors": [3]}, data=data, loss=loss, replications=replications)
    outcome = outcome_of(spec, table=table)
    row, points = outcome.results.rows[0], detail_of(outcome).points
    assert outcome.results.method == "split"
    assert row.error == pytest.approx(row.bias2_plus_noise + row.variance_effect)
    for term in TERMS:
        if getattr(row, term) is not None:
            mean = sum(point.weight * getattr(point, term) for point in points if point.weight)
            assert mean == pytest.approx(getattr(row, term))
            assert getattr(row, f"{term}_se") is not None


def test_an_ensembles_members_explain_the_rows_variance():
    spec = on_table("bagging", {"n_estimators": [4]}, replications=30, cv=None)
    row = results_of(spec, table=table_of(100)).rows[0]
    v, rho = row.member_variance, row.member_correlation
    assert row.variance == pytest.approx(rho * v + (1 - rho) * v / 4)
    assert 0 < rho < 1


def test_a_model_that_never_varies_has_no_variance():
    table = table_of(100).assign(y=np.arange(100) < 5)
    row = results_of(on_table("constant", {}, loss="zero_one"), table=table).rows[0]
    assert (row.variance, row.variance_effect) == (0, 0)
    assert row.error == pytest.approx(0.05)


def test_the_figures_do_not_depend_on_the_shards(monkeypatch):
    spec, table = on_table("knn", {"n_neighbors": [1, 5]}, replications=50), table_of(100)
    whole, few = results_of(spec, table=table), len(plan_of(spec, table=table).shards)
    monkeypatch.setattr(shards, "_LONGEST_SECONDS", 1e-3)
    assert len(plan_of(spec, table=table).shards) > few
    pieces = results_of(spec, table=table)
    for name in ("error", "variance", "variance_se"):
        assert figures(pieces, name) == pytest.approx(figures(whole, name), rel=1e-9)


def test_a_run_that_stops_before_the_subsets_says_that_it_has_the_bootstraps_terms(monkeypatch):
    monkeypatch.setattr(shards, "_LONGEST_SECONDS", 1e-3)
    plan = plan_of(on_table("knn", {"n_neighbors": [1]}, replications=50), table=table_of(100))
    last = len(plan.stages) - 1
    early = {s.index for s in plan.shards if all(piece.stage < last for piece in s.pieces)}
    partials = {index: data for index, data in partials_of(plan).items() if index in early}
    results = merge(plan, partials, partial=True).results
    assert results.rows[0].variance > 0
    assert any("are the bootstrap's" in note for note in results.notes)


def test_error_bars_do_not_vanish_with_many_replications_and_test_rows():
    data = {"test": {"dataset": "test"}}
    spec = on_table("knn", {"n_neighbors": [1]}, data=data, cv=None, replications=100)
    test = table_of(4000, seed=99)
    rows = [results_of(spec, table=table_of(60, seed=s), test=test).rows[0] for s in range(20)]
    assert np.mean([abs(row.error - 2) <= 2 * row.error_se for row in rows]) >= 0.85
    assert np.mean([abs(row.variance - 1) <= 2 * row.variance_se for row in rows]) >= 0.85
