"""Finds the named estimator that fits just as a scikit-learn object does, if there is one."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from biasvar.client.user_estimator import UserGrid, as_json
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.registry import find_estimator

# By module and name, so that a subclass or a namesake is not taken for the class itself.
# MLPRegressor is absent because `mlp` standardises the target, and `svm` is scikit-learn's.
_NAMED = {
    "linear_model.LinearRegression": "linear",
    "linear_model.Ridge": "ridge",
    "linear_model.Lasso": "lasso",
    "linear_model.ElasticNet": "elastic_net",
    "linear_model.LogisticRegression": "logistic",
    "kernel_ridge.KernelRidge": "kernel_ridge",
    "neighbors.KNeighborsRegressor": "knn",
    "neighbors.KNeighborsClassifier": "knn",
    "tree.DecisionTreeRegressor": "tree",
    "tree.DecisionTreeClassifier": "tree",
    "ensemble.BaggingRegressor": "bagging",
    "ensemble.BaggingClassifier": "bagging",
    "ensemble.RandomForestRegressor": "random_forest",
    "ensemble.RandomForestClassifier": "random_forest",
    "ensemble.GradientBoostingRegressor": "gradient_boosting",
    "ensemble.GradientBoostingClassifier": "gradient_boosting",
    "neural_network.MLPClassifier": "mlp",
}
_TAKE_POWERS = ("polynomial", "ridge", "lasso", "elastic_net")
_CONVEX = ("lasso", "elastic_net", "logistic")

# These choose how a fit is computed, or which of equally likely fits is drawn.
_IMMATERIAL = frozenset({"random_state", "n_jobs", "verbose", "copy", "copy_X"})


@dataclass(frozen=True)
class Recognised:
    estimator: dict[str, Any]
    """The spec's `estimator`."""
    grid: dict[str, JsonValue]
    user_keys: dict[str, str]
    """The user's name for each axis of `grid`."""


def recognise(model: Any, grid: UserGrid) -> Recognised | None:
    """The spec's form of `model` and `grid`, or None unless it gives the same fits."""
    steps = [(f"{name}__", step) for name, step in model.steps] if type(model) is Pipeline else []
    *before, (prefix, last) = steps or [("", model)]
    scaler = before.pop()[1] if before and type(before[-1][1]) is StandardScaler else None
    name = _name_of(last)
    name = "polynomial" if name == "linear" and before else name
    if name is None or (scaler is not None and not _is_default(scaler)):
        return None

    parameters = find_estimator(name).parameters
    params = {key: v for key, v in last.get_params(deep=False).items() if key in parameters}
    if not _is_default(last, *params):
        return None
    keys = {prefix + key: key for key in params} | {"n_train": "n_train"}
    if before:
        # The column of ones that comes with the powers is redundant only beside an intercept.
        if name not in _TAKE_POWERS or not last.fit_intercept or not _is_only_powers(before):
            return None
        powers_prefix, powers = before[0]
        del keys[prefix + "fit_intercept"]
        keys[powers_prefix + "degree"], params["degree"] = "degree", powers.degree
    if not grid.axes.keys() <= keys.keys():
        return None

    axes = {keys[key]: axis for key, axis in grid.axes.items()}
    fixed = {key: as_json(value) for key, value in params.items() if key not in axes}
    if not _accepts(parameters, axes | {key: [value] for key, value in fixed.items()}):
        return None
    estimator = {"name": name, "params": fixed, "standardize": scaler is not None}
    return Recognised(estimator, axes, {keys[key]: key for key in grid.axes})


def _name_of(model: Any) -> str | None:
    package, _, inner = type(model).__module__.partition(".")
    key = f"{inner.partition('.')[0]}.{type(model).__qualname__}"
    return _NAMED.get(key) if package == "sklearn" else None


def _is_only_powers(steps: list[tuple[str, Any]]) -> bool:
    (_, step), *others = steps
    is_powers = type(step) is PolynomialFeatures and _is_default(step, "degree", "include_bias")
    return is_powers and not others


def _is_default(model: Any, *apart_from: str) -> bool:
    """Whether each other parameter is at its default, or only asks for closer convergence."""
    given = model.get_params(deep=False)
    for name, argument in inspect.signature(type(model)).parameters.items():
        value, default = as_json(given[name]), as_json(argument.default)
        if name in apart_from or name in _IMMATERIAL or value == default:
            continue
        if not (_name_of(model) in _CONVEX and isinstance(value, int | float)):
            return False
        if not (
            (name == "max_iter" and value > argument.default)
            or (name == "tol" and value < argument.default)
        ):
            return False
    return True


def _accepts(parameters: Mapping[str, Parameter], axes: Mapping[str, Any]) -> bool:
    """Whether the named estimator implements every listed value. A range holds only numbers."""
    try:
        for key in axes.keys() & parameters.keys():
            for value in axes[key] if isinstance(axes[key], list) else []:
                parameters[key].validate(value)
    except ValueError:
        return False
    return True
