import numpy as np

from tests.core.estimators.linear_cases import Case

CASE = Case(np.zeros((4, 1)), np.array([0.0, 2.0, 3.0]), np.array([3, 1, 0]))


def test_a_constant_is_the_mean_of_the_repeated_targets():
    assert CASE.fit("constant", [{}]).values.tolist() == [[0.5]] * 4


def test_a_constant_gives_each_class_its_share_and_a_missing_one_none():
    assert CASE.but(classes=4).fit("constant", [{}]).values.tolist() == [[[0.75, 0, 0.25, 0]]] * 4


def test_a_constants_variance_is_noise_over_n():
    [fit] = CASE.linear_fits("constant", [{}])
    np.testing.assert_allclose(fit.prediction.variance(np.full(3, 6.0)), 2)
    np.testing.assert_allclose(fit.prediction.leverage(), 1 / 3)
