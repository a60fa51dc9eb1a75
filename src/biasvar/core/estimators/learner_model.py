"""A `Learner` at one grid point, as a scikit-learn estimator."""

from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from biasvar.core.arrays import Array, Floats, Matrix, Vector
from biasvar.core.estimators.class_weight import for_classes
from biasvar.core.estimators.learner import Learner, Sample
from biasvar.core.estimators.registry import find_estimator


class _LearnerModel(BaseEstimator):  # type: ignore[misc]
    """The estimator called `name`, with a value in `params` for each of its parameters."""

    def __init__(
        self, name: str, params: dict[str, Any], standardize: bool, random_state: int
    ) -> None:
        self.name = name
        self.params = params
        self.standardize = standardize
        self.random_state = random_state

    @property
    def _learner(self) -> Learner[Any]:
        return cast(Learner[Any], find_estimator(self.name))

    def _train(self, x: Matrix, y: Array, classes: Array) -> Self:
        once = np.ones(len(y), np.int64)
        sample = Sample(x, y.astype(float), once, len(classes), self.standardize, self.random_state)
        self.parts_ = list(self._learner.train(sample, [for_classes(self.params, classes)]))
        return self

    def _read(self, X: Any) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=float, order="C")
        classes = len(getattr(self, "classes_", ()))
        prediction = self._learner.read(self.parts_, x, [self.params], classes)
        if prediction.failures:
            raise ValueError(prediction.failures[0])
        return prediction.values[:, 0]


class LearnerRegressor(RegressorMixin, _LearnerModel):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, dtype=float, order="C", y_numeric=True)
        return self._train(x, y, classes=np.empty(0))

    def predict(self, X: Any) -> Vector:
        return self._read(X)


class LearnerClassifier(ClassifierMixin, _LearnerModel):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        x, y = validate_data(self, X, y, dtype=float, order="C")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return self._train(x, labels, self.classes_)

    def predict_proba(self, X: Any) -> Matrix:
        return self._read(X)

    def predict(self, X: Any) -> Array:
        likeliest = self._read(X).argmax(axis=1)
        labels: Array = self.classes_[likeliest]
        return labels
