"""Gives any scikit-learn estimator the one operation, with a fit for each grid point."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from biasvar.core.arrays import Floats, Index, Matrix, Vector
from biasvar.core.errors import SpecError, first_line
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
from biasvar.core.estimators.sklearn_classes import build, check_values, find_class, parameters_of
from biasvar.core.estimators.sklearn_warnings import collected_warnings


class SklearnEstimator(Estimator):
    """An estimator whose fit is that of `to_sklearn`. Plug-ins can start from it."""

    shares_work = False

    def take(self, pool: Pool, rows: Index) -> Any:
        """What the model is given for these rows of the pool."""
        return pool.x[rows]

    def targets(self, pool: Pool, y: Vector) -> Any:
        """What the model is given for these targets."""
        return y.astype(np.int64) if pool.classes else y

    def prepare(self, pool: Pool, points: Sequence[Point]) -> Fit:
        from sklearn.exceptions import ConvergenceWarning

        def fit(training: TrainingSet) -> Prediction:
            # Rows are repeated because `sample_weight` gives other fits, and not all take it.
            rows = np.repeat(np.arange(pool.trainable), training.counts)
            shape = Shape(len(rows), len(rows), pool.x.shape[1], pool.classes, pool.standardize)
            seen = np.unique(training.y[rows]).astype(np.int64) if pool.classes else None
            size = (len(training.test), len(points))
            values = np.zeros((*size, pool.classes) if pool.classes else size)
            if seen is not None and len(seen) == 1:
                values[..., seen[0]] = 1.0
                return Prediction(values)

            x, y = self.take(pool, rows), self.targets(pool, training.y[rows])
            x_test = self.take(pool, training.test)
            failures, not_converged = {}, np.zeros(len(points), dtype=bool)
            coefficients = np.full((len(pool.names), len(points)), np.nan)
            for g, point in enumerate(points):
                with collected_warnings() as heard:
                    try:
                        model = self.to_sklearn(point, shape, training.seed).fit(x, y)
                        values[:, g] = self._predict(model, x_test, seen, pool.classes)
                        coefficients[:, g] = _coefficients(model, len(pool.names))
                    except MemoryError:
                        raise
                    except Exception as error:
                        failures[g] = first_line(error)
                not_converged[g] = any(issubclass(kind, ConvergenceWarning) for kind in heard)
            if self.reads_table or np.isnan(coefficients).all():
                return Prediction(values, failures, not_converged)
            figures = {
                "coef_norm2": (coefficients**2).sum(axis=0),
                "nonzero": np.abs(np.sign(coefficients)).sum(axis=0),
            }
            return Prediction(values, failures, not_converged, figures, coefficients, pool.names)

        return fit

    def _predict(self, model: Any, x: Any, seen: Index | None, classes: int) -> Floats:
        if seen is None:
            return np.asarray(model.predict(x), dtype=np.float64).reshape(-1)
        scores = model.predict_proba(x) if self.gives_probabilities else _scores(model, x)
        absent = 0.0 if self.gives_probabilities else scores.min() - 1.0
        values = np.full((len(scores), classes), absent)
        values[:, seen] = scores
        return values

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        costs = [_guess_cost(self.to_sklearn(p, shape, 0), shape, test_rows) for p in points]
        return Cost(sum(c.seconds for c in costs), max(c.memory_bytes for c in costs))


class NamedClass(SklearnEstimator):
    """`sklearn.<ClassName>`."""

    def __init__(self, name: str, cls: type) -> None:
        from sklearn.base import ClassifierMixin

        self.name, self.cls = name, cls
        self.description = f"scikit-learn's {cls.__name__}."
        self.parameters = parameters_of(cls)
        self.classifies = issubclass(cls, ClassifierMixin)
        self.regresses = not self.classifies

    def for_points(self, points: Sequence[Point]) -> Estimator:
        # Whether there is a `predict_proba` can depend on a parameter, as in SGDClassifier.
        bound = NamedClass(self.name, self.cls)
        bound.gives_probabilities = all(
            hasattr(build(self.cls, point, 0), "predict_proba") for point in points
        )
        return bound

    def check(self, point: Point, shape: Shape) -> None:
        from sklearn.utils import get_tags

        model = build(self.cls, point, 0)
        check_values(model)
        try:
            tags = get_tags(model)
        except (AttributeError, TypeError, ValueError) as error:
            raise PointError("", first_line(error)) from None
        if not tags.target_tags.single_output:
            raise PointError("", f"{self.name} needs several targets, and an experiment has one")
        if tags.input_tags.pairwise:
            raise PointError("", f"{self.name} is given features, not a precomputed matrix")
        if shape.features > 1 and not tags.input_tags.two_d_array:
            raise PointError("", f"{self.name} takes one feature, not {shape.features}")
        neighbours = point.get("n_neighbors")
        if isinstance(neighbours, int) and neighbours > shape.fewest_rows:
            detail = f"{neighbours} is more than the {shape.fewest_rows} training rows"
            raise PointError("n_neighbors", detail)

    def to_sklearn(self, point: Point, shape: Shape, seed: int) -> Any:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        model = build(self.cls, point, seed)
        return make_pipeline(StandardScaler(), model) if shape.standardize else model


def by_class_name(name: str) -> Estimator:
    try:
        return NamedClass(name, find_class(name, "regressor", "classifier"))
    except ValueError as error:
        raise SpecError.at("/estimator/name", str(error)) from None


def _scores(model: Any, x: Any) -> Matrix:
    """A score for each class that the model saw, the largest on the class that it predicts."""
    decisions = model.decision_function(x) if hasattr(model, "decision_function") else None
    if decisions is not None and decisions.ndim == 1:
        return np.column_stack([-decisions, decisions])
    chosen = np.asarray(model.predict(x)).reshape(-1, 1) == model.classes_
    if decisions is None or decisions.shape != chosen.shape:
        return np.asarray(chosen, dtype=np.float64)
    # Votes between pairs of classes can disagree with the largest decision value.
    above_all = np.nextafter(decisions.max(axis=1, keepdims=True), np.inf)
    return np.asarray(np.where(chosen, above_all, decisions))


def _coefficients(model: Any, features: int) -> Vector | float:
    """A linear model's coefficients in the units of its input, or else NaN."""
    scale = 1.0
    if [name for name, _ in getattr(model, "steps", [])][:-1] == ["standardscaler"]:
        scale, model = model[0].scale_, model[-1]
    coefficients = getattr(model, "coef_", None)
    if not isinstance(coefficients, np.ndarray) or coefficients.size != features or scale is None:
        return math.nan
    return np.asarray(coefficients.reshape(-1) / scale)


def _guess_cost(model: Any, shape: Shape, test_rows: int) -> Cost:
    """The order of a fit's cost, from the part of scikit-learn that its class is in."""
    model = model[-1] if hasattr(model, "steps") else model
    n, p, rows = shape.rows, shape.features, shape.rows + test_rows
    family = type(model).__module__.removeprefix("sklearn.").split(".")[0]
    members = getattr(model, "n_estimators", None) or getattr(model, "max_iter", None)
    members = members if isinstance(members, int) and members > 0 else 100
    depth = getattr(model, "max_depth", None)
    depth = depth if isinstance(depth, int) and 0 < depth < math.log2(n + 1) else math.log2(n + 1)
    tree = 4e-4 + 4e-8 * n * p * depth
    memory = 32.0 * rows * p
    if family in ("gaussian_process", "kernel_ridge", "semi_supervised"):
        return Cost(2e-3 + 1e-8 * n * rows + 1e-11 * n**3, memory + 24.0 * n * rows)
    seconds = {
        "tree": tree,
        "ensemble": members * (tree if hasattr(model, "n_estimators") else 5e-4 + 1e-8 * n * p),
        "lightgbm": members * (2e-4 + 5e-9 * n * p),
        "neighbors": 1e-10 * n * test_rows * (p + 10),
        "neural_network": min(members, 200) * n * (3e-6 + 2e-8 * p),
        "svm": 1e-9 * n * rows * (p + 20),
    }.get(family, 5e-8 * n * p + 2e-10 * n * p * min(n, p))
    return Cost(1e-3 + seconds, memory)
