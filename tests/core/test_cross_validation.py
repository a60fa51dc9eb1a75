"""Cross-validation, against scikit-learn on the same folds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import linear_model, metrics, model_selection
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from tests.core.tables import labelled, mixed, numeric, with_folds
from tests.running import detail_of, figures, on_table, outcome_of, plan_of, results_of

BY_COLUMN = {"method": "cv", "cv": {"fold_column": "fold"}}


def held_out(model, table, method="predict", cv=None):
    cv = cv or model_selection.PredefinedSplit(table["fold"])
    x = table.drop(columns=["y", "fold"], errors="ignore")
    return model_selection.cross_val_predict(model, x, table["y"], cv=cv, method=method)


def squared_error(model, table, cv=None):
    return metrics.mean_squared_error(table["y"], held_out(model, table, cv=cv))


@pytest.mark.parametrize(
    ("estimator", "grid", "model"),
    [
        ("ridge", {"alpha": [30]}, linear_model.Ridge(30)),
        ("knn", {"n_neighbors": [4]}, KNeighborsRegressor(4)),
    ],
)
def test_scaling_imputing_and_encoding_are_learnt_inside_each_fold(estimator, grid, model):
    table = with_folds(mixed())
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    prepare = make_column_transformer((encoder, ["city"]), remainder=SimpleImputer())
    (row,) = results_of(on_table(estimator, grid, **BY_COLUMN), table=table).rows
    expected = squared_error(make_pipeline(prepare, StandardScaler(), model), table)
    assert row.cv_error == pytest.approx(expected, rel=1e-9)


def test_the_standard_error_weighs_folds_by_their_size():
    table = with_folds(numeric())
    outcome = outcome_of(on_table("linear", {}, **BY_COLUMN), table=table)
    predicted = held_out(linear_model.LinearRegression(), table)
    by_fold = ((table["y"] - predicted) ** 2).groupby(table["fold"])
    spread = np.cov(by_fold.mean(), aweights=by_fold.size(), ddof=0)
    (row,) = outcome.results.rows
    assert row.cv_se == pytest.approx(np.sqrt(spread / 3))
    assert row.cv_r2 == pytest.approx(metrics.r2_score(table["y"], predicted))
    assert [fold.rows for fold in detail_of(outcome).folds] == by_fold.size().tolist()
    assert_allclose([fold.error for fold in detail_of(outcome).folds], by_fold.mean())


@pytest.mark.parametrize(
    ("estimator", "model"),
    [
        ({"name": "linear"}, linear_model.LinearRegression()),
        ({"name": "ridge", "standardize": False}, linear_model.Ridge()),
        ({"name": "ridge"}, make_pipeline(StandardScaler(), linear_model.Ridge())),
    ],
)
def test_leave_one_out_equals_a_refit_without_each_row(estimator, model):
    # Only the first row has the last feature, so its leverage under least squares is 1.
    table = numeric(30).assign(lone=np.eye(30)[0])
    (row,) = results_of(on_table(estimator, {}, method="cv", cv={"folds": "loo"}), table=table).rows
    assert row.cv_error == pytest.approx(squared_error(model, table, model_selection.LeaveOneOut()))


@pytest.mark.parametrize(
    ("labels", "shares"), [(("no", "yes"), [0, 0.75, 1]), (("a", "b", "c"), [0, 0.5, 0.75, 1])]
)
def test_the_figures_for_classes_are_scikit_learns(labels, shares):
    table = with_folds(labelled(numeric(160), labels, shares))
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(6))
    y, p, chosen = table["y"], held_out(model, table, "predict_proba"), held_out(model, table)
    row, by_zero_one = (
        results_of(on_table("knn", {"n_neighbors": [6]}, loss=loss, **BY_COLUMN), table=table).rows[
            0
        ]
        for loss in (None, "zero_one")
    )
    assert row.cv_error == pytest.approx(metrics.brier_score_loss(y, p, pos_label=labels[-1]))
    assert by_zero_one.cv_error == pytest.approx(metrics.zero_one_loss(y, chosen))
    assert row.cv_accuracy == pytest.approx(metrics.accuracy_score(y, chosen))
    assert row.cv_balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, chosen))
    scored = slice(1, None) if len(labels) == 2 else slice(None)
    marks, folds = pd.get_dummies(y).to_numpy()[:, scored], table.groupby("fold").indices.values()
    for found, score in (
        (row.cv_auc, metrics.roc_auc_score),
        (row.cv_average_precision, metrics.average_precision_score),
    ):
        by_fold = [score(marks[rows], p[rows, scored]) for rows in folds]
        assert found == pytest.approx(np.average(by_fold, weights=list(map(len, folds))))


def test_steps_are_fitted_inside_each_fold_and_reached_from_the_grid():
    table = with_folds(numeric(features=4))
    steps = [
        {"id": "scale", "name": "sklearn.StandardScaler"},
        {"id": "pca", "name": "sklearn.PCA"},
    ]
    spec = on_table({"name": "linear", "steps": steps}, {"pca__n_components": [1, 3]}, **BY_COLUMN)
    models = [
        make_pipeline(StandardScaler(), PCA(k), linear_model.LinearRegression()) for k in (1, 3)
    ]
    expected = [squared_error(model, table) for model in models]
    assert_allclose(figures(results_of(spec, table=table), "cv_error"), expected)


def test_selecting_features_inside_each_fold_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    table = with_folds(pd.DataFrame(rng.normal(size=(40, 301))).rename(columns={300: "y"}))
    table.columns = table.columns.astype(str)
    steps = [{"id": "best", "name": "sklearn.SelectKBest", "params": {"k": 5}}]
    spec = on_table({"name": "linear", "steps": steps}, {}, **BY_COLUMN)
    (row,) = results_of(spec, table=table).rows
    model = make_pipeline(SelectKBest(f_regression, k=5), linear_model.LinearRegression())
    assert row.cv_error == pytest.approx(squared_error(model, table))
    assert row.cv_r2 < 0


def test_a_spline_runs_where_the_steps_leave_one_feature_and_fails_where_they_leave_more():
    estimator = {"name": "smoothing_spline", "steps": [{"id": "pca", "name": "sklearn.PCA"}]}
    spec = on_table(estimator, {"pca__n_components": [1, 2]}, method="cv")
    one, two = results_of(spec, table=numeric()).rows
    assert one.failure is None
    assert "one numeric feature" in two.failure


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_steps_get_raw_categories_and_gaps_where_they_take_them():
    table = with_folds(mixed())
    steps = [
        {
            "id": "fill",
            "name": "sklearn.SimpleImputer",
            "params": {"strategy": "median"},
            "columns": ["a1"],
        },
        {
            "id": "mean",
            "name": "sklearn.TargetEncoder",
            "params": {"random_state": 3},
            "columns": ["CITY"],
        },
    ]
    (row,) = results_of(
        on_table({"name": "linear", "steps": steps}, {}, **BY_COLUMN), table=table
    ).rows
    prepare = make_column_transformer(
        (TargetEncoder(random_state=3), ["city"]), remainder=SimpleImputer(strategy="median")
    )
    expected = squared_error(make_pipeline(prepare, linear_model.LinearRegression()), table)
    assert row.cv_error == pytest.approx(expected)


def test_an_encoder_takes_just_the_categories_and_lets_an_unseen_level_pass():
    table = with_folds(mixed())
    steps = [{"id": "code", "name": "sklearn.OneHotEncoder"}]
    own, built_in = (
        results_of(on_table({"name": "ridge", "steps": s}, {}, **BY_COLUMN), table=table).rows[0]
        for s in (steps, [])
    )
    assert own.cv_error == pytest.approx(built_in.cv_error)


def test_after_steps_a_gap_that_only_the_held_out_rows_have_is_filled():
    table = with_folds(numeric())
    table.loc[0, "a1"] = np.nan
    estimator = {"name": "linear", "steps": [{"id": "pca", "name": "sklearn.PCA"}]}
    (row,) = results_of(on_table(estimator, {}, **BY_COLUMN), table=table).rows
    model = make_pipeline(SimpleImputer(), linear_model.LinearRegression())
    assert row.cv_error == pytest.approx(squared_error(model, table))


def test_the_pipeline_of_a_row_reproduces_its_error_on_the_plans_folds():
    table, spec = mixed(), on_table("ridge", {"alpha": [1, 50]}, method="cv")
    plan = plan_of(spec, table=table)
    expected = squared_error(plan.pipeline(1), table, plan.fold_rows())
    assert results_of(spec, table=table).rows[1].cv_error == pytest.approx(expected)


def test_nested_error_is_that_of_selecting_without_the_outer_fold():
    table = numeric(120).assign(day=np.arange(120) * 3)
    grid = {"n_neighbors": [1, 3, 5]}
    spec = on_table("knn", grid, data={"time": "day"}, method="cv", cv={"folds": 3, "nested": True})
    search = model_selection.GridSearchCV(
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        {"kneighborsregressor__n_neighbors": grid["n_neighbors"]},
        scoring="neg_mean_squared_error",
        cv=model_selection.TimeSeriesSplit(5),
    )
    scores = model_selection.cross_val_score(
        search, table.drop(columns=["y", "day"]), table["y"], cv=model_selection.TimeSeriesSplit(3)
    )
    nested = results_of(spec, table=table).selection.nested
    assert nested.error == pytest.approx(-scores.mean())
    assert sum(win.share for win in nested.wins) == pytest.approx(1)


def test_repeats_report_how_often_each_setting_wins():
    table, grid = numeric(), {"alpha": [0.1, 1, 3, 1e4]}
    outcome = outcome_of(on_table("ridge", grid, method="cv", cv={"repeats": 8}), table=table)
    errors = np.array([[fold.error for fold in detail_of(outcome, i).folds] for i in range(4)])
    winners = pd.Series(errors.reshape(4, 8, 10).mean(axis=2).argmin(axis=0))
    wins = {win.index: win.share for win in outcome.results.selection.wins}
    assert wins == winners.value_counts(normalize=True).to_dict()
    assert outcome.results.rows[0].cv_se == pytest.approx(errors[0].std() / 3)


def test_a_table_sorted_by_label_gets_stratified_folds():
    table = labelled(numeric(100), shares=[0, 0.8, 1]).sort_values("y", ignore_index=True)
    for _, test in plan_of(on_table("knn", {}), table=table).fold_rows():
        assert table["y"].iloc[test].value_counts().to_dict() == {"no": 8, "yes": 2}


def test_folds_depend_on_the_seed_and_not_on_the_estimator():
    def folds_hash(estimator, seed):
        spec = on_table(estimator, {}, method="cv", seed=seed)
        return results_of(spec, table=numeric()).provenance.folds_hash

    assert folds_hash("ridge", 0) == folds_hash("knn", 0) != folds_hash("ridge", 1)


@given(st.integers(20, 60), st.integers(2, 5), st.booleans(), st.booleans(), st.integers(0, 99))
def test_folds_partition_the_training_rows_and_keep_groups_whole(rows, folds, classes, test, seed):
    table = numeric(rows, seed=seed).assign(site=np.arange(rows) * 7 % 10)
    data = {"group": "site", "test": {"fraction": 0.3} if test else None}
    spec = on_table("constant", {}, data=data, cv={"folds": folds}, seed=seed)
    plan = plan_of(spec, table=labelled(table) if classes else table)
    sites = table["site"].to_numpy()
    held = np.concatenate([test for _, test in plan.fold_rows()])
    assert sorted(held) == sorted(plan.training_rows)
    assert len(set(sites[held])) == (7 if test else 10)
    assert not set(sites[held]) & set(np.delete(sites, held))
    for training, tested in plan.fold_rows():
        assert not set(sites[training]) & set(sites[tested])


def test_under_time_every_fold_is_predicted_from_earlier_rows():
    table = numeric(60).assign(day=np.random.default_rng(0).integers(0, 20, 60))
    for training, test in plan_of(
        on_table("linear", data={"time": "day"}), table=table
    ).fold_rows():
        assert table["day"].iloc[training].max() < table["day"].iloc[test].min()
