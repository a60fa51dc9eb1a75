import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from biasvar.core.estimators.base import PointError
from biasvar.core.estimators.registry import find_estimator
from tests.core.estimators.nonlinear_cases import (
    Case,
    assert_same_distribution,
    make_case,
    points_of,
)


def sklearn_tree(classes, **params):
    return (DecisionTreeClassifier if classes else DecisionTreeRegressor)(**params)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_mixed_grid_of_shallow_trees_matches_scikit_learn(classes):
    case = make_case(rows=1500, classes=classes)
    grid = [
        {"max_depth": 3},
        {"max_depth": 4, "min_samples_leaf": 60},
        {"max_depth": 1},
        {"max_depth": 3, "min_samples_leaf": 0.1},
        {"min_samples_split": 400},
        {"min_samples_split": 0.5},
        {"max_depth": 3},
    ]
    if classes:
        grid.append({"max_depth": 3, "min_samples_leaf": 30, "class_weight": "balanced"})
    values = case.predict("tree", *grid).values
    for at, params in enumerate(grid):
        expected = case.reference(sklearn_tree(classes, random_state=0, **params))
        assert_allclose(values[:, at], expected, atol=1e-12, err_msg=str(params))


def test_a_full_tree_on_one_feature_matches_scikit_learn_on_its_thresholds():
    x = np.arange(-20, 20)[:, None] / 10
    counts = np.resize([1, 0, 2, 0, 3], 40)
    case = Case(x, np.random.default_rng(0).normal(size=40), counts, x)
    assert_allclose(case.predict("tree", {}).values[:, 0], case.reference(sklearn_tree(0)))


@pytest.mark.parametrize(("classes", "params"), [(0, {}), (3, {}), (0, {"max_features": 2})])
def test_deep_trees_vary_between_seeds_as_scikit_learns_do(classes, params):
    case = make_case(rows=80, classes=classes)
    case.x[:, 1] = case.x[:, 1] > 1
    # With targets whose sums are exact, scikit-learn's seed breaks its ties, and not rounding.
    case = case.but(y=np.round(case.y * 1024) / 1024)
    ours = [case.predict("tree", params, seed=seed).values for seed in range(300)]
    theirs = [case.reference(sklearn_tree(classes, random_state=s, **params)) for s in range(150)]
    assert_same_distribution(ours, theirs)


@given(
    seed=st.integers(0, 999),
    rows=st.integers(1, 40),
    classes=st.sampled_from([0, 2, 3]),
    leaf=st.integers(1, 6),
)
def test_the_first_split_is_the_best_allowed_one_among_tied_values(seed, rows, classes, leaf):
    random = np.random.default_rng(seed)
    x = random.integers(-2, 3, size=(rows, 3)) * 1.0
    y, counts = random.integers(classes or 9, size=rows) * 1.0, random.integers(1, 4, size=rows)
    targets = np.repeat(np.eye(classes)[y.astype(int)] if classes else y[:, None], counts, axis=0)
    repeated = np.repeat(x, counts, axis=0)

    def impurity(*parts):
        return sum(((part - part.mean(axis=0)) ** 2).sum() for part in parts)

    sides = [column <= value for column in repeated.T for value in np.unique(column)]
    allowed = [left for left in sides if leaf <= left.sum() <= len(left) - leaf]
    best = min([impurity(targets), *(impurity(targets[s], targets[~s]) for s in allowed)])
    case = Case(x, y, counts, repeated, classes)
    fitted = case.predict("tree", {"max_depth": 1, "min_samples_leaf": leaf}).values
    assert ((targets - fitted.reshape(targets.shape)) ** 2).sum() == pytest.approx(best, abs=1e-9)


def test_a_full_tree_learns_exclusive_or_although_no_first_split_gains():
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    case = Case(x, np.array([0.0, 1, 1, 0]), np.ones(4, int), x)
    assert_array_equal(case.predict("tree", {}).values[:, 0], case.y)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1.0), (0.0, 1e-12), (0.0, 1e100)])
def test_the_targets_origin_and_unit_do_not_change_the_splits(shift, scale):
    case = make_case()
    moved = case.but(y=shift + scale * case.y).predict("tree", {"max_depth": 4}).values
    assert_allclose(
        (moved - shift) / scale, case.predict("tree", {"max_depth": 4}).values, atol=1e-6
    )


@pytest.mark.parametrize("size", [1e-20, 1e300])
def test_signed_zeros_are_one_value_and_inputs_of_any_size_are_split(size):
    x = np.array([[-size], [-0.0], [0.0], [size]])
    case = Case(x, np.array([5.0, 0, 2, 7]), np.ones(4, int), x)
    assert_array_equal(case.predict("tree", {}).values[:, 0], [5, 1, 1, 7])


def test_one_feature_is_not_taken_for_the_share_one():
    case = make_case()
    both = case.predict("tree", {"max_features": 1}, {"max_features": 1.0}).values
    assert_array_equal(both[:, 1], case.predict("tree", {}).values[:, 0])
    assert not np.array_equal(both[:, 0], both[:, 1])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_features": 6}, "6 is more than the 5 features"),
        ({"class_weight": "balanced"}, "need a target with classes"),
    ],
)
def test_settings_that_do_not_suit_the_data_are_refused(params, message):
    with pytest.raises(PointError, match=message) as refusal:
        find_estimator("tree").check(points_of("tree", params)[0], make_case().shape())
    assert refusal.value.parameter in params
