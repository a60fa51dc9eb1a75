"""scikit-learn's support vector machines, with a fit for each grid point."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.base import Cost, Point, PointError, Shape
from biasvar.core.estimators.class_weight import CLASS_WEIGHT, check_class_weight
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.scaling import with_scaler
from biasvar.core.estimators.sklearn_adapter import SklearnEstimator

MAX_ROWS = 20_000

_KERNEL_CACHE_BYTES = 200 * 2**20

Positive = Annotated[float, Field(gt=0)]


class SupportVectorMachine(SklearnEstimator):
    name = "svm"
    description = f"A support vector machine, for up to {MAX_ROWS:,} training rows."
    parameters = {
        "C": Parameter(
            Positive, 1.0, "The weight of errors against flatness.", simpler="lower", scale="log"
        ),
        "kernel": Parameter(
            Literal["rbf", "linear", "poly", "sigmoid"],
            "rbf",
            "How the likeness of two rows is measured.",
            scale="category",
        ),
        "gamma": Parameter(
            Positive | Literal["scale", "auto"],
            "scale",
            "The kernel's coefficient. auto is 1/features, and scale is that over their variance.",
            simpler="lower",
            scale="log",
        ),
        "degree": Parameter(
            Annotated[int, Field(ge=0, le=100)],
            3,
            "The degree of the poly kernel.",
            simpler="lower",
            bounds=(0, 100),
        ),
        "coef0": Parameter(float, 0.0, "The constant in the poly and sigmoid kernels."),
        "epsilon": Parameter(
            Annotated[float, Field(ge=0)],
            0.1,
            "In regression, errors up to this size cost nothing.",
            simpler="higher",
            scale="log",
            bounds=(0, math.inf),
        ),
        "tol": Parameter(Positive, 1e-3, "The solver's tolerance.", scale="log"),
        "class_weight": CLASS_WEIGHT,
    }
    classifies = True
    gives_probabilities = False
    standardizes = True

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        # A large C is slow on many rows, and it is on few that it changes the most.
        penalties = (0.01, 0.1, 0.3, 1, 3, 10, 100) if shape.rows <= 2_000 else (0.1, 1, 10)
        if shape.classes:
            return {"C": [float(c) for c in penalties]}
        # In regression, these are in the units of the target.
        unit = float(y.std()) or 1.0
        shares = {"C": penalties, "epsilon": [0.1]} | ({"tol": [1e-3]} if unit < 0.1 else {})
        return {name: [float(f"{s * unit:.2g}") for s in each] for name, each in shares.items()}

    def check(self, point: Point, shape: Shape) -> None:
        check_class_weight(point, shape)
        if shape.rows > MAX_ROWS:
            raise PointError(
                "",
                f"svm takes up to {MAX_ROWS:,} training rows, not {shape.rows:,}, since its time "
                "grows with their square; set max_rows, or use mlp or gradient_boosting",
            )

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        rows = shape.rows
        kernel_value = 1.5e-8 + 3e-10 * shape.features
        seconds = 0.0
        for point in points:
            # With a linear kernel the steps grow with C. Other kernels soon fit every row.
            steps = (
                max(point["C"], 1) ** 0.8
                if point["kernel"] == "linear"
                else min(max(point["C"], 1), 100) ** 0.3
            )
            seconds += 2e-3 + rows * kernel_value * (0.7 * rows * steps + test_rows)
        tables = 24 * (rows + test_rows) * shape.features
        scores = 8 * test_rows * (len(points) + shape.classes) * max(shape.classes, 1)
        return Cost(seconds, min(8 * rows**2, _KERNEL_CACHE_BYTES) + tables + scores)

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from sklearn.svm import SVC, SVR

        model, unused = (SVC, "epsilon") if shape.classes else (SVR, "class_weight")
        params = {name: value for name, value in point.items() if name != unused}
        return with_scaler(model(**params), shape.standardize)
