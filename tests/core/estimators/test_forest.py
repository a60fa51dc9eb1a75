import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from biasvar.core.estimators.base import PointError
from biasvar.core.estimators.registry import find_estimator
from tests.core.estimators.nonlinear_cases import assert_same_distribution, make_case, points_of

MEMBERS = 200


def our_members(case, name, params):
    one = params | {"n_estimators": 1}
    return [case.predict(name, one, seed=seed).values for seed in range(2 * MEMBERS)]


def member_values(tree, x):
    return tree.predict_proba(x) if hasattr(tree, "classes_") else tree.predict(x)


@pytest.mark.parametrize(
    ("classes", "params"),
    [
        (0, {}),
        (0, {"min_samples_leaf": 8, "max_features": 0.4}),
        (0, {"max_samples": 0.3, "max_depth": 3}),
        (0, {"bootstrap": False, "max_features": "log2"}),
        (3, {}),
        (2, {"class_weight": "balanced", "max_depth": 2}),
        (2, {"class_weight": "balanced", "max_depth": 2, "bootstrap": False}),
        (3, {"class_weight": "balanced_subsample", "max_depth": 2}),
    ],
)
def test_a_forests_trees_are_distributed_as_scikit_learns(classes, params):
    case = make_case(rows=100, classes=classes)
    model = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
    forest = model(MEMBERS, random_state=0, **params).fit(*case.repeated())
    theirs = [member_values(tree, case.x_test) for tree in forest]
    assert_same_distribution(our_members(case, "random_forest", params), theirs)


@pytest.mark.parametrize(
    ("classes", "params"),
    [(0, {}), (0, {"max_features": 2}), (2, {"bootstrap": False, "max_samples": 0.5})],
)
def test_bagged_trees_are_distributed_as_scikit_learns(classes, params):
    case = make_case(rows=100, classes=classes)
    model = ensemble.BaggingClassifier if classes else ensemble.BaggingRegressor
    base = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(min_samples_leaf=4)
    bag = model(base, MEMBERS, random_state=0, **params).fit(*case.repeated())
    theirs = [
        member_values(tree, case.x_test[:, features])
        for tree, features in zip(bag, bag.estimators_features_, strict=True)
    ]
    assert_same_distribution(our_members(case, "bagging", params | {"min_samples_leaf": 4}), theirs)


@pytest.mark.parametrize("name", ["bagging", "random_forest"])
def test_averaging_independent_members_divides_their_variance_by_their_number(name):
    case = make_case(rows=60)
    fits = [case.predict(name, {"n_estimators": 8}, seed=seed) for seed in range(200)]
    between_seeds = np.var([fit.values for fit in fits], axis=0, ddof=1).mean()
    between_members = np.mean([fit.member_spread for fit in fits])
    assert between_seeds == pytest.approx(between_members / 8, rel=0.1)


@pytest.mark.parametrize("classes", [0, 3])
def test_member_spread_is_the_sample_variance_of_the_members(classes):
    case = make_case(classes=classes)
    sizes = np.arange(1, 7)
    grid = [
        {"n_estimators": int(size), "max_depth": depth} for depth in (None, 2) for size in sizes
    ]
    prediction = case.predict("random_forest", *grid)
    means = prediction.values.reshape(len(case.x_test), 2, len(sizes), -1)
    members = np.diff(means * sizes[:, None], axis=2, prepend=0)
    spread = prediction.member_spread.reshape(len(case.x_test), 2, len(sizes))
    assert_allclose(spread[:, :, -1], members.var(axis=2, ddof=1).sum(axis=2), atol=1e-12)
    assert np.isnan(spread[:, :, 0]).all()


def test_member_spread_keeps_its_digits_far_from_the_origin():
    case = make_case()
    near, far = (
        case.but(y=case.y + shift).predict("bagging", {"max_depth": 2}).member_spread
        for shift in (0, 1e8)
    )
    assert_allclose(far, near, atol=1e-6)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_samples": 201}, "201 is more than the 200 training rows"),
        ({"max_samples": 0.5, "bootstrap": False}, "use bagging"),
    ],
)
def test_a_forest_refuses_draws_that_it_cannot_make(params, message):
    (point,) = points_of("random_forest", params)
    with pytest.raises(PointError, match=message):
        find_estimator("random_forest").check(point, make_case().shape())
