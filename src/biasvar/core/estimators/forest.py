"""Bagging and random forests: the mean of trees that are each grown on resampled rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, cast

import numpy as np
from pydantic import JsonValue

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.base import Point, PointError, Prediction, Shape
from biasvar.core.estimators.class_weight import CLASS_WEIGHT, row_weights
from biasvar.core.estimators.learner import Count, Sample, as_values, positions_by
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.tree import (
    MAX_DEPTH,
    MAX_FEATURES,
    NODE_SIZES,
    Share,
    TreeLearner,
    cut_depths,
    split_rules,
    tree_seconds,
)
from biasvar.core.estimators.tree_growth import Grower, Nodes, single_precision

_N_ESTIMATORS = Parameter(
    Count, 100, "How many trees are averaged.", simpler="lower", scale="log", bounds=(1, math.inf)
)
_RESAMPLING = {
    "bootstrap": Parameter(
        bool, True, "Whether a tree's rows are drawn with replacement.", scale="category"
    ),
    "max_samples": Parameter(
        Count | Share | None,
        None,
        "How many rows are drawn for each tree: a count, a share, or null for all.",
        simpler="lower",
    ),
}
_DEFAULT_WORK = 2 * 10**8
"""The most rows × features × trees in a default grid."""


def _draws(point: Point, rows: int) -> int:
    wanted = point["max_samples"] or rows
    return max(int(wanted * rows), 1) if isinstance(wanted, float) else int(wanted)


class _Averaging(TreeLearner):
    nested = frozenset({"max_depth", "n_estimators"})
    features_by_tree: bool
    """Whether `max_features` are drawn once for each tree, and not anew for each split."""

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        depths = [d for d in (1, 2, 3, 4, 6, 8, 10, 12, 16) if d <= shape.rows.bit_length() + 1]
        grid: dict[str, list[JsonValue]] = {"max_depth": [*depths, None]}
        affordable = max(_DEFAULT_WORK // (shape.rows * shape.features) // 10 * 10, 10)
        if affordable < cast(int, self.parameters["n_estimators"].default):
            grid["n_estimators"] = [affordable]
        return grid

    def check(self, point: Point, shape: Shape) -> None:
        super().check(point, shape)
        draws = _draws(point, shape.fewest_rows)
        if draws > shape.fewest_rows:
            detail = f"{draws:,} is more than the {shape.fewest_rows:,} training rows"
            raise PointError("max_samples", detail)

    def members(self, point: Point) -> int:
        return int(point["n_estimators"])

    def growth_seconds(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> float:
        distinct: float = _draws(points[0], shape.rows)
        if points[0]["bootstrap"]:
            distinct = -shape.rows * math.expm1(-distinct / shape.rows)
        resampling = 3e-5 + shape.rows * (2e-8 + 6e-10 * shape.features)
        tree = tree_seconds(shape, distinct, test_rows, points)
        return max(map(self.members, points)) * (resampling + tree)

    def train(self, sample: Sample, points: Sequence[Point]) -> Iterator[Nodes]:
        point, copies = points[0], sample.copies
        (rows, features), weighting = sample.x.shape, point.get("class_weight")
        grower, random = Grower(sample.x), np.random.default_rng(sample.seed)
        rules = split_rules(points, len(copies), features, sample.classes)
        draws, chances = _draws(point, len(copies)), None
        if weighting not in (None, "balanced_subsample") and point["bootstrap"]:
            # scikit-learn weighs a forest's classes by drawing the heavier ones more often.
            chances = row_weights(sample.y[copies], np.ones_like(copies), weighting)
            chances, weighting = chances / chances.sum(), None
        for _ in range(max(map(self.members, points))):
            if point["bootstrap"]:
                drawn = random.choice(len(copies), draws, p=chances)
            else:
                drawn = random.permutation(len(copies))[:draws]
            counts = np.bincount(copies[drawn], minlength=rows)
            # As in scikit-learn, a row drawn twice has twice the weight but is one row of a leaf.
            sizes = np.bincount(copies[np.flatnonzero(np.bincount(drawn) > 0)], minlength=rows)
            weights = row_weights(sample.y, counts, weighting)
            seed = int(random.integers(2**63))
            columns = None
            if self.features_by_tree:
                columns = random.permutation(features)[: rules.max_features]
            yield grower.grow(sample.y, sample.classes, weights, sizes, rules, seed, columns)

    def read(
        self, parts: Iterable[Nodes], x: Matrix, points: Sequence[Point], classes: int
    ) -> Prediction:
        singles, (depths, places) = single_precision(x), cut_depths(points)
        values = np.empty((len(x), len(points), max(classes, 1)))
        spread = np.full((len(x), len(points)), np.nan)
        wanted = positions_by(points, "n_estimators")
        # Squares are taken about the first tree's prediction, which keeps their digits.
        total, origin, squares = np.zeros((3, len(x), len(depths), max(classes, 1)))
        for members, tree in enumerate(parts, start=1):
            member = tree.value.take(tree.reached(singles, depths), axis=0)
            if members == 1:
                origin += member
            total += member
            member -= origin
            squares += np.square(member, out=member)
            for at in wanted.get(members, ()):
                depth = places[at]
                values[:, at] = total[:, depth] / members
                if members > 1:
                    shift = values[:, at] - origin[:, depth]
                    about_mean = squares[:, depth] - members * shift**2
                    spread[:, at] = np.maximum(about_mean.sum(axis=1), 0) / (members - 1)
        return Prediction(as_values(values, classes), member_spread=spread)


class Bagging(_Averaging):
    name = "bagging"
    description = "The mean of decision trees, each grown on a bootstrap sample of the rows."
    parameters = {
        "n_estimators": replace(_N_ESTIMATORS, default=10),
        "max_depth": MAX_DEPTH,
        **NODE_SIZES,
        "max_features": replace(
            MAX_FEATURES,
            values=Count | Share,
            default=1.0,
            description="How many features are drawn for each tree: a count or a share.",
        ),
        **_RESAMPLING,
    }
    features_by_tree = True


class RandomForest(_Averaging):
    name = "random_forest"
    description = "Bagged decision trees in which each split chooses from a random set of features."
    parameters = {
        "n_estimators": _N_ESTIMATORS,
        "max_depth": MAX_DEPTH,
        **NODE_SIZES,
        "max_features": replace(
            MAX_FEATURES,
            values=MAX_FEATURES.values | Literal["auto"],
            default="auto",
            description=f"{MAX_FEATURES.description} auto is sqrt for classes, and otherwise all.",
        ),
        **_RESAMPLING,
        "class_weight": Parameter(
            CLASS_WEIGHT.values | Literal["balanced_subsample"],
            None,
            'balanced draws each class equally often, and {"yes": 5} draws by those weights. '
            "balanced_subsample draws as usual, and then gives each class the same total weight.",
            scale="category",
        ),
    }
    features_by_tree = False

    def check(self, point: Point, shape: Shape) -> None:
        super().check(point, shape)
        if point["max_samples"] is not None and not point["bootstrap"]:
            detail = "without bootstrap every tree has all the rows; leave it null, or use bagging"
            raise PointError("max_samples", detail)
