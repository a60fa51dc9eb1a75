"""Builds scikit-learn objects from names and JSON, and nothing else: no module, file or process."""

import inspect
import math
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import JsonValue

from biasvar.core.errors import suggestion
from biasvar.core.estimators.base import PointError
from biasvar.core.estimators.parameter import Parameter

PREFIX = "sklearn."

# These start processes, touch files, write to the operator's log or walk an object's attributes.
_WITHHELD = {"n_jobs", "pre_dispatch", "memory", "input", "verbose", "importance_getter"}
# These would let a fit overwrite the rows that other fits share.
_WITHHELD |= {"copy", "copy_X", "copy_x", "copy_X_train"}
_SCORES = "f_regression r_regression mutual_info_regression f_classif chi2 mutual_info_classif"


@cache
def _classes(kinds: tuple[str, ...]) -> dict[str, type]:
    from sklearn.utils import all_estimators

    return dict(all_estimators(list(kinds)))


def find_class(name: str, *kinds: str) -> type:
    """The class that `sklearn.<ClassName>` names, among `kinds` such as `regressor`."""
    classes = _classes(kinds)
    if not name.startswith(PREFIX) or name.removeprefix(PREFIX) not in classes:
        # Without any module in the name, which would draw the hint to longer names.
        hint = suggestion(PREFIX + name.rpartition(".")[2], (PREFIX + known for known in classes))
        raise ValueError(f"{name!r} is not a scikit-learn {' or '.join(kinds)}; {hint}")
    return classes[name.removeprefix(PREFIX)]


@cache
def parameters_of(cls: type) -> dict[str, Parameter]:
    """The parameters that a request may set. A default with no JSON form shows as `null`."""
    found = {}
    for name, argument in inspect.signature(cls).parameters.items():
        if name not in _WITHHELD and argument.kind is not argument.VAR_KEYWORD:
            found[name] = Parameter(
                Any,
                _as_json(argument.default),
                f"`{name}` of `{cls.__name__}`.",
                bounds=_bounds(_constraints(cls, name)),
            )
    return found


def build(cls: type, values: Mapping[str, Any], seed: int) -> Any:
    """An instance of `cls`, seeded unless `values` seed it. Raises `PointError` for a bad value.

    A value of the form `{"name": "sklearn.<ClassName>", "params": {...}}` is itself built, for
    the estimators that wrap another.
    """
    parameters = parameters_of(cls)
    given = {}
    for name, value in values.items():
        if name not in parameters:
            raise PointError(name, f"unknown parameter {name!r}; {suggestion(name, parameters)}")
        default = parameters[name].default
        if value != default or type(value) is not type(default):
            given[name] = _argument(cls, name, value, seed)
    if "random_state" in parameters:
        given.setdefault("random_state", seed)
    try:
        return cls(**given)
    except TypeError as error:
        raise PointError("", str(error)) from None


def check_values(instance: Any) -> None:
    """Raise `PointError` where scikit-learn's own constraints refuse a parameter."""
    from sklearn.utils._param_validation import validate_parameter_constraints

    cls = type(instance)
    for name, value in instance.get_params(deep=False).items():
        if constraints := _constraints(cls, name):
            try:
                validate_parameter_constraints({name: constraints}, {name: value}, cls.__name__)
            except ValueError as error:
                raise PointError(name, str(error)) from None


def _constraints(cls: type, name: str) -> Any:
    return getattr(cls, "_parameter_constraints", {}).get(name, [])


def _argument(cls: type, name: str, value: Any, seed: int) -> Any:
    if isinstance(value, list) and any(kind is tuple for kind in _constraints(cls, name)):
        return tuple(value)
    if name == "score_func":
        return _score_function(value)
    if name == "class_weight" and isinstance(value, dict):
        return value
    if not (isinstance(value, dict) and "name" in value):
        return value
    params = value.get("params", {})
    try:
        if not isinstance(params, dict) or set(value) - {"name", "params"}:
            raise ValueError("an inner estimator has a `name` and an object of `params`")
        if isinstance(params.get("class_weight"), dict):
            raise ValueError('the `class_weight` of an inner estimator is "balanced" or null')
        inner = build(find_class(str(value["name"]), "regressor", "classifier"), params, seed)
        check_values(inner)
    except ValueError as error:
        raise PointError(name, str(error)) from None
    return inner


def _score_function(name: Any) -> Any:
    from sklearn import feature_selection

    if name not in _SCORES.split():
        raise PointError("score_func", f"unknown score; {suggestion(str(name), _SCORES.split())}")
    return getattr(feature_selection, name)


def _as_json(value: Any) -> JsonValue:
    if isinstance(value, tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int) else None


def _bounds(constraints: Any) -> tuple[float, float]:
    intervals = [constraint for constraint in constraints if hasattr(constraint, "left")]
    lows = [-math.inf if interval.left is None else interval.left for interval in intervals]
    highs = [math.inf if interval.right is None else interval.right for interval in intervals]
    return min(lows, default=-math.inf), max(highs, default=math.inf)
