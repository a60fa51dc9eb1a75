"""What is timed: each family's grid, and the pipelines that it runs in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_smoothing_spline
from sklearn import ensemble, linear_model
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from benchmarks.speed import expert
from benchmarks.speed.data import SIZES, Data, arrays


class Tolerance(NamedTuple):
    """How far a figure may be from the expert's on the same training sets, as a share of the error.

    `of_one_fit` is for randomness of the fits' own, and shrinks with the root of their number.
    """

    least: float
    of_one_fit: float = 0.0


# Where both solve exactly, where one stops early or approximates, and where ties or draws differ.
EXACT, CLOSE, RANDOM = Tolerance(1e-6), Tolerance(0.01), Tolerance(0.02, 0.4)


@dataclass(frozen=True)
class Case:
    estimator: str
    data: Data
    axis: str | None
    values: np.ndarray
    expert: Callable
    model: Callable | None
    """Makes the scikit-learn estimator that mlxtend refits, from a grid point and `params`."""
    tolerance: Tolerance
    targets: tuple[int, int] = (1, 1)
    """The speed-ups that are aimed for: over mlxtend, and over the expert."""
    params: dict = field(default_factory=dict)
    pipeline: str = "bootstrap"
    standardize: bool = False
    held_out: bool = True
    method: str = "bootstrap"
    cross_validates: bool = False

    @property
    def grid(self):
        return {self.axis: self.values.tolist()} if self.axis else {}

    def options(self, replications):
        """The keys of the spec that `biasvar.decompose` takes as they are."""
        options = {"method": self.method, "cv": {} if self.cross_validates else None}
        if self.method == "cv":
            return options | {"cv": {"repeats": replications}}
        return options | {"replications": replications}

    def spec(self, train, test, replications):
        """`train` and `test` are the datasets' ids."""
        data = {"kind": "dataset", "id": train, "target": "y"}
        data |= {"test": {"dataset": test}} if self.held_out else {}
        data |= {"positive": 1} if self.data.kind == "classes" else {}
        estimator = {"name": self.estimator, "params": self.params, "standardize": self.standardize}
        return {"data": data, "estimator": estimator, "grid": self.grid} | self.options(
            replications
        )


class _Probability(linear_model.LogisticRegression):
    """mlxtend has no Brier loss, which is its squared loss on these predictions."""

    def predict(self, x):
        return self.predict_proba(x)[:, 1]


class _Spline(BaseEstimator):
    """SciPy's smoothing spline. It takes a penalty, which is found ahead of the timed fits.

    Inputs are rounded, since its equations break down where knots nearly meet.
    """

    def __init__(self, data, df):
        x = arrays(data)[0][:, 0]
        roughness = expert.spline_spectrum(x, np.ones(len(x)))[-1]
        self._penalty = expert.spline_penalties(roughness, np.array([df]))[0]

    def fit(self, x, y):
        knots, place, counts = np.unique(x[:, 0].round(3), return_inverse=True, return_counts=True)
        means = np.bincount(place, y) / counts
        self._spline = make_smoothing_spline(knots, means, counts, self._penalty)
        return self

    def predict(self, x):
        return self._spline(x[:, 0].clip(*self._spline.t[[0, -1]]))


def _network(**params):
    return TransformedTargetRegressor(MLPRegressor(**params), transformer=StandardScaler())


def families(size):
    """The case of each family that can run at this size, by its estimator's name."""
    data, is_large = Data(size), size == "large"
    one_feature, classes = Data(size, "one feature"), Data(size, "classes")
    penalties, ridges = np.geomspace(1, 1e-4, 50), np.geomspace(1e-3, 1e3, 50)
    # One scikit-learn tree on the large table takes over a second.
    trees = np.arange(1, 9) if is_large else np.array([1, 2, 3, 4, 8, 16, 24, 32])
    stages = 2 * trees if is_large else np.array([1, 2, 5, 10, 20, 40, 70, 100])
    network = {"hidden_layer_sizes": [32], "max_iter": {"small": 200, "medium": 20}.get(size, 5)}
    # On 92 test rows, two forests of one tree differ by about a quarter of their error.
    resampled = Tolerance(0.02, 1.0) if size == "small" else RANDOM
    linear, ensembles, smooth = (100, 2), (10, 2), (20, 2)
    # fmt: off
    cases = [
        Case("ridge", data, "alpha", ridges, expert.ridge, linear_model.Ridge, EXACT, linear),
        Case("lasso", data, "alpha", penalties, expert.elastic_net, linear_model.Lasso, CLOSE,
             linear),
        Case("elastic_net", data, "alpha", penalties, expert.elastic_net, linear_model.ElasticNet,
             CLOSE, linear, {"l1_ratio": 0.5}),
        Case("knn", data, "n_neighbors", np.arange(1, 31), expert.knn, KNeighborsRegressor, EXACT,
             (300, 10)),
        Case("tree", data, "max_depth", np.arange(1, 17), expert.tree, DecisionTreeRegressor,
             RANDOM, (100, 5)),
        Case("random_forest", data, "n_estimators", trees, expert.forest,
             ensemble.RandomForestRegressor, resampled, ensembles, {"max_features": 0.33}),
        Case("bagging", data, "n_estimators", trees, expert.forest, ensemble.BaggingRegressor,
             resampled, ensembles),
        Case("gradient_boosting", data, "n_estimators", stages, expert.gradient_boosting,
             ensemble.GradientBoostingRegressor, RANDOM, ensembles),
        Case("smoothing_spline", one_feature, "df", np.geomspace(2.5, 25, 20),
             expert.smoothing_spline, partial(_Spline, one_feature), CLOSE, smooth),
        Case("kernel_ridge", data, "alpha", np.geomspace(1e-3, 100, 20), expert.kernel_ridge,
             partial(KernelRidge, kernel="rbf"), EXACT, smooth),
        Case("logistic", classes, "C", np.geomspace(1e-3, 100, 20), expert.logistic, _Probability,
             CLOSE, smooth),
        Case("mlp", data, "alpha", np.geomspace(1e-3, 10, 5), expert.mlp, _network, CLOSE,
             ensembles, network),
    ]
    # fmt: on
    return {c.estimator: c for c in cases if not (is_large and c.estimator == "kernel_ridge")}


def family_cases():
    return [case for size in SIZES for case in families(size).values()]


def default_cases():
    """Each default by itself, and then all of them, as in a spec that gives only a grid."""
    cases = []
    for size in ("small", "medium"):
        ridge, knn, tree, logistic = map(families(size).get, ["ridge", "knn", "tree", "logistic"])
        linear = Case("linear", Data(size), None, np.zeros(1), expert.linear, None, EXACT)
        pipelines = {
            "standardising": ([ridge, knn], {"standardize": True}),
            "out-of-bag": ([ridge, tree], {"held_out": False}),
            "cross-validation": ([ridge, tree], {"method": "cv", "cross_validates": True}),
            "classes": ([knn, tree], {"data": Data(size, "classes")}),
            "categories": ([linear], {"data": Data(size, "categories")}),
            "categories and gaps": ([ridge, tree], {"data": Data(size, "mixed")}),
        }
        for pipeline, (chosen, changes) in pipelines.items():
            cases += [replace(case, pipeline=pipeline, **changes) for case in chosen]
        usual = {"method": "split", "held_out": False, "cross_validates": True}
        cases += [
            replace(case, pipeline="every default", standardize=case is not tree, **usual)
            for case in (ridge, knn, tree, logistic)
        ]
    return cases


def adapter_cases():
    def case(model, size, axis, values, tolerance):
        fits = partial(expert.refit, model=model, axis=axis)
        name = f"sklearn.{model.__name__}"
        return Case(name, Data(size), axis, np.array(values), fits, None, tolerance)

    return [
        case(linear_model.Ridge, "small", "alpha", [0.01, 0.1, 1, 10], EXACT),
        case(DecisionTreeRegressor, "medium", "max_depth", [2, 4, 6, 8], RANDOM),
    ]
