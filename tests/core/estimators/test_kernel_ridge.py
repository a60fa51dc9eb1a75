import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biasvar.core.estimators.base import PointError, Shape
from biasvar.core.estimators.registry import find_estimator
from tests.core.estimators.linear_cases import bootstrap_case, filled, table

NAME = "kernel_ridge"
KERNELS = [
    {},
    {"gamma": 3.0},
    {"kernel": "laplacian", "gamma": 0.2},
    {"kernel": "poly", "degree": 2, "coef0": 0.5},
    {"kernel": "linear"},
]


def reference(case, point):
    scaler = StandardScaler() if case.standardize else None
    model = make_pipeline(scaler, KernelRidge(**{"kernel": "rbf"} | point))
    return model.fit(*case.repeated).predict(case.x)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", ["plain", "duplicate_rows", "constant_in_training"])
def test_a_mixed_grid_and_its_smoothers_match_scikit_learn(kind, standardize):
    case = table(kind).but(standardize=standardize)
    points = [{"alpha": alpha, **kernel} for alpha in (2.0, 1e-4) for kernel in KERNELS]
    prediction, fits = case.fit(NAME, points), case.linear_fits(NAME, points)
    for g, point in enumerate(points):
        assert_allclose(prediction.values[:, g], reference(case, point), atol=1e-7)
        assert_allclose(fits[g].prediction.apply(case.y), reference(case.once(), point), atol=1e-7)


def test_a_small_penalty_on_a_kernel_of_low_rank_extrapolates_as_scikit_learn_does():
    x = np.r_[np.linspace(-1, 1, 100), 1.5, 3]
    case, point = bootstrap_case(x[:, None], x, trainable=100).once(), {"alpha": 1e-6}
    expected = reference(case, point)
    assert_allclose(case.fit(NAME, [point]).values[:, 0], expected, rtol=1e-6, atol=1e-6)
    [fit] = case.linear_fits(NAME, [point])
    assert_allclose(fit.prediction.apply(case.y), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("alphas", [[1.0], [1.0, 1e-3, 50.0]], ids=["cholesky", "tridiagonal"])
def test_each_solver_gives_the_fit_and_the_trace_of_its_hat_matrix(alphas):
    case = table("plain", rows=400)
    kernel = rbf_kernel(case.repeated[0])
    prediction = case.fit(NAME, [{"alpha": alpha} for alpha in alphas])
    for g, alpha in enumerate(alphas):
        hat = np.linalg.solve(kernel + alpha * np.eye(len(kernel)), kernel)
        assert_allclose(prediction.figures["df"][g], np.trace(hat))
        assert_allclose(prediction.values[:, g], reference(case, {"alpha": alpha}), atol=1e-8)


def test_no_penalty_on_a_singular_kernel_gives_least_squares():
    case = table("plain")
    prediction = case.fit(NAME, [{"kernel": "linear", "alpha": 0.0}])
    assert_allclose(prediction.values[:, 0], case.x @ np.linalg.lstsq(*case.repeated)[0])
    assert_allclose(prediction.figures["df"], 4)


def test_a_huge_offset_does_not_change_distances():
    expected = reference(table("plain"), {})
    assert_allclose(table("offsets").fit(NAME, [{}]).values[:, 0], expected, atol=1e-6)


def test_the_leave_one_out_shortcut_is_exact():
    case = table("plain").once()
    smoother = case.linear_fits(NAME, [{}])[0].prediction
    shortcut = (case.y[0] - smoother.apply(case.y)[0]) / (1 - smoother.leverage()[0])
    without = reference(case.but(counts=np.r_[0, case.counts[1:]]), {})
    assert_allclose(shortcut, case.y[0] - without[0])


def test_a_kernel_that_overflows_fails_alone():
    points = [{"kernel": "poly", "degree": 100, "gamma": 1e6}, {}]
    assert list(table("plain").fit(NAME, points).failures) == [0]


@pytest.mark.parametrize(("features", "frequency"), [(1, 4), (5, 1)])
def test_the_default_grid_brackets_the_best_point(features, frequency):
    x = np.random.default_rng(0).normal(size=(500, features))
    truth = np.sin(frequency * x).sum(axis=1)
    case = bootstrap_case(1e3 * x, truth, trainable=150).once()
    alphas, gammas = case.default_points(NAME, "alpha"), case.default_points(NAME, "gamma")
    values = case.fit(NAME, [alpha | gamma for alpha in alphas for gamma in gammas]).values
    errors = ((values - truth[:, None]) ** 2).mean(axis=0).reshape(len(alphas), -1)
    assert errors[1:-1, 1:-1].min() == errors.min()


def test_too_many_rows_are_refused():
    with pytest.raises(PointError, match="limit is 10,000 training rows, and there are 10,001"):
        find_estimator(NAME).check(filled(NAME, [{}])[0], Shape(10_001, 9_000, 3, 0, True))
