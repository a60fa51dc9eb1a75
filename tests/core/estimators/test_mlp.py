import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.metrics import r2_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

from biasvar.core.estimators.backpropagation import ACTIVATIONS, activate
from biasvar.core.estimators.scaling import with_scaler
from tests.core.estimators.nonlinear_cases import Case, make_case

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def sklearn_network(classes, **params):
    if classes:
        return MLPClassifier(**params)
    return TransformedTargetRegressor(MLPRegressor(**params), transformer=StandardScaler())


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_seed_gives_scikit_learns_network(classes, standardize):
    case = make_case(rows=250, classes=classes)
    grid = [
        {"hidden_layer_sizes": 12, "max_iter": 20},
        {"hidden_layer_sizes": [6, 9], "activation": "tanh", "alpha": 5.0, "max_iter": 15},
        {"hidden_layer_sizes": 12, "max_iter": 3},
        {"activation": "logistic", "batch_size": 64, "learning_rate_init": 0.01, "max_iter": 5},
        {"hidden_layer_sizes": [3], "activation": "identity", "max_iter": 10},
        {"hidden_layer_sizes": [], "max_iter": 10},
    ]
    values = case.predict("mlp", *grid, seed=7, standardize=standardize).values
    for at, params in enumerate(grid):
        model = with_scaler(sklearn_network(classes, random_state=7, **params), standardize)
        assert_allclose(values[:, at], case.reference(model), atol=1e-3, err_msg=str(params))


def test_it_stops_when_scikit_learn_does_and_reports_the_same_weights():
    case = make_case(classes=2)
    params = {"hidden_layer_sizes": 8, "tol": 5e-3, "n_iter_no_change": 3, "alpha": 1.0}
    params["learning_rate_init"] = 0.02
    model = MLPClassifier(random_state=0, **params).fit(*case.repeated())
    limits = [model.n_iter_ - 1, model.n_iter_, 200]
    prediction = case.predict("mlp", *(params | {"max_iter": limit} for limit in limits))
    assert prediction.not_converged.tolist() == [True, False, False]
    norm2 = sum(np.square(weights).sum() for weights in model.coefs_)
    assert_allclose(prediction.figures["coef_norm2"][1:], norm2, rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_the_defaults_fit_the_diabetes_table_in_any_unit(unit):
    x, y = load_diabetes(return_X_y=True, scaled=False)
    case = Case(x[:342], unit * y[:342], np.ones(342, int), x[342:])
    values = case.predict("mlp", {}, standardize=True).values[:, 0]
    assert r2_score(y[342:], values / unit) > 0.45


def test_a_network_whose_weights_overflow_fails_with_advice():
    case = make_case()
    prediction = case.but(x=case.x * 1e60).predict(
        "mlp", {"max_iter": 2}, {"alpha": 1.0, "max_iter": 2}
    )
    assert all("standardise the features" in prediction.failures[at] for at in (0, 1))


@pytest.mark.parametrize(("name", "exact"), [("tanh", np.tanh), ("logistic", expit)])
def test_the_fast_activations_are_within_1e_5_of_the_exact_ones(name, exact):
    z = np.linspace(-40, 40, 8001)
    signals = z.astype(np.float32)
    activate(signals, ACTIVATIONS.index(name))
    assert_allclose(signals, exact(z), rtol=0, atol=1e-5)
