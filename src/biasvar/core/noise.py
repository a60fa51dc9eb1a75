"""A range for the noise of a dataset, from its rows alone.

Any model's error bounds the noise from above. Nothing bounds it from below without assuming that
the truth has no structure finer than the rows can show, so the lower end falls towards 0 as the
rows lie further from their neighbours.
"""

import math
from dataclasses import dataclass

import numpy as np

from biasvar.core.arrays import Index, Matrix, Vector
from biasvar.core.data.sample import Sample
from biasvar.core.losses import Loss, squared_norm
from biasvar.core.reference_model import fit_reference, squared_distances
from biasvar.core.streams import Purpose, stream

_FEWEST_ROWS = 30
_MOST_ROWS = 2000
_MOST_FEATURES = 200
_MOST_DEVIATIONS = 6.0
_SPARSITY_ROWS = 200
# A well-tuned model balances bias² and variance. The reference's bias² is taken to be at most this
# many times its variance.
_MOST_BIAS = 2.5
# Nothing is ruled out where the squared distance to a neighbour is this share of that to any row.
_SPARSEST = 0.5


@dataclass(frozen=True, eq=False)
class NoiseRange:
    """Of the noise in `rows` themselves. That of new rows differs from it by sampling."""

    low: float
    high: float
    rows: Index
    spread: float
    """The standard deviation of one row's loss, as a share of the mean."""
    basis: str


def noise_range(sample: Sample, loss: Loss, seed: int) -> NoiseRange | None:
    """None where there are too few rows or too many features to tell."""
    rows = _independent_rows(sample, seed)
    if sample.features.width > _MOST_FEATURES:
        return None
    x, y = sample.features.take(rows).encoded, sample.y[rows]
    kept = _without_copies(x, y)
    rows, x, y = rows[kept], x[kept], y[kept]
    spread = x.std(axis=0)
    x = x[:, (np.ptp(x, axis=0) > 0) & (spread > 0) & np.isfinite(spread)]
    if len(rows) < _FEWEST_ROWS or not x.size or not np.ptp(y):
        return None
    x = np.clip((x - x.mean(axis=0)) / x.std(axis=0), -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    outputs = np.eye(loss.classes)[y.astype(int)] if loss.classes else y[:, None]

    fit = fit_reference(x, outputs)
    estimate, basis = fit.residual_variance, "the residuals of a flexible reference model"
    differences, is_repeated = _neighbour_differences(fit.inputs, outputs)
    # Differences are the less precise, so they count only where they clearly say more.
    if (bound := differences * (1 + 2 / math.sqrt(len(rows)))) < estimate:
        estimate = bound
        basis = f"differences between {'repeated' if is_repeated else 'neighbouring'} inputs"

    variance = max(fit.error - estimate, 0.0)
    hidden = min((_sparsity(x) / _SPARSEST) ** 2, 1.0)
    low = max(estimate - _MOST_BIAS * variance, 0.0) * (1 - hidden)

    # The range is in squared error, and keeps its proportion to the fit's error under any loss.
    predicted = outputs - fit.residuals
    values = _probabilities(predicted, outputs) if loss.classes else predicted[:, 0]
    losses = loss.of(loss.embed(values[:, None]), loss.target(y))[:, 0]
    if not (error := float(losses.mean())) > 0:
        return None
    scale = error / fit.error
    return NoiseRange(low * scale, estimate * scale, rows, float(losses.std()) / error, basis)


def _independent_rows(sample: Sample, seed: int) -> Index:
    """In random order. Rows of one group, or close in time, share noise, so one stands for all."""
    rng = stream(seed, Purpose.SUBSAMPLE, 1)
    if sample.units is None:
        return rng.choice(sample.size, min(sample.size, _MOST_ROWS), replace=False)
    order = rng.permutation(sample.size)
    firsts = np.unique(sample.units[order], return_index=True)[1]
    return rng.permutation(order[firsts])[:_MOST_ROWS]


def _without_copies(x: Matrix, y: Vector) -> Index:
    """A copy of a row would pass for a repeat without noise.

    Where the target has few values, as classes do, equal rows are to be expected and all stay.
    """
    everything, values = np.arange(len(y)), len(np.unique(y))
    if values == len(y) or values < _FEWEST_ROWS:
        return everything
    firsts = np.unique(np.column_stack([y, x]), axis=0, return_index=True)[1]
    return np.sort(firsts) if values > len(firsts) / 2 else everything


def _distances_to_others(x: Matrix, first: int, count: int) -> Matrix:
    distances = squared_distances(x[first : first + count], x)
    np.fill_diagonal(distances[:, first:], np.inf)
    return distances


def _neighbour_differences(x: Matrix, y: Matrix) -> tuple[float, bool]:
    """½E|y − y of the nearest other row|², and whether most rows have an equal one."""
    # Blocks of rows keep the distances in the processor's cache.
    blocks = (_distances_to_others(x, first, 64) for first in range(0, len(x), 64))
    nearest = np.concatenate([block.argmin(axis=1) for block in blocks])
    is_repeated = (x == x[nearest]).all(axis=1).mean() > 0.5
    # Equal inputs would all take the same row, and its noise would count for every one of them.
    order = np.lexsort(x.T)
    equal = (x[order[:-1]] == x[order[1:]]).all(axis=1)
    nearest[order[:-1][equal]] = order[1:][equal]
    return float(squared_norm(y - y[nearest]).mean()) / 2, bool(is_repeated)


def _sparsity(x: Matrix) -> float:
    """The mean squared distance to the nearest row, over that to any row."""
    nearest = _distances_to_others(x, 0, _SPARSITY_ROWS).min(axis=1)
    return float(nearest.mean() / (2 * x.var(axis=0).sum()))


def _probabilities(scores: Matrix, indicators: Matrix) -> Matrix:
    """Least-squares scores as probabilities, by a logistic fit of each class to its score."""
    fitted = np.column_stack(list(map(_logistic_fit, scores.T, indicators.T)))
    return np.asarray(fitted / fitted.sum(axis=1, keepdims=True))


def _logistic_fit(score: Vector, is_class: Vector) -> Vector:
    design = np.column_stack([np.ones_like(score), score - score.mean()])
    coefficients, chance = np.zeros(2), np.full(len(score), 0.5)
    penalty = 1e-2 * np.eye(2)
    for _ in range(10):
        curvature = design.T * (chance * (1 - chance)) @ design + penalty
        slope = design.T @ (is_class - chance) - penalty @ coefficients
        coefficients += np.linalg.solve(curvature, slope)
        chance = 1 / (1 + np.exp(-np.clip(design @ coefficients, -30, 30)))
    return chance
