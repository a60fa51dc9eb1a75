import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler

from biasvar.core.estimators.random_features import relu_features
from tests.core.estimators.linear_cases import bootstrap_case, table

NAME = "random_features"


@pytest.mark.parametrize("standardize", [True, False])
def test_each_point_is_scikit_learns_fit_to_its_features(standardize):
    case = table("plain").but(standardize=standardize)
    points = [{"n_features": n, "alpha": alpha} for alpha in (0.0, 0.3) for n in (200, 1, 25, 40)]
    prediction = case.fit(NAME, points, seed=7)
    x = StandardScaler().fit(case.repeated[0]).transform(case.x) if standardize else case.x
    for g, point in enumerate(points):
        hidden = relu_features(x, point["n_features"], 7) / np.sqrt(point["n_features"])
        model = Ridge(point["alpha"]) if point["alpha"] else LinearRegression()
        model.fit(*case.but(x=hidden).repeated)
        assert_allclose(prediction.values[:, g], model.predict(hidden), rtol=1e-6)
        assert_allclose(prediction.figures["coef_norm2"][g], model.coef_ @ model.coef_, rtol=1e-6)


def test_the_mean_square_of_a_feature_is_half_the_variance_of_its_input():
    hidden = relu_features(np.full((1, 4), 2.0), 100_000, seed=0)
    offset = stats.norm.expect(lambda z: (np.tanh(z) / 2) ** 2)
    assert_allclose(np.mean(hidden**2), (2.0**2 + offset) / 2, rtol=0.03)


def test_variance_peaks_near_as_many_features_as_rows_and_then_falls():
    x = np.random.default_rng(0).normal(size=(140, 5))
    case = bootstrap_case(x, x[:, 0], trainable=40).once()
    points = case.default_points(NAME, "n_features")
    fits = [case.fit(NAME, points, seed).values[40:] for seed in range(20)]
    variance = np.var(fits, axis=0).mean(axis=0)
    assert 32 < points[variance.argmax()]["n_features"] < 48
    assert variance[-1] < variance.max() / 20
