"""Ridge regression on random ReLU features: a network whose hidden layer is never trained."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.base import (
    Cost,
    Estimator,
    Fit,
    Point,
    Pool,
    Prediction,
    Shape,
    TrainingSet,
)
from biasvar.core.estimators.linear_model import alpha_parameter, least_squares_cost, squared_norms
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.point_groups import group_points
from biasvar.core.estimators.scaling import learn_scaling
from biasvar.core.estimators.solvers.design import Design, Problem
from biasvar.core.estimators.solvers.ridge_path import ridge_path

MAX_FEATURES = 100_000


def relu_features(x: Matrix, count: int, seed: int) -> Matrix:
    """max(0, wᵀx + b) for w ~ N(0, I/features) and b = tanh(N(0, 1))/2.

    A lower count gives a prefix. An unbounded b would make some features 0 on all but one row,
    and their variance would hide the peak of double descent.
    """
    draws = np.random.default_rng(seed).standard_normal((count, x.shape[1] + 1))
    hidden: Matrix = x @ (draws[:, 1:].T / math.sqrt(x.shape[1]))
    hidden += np.tanh(draws[:, 0]) / 2
    return np.maximum(hidden, 0.0, out=hidden)


class RandomFeatures(Estimator):
    name = "random_features"
    description = "Ridge regression on random ReLU features, which are redrawn for each fit."
    parameters = {
        "n_features": Parameter(
            Annotated[int, Field(ge=1, le=MAX_FEATURES)],
            100,
            "How many ReLU features to draw. Each is divided by the square root of this.",
            simpler="lower",
            scale="log",
            bounds=(1, MAX_FEATURES),
        ),
        "alpha": alpha_parameter(0.0, "The weight of the L2 penalty. 0 is the minimum-norm fit."),
    }
    standardizes = True

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        groups = [
            (positions, group[0]["n_features"], np.array([float(p["alpha"]) for p in group]))
            for positions, group in group_points(points, ["n_features"])
        ]
        widest = max(width for _, width, _ in groups)

        def fit(training: TrainingSet) -> Prediction:
            rows = np.flatnonzero(training.counts)
            x, counts = pool.x[np.concatenate([rows, training.test])], training.counts[rows]
            if pool.standardize:
                x = learn_scaling(x, counts).apply(x)
            hidden = relu_features(x, widest, training.seed)
            own = TrainingSet(training.y[rows], counts, np.arange(len(rows), len(x)), training.seed)
            values = np.empty((len(training.test), len(points)))
            df, norms = np.empty((2, len(points)))
            for positions, width, alphas in groups:
                # Dividing the features by √width is the same as multiplying alpha by width.
                problem = Problem(Design(hidden, width, fit_intercept=True, standardize=False), own)
                solutions, df[positions] = ridge_path(problem, width * alphas)
                values[:, positions], coefficients = problem.predict(solutions)
                norms[positions] = width * squared_norms(coefficients)
            return Prediction(values, figures={"df": df, "coef_norm2": norms})

        return fit

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        """Past the peak of double descent, where the rows are few enough for that to be quick."""
        rows = shape.rows
        if rows <= 500:
            widest = min(16 * rows, 2048)
        else:
            widest = max(min(rows // 2, 512, 20_000_000 // rows), 16)
        if shape.features < 5:
            # In so few dimensions, more features are next to copies of those already drawn.
            widest = min(widest, 16 * 2**shape.features)
        widths = {round(2 ** (step / 2)) for step in range(int(2 * math.log2(widest)) + 1)}
        return {"n_features": [*sorted(widths | {rows} if rows < widest else widths)]}

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        costs = [
            least_squares_cost(shape.rows, group[0]["n_features"], test_rows, len(group))
            for _, group in group_points(points, ["n_features"])
        ]
        rows, widest = shape.rows + test_rows, max(point["n_features"] for point in points)
        drawing = 5e-5 + widest * (shape.features * (1e-8 + rows * 3e-11) + rows * 2e-9)
        cells = rows * (widest + 2 * shape.features) + test_rows * len(points)
        # In few dimensions the features are nearly collinear, which takes QR and SVD.
        return Cost(
            drawing + (6 if shape.features < 5 else 2) * sum(cost.seconds for cost in costs),
            8 * (cells + 2 * widest * shape.features) + max(cost.memory_bytes for cost in costs),
        )

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from biasvar.core.estimators.as_sklearn import NamedRegressor

        return NamedRegressor(self.name, dict(point), shape.standardize, seed)
