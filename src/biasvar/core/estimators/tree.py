"""A decision tree, and the parameters, checks and costs that its ensembles share with it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Index, Matrix, Vector
from biasvar.core.estimators.base import Cost, Point, PointError, Prediction, Shape
from biasvar.core.estimators.class_weight import CLASS_WEIGHT, check_class_weight, row_weights
from biasvar.core.estimators.learner import Count, Learner, Sample, as_values
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.tree_growth import Grower, Nodes, Rules, single_precision

UNLIMITED = 2**31 - 1

Share = Annotated[float, Field(gt=0, le=1)]

MAX_DEPTH = Parameter(
    Count | None,
    None,
    "The most splits between the root and a leaf, or null for no limit.",
    simpler="lower",
    bounds=(1, math.inf),
)
MAX_FEATURES = Parameter(
    Count | Share | Literal["sqrt", "log2"] | None,
    None,
    "How many features each split may choose from: a count, a share, sqrt, log2, or null for all.",
    simpler="lower",
    bounds=(1, math.inf),
)
NODE_SIZES = {
    "min_samples_leaf": Parameter(
        Count | Annotated[float, Field(gt=0, lt=1)],
        1,
        "The fewest rows in a leaf: a count, or a share of the training rows.",
        simpler="higher",
        scale="log",
        bounds=(1, math.inf),
    ),
    "min_samples_split": Parameter(
        Annotated[int, Field(ge=2, le=UNLIMITED)] | Share,
        2,
        "The fewest rows in a node that is split: a count, or a share of the training rows.",
        simpler="higher",
        scale="log",
        bounds=(2, math.inf),
    ),
}


def depth_limit(point: Point) -> int:
    return int(point["max_depth"] or UNLIMITED)


def cut_depths(points: Sequence[Point]) -> tuple[Index, list[int]]:
    """The distinct depths of `points` in ascending order, and each point's place among them."""
    limits = [depth_limit(point) for point in points]
    depths = sorted(set(limits))
    return np.array(depths), [depths.index(limit) for limit in limits]


def feature_count(point: Point, features: int, classes: int) -> int:
    max_features = point["max_features"]
    if max_features == "auto":
        max_features = "sqrt" if classes else None
    match max_features:
        case None:
            return features
        case "sqrt":
            return math.isqrt(features)
        case "log2":
            return max(features.bit_length() - 1, 1)
        case float():
            return max(int(max_features * features), 1)
    return int(max_features)


def split_rules(points: Sequence[Point], rows: int, features: int, classes: int) -> Rules:
    """The rules for a tree that is deep enough for each of `points`, which otherwise agree."""
    leaf, split = (
        math.ceil(size * rows) if isinstance(size, float) else size
        for size in (points[0]["min_samples_leaf"], points[0]["min_samples_split"])
    )
    max_features = feature_count(points[0], features, classes)
    return Rules(max(map(depth_limit, points)), max(split, 2 * leaf), leaf, max_features)


def tree_seconds(shape: Shape, rows: float, test_rows: int, points: Sequence[Point]) -> float:
    """The time to grow one tree on `rows` distinct rows, and to read it at each depth."""
    rules = split_rules(points, shape.rows, shape.features, shape.classes)
    levels = min(rules.max_depth, 1 + 1.2 * math.log2(max(rows / rules.min_samples_leaf, 1)))
    per_row_and_level = 0.7e-9 * shape.features + 1.3e-9 * rules.max_features + 8e-9
    outputs = len(cut_depths(points)[0]) * max(shape.classes, 1)
    return 3e-5 + rows * levels * per_row_and_level + test_rows * (levels + 3 * outputs) * 1e-9


class TreeLearner(Learner[Nodes]):
    """What a tree and its ensembles have in common."""

    def check(self, point: Point, shape: Shape) -> None:
        max_features = feature_count(point, shape.features, shape.classes)
        if max_features > shape.features:
            detail = f"{max_features:,} is more than the {shape.features:,} features"
            raise PointError("max_features", detail)
        check_class_weight(point, shape)

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        cells, outputs = shape.rows * shape.features, max(shape.classes, 1)
        seconds = sum(
            1e-4 + 8e-9 * cells + self.growth_seconds(shape, test_rows, run)
            for run in self.runs(points)
        )
        # The rows in two precisions with four sets of keys, two copies of a full tree with its
        # scratch space, and the test rows with their running sums.
        training = 44 * cells + shape.rows * (250 + 32 * outputs)
        testing = test_rows * (12 * shape.features + 48 * outputs * len(points))
        return Cost(seconds, training + testing)

    def growth_seconds(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> float:
        """The time to grow and read the trees of one run of points."""
        return tree_seconds(shape, shape.rows, test_rows, points)


class Tree(TreeLearner):
    name = "tree"
    description = "A decision tree, split to lower squared error or Gini impurity."
    parameters = {
        "max_depth": MAX_DEPTH,
        **NODE_SIZES,
        "max_features": MAX_FEATURES,
        "class_weight": CLASS_WEIGHT,
    }
    nested = frozenset({"max_depth"})

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        return {"max_depth": [*range(1, min(shape.rows.bit_length() + 3, 16) + 1), None]}

    def train(self, sample: Sample, points: Sequence[Point]) -> Iterator[Nodes]:
        weights = row_weights(sample.y, sample.counts, points[0]["class_weight"])
        rules = split_rules(points, int(sample.counts.sum()), sample.x.shape[1], sample.classes)
        grower = Grower(sample.x)
        yield grower.grow(sample.y, sample.classes, weights, sample.counts, rules, sample.seed)

    def read(
        self, parts: Iterable[Nodes], x: Matrix, points: Sequence[Point], classes: int
    ) -> Prediction:
        (tree,) = parts
        depths, places = cut_depths(points)
        reached = tree.reached(single_precision(x), depths).take(places, axis=1)
        return Prediction(as_values(tree.value.take(reached, axis=0), classes))
