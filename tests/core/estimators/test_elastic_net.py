import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.core.estimators.linear_cases import bootstrap_case, table


def assert_is_lasso_minimum(case, prediction, alphas, columns=None):
    """The Karush–Kuhn–Tucker conditions, which hold at a minimum and nowhere else."""
    x = (case.x if columns is None else columns)[: len(case.y)]
    scaler = StandardScaler(with_std=case.standardize).fit(x, sample_weight=case.counts)
    inputs, shares = scaler.transform(x), case.counts / case.counts.sum()
    slack = 1e-7 * np.sqrt(shares @ inputs**2) + 1e-12
    assert not prediction.not_converged.any()
    for g, alpha in enumerate(alphas):
        residuals = shares * (case.y - prediction.values[: len(x), g])
        slope, signs = residuals @ inputs, np.sign(prediction.coefficients[:, g])
        assert abs(residuals.sum()) < 1e-6
        assert (np.abs(slope - alpha * signs) <= alpha * (signs == 0) + slack).all()


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", ["plain", "constant_in_training", "wide"])
def test_a_mixed_grid_matches_scikit_learn(kind, standardize, fit_intercept):
    case = table(kind).but(standardize=standardize)
    points = [
        {"alpha": alpha, "l1_ratio": ratio, "fit_intercept": fit_intercept}
        for alpha in (0.05, 9.0, 0.4)
        for ratio in (1.0, 0.3)
    ]
    prediction = case.fit("elastic_net", points)
    for g, point in enumerate(points):
        model = ElasticNet(**point, tol=1e-13, max_iter=100_000)
        pipeline = make_pipeline(StandardScaler() if standardize else None, model)
        pipeline.fit(*case.repeated)
        coefficients = model.coef_ / (pipeline[0].scale_ if standardize else 1)
        assert_allclose(prediction.values[:, g], pipeline.predict(case.x), atol=1e-7)
        assert_allclose(prediction.coefficients[:, g], coefficients, atol=1e-7)
        assert prediction.figures["nonzero"][g] == np.count_nonzero(coefficients)


@pytest.mark.parametrize("kind", ["one_hot", "wide"])
def test_without_an_l1_part_the_fit_is_ridge_or_least_squares(kind):
    case = table(kind)
    prediction = case.fit("elastic_net", [{"alpha": 0.2, "l1_ratio": 0.0}, {"alpha": 0.0}])
    for g, model in enumerate([Ridge(0.2 * case.counts.sum()), LinearRegression()]):
        assert_allclose(prediction.values[:, g], model.fit(*case.repeated).predict(case.x))


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    "kind",
    [
        "offsets",
        "scales",
        "nearly_collinear",
        "duplicate_column",
        "duplicate_rows",
        "one_hot",
        "one_hot_and_scales",
        "wide",
    ],
)
def test_the_lasso_reaches_its_minimum_on_awkward_tables(kind, standardize):
    case, alphas = table(kind).but(standardize=standardize), np.geomspace(1e-10, 10, 23)
    assert_is_lasso_minimum(case, case.fit("lasso", [{"alpha": a} for a in alphas]), alphas)


def test_the_lasso_reaches_its_minimum_on_powers_that_stall_coordinate_descent():
    x = np.random.default_rng(0).uniform(0, 1, (60, 1))
    case, alphas = bootstrap_case(x, np.sin(6 * x[:, 0])).but(standardize=True), [1e-3, 1e-7]
    prediction = case.fit("lasso", [{"alpha": alpha, "degree": 15} for alpha in alphas])
    assert_is_lasso_minimum(case, prediction, alphas, columns=x ** np.arange(1, 16))


@given(st.integers(1, 15), st.integers(1, 15), st.booleans(), st.integers(0, 2**32 - 1))
def test_the_lasso_reaches_its_minimum_on_small_tables_full_of_ties(
    rows, features, standardize, seed
):
    x = np.random.default_rng(seed).integers(-1, 2, (rows, features)).astype(float)
    case = bootstrap_case(x, x.sum(axis=1), noise=seed % 2, trainable=rows, seed=seed)
    case, alphas = case.but(standardize=standardize), [1e-6, 1.0, 0.1, 1e-2]
    assert_is_lasso_minimum(case, case.fit("lasso", [{"alpha": a} for a in alphas]), alphas)


def test_of_two_equal_columns_the_lasso_takes_the_first():
    case = table("duplicate_column").but(standardize=True)
    prediction = case.fit("lasso", [{"alpha": 0.1}])
    assert prediction.coefficients[:2].all()
    assert not prediction.coefficients[4:].any()
