"""What limits the selected setting."""

from collections.abc import Sequence

import numpy as np

from biasvar.core.job import Job
from biasvar.core.losses import Moments, squared_norm
from biasvar.core.results import Diagnosis, Row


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
    centre = weights @ target
    # Where the loss keeps one number, that is the constant. Else `centre` is the class shares.
    constant = centre if loss.width == 1 else loss.embed(centre[None, None])[0, 0]
    offset = (constant - target)[:, None, :]
    split = loss.split(Moments(np.full((1, 1), 2.0), offset, squared_norm(offset)), target)
    return noise + float(weights @ split.excess[:, 0])


def diagnose(job: Job, rows: Sequence[Row], best: Row | None) -> Diagnosis:
    if best is None:
        return Diagnosis()
    return Diagnosis(
        noise_low=best.noise, noise_high=best.noise, baseline_error=baseline_error(job)
    )
