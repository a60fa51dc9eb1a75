"""Data and shorthand for testing neighbours, trees, networks and support vector machines."""

from dataclasses import dataclass, replace

import numpy as np

from biasvar.core.estimators.base import Pool, Shape, TrainingSet
from biasvar.core.estimators.registry import find_estimator


def points_of(name, *settings):
    parameters = find_estimator(name).parameters
    return [
        {key: p.validate(setting.get(key, p.default)) for key, p in parameters.items()}
        for setting in settings
    ]


@dataclass(frozen=True)
class Case:
    """Rows with repeat counts, and other rows to predict."""

    x: np.ndarray
    y: np.ndarray
    counts: np.ndarray
    x_test: np.ndarray
    classes: int = 0

    def but(self, **changes):
        return replace(self, **changes)

    def pool(self, standardize=False, shared=True):
        x = np.vstack([self.x, self.x_test]).astype(float)
        return Pool(x, len(self.x), (), self.classes, standardize, shared)

    def shape(self, standardize=False):
        rows = int(self.counts.sum())
        return Shape(rows, rows, self.x.shape[1], self.classes, standardize)

    def training(self, seed=0):
        return TrainingSet(self.y, self.counts, len(self.x) + np.arange(len(self.x_test)), seed)

    def predict(self, name, *settings, seed=0, **pool):
        fit = find_estimator(name).prepare(self.pool(**pool), points_of(name, *settings))
        return fit(self.training(seed))

    def repeated(self):
        return np.repeat(self.x, self.counts, axis=0), np.repeat(self.y, self.counts)

    def reference(self, model):
        """What a scikit-learn model predicts when it is fitted to the repeated rows."""
        model.fit(*self.repeated())
        if not self.classes:
            return model.predict(self.x_test)
        values = np.zeros((len(self.x_test), self.classes))
        values[:, model.classes_.astype(int)] = model.predict_proba(self.x_test)
        return values


def make_case(rows=200, features=5, classes=0, seed=0, test_rows=60):
    """A bootstrap sample of a curved, noisy function. Classes are of unequal size."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows + test_rows, features))
    y = np.sin(2 * x[:rows, 0]) + x[:rows, -1] + 0.5 * random.normal(size=rows)
    if classes:
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1] ** 0.7)) * 1.0
    counts = np.bincount(random.integers(rows, size=rows), minlength=rows)
    return Case(x[:rows], y, counts, x[rows:], classes)


def assert_same_distribution(ours, theirs):
    """Two sets of fits, each (seeds, test, …), agree in mean and spread within standard errors."""
    ours, theirs = (np.reshape(fits, (len(fits), -1)) for fits in (ours, theirs))
    spreads = [((fits - fits.mean(axis=0)) ** 2).mean(axis=1) for fits in (ours, theirs)]
    variances = [spread.mean() * len(spread) / (len(spread) - 1) for spread in spreads]
    error = np.sqrt(sum(spread.var(ddof=1) / len(spread) for spread in spreads))
    assert abs(variances[0] - variances[1]) < 4 * error
    # If the means are equal, this is the expected squared distance between their estimates.
    chance = variances[0] / len(ours) + variances[1] / len(theirs)
    assert ((ours.mean(axis=0) - theirs.mean(axis=0)) ** 2).mean() < 2.5 * chance
