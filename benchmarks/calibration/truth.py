"""The true terms of a case, from fits to fresh training sets.

It shares the estimators with the product, and none of the product's statistics.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.calibration.cases import Case
from biasvar.core.arrays import Floats, Matrix, Vector
from biasvar.core.estimators.base import Pool, TrainingSet
from biasvar.core.plan import Plan

_NOISE_POINTS = 200_000


@dataclass(frozen=True)
class Truth:
    """Each vector runs over the grid."""

    noise: float
    bias2: Vector
    variance: Vector
    variance_effect: Vector
    error_on_rows: Vector
    """The error of a fit to new training rows, on the very rows of the case's datasets."""
    error_with_twice_the_rows: Vector

    @property
    def bias2_plus_noise(self) -> Vector:
        return self.noise + self.bias2

    @property
    def error(self) -> Vector:
        return self.bias2_plus_noise + self.variance_effect

    def limited_by(self, index: int) -> str:
        if self.noise > 0.9 * self.error[index]:
            return "noise"
        return "bias" if self.bias2[index] > self.variance_effect[index] else "variance"


def true_terms(case: Case) -> Truth:
    """The inputs of the case's datasets serve as test points, each dataset with its own fits."""
    plan, fits = case.plan(0, "bootstrap"), max(case.model.truth_fits // case.datasets, 8)
    loss, found = plan.loss, []
    for number in range(case.datasets):
        x, y, truth = case.dataset(number)
        observed = np.eye(case.world.classes)[y.astype(int)] if case.world.classes else y[:, None]
        rng = case.rng("truth", number)
        q = _predictions(case, plan, x, case.rows, fits, rng)
        doubled = _predictions(case, plan, x, 2 * case.rows, max(fits // 10, 2), rng)
        floor = _cost(loss, truth[None, :, None], truth)
        excess, effect, variance = _cost(loss, q, truth) - floor, *_variance(loss, q, truth)
        on_rows, twice = _cost(loss, q, observed), _cost(loss, doubled, truth) - floor
        found.append([excess - effect, variance, effect, on_rows, twice])
    bias2, variance, effect, on_rows, twice = np.mean(found, axis=0)
    noise = _noise(case, loss)
    return Truth(noise, bias2, variance, effect, on_rows, noise + twice)


def _predictions(
    case: Case, plan: Plan, x: Matrix, rows: int, fits: int, rng: np.random.Generator
) -> Floats:
    """(fits, test points, grid, outputs)"""
    shape, points = plan.job.shape, [point.point for point in plan.job.grid.points]
    names, test = plan.job.source.feature_names, rows + np.arange(len(x))
    found = []
    for _ in range(fits):
        drawn = case.world.draw(rng, rows)
        pool = Pool(np.vstack([drawn.x, x]), rows, names, shape.classes, shape.standardize, False)
        training = TrainingSet(drawn.y, np.ones(rows, np.int64), test, int(rng.integers(2**32)))
        values = plan.job.estimator.prepare(pool, points)(training).values
        found.append(values.reshape(len(x), len(points), -1))
    return np.array(found)


def _logs(q: Floats) -> Floats:
    floored = np.maximum(q, 1e-6)
    return np.log(floored / floored.sum(axis=-1, keepdims=True))


def _cost(loss: str, q: Floats, target: Matrix) -> Vector:
    """The mean loss against `target`, up to a constant that is 0 where it is observed."""
    t = target[:, None, :]
    if loss == "log":
        each = -(t * _logs(q)).sum(axis=-1)
    elif loss == "zero_one":
        each = 1 - (t * np.eye(q.shape[-1])[q.argmax(axis=-1)]).sum(axis=-1)
    else:
        each = ((q - t) ** 2).sum(axis=-1) / (2 if q.shape[-1] == 2 else 1)
    return each.mean(axis=(0, 1))


def _variance(loss: str, q: Floats, truth: Matrix) -> tuple[Vector, Vector]:
    """The variance's effect on the error, and the variance."""
    if loss == "zero_one":
        votes = np.eye(q.shape[-1])[q.argmax(axis=-1)].mean(axis=0, keepdims=True)
        effect = _cost(loss, q, truth) - _cost(loss, votes, truth)
        return effect, 1 - votes.max(axis=-1).mean(axis=(0, 1))
    centre = q.mean(axis=0, keepdims=True)
    if loss == "log":
        centre = np.exp(_logs(q).mean(axis=0, keepdims=True))
        spread = -np.log(centre.sum(axis=-1)).mean(axis=(0, 1))
    else:
        spread = _cost(loss, q, truth) - _cost(loss, centre, truth)
    return (spread * len(q) / (len(q) - 1),) * 2


def _noise(case: Case, loss: str) -> float:
    x, _, truth = case.world.draw(case.rng("noise"), _NOISE_POINTS // case.world.features + 20_000)
    if not case.world.classes:
        return float(np.mean(np.square(case.world.noise_sd(x))))
    if loss == "brier":
        return float((truth * (1 - truth)).sum(axis=1).mean()) / (2 if truth.shape[1] == 2 else 1)
    return float(_cost(loss, truth[None, :, None], truth)[0])
