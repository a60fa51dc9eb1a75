"""Expands a spec's grid into checked grid points."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.errors import LimitError, SpecError, pointer, suggestion
from biasvar.core.estimators.base import Estimator, Point, PointError, Shape
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.sklearn_classes import parameters_of
from biasvar.core.limits import Limits
from biasvar.core.results import AxisInfo, Params
from biasvar.core.spec import Axis as AxisSpec
from biasvar.core.spec import Range
from biasvar.core.steps import Transformer

SIZE_AXIS = "n_train"
_SIZE = Parameter(Annotated[int, Field(ge=1, le=10**9)], None, "Rows in each training set.")
_SET_ELSEWHERE = {
    "random_state": "the spec's `seed` decides every draw",
    "n_jobs": "the replications already run in parallel",
    "standardize": "it belongs at /estimator/standardize",
}


@dataclass(frozen=True)
class Axis:
    name: str
    parameter: Parameter
    values: tuple[Any, ...]

    def size(self, value: Any) -> float | None:
        """Where `value` stands in the axis' order, if it has one."""
        if self.parameter.scale == "category" or isinstance(value, bool):
            return None
        return self.parameter.size(value)

    @property
    def info(self) -> AxisInfo:
        scale = self.parameter.scale
        if not all(type(value) in (int, float) for value in self.values):
            scale = "category"
        elif scale == "linear" and 0 < 50 * min(self.values) <= max(self.values):
            scale = "log" if 4 * np.median(self.values) < max(self.values) else scale
        return AxisInfo(name=self.name, scale=scale, simpler=self.parameter.simpler)


@dataclass(frozen=True)
class GridPoint:
    index: int
    params: Params
    """Its value on each axis."""
    point: Point
    """All of the estimator's parameters."""
    steps: tuple[Transformer, ...]
    size: int | None
    """Its value on the `n_train` axis."""


@dataclass(frozen=True)
class Grid:
    axes: tuple[Axis, ...]
    fixed: Params
    """The estimator's parameters that no axis varies, defaults included."""
    points: tuple[GridPoint, ...]


def size_axis(grid: Mapping[str, AxisSpec] | None, limits: Limits) -> Axis | None:
    """The `n_train` axis, which the data must know of before the rest can be checked."""
    if not grid or SIZE_AXIS not in grid:
        return None
    return _axis(SIZE_AXIS, _SIZE, grid[SIZE_AXIS], limits)


def make_grid(
    axis_specs: Mapping[str, AxisSpec],
    params: Params,
    estimator: Estimator,
    steps: Mapping[str, Transformer],
    limits: Limits,
) -> Grid:
    fixed = {name: parameter.default for name, parameter in estimator.parameters.items()}
    for name, value in params.items():
        at = pointer("estimator", "params", name)
        if name in axis_specs:
            raise SpecError.at(at, "this is also an axis of the grid; give it in one place")
        fixed[name] = _valid(_parameter(name, estimator.parameters, at), value, at)

    known = {**estimator.parameters, SIZE_AXIS: _SIZE}
    for step in steps.values():
        known |= {f"{step.id}__{name}": p for name, p in parameters_of(step.cls).items()}
    axes = tuple(
        _axis(name, _parameter(name, known, pointer("grid", name)), spec, limits)
        for name, spec in axis_specs.items()
    )
    if (count := math.prod(len(axis.values) for axis in axes)) > limits.grid_points:
        detail = f"its {count:,} points are more than {limits.describe('grid_points')}"
        raise LimitError.at("/grid", detail)

    fixed = {name: value for name, value in fixed.items() if name not in axis_specs}
    points = []
    for index, values in enumerate(itertools.product(*(axis.values for axis in axes))):
        chosen = dict(zip(axis_specs, values, strict=True))
        point = fixed | {name: v for name, v in chosen.items() if name in estimator.parameters}
        transformers = tuple(_step_at(step, chosen) for step in steps.values())
        points.append(GridPoint(index, chosen, point, transformers, chosen.get(SIZE_AXIS)))
    return Grid(axes, fixed, tuple(points))


def shape_at(shape: Shape, size: int | None) -> Shape:
    """`shape`, where training sets have `size` rows."""
    if size is None:
        return shape
    return replace(shape, rows=size, fewest_rows=min(size, shape.fewest_rows))


def check_grid(grid: Grid, estimator: Estimator, shape: Shape) -> None:
    """Refuse a grid point that cannot be fitted, at the value that is to blame."""
    for point in grid.points:
        try:
            for step in point.steps:
                step.check()
            _check_point(point, estimator, shape_at(shape, point.size))
        except PointError as error:
            raise SpecError.at(blame(grid, point, error.parameter), str(error)) from None


def _check_point(point: GridPoint, estimator: Estimator, shape: Shape) -> None:
    try:
        estimator.check(point.point, shape)
    except PointError:
        if not point.steps:
            raise
        # Only fitting the steps shows how many features they leave, and it may be just one.
        estimator.check(point.point, replace(shape, features=1))


def blame(grid: Grid, point: GridPoint, name: str) -> str:
    """The pointer to where the spec sets the parameter `name` of `point`."""
    for axis in grid.axes:
        if axis.name == name:
            return pointer("grid", name, axis.values.index(point.params[name]))
    for position, step in enumerate(point.steps):
        if name.startswith(f"{step.id}__"):
            parameter = name.removeprefix(f"{step.id}__")
            return pointer("estimator", "steps", position, "params", parameter).removesuffix("/")
    return pointer("estimator", "params", name) if name else "/estimator/name"


def _step_at(step: Transformer, chosen: Params) -> Transformer:
    prefix = f"{step.id}__"
    own = {k.removeprefix(prefix): value for k, value in chosen.items() if k.startswith(prefix)}
    return replace(step, params={**step.params, **own})


def _parameter(name: str, known: Mapping[str, Parameter], at: str) -> Parameter:
    if name not in known:
        hint = _SET_ELSEWHERE.get(name) or suggestion(name, known)
        raise SpecError.at(at, f"{name!r} is not a parameter that can be set here; {hint}")
    return known[name]


def _valid(parameter: Parameter, value: JsonValue, at: str) -> Any:
    try:
        return parameter.validate(value)
    except ValueError as error:
        # Some languages cannot write 3 other than as 3.0.
        if isinstance(value, float) and value.is_integer() and _accepts(parameter, int(value)):
            return parameter.validate(int(value))
        raise SpecError.at(at, str(error)) from None


def _accepts(parameter: Parameter, value: JsonValue) -> bool:
    try:
        parameter.validate(value)
    except ValueError:
        return False
    return True


def _axis(name: str, parameter: Parameter, spec: AxisSpec, limits: Limits) -> Axis:
    at = pointer("grid", name)
    if (count := spec.num if isinstance(spec, Range) else len(spec)) > limits.grid_points:
        raise LimitError.at(at, f"{count:,} values are more than {limits.describe('grid_points')}")
    if isinstance(spec, Range):
        if spec.log is not None and parameter.scale == "linear":
            parameter = replace(parameter, scale="log")
        values = [_valid(parameter, value, at) for value in _spaced(spec, parameter, at)]
    else:
        values = [_valid(parameter, value, f"{at}/{i}") for i, value in enumerate(spec)]
    return Axis(name, parameter, tuple(values))


def _spaced(spec: Range, parameter: Parameter, at: str) -> list[float] | list[int]:
    """The values of a range. For a parameter that counts they are rounded, and repeats dropped."""
    ends = spec.log or spec.linear
    if ends is None or (spec.log and spec.linear):
        raise SpecError.at(at, 'a range has either "log" or "linear", as in {"log": [0.01, 100]}')
    if spec.log and min(ends) <= 0:
        raise SpecError.at(f"{at}/log", "both ends of a log range must be above 0")
    space = np.geomspace if spec.log else np.linspace
    # Fifteen digits turn 0.30000000000000004 back into 0.3.
    values = [float(f"{value:.15g}") for value in space(ends[0], ends[1], spec.num)]
    if parameter.values is Any:
        counts = not isinstance(parameter.default, float) and min(ends) >= 1
        counts &= all(float(end).is_integer() for end in ends)
    else:
        counts = not all(_accepts(parameter, value) for value in values)
        counts &= all(_accepts(parameter, round(value)) for value in values)
    return list(dict.fromkeys(map(round, values))) if counts else values
