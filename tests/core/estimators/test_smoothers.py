import numpy as np
import pytest

from biasvar.core.estimators.smoothers import FactoredSmoother, Factors, SparseSmoother

TRAINABLE, OUTPUTS = 8, 12


def factored(rng):
    left, right = rng.normal(size=(OUTPUTS, 3)), np.linalg.qr(rng.normal(size=(TRAINABLE, 3))).Q
    gain = np.array([2.0, 0.0, 0.5])
    return FactoredSmoother(Factors(left, right), gain), left @ np.diag(gain) @ right.T


def sparse(rng):
    rows = np.array([rng.permutation(TRAINABLE)[:3] for _ in range(OUTPUTS)])
    weights = rng.random(rows.shape)
    dense = np.zeros((OUTPUTS, TRAINABLE))
    np.put_along_axis(dense, rows, weights, axis=1)
    return SparseSmoother(rows, weights, TRAINABLE), dense


@pytest.mark.parametrize("make", [factored, sparse])
def test_a_smoother_acts_as_its_dense_matrix(make):
    rng = np.random.default_rng(0)
    smoother, dense = make(rng)
    y = rng.normal(size=TRAINABLE)

    np.testing.assert_allclose(smoother.apply(y), dense @ y)
    np.testing.assert_allclose(smoother.leverage(), np.diag(dense))
    for noise in (np.full(TRAINABLE, 0.3), rng.random(TRAINABLE)):
        np.testing.assert_allclose(smoother.variance(noise), dense**2 @ noise)
