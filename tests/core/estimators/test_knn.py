import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from biasvar.core.estimators import knn, neighbour_lists
from biasvar.core.estimators.base import PointError, Shape
from biasvar.core.estimators.registry import find_estimator
from biasvar.core.estimators.scaling import with_scaler
from tests.core.estimators.nonlinear_cases import Case, make_case, points_of

KNN = find_estimator("knn")


def sklearn_knn(classes, standardize=False, **params):
    model = KNeighborsClassifier if classes else KNeighborsRegressor
    return with_scaler(model(algorithm="kd_tree", **params), standardize)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("features", "classes"), [(2, 0), (2, 3), (12, 0), (12, 2)])
def test_a_mixed_grid_matches_scikit_learn(features, classes, standardize, shared):
    case = make_case(rows=1300, features=features, classes=classes)
    units = np.geomspace(1, 100, features)
    case = case.but(x=case.x * units, x_test=np.vstack([case.x_test, case.x[:20]]) * units)
    grid = [
        {"n_neighbors": 12},
        {"n_neighbors": 7, "weights": "distance"},
        {"n_neighbors": 1},
        {"n_neighbors": 12},
    ]
    values = case.predict("knn", *grid, standardize=standardize, shared=shared).values
    for at, params in enumerate(grid):
        expected = case.reference(sklearn_knn(classes, standardize, **params))
        assert_allclose(values[:, at], expected, atol=1e-10)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
def test_on_an_even_grid_a_tie_goes_to_the_earlier_row(standardize, shared):
    x = np.linspace(-1, 1, 31)[:, None]
    case = Case(x, np.arange(31.0), np.ones(31, int), x[1:-1])
    prediction = case.predict("knn", {"n_neighbors": 2}, standardize=standardize, shared=shared)
    assert_array_equal(prediction.values[:, 0], np.arange(1, 30) - 0.5)


@given(
    seed=st.integers(0, 999),
    share=st.sampled_from([0.03, 0.2, 0.9]),
    features=st.sampled_from([2, 9]),
    k=st.integers(1, 8),
    standardize=st.booleans(),
    coarse=st.booleans(),
)
def test_shared_lists_give_what_a_search_of_the_training_set_gives(
    seed, share, features, k, standardize, coarse
):
    case, random = make_case(rows=400, features=features, seed=seed), np.random.default_rng(seed)
    # A rare category has a different scale in each training set, and none in some.
    case.x[:, 0] = random.random(400) < 0.01
    counts = (random.random(400) < share) * random.integers(1, 5, 400)
    counts[:8] += 1
    case = case.but(x=case.x.round() if coarse else case.x, counts=counts)
    listed, searched = (
        case.predict("knn", {"n_neighbors": k}, standardize=standardize, shared=shared).values
        for shared in (True, False)
    )
    assert_array_equal(listed, searched)


def test_threads_agree_with_scikit_learn_when_lists_and_blocks_are_too_small(monkeypatch):
    monkeypatch.setattr(neighbour_lists, "LIST_BYTES", 20_000)
    monkeypatch.setattr(knn, "_BLOCK_NEIGHBOURS", 100)
    case = make_case()
    fit = KNN.prepare(case.pool(standardize=True), points_of("knn", {}))
    cases = [case.but(counts=np.roll(case.counts, shift)) for shift in range(8)]
    with ThreadPoolExecutor(4) as threads:
        predictions = list(threads.map(fit, [each.training() for each in cases]))
    for each, prediction in zip(cases, predictions, strict=True):
        assert_allclose(prediction.values[:, 0], each.reference(sklearn_knn(0, standardize=True)))


@pytest.mark.parametrize("shared", [False, True])
def test_a_k_above_a_training_sets_rows_fails_alone(shared):
    case = make_case(rows=10)
    prediction = case.predict("knn", {"n_neighbors": 11}, {"n_neighbors": 10}, shared=shared)
    assert prediction.failures == {0: "11 is more than the 10 training rows"}
    assert_allclose(prediction.values[:, 1], np.average(case.y, weights=case.counts))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (Shape(45, 40, 3, 0, True), "50 is more than the 40 training rows"),
        (Shape(2 * 10**7, 10**7, 1, 0, True), "up to 10,000,000 training rows"),
    ],
)
def test_too_few_or_too_many_rows_are_refused(shape, message):
    with pytest.raises(PointError, match=message):
        KNN.check(points_of("knn", {"n_neighbors": 50})[0], shape)


def test_the_smoothers_predict_as_scikit_learn_and_have_variance_noise_over_k():
    case = make_case().but(counts=np.ones(200, int))
    grid = [{"n_neighbors": 8}, {"n_neighbors": 3, "weights": "distance"}]
    fits = list(KNN.linear_fits(case.pool(standardize=True), points_of("knn", *grid)))
    everywhere = case.but(x_test=case.pool().x)
    for fit, params in zip(fits, grid, strict=True):
        expected = everywhere.reference(sklearn_knn(0, standardize=True, **params))
        assert_allclose(fit.prediction.apply(case.y), expected)
    assert_allclose(fits[0].prediction.variance(np.full(200, 0.09)), 0.09 / 8)


def test_200_000_rows_take_no_more_memory_than_the_cost_states():
    case = make_case(rows=200_000, features=2, test_rows=2_000)
    make_case(features=2).predict("knn", {}, standardize=True)
    tracemalloc.start()
    values = case.predict("knn", {}, standardize=True).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    shape = replace(case.shape(standardize=True), fits=200)
    assert peak < KNN.cost(shape, 2_000, points_of("knn", {})).memory_bytes < 2**29
    assert_allclose(values[:, 0], case.reference(sklearn_knn(0, standardize=True)))
