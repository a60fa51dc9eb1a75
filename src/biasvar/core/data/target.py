"""Reads a target column as numbers or as classes."""

from dataclasses import dataclass

import numpy as np

from biasvar.core.arrays import Vector
from biasvar.core.errors import SpecError, suggestion
from biasvar.core.table import Column

MOST_CLASSES = 200
# Standard errors need fourth powers, which must fit in a double.
LARGEST_VALUE = 1e60


@dataclass(frozen=True, eq=False)
class Target:
    y: Vector
    labels: tuple[str, ...] = ()
    """The classes in sorted order, as scikit-learn has them. A class in `y` is its position."""
    positive: int = 1


def looks_like_classes(column: Column) -> bool:
    """Whether a column with no gaps is a category, or has just two values."""
    values = column.values
    return column.is_coded or bool(((values == values.min()) | (values == values.max())).all())


def as_numbers(column: Column) -> Target:
    if column.is_coded:
        detail = (
            f"{column.name!r} is a category, and squared loss needs numbers; use an estimator that"
            " classifies, such as logistic, knn or tree, under `brier`, `log` or `zero_one`"
        )
        raise SpecError.at("/data/target", detail)
    if np.abs(column.values).max() > LARGEST_VALUE:
        raise SpecError.at("/data/target", f"{column.name!r} has values beyond ±1e60; rescale it")
    return Target(column.values)


def as_classes(column: Column, positive: str | bool | float | None) -> Target:
    distinct, y, counts = np.unique(column.values, return_inverse=True, return_counts=True)
    # Numbers that seldom repeat are measurements.
    most = MOST_CLASSES if column.is_coded else min(max(len(y) // 2, 2), MOST_CLASSES)
    if len(distinct) > most:
        detail = (
            f"{column.name!r} has {len(distinct):,} different values in {len(y):,} rows, too many"
            f" for classes (the most is {most:,}); to predict a number use an estimator that"
            " regresses, under `squared` loss"
        )
        raise SpecError.at("/data/target", detail)
    labels = tuple(column.levels[v] if column.is_coded else _label(v) for v in distinct.tolist())
    if len(labels) < 2:
        raise SpecError.at("/data/target", f"every row has the same class, {labels[0]!r}")
    if positive is None:
        return Target(y.astype(np.float64), labels, int(len(labels) > 2 or counts[1] <= counts[0]))
    if len(labels) > 2:
        raise SpecError.at("/data/positive", f"this needs two classes, and there are {len(labels)}")
    return Target(y.astype(np.float64), labels, class_code(positive, labels, "/data/positive"))


def class_code(value: str | bool | float, labels: tuple[str, ...], at: str) -> int:
    """The code of the class that `value` names."""
    text = value if isinstance(value, str) else _label(value)
    spellings = {text.strip().casefold(), str(value).casefold()}
    if text in labels:
        return labels.index(text)
    for code, label in enumerate(labels):
        if label.casefold() in spellings:
            return code
    raise SpecError.at(at, f"there is no class {text!r}; {suggestion(text, labels)}")


def _label(value: float) -> str:
    return repr(float(value)).removesuffix(".0")
