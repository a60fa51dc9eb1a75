"""How a table becomes features, a target and test rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from biasvar.core.data.features import MOST_LEVELS
from biasvar.core.errors import SpecError
from tests.core.tables import labelled, mixed, numeric
from tests.running import detail_of, figures, on_table, outcome_of, plan_of, results_of

QUICK = {"replications": 12, "cv": None}


def noted(plan, *words):
    return any(all(word in note for word in words) for note in plan.notes)


def test_ids_indexes_text_and_empty_columns_are_left_out_with_a_note():
    shuffled = np.random.default_rng(0).permutation(80)
    extra = {
        "Unnamed: 0": shuffled,
        "customer_id": 1000 + 7 * shuffled,
        "n": np.arange(1, 81),
        "comment": [f"the customer wrote remark number {i}" for i in shuffled],
        "empty": np.nan,
    }
    plan = plan_of(on_table("ridge"), table=numeric().assign(age=20 + shuffled, **extra))
    assert plan.spec.data.features == ["a0", "a1", "a2", "age"]
    assert all(noted(plan, repr(name), "left out") for name in extra)


def test_names_match_regardless_of_case_and_spaces_unless_that_is_ambiguous():
    data = {"target": " Y", "exclude": ["A0 "]}
    resolved = plan_of(on_table("ridge", data=data), table=numeric()).spec.data
    assert (resolved.target, resolved.features) == ("y", ["a1", "a2"])
    with pytest.raises(SpecError, match="'ab' or 'AB'"):
        plan_of(on_table("ridge", data={"target": "Ab"}), table=numeric().assign(ab=1.0, AB=2.0))


def test_rows_with_no_target_are_left_out_and_counted():
    table = numeric()
    gappy = pd.concat([table.iloc[:3].assign(y=np.nan), table], ignore_index=True)
    spec = on_table("ridge", {}, replications=12)
    assert noted(plan_of(spec, table=gappy), "3 row(s)", "left out")
    assert results_of(spec, table=gappy).rows == results_of(spec, table=table).rows


def test_types_turn_codes_into_a_category():
    region = np.arange(90) % 3
    table = pd.DataFrame({"region": region * 10, "y": np.array([1.0, 5.0, 2.0])[region]})
    spec = on_table("linear", {}, method="cv")
    assert results_of(spec, table=table).rows[0].cv_error > 1
    spec["data"]["types"] = {"region": "category"}
    assert results_of(spec, table=table).rows[0].cv_error == pytest.approx(0, abs=1e-20)


def test_a_date_is_a_number_of_days():
    days = np.random.default_rng(0).permutation(60)
    table = pd.DataFrame(
        {"on": pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D"), "y": 2.0 * days}
    )
    (slope,) = detail_of(outcome_of(on_table("linear", {}, **QUICK), table=table)).coefficients
    assert (slope.feature, slope.mean) == ("on", pytest.approx(2))


def test_a_category_with_many_levels_keeps_its_commonest():
    shop = [f"rare {i // 2}" for i in range(2000)] + ["big"] * 500
    table = pd.DataFrame({"shop": pd.Categorical(shop), "y": [0.0] * 2000 + [3.0] * 500})
    spec = on_table("linear", {}, method="cv", loss="squared")
    outcome = outcome_of(spec, table=table)
    assert len(detail_of(outcome).coefficients) == MOST_LEVELS
    assert outcome.results.rows[0].cv_error == pytest.approx(0, abs=1e-12)
    assert noted(outcome.results, "commonest", "1,001 levels")


def test_a_test_dataset_is_matched_by_name_and_may_hold_unseen_levels():
    table, test = mixed(300).dropna(), mixed(50, seed=1).dropna()
    test = test.assign(city=test["city"].replace("rare", "new"))[["y", "city", "a1", "a0"]]
    spec = on_table("ridge", {}, data={"test": {"dataset": "test"}}, method="bootstrap", cv=None)
    points = detail_of(outcome_of(spec, table=table, test=test.rename(columns=str.upper))).points
    x = pd.get_dummies(table.drop(columns="y"))
    x_test = pd.get_dummies(test).reindex(columns=x.columns, fill_value=0)
    expected = LinearRegression().fit(x, table["y"]).predict(x_test)
    seen = (test["city"] != "new").to_numpy()
    assert [point.row for point in points] == list(range(len(test)))
    assert_allclose(np.array([point.mean for point in points])[seen], expected[seen], atol=0.05)
    assert max(point.error for point in points) < 10


def test_the_bootstrap_of_a_mean_has_the_plug_in_variance():
    table, test = numeric(50), numeric(20, seed=1)
    data = {"test": {"dataset": "test"}}
    spec = on_table("constant", {}, data=data, method="bootstrap", replications=4000, cv=None)
    (row,) = results_of(spec, table=table, test=test).rows
    assert row.variance == pytest.approx(table["y"].var(ddof=0) / 50, rel=4 * np.sqrt(2 / 4000))
    assert row.bias2_plus_noise == pytest.approx(
        ((test["y"] - table["y"].mean()) ** 2).mean(), 0.01
    )
    assert (row.noise, row.bias2) == (None, None)
    assert row.train_error == pytest.approx(table["y"].var(ddof=0))


def test_a_known_noise_or_truth_separates_bias_from_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 4000)
    table = pd.DataFrame({"x": x, "f": 3 * x**2, "y": 3 * x**2 + rng.normal(0, 0.5, 4000)})
    for known in ({"truth": "f"}, {"noise_sd": 0.5, "exclude": ["f"]}):
        (row,) = results_of(on_table("linear", {}, data=known, **QUICK), table=table).rows
        # The best line through 3x² is flat, and leaves Var 3x² = 0.8.
        assert row.bias2 == pytest.approx(0.8, abs=0.06)
        assert row.noise == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize(("noise_sd", "is_noted"), [(1, False), (3, True)])
def test_a_given_noise_above_the_whole_error_is_pointed_out(noise_sd, is_noted):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])
    results = results_of(on_table("linear", data={"noise_sd": noise_sd}), table=table)
    assert noted(results, "`noise_sd` is too high") == is_noted


def test_terms_that_too_few_replications_cannot_give_are_explained():
    table = pd.DataFrame({"x": [0.5, 1.5, 2.5], "y": [1.5, 0.5, 4.5]})
    runs = [results_of(on_table("linear", replications=2, seed=s), table=table) for s in range(6)]
    assert {run.rows[0].error is None for run in runs} == {True, False}
    for run in runs:
        assert noted(run, "more `replications`") == (run.rows[0].error is None)


def test_rows_that_differ_in_a_column_that_is_not_a_feature_are_not_duplicates():
    table = pd.DataFrame({"x": [1.5, 2.5, 3.5] * 4, "y": [4, 7, 5] * 4, "id": range(12)})
    spec = on_table("linear", data={"features": ["x"]}, method="cv")
    assert noted(results_of(spec, table=table), "9 of 12 rows are exact duplicates")
    assert not noted(results_of(spec, table=table.assign(w=table["id"] / 7)), "duplicates")


@pytest.mark.parametrize("method", ["bootstrap", "auto"])
def test_a_group_is_never_tested_by_a_fit_that_saw_it(method):
    # Each group repeats one row of pure noise, which a leak would predict exactly.
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"site": np.arange(60), "x": rng.random(60), "y": rng.normal(size=60)})
    table = pd.concat([cases] * 8, ignore_index=True)
    spec = on_table("knn", {"n_neighbors": [1]}, method=method, replications=30)
    leaky = results_of(spec, table=table)
    assert noted(leaky, "420 of 480 rows are exact duplicates")
    assert leaky.rows[0].cv_error == 0
    spec["data"]["group"] = "site"
    (row,) = results_of(spec, table=table).rows
    assert min(row.error, row.cv_error) > cases["y"].var()


@pytest.mark.parametrize("method", ["bootstrap", "auto"])
def test_under_time_the_terms_are_those_of_predicting_the_future(method):
    day = np.random.default_rng(0).permutation(200)
    table = pd.DataFrame({"day": day, "x": day / 7, "y": 1.0 * day})
    spec = on_table("knn", {"n_neighbors": [1]}, data={"time": "day"}, method=method, **QUICK)
    points = detail_of(outcome_of(spec, table=table)).points
    assert sorted(day[[point.row for point in points]]) == list(range(160, 200))
    assert max(point.mean for point in points) < 160


def test_a_copy_of_the_target_is_pointed_out():
    table = numeric()
    assert noted(
        plan_of(on_table("knn"), table=table.assign(c=2 * table["y"] + 1)), "'c' is a copy"
    )
    classes = labelled(table)
    copied = classes.assign(c=classes["y"].map({"no": "b", "yes": "a"}))
    assert noted(plan_of(on_table("knn"), table=copied), "'c' is a copy")
    assert not noted(plan_of(on_table("knn"), table=classes), "copy")


def test_the_positive_class_is_the_rarer_unless_it_is_named():
    table = labelled(numeric(), ("fraud", "honest"), [0, 0.2, 1])
    spec = on_table("constant", {}, method="cv", cv={"folds": 4})
    rarer = results_of(spec, table=table)
    spec["data"]["positive"] = "Honest"
    named = results_of(spec, table=table)
    assert (rarer.classes, named.classes) == (["honest", "fraud"], ["fraud", "honest"])
    # A constant's average precision is the share of the positive class.
    assert rarer.rows[0].cv_average_precision == pytest.approx(0.2)
    assert named.rows[0].cv_average_precision == pytest.approx(0.8)


def test_an_integer_target_does_not_round_the_predictions():
    table = numeric().assign(y=lambda t: (2 * t["y"]).round().astype(int))
    (row,) = results_of(on_table("sklearn.LinearRegression", {}, **QUICK), table=table).rows
    x = table.drop(columns="y")
    residuals = table["y"] - LinearRegression().fit(x, table["y"]).predict(x)
    assert row.train_error == pytest.approx((residuals**2).mean())


def test_max_rows_and_n_train_use_that_many_rows():
    table = numeric(2000)
    assert len(plan_of(on_table("knn", data={"max_rows": 50}), table=table).training_rows) == 50
    spec = on_table("constant", {"n_train": [20, 200]}, replications=600)
    expected = table["y"].var() / np.array([20, 200])
    assert_allclose(figures(results_of(spec, table=table), "variance"), expected, rtol=0.25)
