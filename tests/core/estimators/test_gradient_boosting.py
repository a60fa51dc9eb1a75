import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from tests.core.estimators.nonlinear_cases import assert_same_distribution, make_case


def sklearn_boosting(classes, **params):
    return (GradientBoostingClassifier if classes else GradientBoostingRegressor)(**params)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_mixed_grid_of_rounds_matches_scikit_learn(classes):
    case = make_case(rows=1500, classes=classes)
    # Small trees with large leaves have no ties, which scikit-learn would break at random.
    grid = [
        {"n_estimators": 25, "max_depth": 2, "min_samples_leaf": 120},
        {"n_estimators": 10, "max_depth": 1, "learning_rate": 0.7},
        {"n_estimators": 1, "max_depth": 2, "min_samples_leaf": 120},
    ]
    values = case.predict("gradient_boosting", *grid).values
    for at, params in enumerate(grid):
        expected = case.reference(sklearn_boosting(classes, random_state=0, **params))
        assert_allclose(values[:, at], expected, atol=1e-9, err_msg=str(params))


def test_with_one_of_three_classes_missing_it_boosts_the_log_odds_of_the_others():
    case = make_case(rows=400, classes=3)
    case = case.but(counts=case.counts * (case.y != 1))
    params = {"n_estimators": 10, "max_depth": 1}
    values = case.predict("gradient_boosting", params).values[:, 0]
    assert_allclose(values, case.reference(sklearn_boosting(3, **params)), atol=1e-9)


@pytest.mark.parametrize("classes", [0, 2])
def test_stochastic_boosting_varies_between_seeds_as_scikit_learns_does(classes):
    case = make_case(rows=100, classes=classes)
    params = {"n_estimators": 5, "subsample": 0.5, "max_features": 2, "learning_rate": 0.3}
    ours = [case.predict("gradient_boosting", params, seed=seed).values for seed in range(300)]
    theirs = [
        case.reference(sklearn_boosting(classes, random_state=s, **params)) for s in range(100)
    ]
    assert_same_distribution(ours, theirs)


@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes_keep_finite_probabilities_however_long_it_runs(classes):
    case = make_case(classes=classes)
    case = case.but(y=np.digitize(case.x[:, 0], [-0.5, 0.5][: classes - 1]) * 1.0, x_test=case.x)
    values = case.predict("gradient_boosting", {"n_estimators": 300, "learning_rate": 5.0}).values
    trained = case.counts > 0
    assert_allclose(values[trained, 0], np.eye(classes)[case.y[trained].astype(int)], atol=1e-6)
