"""Fits an estimator to one training set, after the preprocessing that the set teaches."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from biasvar.core.arrays import Index, Matrix
from biasvar.core.data.features import Encoding, Features
from biasvar.core.errors import first_line
from biasvar.core.estimators.base import Estimator, Fit, Point, Pool, Prediction, Shape, TrainingSet
from biasvar.core.steps import Preprocessing, Transformer


@dataclass
class _Shared:
    """The last pool that was worth keeping, and its prepared fit."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    features: Features | None = None
    fit: Fit | None = None


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits grid points that have the same preprocessing."""

    estimator: Estimator
    points: Sequence[Point]
    steps: Sequence[Transformer]
    classes: int
    standardize: bool
    _shared: _Shared = field(default_factory=_Shared, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitter, tuple(getattr(self, f.name) for f in fields(self) if f.init)

    def __call__(
        self, features: Features, training: TrainingSet, reused: bool = True
    ) -> Prediction:
        """`reused` says that later training sets will come from the same `features`.

        A fit that raises fails its grid points, and no others.
        """
        try:
            with np.errstate(all="ignore"):
                return self._fit(features, training, reused)
        except (ArithmeticError, ValueError, TypeError) as error:
            shape = (len(training.test), len(self.points), self.classes)
            failures = dict.fromkeys(range(len(self.points)), first_line(error))
            return Prediction(np.zeros(shape if self.classes else shape[:2]), failures)

    def whole_pool(self, features: Features, trainable: int, shared: bool) -> Pool:
        """All the rows under the encoding that all of them teach."""
        if self.estimator.reads_table:
            x, names = np.empty((len(features), 0)), ()
            return self._pool(x, trainable, names, shared, features.source_rows)
        names_of_all = features.names(features.encoding)
        return self._pool(features.encoded, trainable, names_of_all, shared, features.source_rows)

    def _pool(
        self, x: Matrix, trainable: int, names: tuple[str, ...], shared: bool, rows: Index | None
    ) -> Pool:
        return Pool(x, trainable, names, self.classes, self.standardize, shared, rows)

    def _fit(self, features: Features, training: TrainingSet, reused: bool) -> Prediction:
        if self.steps:
            return self._fit_after_steps(features, training)
        if not (features.is_numeric or self.estimator.reads_table):
            encoding = features.learn(training.counts)
            if encoding != features.encoding:
                return self._fit_encoded(features, training, encoding)
        if not reused:
            pool = self.whole_pool(features, len(training.y), shared=False)
            return self.estimator.prepare(pool, self.points)(training)
        with self._shared.lock:
            fit = self._shared.fit
            if fit is None or self._shared.features is not features:
                pool = self.whole_pool(features, len(training.y), shared=True)
                fit = self.estimator.prepare(pool, self.points)
                self._shared.features, self._shared.fit = features, fit
        return fit(training)

    def _fit_encoded(
        self, features: Features, training: TrainingSet, encoding: Encoding
    ) -> Prediction:
        rows = np.flatnonzero(training.counts > 0)
        x = features.encode_rows(encoding, np.concatenate([rows, training.test]))
        return self._fit_once(x, features.names(encoding), training, rows, training.counts[rows])

    def _fit_after_steps(self, features: Features, training: TrainingSet) -> Prediction:
        rows = np.repeat(np.arange(len(training.y)), training.counts)
        preprocessing = Preprocessing(self.steps, training.seed)
        x = preprocessing.fit_transform(features.take(rows), training.y[rows])
        x = np.concatenate([x, preprocessing.transform(features.take(training.test))])
        if not np.isfinite(x).all():
            raise ValueError("the steps give values that are not finite")
        shape = Shape(len(rows), len(rows), x.shape[1], self.classes, self.standardize)
        for point in self.points:
            self.estimator.check(point, shape)
        return self._fit_once(x, preprocessing.names, training, rows, np.ones_like(rows))

    def _fit_once(
        self, x: Matrix, names: tuple[str, ...], training: TrainingSet, rows: Index, counts: Index
    ) -> Prediction:
        """Fit to `x`, which holds the training `rows` and then the test rows."""
        fit = self.estimator.prepare(self._pool(x, len(rows), names, False, None), self.points)
        test = np.arange(len(rows), len(x))
        return fit(TrainingSet(training.y[rows], counts, test, training.seed))
