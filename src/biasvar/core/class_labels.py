"""Weights by class. A spec names classes by label, fits know them by code, and users by value."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from biasvar.core.data.target import class_code
from biasvar.core.errors import SpecError
from biasvar.core.estimators.base import Point
from biasvar.core.estimators.class_weight import BY_LABEL
from biasvar.core.grid import Grid, GridPoint, blame

_NAME = "class_weight"


def weights_by_code(grid: Grid, labels: tuple[str, ...]) -> Grid:
    """`grid`, where each fit's weights are keyed by code, and a class that was left out has 1."""

    def coded(point: GridPoint) -> GridPoint:
        given = point.point.get(_NAME)
        if not (labels and isinstance(given, dict)):
            return point
        at = blame(grid, point, _NAME)
        try:
            named = {class_code(k, labels, at): w for k, w in BY_LABEL.validate(given).items()}
        except ValueError as error:
            raise SpecError.at(at, str(error)) from None
        weights = dict.fromkeys(range(len(labels)), 1.0) | named
        return replace(point, point={**point.point, _NAME: weights})

    return replace(grid, points=tuple(map(coded, grid.points)))


def weights_by_value(point: Point, labels: Sequence[str]) -> Point:
    """`point`, for a scikit-learn model that is fitted to the target as the user has it."""
    weights = point.get(_NAME)
    if not isinstance(weights, dict):
        return point
    return {**point, _NAME: {_value(labels[code]): weight for code, weight in weights.items()}}


def _value(label: str) -> str | float:
    with suppress(ValueError):
        return float(label)
    return {"true": True, "false": False}.get(label.casefold(), label)
