"""A scikit-learn face for the estimators that scikit-learn has no equal of."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from biasvar.core.arrays import Vector
from biasvar.core.errors import RunError
from biasvar.core.estimators.base import Pool, TrainingSet
from biasvar.core.estimators.registry import find_estimator


class NamedRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The estimator `name` at one grid point.

    It keeps the training rows, and each call of `predict` solves the fit to them.
    """

    def __init__(self, name: str, point: dict[str, Any], standardize: bool, seed: int = 0) -> None:
        self.name = name
        self.point = point
        self.standardize = standardize
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        self.x_, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True, copy=True)
        self.y_ = np.array(targets, dtype=np.float64)
        return self

    def predict(self, X: Any) -> Vector:
        check_is_fitted(self)
        inputs = validate_data(self, X, dtype=np.float64, reset=False)
        x, rows = np.ascontiguousarray(np.vstack([self.x_, inputs])), len(self.y_)
        names = tuple(f"x{j + 1}" for j in range(x.shape[1]))
        pool = Pool(x, rows, names, classes=0, standardize=self.standardize, shared=False)
        training = TrainingSet(self.y_, np.ones(rows, np.int64), np.arange(rows, len(x)), self.seed)
        prediction = find_estimator(self.name).prepare(pool, [self.point])(training)
        if prediction.failures:
            raise RunError(prediction.failures[0])
        return prediction.values[:, 0]
