"""What limits the selected setting, and what to do about it."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from biasvar.core.data.synthetic import Synthetic
from biasvar.core.job import Job
from biasvar.core.losses import Moments, squared_norm
from biasvar.core.noise import NoiseRange, noise_range
from biasvar.core.partial import Findings
from biasvar.core.results import Diagnosis, Row
from biasvar.core.stages.subsets import TWICE

Limit = Literal["noise", "bias", "variance"]

_NOISE_SHARE = 0.9
"""Noise is the limit where it is more than this share of the error."""
# Standard errors by which new rows' noise may differ from the sample's. A sample more often lacks
# the rare large losses than has too many.
_ERRORS_BELOW, _ERRORS_ABOVE = 2, 3
# The error shares that luck of the draw, so their ratio is allowed only this many.
_ERRORS_OF_SHARE = 0.3
# An error below this share of a constant's is rounding, and nothing is left to gain.
_ROUNDING = 1e-20


class _Noise(NamedTuple):
    low: float
    high: float
    basis: str
    shares: tuple[float, float]
    """The least and the most of the selected row's error that is noise."""


def baseline_error(job: Job) -> float | None:
    """The error of the best constant prediction."""
    loss = job.loss
    if job.estimator.estimand:
        return None
    if job.probes.noise is None:
        y = job.sample.y
        target, weights, noise = loss.target(y), np.full(len(y), 1 / len(y)), 0.0
    else:
        weights = job.probes.weights
        target = job.probes.target[: len(weights)]
        noise = float(weights @ job.probes.noise[: len(weights)])
    centre, source = weights @ target, job.source
    if isinstance(source, Synthetic) and source.spec.x_test is not None:
        # A constant is learnt from the training inputs, wherever it is then tested.
        centre = loss.truth(source.moments(source.glimpse().x)[0]).mean(axis=0)
    # Where the loss keeps one number, that is the constant. Else `centre` is the class shares.
    constant = centre if loss.width == 1 else loss.embed(centre[None, None])[0, 0]
    offset = (constant - target)[:, None, :]
    split = loss.split(Moments(np.full((1, 1), 2.0), offset, squared_norm(offset)), target)
    return noise + float(weights @ split.excess[:, 0])


def diagnose(job: Job, rows: Sequence[Row], best: Row, findings: Sequence[Findings]) -> Diagnosis:
    noise = _known_noise(job, best) or _estimated_noise(job, rows, best)
    limits, baseline = _possible_limits(best, noise), baseline_error(job)
    if len(limits) == 1 and noise.low < noise.high:
        noise = _agreeing(noise, limits[0], best)
    if best.error is not None and best.error <= _ROUNDING * (baseline or 0.0):
        limits = ["noise"]
    twice = float(findings[best.index].figures.get(TWICE, np.nan))
    return Diagnosis(
        noise_low=noise.low,
        noise_high=noise.high,
        noise_basis=noise.basis,
        baseline_error=baseline,
        limited_by="unclear" if len(limits) > 1 else next(iter(limits), None),
        advice=None if job.estimator.estimand else _advice(limits, rows, best),
        error_with_twice_the_rows=max(twice, noise.low) if math.isfinite(twice) else None,
    )


def _known_noise(job: Job, best: Row) -> _Noise | None:
    probes = job.probes
    noise = probes.known_noise if best.noise is None else best.noise
    if noise is None and probes.noise is not None:
        noise = float(probes.weights @ probes.noise[: probes.tested])
    if noise is None:
        return None
    share = noise / best.error if best.error else 1.0
    return _Noise(noise, noise, "the truth or the noise that the spec gives", (share, share))


def _estimated_noise(job: Job, rows: Sequence[Row], best: Row) -> _Noise:
    """The range from the rows alone, cut by the lowest error that the grid reached."""
    sample = job.sample
    # Errors on the same rows as the noise share its luck of the draw, which then cancels.
    tests_own_rows = best.error is not None and sample.probe_rows[0] < sample.size
    by_folds = best.cv_error is not None and not tests_own_rows
    errors = {row.index: row.cv_error if by_folds else row.error for row in rows}
    error, error_se = errors[best.index] or 0.0, (best.cv_se if by_folds else best.error_se) or 0.0
    lowest = min(value for value in errors.values() if value is not None)
    of_grid = "the lowest held-out error in the grid"

    found = noise_range(sample, job.loss, job.seed)
    if found is None or not error:
        return _Noise(0.0, lowest + _ERRORS_ABOVE * error_se, of_grid, (0.0, 1.0))
    scored = np.arange(len(sample.y)) if by_folds else sample.probe_rows[: job.probes.tested]
    mismatch = _mismatch(found, len(scored), int(np.isin(found.rows, scored).sum()))
    high, basis = min((found.high, found.basis), (lowest, f"{of_grid}, and {found.basis}"))
    low = found.low * high / found.high if high else 0.0
    sampling = found.spread / math.sqrt(len(found.rows))
    doubt = math.exp(mismatch + _ERRORS_OF_SHARE * sampling)
    return _Noise(
        low * math.exp(-_ERRORS_BELOW * sampling),
        high * math.exp(_ERRORS_ABOVE * sampling),
        basis,
        (low / error / doubt, min(high / error * doubt, 1.0)),
    )


def _mismatch(found: NoiseRange, scored: int, common: int) -> float:
    """The relative standard error between mean losses on the range's rows and on `scored` rows."""
    own = len(found.rows)
    return found.spread * math.sqrt(max(1 / own + 1 / scored - 2 * common / (own * scored), 0.0))


def _noise_shares(best: Row) -> dict[Limit, tuple[float, float]]:
    """For each limit that the row's variance allows, the shares of noise at which it holds."""
    variance = (best.variance_effect or 0.0) / best.error if best.error else 0.0
    # Above this share of noise, less is left for bias² than the variance has.
    even = min(1 - 2 * variance, _NOISE_SHARE)
    has_room_for_noise = 1 - variance > _NOISE_SHARE
    shares: dict[Limit, tuple[float, float]] = {"bias": (-math.inf, even)}
    if even < _NOISE_SHARE:
        shares["variance"] = even, _NOISE_SHARE if has_room_for_noise else math.inf
    if has_room_for_noise:
        shares["noise"] = _NOISE_SHARE, math.inf
    return shares


def _possible_limits(best: Row, noise: _Noise) -> list[Limit]:
    """As the noise goes from the low end of its range to the high one, in that order."""
    if best.error is None or best.variance_effect is None:
        return []
    low, high = noise.shares
    spans = _noise_shares(best).items()
    return [limit for limit, (above, up_to) in spans if low <= up_to and high > above]


def _agreeing(noise: _Noise, limit: Limit, best: Row) -> _Noise:
    """The range without what its widening added that would contradict `limit`."""
    above, up_to = ((best.error or 0.0) * share for share in _noise_shares(best)[limit])
    low, high = max(noise.low, above * (1 + 1e-9)), min(noise.high, up_to * (1 - 1e-9))
    return noise._replace(low=low, high=high) if low <= high else noise


def _advice(limits: list[Limit], rows: Sequence[Row], best: Row) -> str | None:
    if not limits:
        return None
    if limits == ["noise"]:
        return (
            "Nearly all of the error that can be removed is gone, so there is nothing left to gain"
            " from more rows or another model. Only new features could lower the noise."
        )
    if limits == ["bias"]:
        return (
            "Bias is the larger part of the error that can be removed. Try a more flexible model"
            " or another family: more rows alone will do less."
        )
    is_steadiest = all(row.variance is None or row.variance >= (best.variance or 0) for row in rows)
    remedy = "Try more regularisation" if is_steadiest else "Get more data, or average many fits"
    if limits == ["variance"]:
        return f"Variance is the larger part of the error that can be removed. {remedy}."
    share = max(best.variance_effect or 0.0, 0.0) / (best.error or 1.0)
    opening = f"Variance is {share:.0%} of the error, and the rows cannot tell how much of the rest"
    if "variance" in limits:
        return f"{opening} is noise. {remedy}, and compare with a model of another family."
    return (
        f"{opening} is noise. More rows will do little. Try a more flexible model: if it does"
        " no better, there is probably nothing left to gain."
    )
