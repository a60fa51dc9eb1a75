import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from biasvar.core.estimators.neighbour_search import ROW, nearest


def assert_finds_the_nearest(x, queries, k, rows=None):
    rows = np.arange(len(x)) if rows is None else rows
    order = np.argsort(cdist(queries, x[rows], "sqeuclidean"), axis=1, kind="stable")
    assert_array_equal(nearest(x, rows, queries, np.ones(x.shape[1]), k) & ROW, rows[order[:, :k]])


@given(
    seed=st.integers(0, 999),
    rows=st.sampled_from([1, 2, 25, 49, 300, 2500]),
    features=st.sampled_from([1, 2, 3, 8, 25]),
    levels=st.sampled_from([1, 2, 5, 1000]),
    k=st.integers(1, 60),
)
def test_neighbours_are_in_order_of_distance_and_then_of_row(seed, rows, features, levels, k):
    random = np.random.default_rng(seed)
    x, queries = (random.integers(levels, size=(n, features)) * 1.0 for n in (2 * rows, 60))
    chosen = np.sort(random.permutation(2 * rows)[:rows])
    assert_finds_the_nearest(x, queries, min(k, rows), chosen)


@pytest.mark.parametrize("features", [2, 10])
@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1.0), (0.0, 1e-60), (0.0, 1e60)])
def test_the_origin_and_unit_of_the_inputs_do_not_matter(features, shift, scale):
    x = shift + scale * np.random.default_rng(0).normal(size=(1800, features))
    assert_finds_the_nearest(x[300:], x[:300], 5)


@pytest.mark.parametrize("far", [1e4, 1e8, 1e40])
def test_rows_that_single_precision_cannot_tell_apart_are_still_ordered(far):
    x = np.random.default_rng(0).normal(size=(3000, 10))
    x[::2, 0] = far
    x[1001] = far**2
    assert_finds_the_nearest(x[100:], x[:100], 5)
