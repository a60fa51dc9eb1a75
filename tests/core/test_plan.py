"""What is refused at submission, and what is filled in."""

import contextlib
import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar.core.errors import LimitError, RunError, SpecError
from biasvar.core.limits import Limits
from biasvar.core.merge import merge
from tests.core.tables import labelled, mixed
from tests.running import on_table, partials_of, plan_of, results_of, synthetic

TABLES = {"table": mixed(40), "classes": labelled(mixed(40))}
NORMAL = {"kind": "normal", "mean": [0, 1], "n": 3}
CLASSES = {"id": "classes"}


@pytest.mark.parametrize(
    ("spec", "pointer", "cause"),
    [
        (synthetic("ridge") | {"replicatons": 5}, "/replicatons", "did you mean 'replications'"),
        (synthetic("ridge", data={"inputs": {"hgh": 1}}), "/data/inputs/hgh", "mean 'high'"),
        (synthetic("ridge", data={"kind": "table"}), "/data/kind", "'dataset'"),
        (synthetic("ridge", data={"n_train": "15"}), "/data/n_train", "integer"),
        (synthetic("ridge", data={"n_train": 15.5}), "/data/n_train", "integer"),
        (synthetic("ridge", data={"max_test_points": 9}), "/data/max_test_points", "at /max_test"),
        (synthetic("ridge", n_train=9), "/n_train", "belongs at /data/n_train"),
        (synthetic("ridge", standardize=True), "/standardize", "at /estimator/standardize"),
        (synthetic("tree", params={"random_state": 1}), "/estimator/params/random_state", "`seed`"),
        (synthetic("sklearn.linear_model.Ridge"), "/estimator/name", "mean 'sklearn.Ridge'"),
        (on_table("ridge", data={"max_rows": 2}), "/data/max_rows", "3 are needed"),
        ({"data": NORMAL}, "/estimator", "required"),
        (synthetic("rigde"), "/estimator/name", "did you mean 'ridge'"),
        (synthetic("sklearn.os"), "/estimator/name", "not a scikit-learn"),
        (synthetic("sklearn.MultiTaskLasso"), "/estimator/name", "several targets"),
        (synthetic("sklearn.StackingRegressor"), "/estimator/name", "estimators"),
        (synthetic("sklearn.Ridge", {"alpha": [1, -1]}), "/grid/alpha/1", "range"),
        (synthetic("sklearn.RandomForestRegressor", {"n_jobs": [8]}), "/grid/n_jobs", "not a"),
        (synthetic("ridge", {"alpah": [1]}), "/grid/alpah", "did you mean 'alpha'"),
        (synthetic("ridge", {"alpha": [1, -1]}), "/grid/alpha/1", "greater than or equal to 0"),
        (synthetic("ridge", {"alpha": {"log": [0, 1]}}), "/grid/alpha/log", "above 0"),
        (
            synthetic("ridge", {"alpha": [1]}, params={"alpha": 2}),
            "/estimator/params/alpha",
            "axis",
        ),
        (synthetic("knn", {"n_neighbors": [1, 50]}), "/grid/n_neighbors/1", "more than the 15"),
        (on_table("knn", {"n_neighbors": [37]}), "/grid/n_neighbors/0", "more than the 36"),
        (on_table("knn", {"n_train": [10, 41]}), "/grid/n_train/1", "more than the 40"),
        (synthetic("ridge", data={"truth": "log(x)"}), "/data/truth", "nan at x = -"),
        (synthetic("ridge", data={"truth": "1/x", "design": "fixed"}), "/data/truth", "x = 0"),
        (synthetic("ridge", data={"noise_sd": "x"}), "/data/noise_sd", "from 0"),
        (synthetic("ridge", data={"noise_sd": None}), "/data/noise_sd", "0 for none"),
        (synthetic("ridge", data={"truth": "x3", "inputs": {"dim": 2}}), "/data/inputs/dim", "3"),
        (synthetic("ridge", data={"x": [1, 2]}), "/data/n_train", "2 rows"),
        (synthetic("knn", loss="brier"), "/data/noise_sd", "classification"),
        (synthetic("logistic", data={"noise_sd": None}), "/data/truth", "probability"),
        (synthetic("ridge", loss="log"), "/loss", "squared"),
        (synthetic("ridge", method="exact"), "/method", "fixed design"),
        (synthetic("lasso", data={"design": "fixed"}, method="exact"), "/method", "not linear"),
        (on_table("ridge", method="simulate"), "/method", "known truth"),
        (on_table("ridge", method="cv", cv=None), "/cv", "needs folds"),
        (on_table("ridge", cv={"folds": 41}), "/cv/folds", "40 training rows"),
        (on_table("ridge", select_by="cv_auc"), "/select_by", "cv_r2"),
        (on_table("ridge", data={"id": "other"}), "/data/id", "no dataset"),
        (on_table("ridge", data={"features": ["a0", "cty"]}), "/data/features/1", "mean 'city'"),
        (on_table("ridge", data={"features": ["y"]}), "/data/features/0", "is the target"),
        (on_table("ridge", data={"group": "a1"}), "/data/group", "gaps"),
        (on_table("ridge", data={"test": {}}), "/data/test", "either"),
        (on_table("ridge", data=CLASSES), "/data/target", "classifies"),
        (on_table("logistic"), "/data/target", "too many for classes .the most is 20"),
        (on_table("svm", data=CLASSES, loss="log"), "/loss", "zero_one"),
        (on_table("knn", data=CLASSES | {"positive": "yse"}), "/data/positive", "mean 'yes'"),
        ({"data": NORMAL, "estimator": {"name": "ridge"}}, "/estimator/name", "normal_mean"),
        (synthetic("normal_mean"), "/data/kind", "normal"),
        (
            on_table({"name": "ridge", "steps": [{"id": "t", "name": "sklearn.TSNE"}]}),
            "/estimator/steps/0/name",
            "new rows",
        ),
        (
            on_table({"name": "ridge", "steps": [{"id": "p", "name": "sklearn.Pipeline"}]}),
            "/estimator/steps/0/name",
            "not a scikit-learn transformer",
        ),
        (
            on_table(
                {"name": "ridge", "steps": [{"id": "p", "name": "sklearn.PCA"}]}, {"p__tol": [-1]}
            ),
            "/grid/p__tol/0",
            "range",
        ),
    ],
)
def test_a_spec_that_cannot_run_is_refused_at_the_value_to_blame(spec, pointer, cause):
    with pytest.raises(SpecError, match=cause) as refusal:
        plan_of(spec, **TABLES)
    assert refusal.value.faults[0].pointer == pointer


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("spec", "limit"),
    [
        (synthetic("ridge", {"alpha": {"log": [1, 2], "num": 10**9}}), "GRID_POINTS"),
        (synthetic("ridge", {"alpha": [1] * 50, "degree": [1] * 50}), "GRID_POINTS"),
        (synthetic("ridge", replications=10**8), "REPLICATIONS"),
        (synthetic("ridge", data={"n_train": 10**9}), "MEMORY_BYTES"),
        (synthetic("ridge", data={"truth": "x2"}, max_test_points=10**9), "MEMORY_BYTES"),
        (synthetic("ridge", data={"truth": "x999999999"}), "COLUMNS"),
        (synthetic("random_forest", data={"n_train": 10**5}, replications=10**5), "WORK_SECONDS"),
        (synthetic("sklearn.Ridge", params={"alpha": nested(40)}), "NESTING"),
    ],
)
def test_a_spec_past_a_limit_is_refused_by_the_limits_name(spec, limit):
    with pytest.raises(LimitError, match=f"BIASVAR_MAX_{limit}"):
        plan_of(spec)


def test_the_operator_sets_a_limit_in_the_environment(monkeypatch):
    monkeypatch.setenv("BIASVAR_MAX_GRID_POINTS", "2")
    with pytest.raises(LimitError, match="the limit of 2 "):
        plan_of(synthetic("ridge", {"alpha": [1, 2, 3]}), Limits.from_environment())


def test_a_whole_number_may_be_written_with_a_point_or_an_exponent():
    spec = synthetic("ridge", data={"n_train": 15.0}, replications=1e3, cv={"folds": 3.0}, seed=1.0)
    filled = plan_of(spec).spec
    counts = [filled.data.n_train, filled.replications, filled.cv.folds, filled.seed]
    assert repr(counts) == "[15, 1000, 3, 1]"


def test_a_constant_truth_may_be_a_number():
    spec = synthetic("knn", {}, data={"truth": 0.8, "noise_sd": None}, loss="zero_one")
    assert results_of(spec).rows[0].noise == pytest.approx(0.2)


def test_a_grid_is_a_product_whose_last_axis_varies_fastest():
    grid = {"degree": {"linear": [1, 2], "num": 5}, "alpha": {"log": [0.01, 1], "num": 3}}
    points = [point.params for point in plan_of(synthetic("ridge", grid)).job.grid.points]
    assert points == [{"degree": d, "alpha": a} for d in (1, 2) for a in (0.01, 0.1, 1.0)]


def test_a_fixed_parameter_is_taken_out_of_the_default_grid():
    assert list(plan_of(synthetic("ridge")).spec.grid) == ["alpha"]
    assert plan_of(synthetic("ridge", params={"alpha": 2})).spec.grid == {}


@pytest.mark.parametrize(
    ("estimator", "loss"), [("knn", "brier"), ("svm", "zero_one"), ("ridge", "squared")]
)
def test_a_target_with_two_values_is_classes_where_the_estimator_classifies(estimator, loss):
    table = TABLES["table"].assign(y=np.arange(40) % 2)
    assert plan_of(on_table(estimator), table=table).loss == loss


@pytest.mark.parametrize(
    "spec",
    [
        synthetic("ridge", data={"design": "fixed"}),
        on_table("knn", data=CLASSES, replications=6),
        on_table("sklearn.Ridge", replications=6, cv=None),
    ],
)
def test_the_resolved_spec_runs_again_to_the_same_rows(spec):
    first = results_of(spec, **TABLES)
    assert results_of(first.provenance.spec.model_dump(), **TABLES).rows == first.rows


def test_a_plan_that_has_worked_can_be_sent_to_another_process():
    plan = plan_of(on_table("ridge", replications=6), **TABLES)
    rows = merge(plan, partials_of(plan)).results.rows
    assert merge(plan, partials_of(pickle.loads(pickle.dumps(plan)))).results.rows == rows


SEEDS = [
    synthetic("ridge", {"alpha": [1], "n_train": [9]}, data={"inputs": {"low": 0}, "x_test": [1]}),
    synthetic("knn", data={"x": [[0, 1], [1, 0], [2, 2]], "n_train": 3}, cv={"folds": 2}),
    on_table("lasso", {"alpha": {"log": [1, 2], "num": 2}}, data={"test": {"fraction": 0.5}}),
    on_table("tree", data=CLASSES | {"max_rows": 9, "group": "city"}, cv={"nested": True}),
    on_table("sklearn.Ridge", params={"alpha": 1}, data={"time": "a0", "types": {"a1": "number"}}),
    {"data": NORMAL, "estimator": {"name": "normal_mean"}, "grid": {"toward": [0]}},
]
WORDS = ["", "x", "y", "a1", "city", "cv", "loo", "exact", "bootstrap", "log", "text", "knn", "\0"]
ATOMS = st.sampled_from([None, True, -1, 0, 1, 2, 3, 0.5, 0.99, 1e-300, 1e50, 10**30, *WORDS])
VALUES = (
    ATOMS | st.lists(ATOMS, max_size=2) | st.dictionaries(st.sampled_from(WORDS), ATOMS, max_size=1)
)


def places(document):
    keys = document if isinstance(document, dict) else range(len(document))
    for key in keys:
        yield document, key
        if isinstance(document[key], dict | list):
            yield from places(document[key])


@settings(max_examples=600)
@given(st.sampled_from(SEEDS), st.data())
def test_any_change_to_a_spec_runs_or_is_refused_with_a_reason(seed, data):
    spec = copy.deepcopy(seed) | {"replications": 3, "method": "auto", "loss": None}
    parent, key = data.draw(st.sampled_from(list(places(spec))))
    parent[key] = data.draw(VALUES)
    with contextlib.suppress(SpecError, RunError):
        document = results_of(spec, **TABLES).model_dump_json()
        assert "NaN" not in document
        assert "Infinity" not in document
