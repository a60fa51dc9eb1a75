"""The terms at each test point, and their means with standard errors."""

from typing import NamedTuple

import numpy as np

from biasvar.core.arrays import Floats, Index, Matrix, Vector
from biasvar.core.data.sample import Probes
from biasvar.core.losses import Loss, Moments, Split, squared_norm

Terms = dict[str, Floats]
"""By the names in `results.TERMS`, each of shape (..., points, G). Unknown ones are absent."""


def known_terms(bias2: Floats, variance: Floats, effect: Floats, noise: Vector) -> Terms:
    """The terms where the truth is known."""
    floor = np.broadcast_to(noise[:, None], bias2.shape)
    return {
        "error": floor + bias2 + effect,
        "noise": floor,
        "bias2": bias2,
        "variance": variance,
        "bias2_plus_noise": floor + bias2,
        "variance_effect": effect,
    }


def pointwise_terms(loss: Loss, moments: Moments, probes: Probes, points: Index | slice) -> Terms:
    """The terms at some of the probes, from the moments of the predictions there."""
    target = probes.target[points]
    excess, variance, effect = loss.split(moments, target)
    if probes.noise is not None:
        return known_terms(excess - effect, variance, effect, probes.noise[points])
    rest = excess - effect
    terms = {
        "error": excess,
        "variance": variance,
        "bias2_plus_noise": rest,
        "variance_effect": effect,
    }
    if probes.known_noise is not None:
        terms["noise"] = np.full_like(rest, probes.known_noise)
        terms["bias2"] = rest - probes.known_noise
    elif probes.truth is not None:
        against_truth = _split_against(loss, moments, target, probes.truth[points])
        terms["bias2"] = against_truth.excess - against_truth.variance_effect
        terms["noise"] = rest - terms["bias2"]
    return terms


def _split_against(loss: Loss, moments: Moments, target: Matrix, truth: Matrix) -> Split:
    offset = moments.offset + (target - truth)[:, None, :]
    square = moments.square - squared_norm(moments.offset) + squared_norm(offset)
    return loss.split(Moments(moments.fits, offset, square), truth)


class Average(NamedTuple):
    """A term's mean over the test points, for each grid point."""

    mean: Vector
    sampling_variance: Vector
    """Of the mean, from the draw of the test points. It is 0 where they are not drawn."""


def average(values: Matrix, probes: Probes) -> Average:
    """The weighted mean of (probes, G) `values`. A test point that has no value has no weight."""
    values, weights = values[: probes.tested], probes.weights
    unknown = np.asarray(np.isnan(values).all(axis=1))
    if unknown.any():
        values = np.where(unknown[:, None], 0.0, values)
        weights = np.where(unknown, 0.0, weights) * (weights.sum() / weights[~unknown].sum())
    mean = weights @ values
    if not probes.sampled:
        return Average(mean, np.zeros_like(mean))
    influence = values - mean
    influence *= weights[:, None]
    draws = int((~unknown).sum())
    if probes.groups is not None:
        # The rows of a group are one draw.
        draws = int(probes.groups.max()) + 1
        influence = np.column_stack([np.bincount(probes.groups, column) for column in influence.T])
    spread = np.einsum("pg,pg->g", influence, influence)
    return Average(mean, spread * (draws / (draws - 1) if draws > 1 else np.nan))
