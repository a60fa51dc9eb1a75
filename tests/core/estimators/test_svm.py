import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from biasvar.core.estimators.base import PointError, Shape
from biasvar.core.estimators.registry import find_estimator
from tests.core.estimators.nonlinear_cases import make_case, points_of

SVM = find_estimator("svm")


def test_regression_matches_scikit_learn():
    case = make_case()
    grid = [{}, {"C": 5.0, "gamma": 0.05, "epsilon": 0.3}, {"kernel": "poly", "degree": 2}]
    values = case.predict("svm", *grid, standardize=True).values
    for at, params in enumerate(grid):
        assert_allclose(
            values[:, at], case.reference(make_pipeline(StandardScaler(), SVR(**params)))
        )


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("params", [{}, {"kernel": "linear", "class_weight": "balanced"}])
def test_the_largest_score_is_on_the_class_that_scikit_learn_predicts(classes, params):
    case = make_case(classes=classes)
    scores = case.predict("svm", params).values[:, 0]
    assert_array_equal(
        scores.argmax(axis=1), SVC(**params).fit(*case.repeated()).predict(case.x_test)
    )
    assert len(np.unique(scores)) > len(scores)


@pytest.mark.parametrize("unit", [1e-4, 1e6])
def test_the_default_grid_follows_the_targets_unit(unit):
    def default_values(case):
        grid = ParameterGrid(SVM.default_grid(case.shape(), case.x, case.y))
        return case.predict("svm", *grid).values

    case = make_case()
    case = case.but(y=case.y * 100)
    assert_allclose(default_values(case.but(y=case.y * unit)) / unit, default_values(case), atol=10)


def test_more_rows_than_the_limit_are_refused_with_a_way_forward():
    (point,) = points_of("svm", {})
    SVM.check(point, Shape(20_000, 18_000, 5, 0, True))
    with pytest.raises(PointError, match=r"up to 20,000 training rows, not 20,001.*max_rows"):
        SVM.check(point, Shape(20_001, 18_000, 5, 0, True))
