"""The expert's fits: the fastest scikit-learn and NumPy code for a grid on one training set.

Each takes a `Training` and the grid's values, and gives predictions of shape (test rows, grid).
Repeated rows are weights wherever that gives the same fit. Two classes are 0 and 1, so that a
regression's prediction is the probability.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import eigh
from scipy.special import expit
from sklearn import config_context
from sklearn.linear_model import enet_path
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

_SPLINE_KNOTS = 100


class Training(NamedTuple):
    """The distinct rows and the test rows. `x` is a copy, which a fit may overwrite."""

    x: np.ndarray
    y: np.ndarray
    counts: np.ndarray
    x_test: np.ndarray
    standardize: bool
    seed: int

    def scaled(self):
        """`x` and `x_test`, standardised if that is asked for."""
        x, shares = self.x, self.counts / self.counts.sum()
        if not self.standardize:
            return x, self.x_test
        mean = shares @ x
        x -= mean
        scale = _inverse_root(shares @ x**2)
        x *= scale
        return x, (self.x_test - mean) * scale


def _inverse_root(variances):
    return 1 / np.sqrt(np.where(variances > 1e-20, variances, np.inf))


def _least_squares(training, solve):
    """Predictions from `solve(gram, products, y)`, which sees the centred and scaled problem."""
    x, y, total = training.x, training.y, training.counts.sum()
    roots = np.sqrt(training.counts)
    x *= roots[:, None]
    x_mean, y_mean = roots @ x / total, training.counts @ y / total
    y = (y - y_mean) * roots
    gram, products = x.T @ x - total * np.outer(x_mean, x_mean), y @ x
    if training.standardize:
        scale = _inverse_root(gram.diagonal() / total)
        slopes = solve(gram * np.outer(scale, scale), products * scale, y) * scale[:, None]
    else:
        slopes = solve(gram, products, y)
    predictions = training.x_test @ slopes
    predictions += y_mean - x_mean @ slopes
    return predictions


def ridge(training, alphas):
    def solve(gram, products, _):
        values, vectors = np.linalg.eigh(gram)
        return vectors @ ((products @ vectors)[:, None] / (values[:, None] + alphas))

    return _least_squares(training, solve)


def linear(training, _):
    def solve(gram, products, _):
        return np.linalg.lstsq(gram, products[:, None], rcond=1e-10)[0]

    return _least_squares(training, solve)


def elastic_net(training, alphas, l1_ratio=1.0):
    """`alphas` descend. enet_path divides the loss by the distinct rows, which they make up for."""

    def solve(gram, products, y):
        penalties = alphas * (training.counts.sum() / len(y))
        options = {"precompute": gram, "Xy": products, "check_input": False, "copy_X": False}
        return enet_path(training.x, y, l1_ratio=l1_ratio, alphas=penalties, **options)[1]

    return _least_squares(training, solve)


def logistic(training, strengths):
    """Warm-started Newton steps, which beat each of scikit-learn's solvers at these sizes."""
    x, x_test = training.scaled()
    y, counts = training.y, training.counts
    x = np.column_stack([x, np.ones(len(x))])
    theta, path = np.zeros(x.shape[1]), []
    for strength in strengths:
        penalty = np.append(np.full(len(theta) - 1, 1 / strength), 0.0)
        decrease = np.inf
        # The error that is left is about the square of the last step's.
        while decrease > 1e-3 * len(x):
            chance = expit(x @ theta)
            gradient = (counts * (chance - y)) @ x + penalty * theta
            weighted = x * np.sqrt(counts * chance * (1 - chance))[:, None]
            step = np.linalg.solve(weighted.T @ weighted + np.diag(penalty), gradient)
            theta, decrease = theta - step, step @ gradient
        path.append(theta)
    path = np.array(path).T
    return expit(x_test @ path[:-1] + path[-1])


def kernel_ridge(training, alphas):
    (x, x_test), roots = training.scaled(), np.sqrt(training.counts)
    values, vectors = np.linalg.eigh(rbf_kernel(x) * np.outer(roots, roots))
    duals = vectors @ (((roots * training.y) @ vectors)[:, None] / (values[:, None] + alphas))
    return rbf_kernel(x_test, x) @ (roots[:, None] * duals)


def spline_spectrum(x, counts):
    """B-splines on thinned knots, as in R's smooth.spline, in a basis where both the weighted
    Gram matrix and the roughness are diagonal: the knots, the design, the basis, the roughness."""
    places = np.unique(x)
    inner = places[np.linspace(0, len(places) - 1, min(len(places), _SPLINE_KNOTS)).astype(int)]
    knots = np.pad(inner, 3, mode="edge")
    design = BSpline.design_matrix(x, knots, 3, extrapolate=True)
    # Second derivatives are linear between knots, so two Gauss points in each gap are exact.
    gaps = np.diff(inner)
    nodes = (inner[:-1] + gaps * (0.5 + np.array([[-0.5], [0.5]]) / np.sqrt(3))).ravel()
    bends = BSpline(knots, np.eye(design.shape[1]), 3)(nodes, 2)
    roughness = bends.T * np.tile(gaps / 2, 2) @ bends
    gram = (design.T * counts @ design).toarray()
    balance = np.trace(gram) / np.trace(roughness)
    fitted, basis = eigh(gram, gram + balance * roughness)
    fitted, basis = fitted[fitted > 1e-10], basis[:, fitted > 1e-10]
    return knots, design, basis / np.sqrt(fitted), np.maximum(1 / fitted - 1, 0) / balance


def spline_penalties(roughness, dfs):
    """The λ at which Σ 1/(1 + λ·roughness) is each of `dfs`."""
    logs = np.linspace(-np.log(roughness[0]), 3 - np.log(roughness[-3]), 200)
    traces = (1 / (1 + np.outer(np.exp(logs), roughness))).sum(axis=1)
    return np.exp(np.interp(-dfs, -traces, logs))


def smoothing_spline(training, dfs):
    x, x_test = training.x[:, 0], training.x_test[:, 0]
    knots, design, basis, roughness = spline_spectrum(x, training.counts)
    gains = 1 / (1 + np.outer(roughness, spline_penalties(roughness, dfs)))
    fitted = (training.counts * training.y) @ design @ basis
    spline, inside = (
        BSpline(knots, basis @ (fitted[:, None] * gains), 3),
        x_test.clip(*knots[[0, -1]]),
    )
    predictions, beyond = spline(inside), inside != x_test
    predictions[beyond] += spline(inside[beyond], 1) * (x_test - inside)[beyond, None]
    return predictions


def knn(training, ks):
    (x, x_test), most = training.scaled(), ks.max()
    if len(x) < 1000:  # where scikit-learn's checks cost more than the search
        nearest = np.argsort((x**2).sum(axis=1) / 2 - x_test @ x.T)[:, :most]
    else:
        search = NearestNeighbors(n_neighbors=most, algorithm="brute").fit(x)
        nearest = search.kneighbors(x_test, return_distance=False)
    taken = np.diff(np.minimum(training.counts[nearest].cumsum(axis=1), most), prepend=0)
    targets = np.repeat(training.y[nearest], taken.ravel()).reshape(-1, most)
    return targets.cumsum(axis=1)[:, ks - 1] / ks


def _singles(training):
    return np.asfortranarray(training.x, np.float32), training.x_test.astype(np.float32)


def _grown(x, y, counts, random_state, **params):
    model = DecisionTreeRegressor(random_state=random_state, **params)
    return model.fit(x, y, sample_weight=counts.astype(np.float64), check_input=False).tree_


def tree(training, depths):
    x, x_test = _singles(training)
    grown = _grown(x, training.y, training.counts, training.seed, max_depth=depths.max())
    paths = grown.decision_path(x_test)
    places = np.minimum(paths.indptr[:-1, None] + depths, paths.indptr[1:, None] - 1)
    return grown.value[paths.indices[places], 0, 0]


def forest(training, sizes, **params):
    (x, x_test), rng = _singles(training), np.random.RandomState(training.seed)
    rows = np.repeat(np.arange(len(x)), training.counts)
    members = []
    for _ in range(sizes.max()):
        counts = np.bincount(rows[rng.randint(len(rows), size=len(rows))], minlength=len(x))
        members.append(_grown(x, training.y, counts, rng, **params).predict(x_test)[:, 0])
    return np.cumsum(members, axis=0)[sizes - 1].T / sizes


def gradient_boosting(training, sizes):
    (x, x_test), rng = _singles(training), np.random.RandomState(training.seed)
    by_row, mean = np.ascontiguousarray(x), np.average(training.y, weights=training.counts)
    residuals, stages = training.y - mean, []
    for _ in range(sizes.max()):
        grown = _grown(x, residuals, training.counts, rng, max_depth=3)
        residuals -= 0.1 * grown.predict(by_row)[:, 0]
        stages.append(grown.predict(x_test)[:, 0])
    return mean + 0.1 * np.cumsum(stages, axis=0)[sizes - 1].T


def mlp(training, alphas, **params):
    x, x_test = (part.astype(np.float32) for part in training.scaled())
    x, y = np.repeat(x, training.counts, axis=0), np.repeat(training.y, training.counts)
    targets = ((y - y.mean()) / y.std()).astype(np.float32)
    models = (MLPRegressor(alpha=a, random_state=training.seed, **params) for a in alphas.tolist())
    return y.mean() + y.std() * np.array([m.fit(x, targets).predict(x_test) for m in models]).T


def refit(training, values, model, axis):
    """The fits and nothing else, which is what the `sklearn.<ClassName>` adapter is set against."""
    x, y = np.repeat(training.x, training.counts, axis=0), np.repeat(training.y, training.counts)
    models = (model(**{axis: value}) for value in values.tolist())
    with config_context(assume_finite=False, skip_parameter_validation=False):  # the defaults
        return np.array([model.fit(x, y).predict(training.x_test) for model in models]).T
