import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from biasvar.core.estimators.registry import find_estimator
from tests.core.estimators.nonlinear_cases import make_case, points_of

# Settings that use each estimator's own randomness, and a second value for what it nests.
SETTINGS = {
    "knn": ({"n_neighbors": 4}, {"n_neighbors": 9}),
    "tree": ({"max_features": 2, "max_depth": 5}, {"max_depth": None}),
    "bagging": ({"n_estimators": 3, "max_features": 3, "min_samples_leaf": 3}, {"n_estimators": 5}),
    "random_forest": ({"n_estimators": 3, "max_depth": 5}, {"n_estimators": 5, "max_depth": 9}),
    "gradient_boosting": ({"n_estimators": 6, "subsample": 0.6}, {"n_estimators": 9}),
    "mlp": ({"max_iter": 4, "batch_size": 32}, {"max_iter": 6}),
}

every_learner = pytest.mark.parametrize("name", SETTINGS)


@every_learner
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_pickled_model_fitted_to_the_repeated_rows_gives_its_point_of_a_grid(name, classes):
    case = make_case(classes=classes)
    case = case.but(x=case.x.round(1), x_test=case.x_test.round(1))
    params, larger = SETTINGS[name]
    values = case.predict(name, params | larger, {}, params, seed=3, standardize=True).values
    model = find_estimator(name).to_sklearn(points_of(name, params)[0], case.shape(True), seed=3)
    model = pickle.loads(pickle.dumps(clone(model).fit(*case.repeated())))
    predicted = model.predict_proba(case.x_test) if classes else model.predict(case.x_test)
    assert_allclose(values[:, 2], predicted, atol=1e-9)


@every_learner
@pytest.mark.parametrize("present", [[0, 2, 3], [1, 3], [2]])
def test_absent_classes_get_no_probability_and_change_nothing_else(name, present):
    few = make_case(classes=len(present))
    many = few.but(y=np.array(present, float)[few.y.astype(int)], classes=4)
    values = many.predict(name, SETTINGS[name][0]).values
    assert_array_equal(values[:, :, present], few.predict(name, SETTINGS[name][0]).values)
    assert_allclose(values[:, :, present].sum(axis=2), 1)
    assert not np.delete(values, present, axis=2).any()


@every_learner
def test_there_may_be_one_training_row_and_no_test_rows(name):
    params = {"n_neighbors": 1} if name == "knn" else SETTINGS[name][0]
    case = make_case(rows=1)
    assert_allclose(case.predict(name, params).values, case.y[0])
    assert case.but(x_test=case.x_test[:0]).predict(name, params).values.shape == (0, 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("classes", [0, 3])
def test_the_model_passes_scikit_learns_own_checks(classes):
    (point,) = points_of("tree", {})
    check_estimator(find_estimator("tree").to_sklearn(point, make_case(classes=classes).shape(), 0))
