import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.core.estimators.base import PointError, Shape
from biasvar.core.estimators.registry import find_estimator
from biasvar.core.estimators.solvers import logistic_path
from tests.core.estimators.linear_cases import Case, bootstrap_case, filled, table


def labelled(kind, classes):
    case = table(kind)
    noisy = case.y + np.random.default_rng(0).normal(size=len(case.y))
    labels = np.digitize(noisy, np.quantile(noisy, [0.7] if classes == 2 else [0.2, 0.7]))
    return case.but(y=labels.astype(float), classes=classes)


def reference(case, point):
    solver = "saga" if point.get("l1_ratio") else "newton-cg"
    model = LogisticRegression(**point, solver=solver, tol=1e-10, max_iter=100_000, random_state=0)
    return make_pipeline(StandardScaler() if case.standardize else None, model).fit(*case.repeated)


def assert_is_minimum(case, prediction, points):
    """The Karush–Kuhn–Tucker conditions of a binary fit to unscaled features."""
    x, shares = case.x[: len(case.y)], case.counts / case.counts.sum()
    centred = x - shares @ x
    slack = 1e-6 * np.sqrt(shares @ centred**2) + 1e-12
    assert not prediction.failures
    assert not prediction.not_converged.any()
    for g, point in enumerate(points):
        residuals = shares * (case.y - prediction.values[: len(x), g, 1])
        theta, weight = prediction.coefficients[:, g], 1 / point["C"] / case.counts.sum()
        l1 = weight * point["l1_ratio"]
        slope = residuals @ centred - (weight - l1) * theta
        assert abs(residuals.sum()) < 1e-6
        assert (np.abs(slope - l1 * np.sign(theta)) <= l1 * (theta == 0) + slack).all()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", ["plain", "one_hot", "constant_in_training", "wide"])
def test_a_mixed_l2_grid_matches_scikit_learn(kind, standardize, classes):
    case = labelled(kind, classes).but(standardize=standardize)
    points = [
        {"C": 100.0},
        {"C": 1.0, "class_weight": "balanced"},
        {"C": 0.01},
        {"C": 1.0, "fit_intercept": False},
    ]
    prediction = case.fit("logistic", points)
    assert not prediction.not_converged.any()
    for g, point in enumerate(points):
        expected = reference(case, point).predict_proba(case.x)
        assert_allclose(prediction.values[:, g], expected, atol=3e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_l1_and_elastic_net_fits_and_their_coefficients_match_scikit_learn(classes):
    case = labelled("plain", classes).but(standardize=True)
    case = case.but(x=case.x * [1, 10, 0.1, 1])
    points = [{"C": c, "l1_ratio": ratio} for c in (3.0, 0.15) for ratio in (1.0, 0.5)]
    prediction = case.fit("logistic", points)
    for g, point in enumerate(points):
        scaler, model = expected = reference(case, point)
        slopes = model.coef_ / scaler.scale_
        assert_allclose(prediction.values[:, g], expected.predict_proba(case.x), atol=3e-6)
        assert_allclose(prediction.figures["coef_norm2"][g], (slopes**2).sum(), rtol=1e-4)
        assert prediction.figures["nonzero"][g] == slopes.any(axis=0).sum()
        if classes == 2:
            assert_allclose(prediction.coefficients[:, g], slopes[0], atol=1e-5)


@pytest.mark.parametrize(
    "kind", ["offsets", "scales", "nearly_collinear", "duplicate_column", "one_hot", "wide"]
)
def test_the_minimum_is_reached_on_awkward_and_separable_tables(kind):
    # With next to no penalty, columns 1e-7 apart are past what a Hessian can resolve.
    strengths = (1e-9, 0.1, 1e3) if kind == "nearly_collinear" else (1e-9, 0.1, 1e3, 1e10)
    case = labelled(kind, 2)
    points = [{"C": c, "l1_ratio": r} for c in strengths for r in (0.0, 0.5, 1.0)]
    assert_is_minimum(case, case.fit("logistic", points), points)


@given(st.integers(2, 20), st.integers(1, 10), st.sampled_from([0.0, 1.0]), st.integers(0, 9999))
def test_the_minimum_is_reached_on_small_tables_full_of_ties(rows, features, l1_ratio, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(-1, 2, (rows, features)), rng.integers(2, size=rows)
    case = Case(x * 1.0, y * 1.0, rng.integers(1, 4, rows), classes=2)
    points = [{"C": c, "l1_ratio": l1_ratio} for c in (1e-2, 1.0, 1e6)]
    assert_is_minimum(case, case.fit("logistic", points), points)


@pytest.mark.parametrize("missing", [0, 1, 2])
def test_a_class_missing_from_the_training_set_has_probability_zero(missing):
    case = labelled("plain", 3)
    case = case.but(counts=case.counts * (case.y != missing))
    values = case.fit("logistic", [{}]).values[:, 0]
    expected = np.insert(reference(case, {}).predict_proba(case.x), missing, 0, axis=1)
    assert_allclose(values, expected, atol=3e-6)


def test_a_training_set_of_one_class_predicts_it():
    case = labelled("plain", 3)
    values = case.but(counts=case.counts * (case.y == 1)).fit("logistic", [{}]).values
    assert (values == [0, 1, 0]).all()


def test_the_default_grid_ranks_a_rare_class_among_200_000_rows_as_the_truth_does():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200_000, 5))
    score = x @ [1, -1, 0.5, 0, 0] - 4.5
    y = 1.0 * (rng.logistic(size=len(x)) < score)
    case = Case(x, y, np.ones(len(x), dtype=np.int64), standardize=True, classes=2)

    prediction = case.fit("logistic", case.default_points("logistic", "C"))

    assert not prediction.not_converged.any()
    assert roc_auc_score(y, prediction.values[:, -1, 1]) > roc_auc_score(y, score) - 1e-3
    assert_allclose(prediction.values[..., 1].mean(axis=0), y.mean(), atol=1e-7)


@pytest.mark.parametrize(("unit", "standardize"), [(1, True), (1e4, False), (1e-4, False)])
def test_the_default_penalties_bracket_the_best_in_any_units(unit, standardize):
    x = np.random.default_rng(0).normal(size=(1_000, 20))
    case = bootstrap_case(x * unit, x[:, 0], noise=1, trainable=100).once()
    case = case.but(y=1.0 * (case.y > 0), classes=2, standardize=standardize)
    values = case.fit("logistic", case.default_points("logistic", "C")).values[..., 1]
    errors = ((values - 1 / (1 + np.exp(-1.7 * x[:, :1]))) ** 2).mean(axis=0)
    assert errors.min() < min(errors[0], errors[-1])


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(logistic_path, "_MAX_STEPS", 2)
    prediction = labelled("plain", 2).fit("logistic", [{"C": 1e4}, {"C": 1e-20}])
    assert prediction.not_converged.tolist() == [True, False]


def test_too_many_coefficients_are_refused():
    with pytest.raises(PointError, match="6,000 coefficients"):
        find_estimator("logistic").check(
            filled("logistic", [{}])[0], Shape(9_000, 8_000, 600, 10, True)
        )
