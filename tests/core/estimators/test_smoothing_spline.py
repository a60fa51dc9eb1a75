import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.optimize import brentq

from biasvar.core.estimators.base import PointError, Shape
from biasvar.core.estimators.registry import find_estimator
from tests.core.estimators.linear_cases import Case, bootstrap_case

NAME = "smoothing_spline"


@pytest.fixture
def case():
    x = np.random.default_rng(0).uniform(-3, 3, 60).round(1)
    x[-2:] = -4, 5
    return bootstrap_case(x[:, None], np.sin(2 * x))


def scipy_smoother(case, df):
    """The matrix from the targets of the repeated rows to every row's prediction."""
    knots, knot_of, weights = np.unique(
        case.repeated[0][:, 0], return_inverse=True, return_counts=True
    )

    def splines(log_penalty):
        return make_smoothing_spline(knots, np.eye(len(knots)), weights, np.exp(log_penalty))

    spline = splines(brentq(lambda at: np.trace(splines(at)(knots)) - df, -15, 15, xtol=1e-12))
    # A natural spline goes on as a line, where SciPy continues its last cubic.
    inside = case.x[:, 0].clip(knots[0], knots[-1])
    by_knot = spline(inside) + (case.x - inside[:, None]) * spline(inside, 1)
    return (by_knot / weights)[:, knot_of]


def test_fits_with_repeats_match_scipys_at_the_penalty_that_has_that_df(case):
    dfs = [12.0, 2.5, 5.0]
    prediction = case.fit(NAME, [{"df": df} for df in dfs])
    assert_allclose(prediction.figures["df"], dfs, rtol=1e-9)
    for g, df in enumerate(dfs):
        expected = scipy_smoother(case, df) @ case.repeated[1]
        assert_allclose(prediction.values[:, g], expected, atol=1e-8)


def test_the_smoother_acts_as_scipys_matrix(case):
    smoother = case.linear_fits(NAME, [{"df": 7.0}])[0].prediction
    matrix, noise = scipy_smoother(case.once(), 7.0), 1 + case.y**2
    assert_allclose(smoother.apply(case.y), matrix @ case.y, atol=1e-9)
    assert_allclose(smoother.variance(noise), matrix**2 @ noise, rtol=1e-8)
    assert_allclose(smoother.leverage(), np.diag(matrix), rtol=1e-8)


def test_two_degrees_of_freedom_give_the_least_squares_line(case):
    x, y = case.repeated
    expected = np.polyval(np.polyfit(x[:, 0], y, 1), case.x)
    assert_allclose(case.fit(NAME, [{"df": 2.0}]).values, expected, atol=1e-10)


def test_more_degrees_of_freedom_than_knots_give_the_interpolating_spline():
    x, y = np.array([0, 1, 1.5, 4, 7, 0.5, 5]), np.array([1.0, -1, 2, 0, 3])
    prediction = Case(x[:, None], y, np.array([1, 3, 1, 2, 1])).fit(NAME, [{"df": 8.0}])
    assert_allclose(prediction.values[:, 0], CubicSpline(x[:5], y, bc_type="natural")(x), atol=1e-9)
    assert_allclose(prediction.figures["df"], 5)


def test_inputs_a_rounding_error_apart_fit_as_if_they_were_tied(case):
    points = [{"df": 3.0}, {"df": 15.0}]
    jittered = case.but(x=case.x + 1e-14 * np.random.default_rng(0).normal(size=case.x.shape))
    assert_allclose(jittered.fit(NAME, points).values, case.fit(NAME, points).values, atol=1e-8)


@pytest.mark.parametrize(("unit", "origin"), [(1e-120, 0), (1e120, 0), (1, 1e6)])
def test_the_unit_and_origin_of_the_feature_do_not_matter(case, unit, origin):
    moved = case.but(x=case.x * unit + origin)
    assert_allclose(moved.fit(NAME, [{}]).values, case.fit(NAME, [{}]).values, atol=1e-7)


@given(st.integers(2, 300), st.floats(0, 1), st.floats(0.1, 4), st.integers(0, 9999))
def test_any_df_is_met_and_a_line_is_reproduced_however_uneven_the_knots(knots, share, skew, seed):
    x = np.exp(skew * np.random.default_rng(seed).normal(size=knots))
    df = 2 + share * (knots - 2)
    prediction = Case(x[:, None], x / x.max(), np.ones(knots, np.int64)).fit(NAME, [{"df": df}])
    assert_allclose(prediction.figures["df"], df, rtol=1e-8)
    assert_allclose(prediction.values[:, 0], x / x.max(), atol=1e-8)


def test_one_distinct_input_gives_the_mean():
    case = Case(np.array([[1.0], [1.0], [5.0]]), np.array([1.0, 3.0]), np.array([1, 1]))
    assert_allclose(case.fit(NAME, [{}]).values, 2)
    assert_allclose(case.linear_fits(NAME, [{}])[0].prediction.apply(case.y), 2)


def test_the_default_grid_brackets_the_best_df_of_a_wiggly_truth():
    x = np.random.default_rng(0).uniform(-1, 1, 400)
    case = bootstrap_case(x[:, None], np.sin(20 * x), noise=0.3).once()
    values = case.fit(NAME, case.default_points(NAME, "df")).values
    errors = ((values - np.sin(20 * x)[:, None]) ** 2).mean(axis=0)
    assert errors.min() < min(errors[0], errors[-1])


@pytest.mark.parametrize(
    ("features", "df", "message"),
    [(3, 5.0, "one numeric feature, and the data has 3"), (1, 50.0, "50 is more than the 40")],
)
def test_what_cannot_be_fitted_is_refused(features, df, message):
    with pytest.raises(PointError, match=message):
        find_estimator(NAME).check({"df": df}, Shape(45, 40, features, 0, False))
