import numpy as np
import pytest
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import biasvar
from biasvar.client.recognition import recognise
from biasvar.client.user_estimator import UserGrid
from tests.running import figures

Ridge = linear_model.Ridge
RNG = np.random.default_rng(1)
X = RNG.normal(1, [1, 3], size=(80, 2))
Y = 5 + np.sin(X[:, 0]) + 0.3 * X[:, 1] + RNG.normal(0, 0.3, 80)
DEGREES = {"polynomialfeatures__degree": [1, 3]}


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (linear_model.LinearRegression(), {"fit_intercept": [True, False]}),
        (make_pipeline(PolynomialFeatures(), linear_model.LinearRegression()), DEGREES),
        (make_pipeline(PolynomialFeatures(include_bias=False), Ridge(5)), DEGREES),
        (make_pipeline(PolynomialFeatures(), StandardScaler(), Ridge(5)), DEGREES),
        (make_pipeline(StandardScaler(), Ridge(fit_intercept=False)), {"ridge__alpha": [9]}),
        (linear_model.Lasso(tol=1e-10), {"alpha": [0.01, 0.3]}),
        (linear_model.ElasticNet(0.1, tol=1e-10), {"l1_ratio": [0.2, 0.9]}),
        (linear_model.LogisticRegression(tol=1e-10, max_iter=1000), {"C": [0.1, 1]}),
        (KernelRidge(), {"kernel": ["linear", "rbf"]}),
        (neighbors.KNeighborsRegressor(n_jobs=1), {"weights": ["uniform", "distance"]}),
        (tree.DecisionTreeRegressor(min_samples_leaf=10, random_state=0), {"max_depth": [1, 2]}),
    ],
)
def test_a_recognised_object_has_the_figures_of_refitting_it(model, grid):
    assert recognise(model, UserGrid.of(grid))
    y = Y > 5.8 if hasattr(model, "predict_proba") else Y
    fast, slow = (
        biasvar.decompose(model, X, y, grid, method="cv", cv=4, fast=on) for on in (True, False)
    )
    assert fast.provenance.spec.estimator.name != slow.provenance.spec.estimator.name
    assert figures(fast, "cv_error") == pytest.approx(figures(slow, "cv_error"), rel=1e-5)


@pytest.mark.parametrize(
    ("model", "name", "params"),
    [
        (ensemble.RandomForestClassifier(), "random_forest", {"max_features": "sqrt"}),
        (ensemble.RandomForestRegressor(7), "random_forest", {"n_estimators": 7}),
        (ensemble.BaggingRegressor(max_features=0.5), "bagging", {"max_features": 0.5}),
        (ensemble.GradientBoostingClassifier(), "gradient_boosting", {"max_depth": 3}),
        (neural_network.MLPClassifier((8, 4)), "mlp", {"hidden_layer_sizes": [8, 4]}),
    ],
)
def test_a_random_model_is_recognised_with_its_own_settings_and_unscaled(model, name, params):
    estimator = recognise(model, UserGrid.of({})).estimator
    assert (estimator["name"], estimator["standardize"]) == (name, False)
    assert estimator["params"].items() >= params.items()


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (type("Ridge", (Ridge,), {})(), {}),
        (Ridge(positive=True), {}),
        (Ridge(), {"solver": ["svd"]}),
        (Ridge(random_state=0), {"random_state": [1, 2]}),
        (linear_model.Lasso(max_iter=3), {}),
        (neighbors.KNeighborsRegressor(p=1), {}),
        (neighbors.KNeighborsRegressor(weights=np.sqrt), {}),
        (tree.DecisionTreeClassifier(class_weight={0: 1, 1: 5}), {}),
        (tree.DecisionTreeClassifier(criterion="entropy"), {}),
        (ensemble.BaggingRegressor(Ridge()), {}),
        (neural_network.MLPRegressor(), {}),
        (make_pipeline(StandardScaler(with_mean=False), Ridge()), {}),
        (make_pipeline(StandardScaler(), PolynomialFeatures(), Ridge()), {}),
        (make_pipeline(PolynomialFeatures(interaction_only=True), Ridge()), {}),
        (make_pipeline(PolynomialFeatures(), Ridge(fit_intercept=False)), {}),
        (make_pipeline(PolynomialFeatures((2, 3)), Ridge()), {}),
        (make_pipeline(PolynomialFeatures(), KernelRidge()), {}),
    ],
)
def test_an_object_that_differs_in_any_way_is_not_recognised(model, grid):
    assert recognise(model, UserGrid.of(grid)) is None
