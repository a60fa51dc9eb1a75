"""Gradient boosting: small trees, each fitted to what the ones before it left unexplained."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Index, Matrix, Vector
from biasvar.core.estimators.base import Point, Prediction, Shape
from biasvar.core.estimators.learner import (
    Count,
    Sample,
    as_values,
    positions_by,
    predictions_from,
    score_count,
)
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.tree import (
    MAX_DEPTH,
    MAX_FEATURES,
    NODE_SIZES,
    UNLIMITED,
    Share,
    TreeLearner,
    split_rules,
    tree_seconds,
)
from biasvar.core.estimators.tree_growth import Grower, Nodes, single_precision

_LEAVES = np.array([UNLIMITED])
_DEFAULT_WORK = 5 * 10**8
"""The most rows × features × trees in a default grid, unless it would end below 100 rounds."""


def _newton_steps(
    tree: Nodes, leaves: Index, weights: Vector, probabilities: Vector, classes: int
) -> Matrix:
    """Each leaf's mean residual over its mean curvature of log loss (Friedman, 2001)."""
    weight, curvature = (
        np.bincount(leaves, terms, len(tree.value))[:, None]
        for terms in (weights, weights * probabilities * (1 - probabilities))
    )
    gradient = tree.value * weight * ((classes - 1) / classes if classes > 2 else 1.0)
    steps: Matrix = np.divide(
        gradient, curvature, out=np.zeros_like(gradient), where=curvature > 1e-150 * weight
    )
    return steps


def _constant(score: float) -> Nodes:
    root = np.zeros(1, np.int64)
    return Nodes(root, np.full(1, np.inf), root, np.full((1, 1), score))


def _rounds(points: Sequence[Point]) -> int:
    return int(max(point["n_estimators"] for point in points))


class GradientBoosting(TreeLearner):
    name = "gradient_boosting"
    description = "Boosted decision trees, on squared error or log loss."
    parameters = {
        "n_estimators": Parameter(
            Count, 100, "Rounds of boosting.", simpler="lower", scale="log", bounds=(1, math.inf)
        ),
        "learning_rate": Parameter(
            Annotated[float, Field(gt=0)],
            0.1,
            "The share of each tree's step that is taken.",
            simpler="lower",
            scale="log",
        ),
        "max_depth": replace(MAX_DEPTH, default=3),
        **NODE_SIZES,
        "max_features": MAX_FEATURES,
        "subsample": Parameter(
            Share,
            1.0,
            "The share of the rows that is drawn, without replacement, for each round.",
            simpler="lower",
            bounds=(0, 1),
        ),
    }
    nested = frozenset({"n_estimators"})

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        work = shape.rows * shape.features * score_count(shape.classes)
        rounds = (1, 2, 5, 10, 20, 30, 50, 75, 100, 150, 200, 300)
        return {"n_estimators": [n for n in rounds if n <= max(_DEFAULT_WORK // work, 100)]}

    def growth_seconds(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> float:
        tree = tree_seconds(shape, shape.rows * points[0]["subsample"], test_rows, points)
        residuals = 2e-5 + shape.rows * (3e-8 if shape.classes else 1e-8)
        return _rounds(points) * score_count(shape.classes) * (tree + residuals)

    def train(self, sample: Sample, points: Sequence[Point]) -> Iterator[Nodes]:
        """A tree for each score in each round, after a constant one to start each score."""
        point, copies, classes = points[0], sample.copies, sample.classes
        grower, random = Grower(sample.x), np.random.default_rng(sample.seed)
        rules = split_rules(points, len(copies), sample.x.shape[1], classes)
        targets = (sample.y == np.arange(classes)[:, None] if classes else sample.y[None]) * 1.0
        start = targets @ sample.counts / len(copies)
        if classes:
            start = np.log(start / start[0])
        scored = slice(-score_count(classes), None)
        yield from map(_constant, start[scored])

        scores = np.repeat(start[scored, None], len(sample.y), axis=1)
        counts, draws = sample.counts, max(int(point["subsample"] * len(copies)), 1)
        for _ in range(_rounds(points)):
            if draws < len(copies):
                drawn = random.choice(copies, draws, replace=False, shuffle=False)
                counts = np.bincount(drawn, minlength=len(sample.y))
            weights, predictions = counts.astype(float), predictions_from(scores, classes)[scored]
            for score, target, predicted in zip(scores, targets[scored], predictions, strict=True):
                seed = int(random.integers(2**63))
                tree = grower.grow(target - predicted, 0, weights, counts, rules, seed)
                leaves = tree.reached(grower.x, _LEAVES)[:, 0]
                if classes:
                    tree.value[:] = _newton_steps(tree, leaves, weights, predicted, classes)
                tree.value[:] *= point["learning_rate"]
                score += tree.value.take(leaves)
                yield tree

    def read(
        self, parts: Iterable[Nodes], x: Matrix, points: Sequence[Point], classes: int
    ) -> Prediction:
        singles, scores = single_precision(x), np.zeros((score_count(classes), len(x)))
        values = np.empty((len(x), len(points), max(classes, 1)))
        wanted = positions_by(points, "n_estimators")
        for grown, tree in enumerate(parts):
            rounds, score = divmod(grown, len(scores))
            scores[score] += tree.value.take(tree.reached(singles, _LEAVES)[:, 0])
            if rounds in wanted and score == len(scores) - 1:
                values[:, wanted[rounds]] = predictions_from(scores, classes).T[:, None]
        return Prediction(as_values(values, classes))
