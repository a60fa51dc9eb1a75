import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import StandardScaler

from biasvar.core.estimators.scaling import blocks, learn_scaling


@pytest.mark.parametrize("rows", [3, 50, 30_000])
def test_scaling_is_standard_scalers_on_the_repeated_rows(rows):
    rng = np.random.default_rng(rows)
    counts = rng.integers(0, 4, rows)
    counts[:3] = 0, 1, 2
    x = rng.normal(size=(rows + 5, 6)) * [1, 1e-9, 1e9, 1, 0, 0] + [0, 0, 0, 1e9, 0.1, 1e9 / 3]
    x[0, 4] = 1e6  # So this column is constant only in the training set.

    scaling = learn_scaling(x, counts)

    expected = StandardScaler().fit(np.repeat(x[:rows], counts, axis=0))
    np.testing.assert_allclose(scaling.mean, expected.mean_, rtol=1e-10)
    np.testing.assert_allclose(scaling.scale, expected.scale_, rtol=1e-9)
    assert list(scaling.scale[4:]) == [1, 1]


@given(st.integers(0, 200_000), st.integers(0, 5_000))
def test_blocks_cover_each_row_once(rows, columns):
    edges = [(block.start, block.stop) for block in blocks(rows, columns)]
    assert [0, *(stop for _, stop in edges)] == [*(start for start, _ in edges), rows]
