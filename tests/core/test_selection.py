import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.tables import labelled, numeric
from tests.running import figures, on_table, results_of, synthetic

FIXED = {"design": "fixed"}
ALPHAS = [0.01, 1, 5, 15, 40, 200, 1e4]


@settings(max_examples=10)
@given(st.permutations(ALPHAS))
def test_one_se_is_the_largest_penalty_within_one_error_in_any_order(alphas):
    results = results_of(on_table("ridge", {"alpha": alphas}, method="cv"), table=numeric())
    best = min(results.rows, key=lambda row: row.cv_error)
    within = [r.params["alpha"] for r in results.rows if r.cv_error <= best.cv_error + best.cv_se]
    assert results.selection.min.index == best.index
    assert results.selection.one_se.params["alpha"] == max(within) > best.params["alpha"]


def test_without_a_declared_direction_the_higher_training_error_is_simpler():
    def one_se(estimator):
        spec = on_table(estimator, {"alpha": ALPHAS}, method="cv")
        return results_of(spec, table=numeric()).selection.one_se

    assert one_se({"name": "sklearn.Ridge", "standardize": True}) == one_se("ridge")


def test_a_tie_goes_to_the_simpler_point():
    spec = on_table("lasso", {"alpha": [2e3, 3e3, 1e3]}, method="cv")
    results = results_of(spec, table=numeric())
    assert results.selection.min.params == {"alpha": 3e3}
    assert any("does not beat predicting a constant" in note for note in results.notes)


@pytest.mark.parametrize(
    ("estimator", "grid", "truth", "at_edge"),
    [
        ("polynomial", {"degree": [0, 1, 2, 3]}, "sin(pi*x)", True),
        ("polynomial", {"degree": [1, 3, 9]}, "sin(pi*x)", False),
        ("polynomial", {"degree": [0, 1, 2]}, "1", False),
        ("knn", {"n_neighbors": [5, 14]}, "1", True),
        ("knn", {"n_neighbors": [5, 15]}, "1", False),
    ],
)
def test_the_edge_is_an_end_of_an_axis_that_could_be_extended(estimator, grid, truth, at_edge):
    results = results_of(synthetic(estimator, grid, data=FIXED | {"truth": truth}))
    assert results.selection.at_grid_edge is at_edge
    assert any("edge of the grid" in note for note in results.notes) is at_edge


def test_a_failed_point_leaves_the_others_standing_and_is_never_chosen():
    grid = {"solver": ["lbfgs", "svd"]}
    results = results_of(on_table("sklearn.Ridge", grid, replications=5), table=numeric())
    failed, fine = results.rows
    assert "positive=True" in failed.failure
    assert (failed.error, failed.cv_error, failed.regime) == (None, None, None)
    assert fine.error > 0
    assert results.selection.min.index == results.selection.one_se.index == 1


def test_n_train_is_never_selected_over():
    grid = {"n_train": [400, 12], "degree": [1, 7]}
    results = results_of(synthetic("polynomial", grid, data=FIXED | {"n_train": None}))
    assert results.selection.min.params == {"n_train": 400, "degree": 7}
    assert figures(results, "variance")[0] == pytest.approx(0.09 * 2 / 400, rel=0.01)


def test_select_by_maximises_a_figure_that_is_a_score():
    table = labelled(numeric(200), shares=[0, 0.9, 1])
    grid = {"class_weight": [None, "balanced"]}
    spec = on_table("logistic", grid, method="cv")
    assert results_of(spec, table=table).selection.min.index == 0
    balanced = results_of(spec | {"select_by": "cv_balanced_accuracy"}, table=table)
    assert balanced.selection.min.index == np.argmax(figures(balanced, "cv_balanced_accuracy")) == 1


@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_rows_left_of_the_u_underfit_and_rows_right_of_it_overfit(method):
    spec = synthetic("polynomial", {"degree": [0, 2, 3, 9]}, data=FIXED, method=method)
    regimes = [row.regime for row in results_of(spec).rows]
    assert regimes == ["underfit", "underfit", "balanced", "overfit"]


def test_regimes_do_not_depend_on_the_targets_unit():
    data = FIXED | {"truth": "1e-14 * sin(pi*x)", "noise_sd": 3e-15}
    rows = results_of(synthetic("polynomial", {"degree": [0, 3, 9]}, data=data)).rows
    assert [row.regime for row in rows] == ["underfit", "balanced", "overfit"]


def test_fits_that_differ_only_by_rounding_are_all_balanced():
    data = FIXED | {"truth": "1e6 * x**2", "noise_sd": 0}
    rows = results_of(synthetic("polynomial", {"degree": [2, 3, 6, 9]}, data=data)).rows
    assert {row.regime for row in rows} == {"balanced"}


def test_cross_validation_alone_tells_the_regimes_by_the_training_error():
    spec = on_table("knn", {"n_neighbors": [1, 8, 170]}, method="cv")
    regimes = [row.regime for row in results_of(spec, table=numeric(200)).rows]
    assert regimes == ["overfit", "balanced", "underfit"]
