"""The `class_weight` of the classifiers that have one."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from biasvar.core.arrays import Array, Index, Vector
from biasvar.core.estimators.base import Point, PointError, Shape
from biasvar.core.estimators.parameter import Parameter

Weighting = str | Mapping[int, float] | None
"""As a fit gets it: a way of balancing, or the weight of every class by its code."""

BY_LABEL = Parameter(dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]], None, "")
CLASS_WEIGHT = Parameter(
    Literal["balanced"] | BY_LABEL.values | None,
    None,
    'balanced gives each class the same total weight. {"yes": 5} weighs the classes that it names.',
    scale="category",
)


def check_class_weight(point: Point, shape: Shape) -> None:
    if point.get("class_weight") is not None and not shape.classes:
        raise PointError("class_weight", "weights need a target with classes; leave it null")


def for_classes(point: Point, classes: Array) -> Point:
    """`point`, with any weights keyed by the position of their class among `classes`."""
    weights = point.get("class_weight")
    if not isinstance(weights, dict):
        return point
    by_position = {code: weights.get(key, 1.0) for code, key in enumerate(classes.tolist())}
    return {**point, "class_weight": by_position}


def row_weights(y: Vector, counts: Index, weighting: Weighting) -> Vector:
    """The counts, times their class's weight. Balancing gives each class present the same total."""
    weights = counts.astype(float)
    if isinstance(weighting, str):
        labels = y.astype(np.int64)
        totals = np.bincount(labels, counts)
        weights *= totals.sum() / np.count_nonzero(totals) / np.maximum(totals, 1)[labels]
    elif weighting:
        weights *= np.array([weighting[code] for code in range(len(weighting))])[y.astype(np.int64)]
    return weights
