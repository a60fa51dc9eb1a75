"""Logistic regression, binary and multinomial, along a path from the strongest penalty down."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Floats, Index, Mask, Matrix, Vector
from biasvar.core.estimators.base import (
    Cost,
    Estimator,
    Fit,
    Point,
    PointError,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.class_weight import CLASS_WEIGHT, row_weights
from biasvar.core.estimators.linear_model import (
    FIT_INTERCEPT,
    feature_variances,
    l1_ratio_parameter,
    log_grid,
)
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.point_groups import fit_in_groups, group_points
from biasvar.core.estimators.scaling import blocks, with_scaler
from biasvar.core.estimators.solvers.logistic_path import (
    BinaryLoss,
    MultinomialLoss,
    logistic_path,
)
from biasvar.core.estimators.solvers.spectrum import centre_and_multiplier

MAX_COEFFICIENTS = 5_000

_PATH = ("l1_ratio", "class_weight", "fit_intercept")


class Logistic(Estimator):
    name = "logistic"
    description = (
        "Logistic regression, multinomial for three or more classes: "
        "C·Σ log loss + l1_ratio·‖θ‖₁ + (1 − l1_ratio)·‖θ‖²/2."
    )
    parameters = {
        "C": Parameter(
            Annotated[float, Field(gt=0)],
            1.0,
            "The inverse of the penalty's weight.",
            simpler="lower",
            scale="log",
        ),
        "l1_ratio": l1_ratio_parameter(0.0),
        "class_weight": CLASS_WEIGHT,
        "fit_intercept": FIT_INTERCEPT,
    }
    regresses = False
    classifies = True
    standardizes = True

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        return fit_in_groups(pool, points, _PATH, lambda group: _prepare(pool, group))

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        variances = feature_variances(shape, x)
        return {"C": log_grid(0.1 / shape.rows / variances.max(), 1e3 / variances.min(), 2)}

    def check(self, point: Point, shape: Shape) -> None:
        count = _unknowns(shape, point)
        if count > MAX_COEFFICIENTS:
            raise PointError(
                "",
                f"{shape.features:,} features and {shape.classes} classes give {count:,} "
                f"coefficients, more than the limit of {MAX_COEFFICIENTS:,}; "
                "use fewer features, or sklearn.LogisticRegression",
            )

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        outputs, pairs = _outputs(shape.classes), math.comb(max(shape.classes, 2), 2)
        seconds, unknowns = 0.0, 0
        for _, group in group_points(points, _PATH):
            size = _unknowns(shape, group[0])
            terms, unknowns = size / outputs, max(unknowns, size)
            step = (
                1.5e-5
                + shape.rows * (terms * 2e-10 + outputs * 6e-9)
                + size**2 * (size + 300) * 2e-11
            )
            hessian = pairs * (1e-5 + shape.rows * terms * (terms + 40) * 1.5e-11)
            seconds += (4 + 2 * len(group)) * step + (1 + 0.3 * len(group)) * hessian
            seconds += shape.rows * shape.features * 5e-9
        predicted = test_rows * len(points) * max(shape.classes, 2)
        cells = shape.rows * (3 * shape.features + 8 * outputs) + 5 * unknowns**2 + 3 * predicted
        return Cost(seconds + predicted * 4e-9, 8 * cells + 2e6)

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        solver = "saga" if point["l1_ratio"] else "newton-cg"
        model = LogisticRegression(
            **point, solver=solver, tol=1e-9, max_iter=10_000, random_state=seed
        )
        return with_scaler(model, shape.standardize)


def _outputs(classes: int) -> int:
    return classes if classes > 2 else 1


def _unknowns(shape: Shape, point: Point) -> int:
    """The size of the system that a step solves. `_fit_path` shrinks a wide L2 problem."""
    terms = shape.features if point["l1_ratio"] else min(shape.features, shape.rows)
    return terms * _outputs(shape.classes)


def _prepare(pool: Pool, points: Sequence[Point]) -> Fit:
    point = points[0]
    strengths, position = np.unique([point["C"] for point in points], return_inverse=True)
    l1, l2 = point["l1_ratio"] / strengths, (1 - point["l1_ratio"]) / strengths

    def fit(training: TrainingSet) -> Prediction:
        rows = np.flatnonzero(training.counts > 0)
        counts = training.counts[rows].astype(np.float64)
        classes = training.y[rows].astype(np.int64)
        totals = np.bincount(classes, counts)
        present, labels = np.flatnonzero(totals), (np.cumsum(totals > 0) - 1)[classes]
        x = pool.x.take(rows, axis=0)
        centre, multiplier = centre_and_multiplier(
            x, counts, point["fit_intercept"], pool.standardize
        )
        x -= centre
        x *= multiplier
        if point["class_weight"]:
            counts = row_weights(training.y[rows], training.counts[rows], point["class_weight"])
        intercepts, slopes, unfinished = _fit_path(
            x, labels, counts, l1, l2, point["fit_intercept"]
        )
        intercepts, slopes = intercepts[..., position], slopes[..., position] * multiplier[:, None]

        values = np.zeros((len(training.test), len(points), pool.classes))
        for block in blocks(len(values), x.shape[1] + len(points) * pool.classes):
            scores = (pool.x.take(training.test[block], axis=0) - centre) @ slopes
            _put_probabilities(values[block], scores + intercepts[:, None], present)
        figures = {
            "coef_norm2": (slopes**2).sum(axis=(0, 1)),
            "nonzero": slopes.any(axis=0).sum(axis=0, dtype=np.float64),
        }
        coefficients, terms = (slopes[0], pool.names) if pool.classes == 2 else (None, ())
        return Prediction(values, {}, unfinished[position], figures, coefficients, terms)

    return fit


def _fit_path(
    x: Matrix, labels: Index, weights: Vector, l1: Vector, l2: Vector, fit_intercept: bool
) -> tuple[Matrix, Floats, Mask]:
    """Intercepts (outputs, G), slopes (outputs, features, G), and what did not converge."""
    (rows, features), totals = x.shape, np.bincount(labels, weights)
    if len(totals) == 1:
        return np.zeros((1, len(l1))), np.zeros((1, features, len(l1))), np.zeros(len(l1), np.bool_)
    if rows < features and not l1.any():
        # An L2 penalty keeps the slopes in the span of the rows.
        span, root = np.linalg.qr(x.T)
        intercepts, slopes, unfinished = _fit_path(root.T, labels, weights, l1, l2, fit_intercept)
        return intercepts, span @ slopes, unfinished

    first = int(fit_intercept)
    inputs = np.ones((first + features, rows))
    for block in blocks(rows, features):
        inputs[first:, block] = x[block].T
    loss = (BinaryLoss if len(totals) == 2 else MultinomialLoss)(inputs, labels, weights)
    priors = np.log(totals / totals[0])[-loss.outputs :]
    solutions, unfinished = logistic_path(loss, l1, l2, priors if fit_intercept else priors[:0])
    theta = solutions.reshape(len(l1), -1, loss.outputs).T
    return theta[:, 0] * first, theta[:, first:], unfinished


def _put_probabilities(values: Floats, scores: Floats, present: Index) -> None:
    """Fills `values` (rows, G, classes) from `scores` (outputs, rows, G)."""
    if len(present) == 2:
        odds = np.exp(np.minimum(scores[0], 700.0))
        first = 1 / (1 + odds)
        values[..., present[0]], values[..., present[1]] = first, odds * first
    else:
        odds = np.exp(scores - scores.max(axis=0))
        values[..., present] = np.moveaxis(odds / odds.sum(axis=0), 0, -1)
