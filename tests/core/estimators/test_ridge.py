import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from biasvar.core.estimators.base import PointError, Shape
from biasvar.core.estimators.registry import find_estimator
from biasvar.core.estimators.solvers import design
from tests.core.estimators.linear_cases import Case, bootstrap_case, filled, rational_ridge, table

SINGULAR = ["duplicate_column", "duplicate_rows", "one_hot", "constant_in_training", "wide"]


def reference(case, alpha, fit_intercept=True, degree=1):
    model = (
        Ridge(alpha, fit_intercept=fit_intercept, solver="svd")
        if alpha
        else LinearRegression(fit_intercept=fit_intercept)
    )
    scaler = StandardScaler() if case.standardize else None
    return make_pipeline(PolynomialFeatures(degree, include_bias=False), scaler, model).fit(
        *case.repeated
    )


@pytest.mark.parametrize("alphas", [[30.0, 0.1], [0.0, 5.0]])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", ["plain", *SINGULAR])
def test_ridge_and_its_smoother_match_scikit_learn(kind, standardize, fit_intercept, alphas):
    case = table(kind).but(standardize=standardize)
    points = [{"alpha": alpha, "fit_intercept": fit_intercept} for alpha in alphas]
    prediction, fits = case.fit("ridge", points), case.linear_fits("ridge", points)
    for g, point in enumerate(points):
        expected = reference(case, **point).predict(case.x)
        assert_allclose(prediction.values[:, g], expected, atol=1e-8)
        expected = reference(case.once(), **point).predict(case.x)
        assert_allclose(fits[g].prediction.apply(case.y), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("kind", "tolerance"),
    [
        ("offsets", 1e-6),  # The last digit of 1e9 is 1e-7.
        ("scales", 1e-10),
        ("nearly_collinear", 1e-7),
        ("one_hot_and_scales", 1e-10),
        ("duplicate_column", 1e-10),
    ],
)
def test_ridge_matches_exact_arithmetic_on_ill_conditioned_tables(kind, tolerance):
    case = table(kind, rows=40).once()
    points = [{"alpha": alpha} for alpha in (1e-30, 1e-13, 1e-5, 1.0, 1e17)]
    prediction, fits = case.fit("ridge", points), case.linear_fits("ridge", points)
    for g, point in enumerate(points):
        expected = rational_ridge(*case.repeated, point["alpha"], case.x)
        assert_allclose(prediction.values[:, g], expected, atol=tolerance, rtol=0)
        assert_allclose(case.fit("ridge", [point]).values[:, 0], expected, atol=tolerance, rtol=0)
        assert_allclose(fits[g].prediction.apply(case.y), expected, atol=tolerance, rtol=0)


@given(
    st.integers(1, 12), st.integers(1, 12), st.sampled_from([0.0, 1e-3, 10.0]), st.booleans(),
    st.integers(0, 2**32 - 1),
)  # fmt: skip
def test_ridge_matches_the_pseudo_inverse_on_small_tables_full_of_ties(
    rows, features, alpha, standardize, seed
):
    rng = np.random.default_rng(seed)
    x = rng.integers(-1, 2, (rows + 3, features)).astype(float)
    case = bootstrap_case(x, x[:, 0], trainable=rows, seed=seed).but(standardize=standardize)
    inputs, y = case.repeated
    scaler = StandardScaler(with_std=standardize).fit(inputs)
    a = scaler.transform(inputs)
    inverse = np.linalg.pinv(a.T @ a + alpha * np.eye(features), rtol=1e-11) @ a.T

    prediction = case.fit("ridge", [{"alpha": alpha}])

    expected = scaler.transform(x) @ inverse @ (y - y.mean()) + y.mean()
    assert_allclose(prediction.values[:, 0], expected, atol=1e-7)
    assert_allclose(prediction.figures["df"], 1 + np.trace(a @ inverse), atol=1e-7)


def test_collinear_columns_of_very_different_lengths_still_give_the_least_squares_fit():
    z = np.random.default_rng(0).normal(size=(40, 3))
    case = bootstrap_case(z, z.sum(axis=1)).once()
    expected = LinearRegression().fit(*case.repeated).predict(z)
    case = case.but(x=np.c_[1e12 * z[:, :2], 1e12 * (z[:, 0] + z[:, 1]), 1e-12 * z[:, 2]])
    assert_allclose(case.fit("linear", [{}]).values[:, 0], expected, atol=1e-8)
    [fit] = case.linear_fits("linear", [{}])
    assert_allclose(fit.prediction.apply(case.y), expected, atol=1e-8)


def test_kelvins_beside_degrees_celsius_add_no_degree_of_freedom():
    case = table("plain").once()
    expected = reference(case, 0.0).predict(case.x)
    case = case.but(x=np.c_[case.x, 273.15 + case.x[:, 0] / 100])
    assert_allclose(case.fit("linear", [{}]).values[:, 0], expected, atol=1e-9)
    assert_allclose(case.linear_fits("linear", [{}])[0].prediction.leverage().sum(), 5)


def test_monomials_are_standardised_and_reported_in_the_units_of_the_table():
    case = table("plain").but(standardize=True).once()
    case = case.but(x=case.x[:, :2] * [10, 0.1])
    points = [{"degree": 2}, {"degree": 0}, {"degree": 1}]

    prediction, fits = case.fit("ridge", points), case.linear_fits("ridge", points)

    expected = reference(case, 1.0, degree=2)
    coefficients = expected[-1].coef_ / expected[1].scale_
    assert prediction.terms == fits[0].terms == ("x1", "x2", "x1^2", "x1*x2", "x2^2")
    assert_allclose(prediction.values[:, 0], expected.predict(case.x))
    assert_allclose(prediction.values[:, 1], case.y.mean())
    assert_allclose(prediction.coefficients[:, 0], coefficients)
    assert_allclose(fits[0].coefficients.apply(case.y), coefficients)
    assert_allclose(prediction.figures["coef_norm2"][:2], [coefficients @ coefficients, 0])
    assert prediction.figures["nonzero"].tolist() == [5, 0, 2]
    assert np.isnan(prediction.coefficients).sum(axis=0).tolist() == [0, 5, 3]


@pytest.mark.parametrize("kind", ["plain", "wide"])
def test_the_intercept_is_not_penalised(kind):
    case, points = table(kind), [{"alpha": 0.0}, {"alpha": 1e3}]
    shifted = case.but(y=case.y + 1e6).fit("ridge", points)
    assert_allclose(shifted.values - 1e6, case.fit("ridge", points).values, atol=1e-7)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("alpha", [0.0, 5.0])
def test_the_leave_one_out_shortcut_is_claimed_just_where_it_is_exact(
    alpha, standardize, fit_intercept
):
    case = table("plain").once().but(standardize=standardize)
    point = {"alpha": alpha, "fit_intercept": fit_intercept}
    smoother = case.linear_fits("ridge", [point])[0].prediction
    shortcut = (case.y[0] - smoother.apply(case.y)[0]) / (1 - smoother.leverage()[0])
    without = reference(case.but(counts=np.r_[0, case.counts[1:]]), **point)
    is_exact = abs(shortcut - (case.y[0] - without.predict(case.x)[0])) < 1e-10
    assert find_estimator("ridge").has_loo_shortcut(point, standardize) == is_exact


@pytest.mark.parametrize("kind", ["one_hot", "one_hot_and_scales"])
def test_one_hot_columns_need_no_qr_factorisation(kind, monkeypatch):
    monkeypatch.delattr(design, "triangular_root")
    case = table(kind, rows=2_000)
    rank = {"one_hot": 8, "one_hot_and_scales": 7}[kind]
    assert case.fit("linear", [{}]).figures["df"].tolist() == [rank]


@pytest.mark.parametrize("gap", [1.0, 1e-6], ids=["gram", "qr"])
def test_a_tall_table_is_fitted_in_blocks(gap):
    table("nearly_collinear").fit("ridge", [{"alpha": 0.0}])  # Compiling takes memory too.
    x = np.random.default_rng(0).normal(size=(60_000, 40))
    x[:, 1] = x[:, 0] + gap * x[:, 1]
    case = Case(x, x.sum(axis=1), np.ones(len(x), dtype=np.int64), standardize=True)

    tracemalloc.start()
    prediction = case.fit("ridge", [{"alpha": 0.0}])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < x.nbytes / 4
    assert_allclose(prediction.coefficients, 1, atol=1e-6)


def test_a_degree_that_overflows_fails_alone():
    case = table("plain")
    prediction = case.but(x=case.x[:, :1] * 1e100).fit("ridge", [{"degree": 4}, {"degree": 1}])
    assert list(prediction.failures) == [0]
    assert "too large" in prediction.failures[0]
    assert np.isfinite(prediction.values[:, 1]).all()


def test_too_many_monomials_are_refused_with_the_degree_that_would_do():
    [point] = filled("ridge", [{"degree": 4}])
    with pytest.raises(PointError, match="use degree 2 at most"):
        find_estimator("ridge").check(point, Shape(100, 90, 50, 0, True))


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("unit_x", "unit_y"), [(1, 1), (1e4, 1e-3), (1e-3, 1e5)])
def test_the_default_penalties_bracket_the_best_in_any_units(name, standardize, unit_x, unit_y):
    x = np.random.default_rng(0).normal(size=(1_000, 30))
    truth = x[:, :3].sum(axis=1)
    case = bootstrap_case(x * unit_x, truth * unit_y, unit_y, trainable=60)
    case = case.once().but(standardize=standardize)
    values = case.fit(name, case.default_points(name, "alpha")).values
    errors = ((values / unit_y - truth[:, None]) ** 2).mean(axis=0)
    assert errors.min() < min(errors[0], errors[-1])


def test_exact_fits_load_neither_numba_nor_scikit_learn():
    script = """
import sys
from tests.core.estimators.linear_cases import table
for name in ("constant", "linear", "polynomial", "ridge"):
    table("plain").linear_fits(name, [{}])
print(sorted({"numba", "sklearn", "scipy"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout == "[]\n"
