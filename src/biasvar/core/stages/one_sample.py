"""The part of a standard error that comes of having one sample, which no replication shows.

Another sample would have had other noise and other inputs. How much that would move a term is
judged from how much the terms differ between test points, as if there were one for each row.
"""

import numpy as np

from biasvar.core.arrays import Vector
from biasvar.core.job import Job
from biasvar.core.terms import Terms, average

# Rows also shape the fits at their neighbours, so they count about twice.
_THROUGH_FITS = 2.0


def sample_variances(job: Job, points: Terms) -> dict[str, Vector]:
    """For each term but the noise, the variance that the draw of the training rows adds."""
    sample, probes = job.sample, job.probes
    trained = sample.size if sample.groups is None else sample.unit_count
    tested = probes.tested if probes.groups is None else int(probes.groups.max()) + 1
    error, variance, effect = (
        average(points[name], probes) for name in ("error", "variance", "variance_effect")
    )
    # The variance is in proportion to the sample's own noise, whose relative variance this is.
    of_noise = np.fmax(error.sampling_variance / error.mean**2 * tested, 1.0) / trained
    of_error = _THROUGH_FITS * of_noise * np.minimum(variance.mean, error.mean) * error.mean
    of_variance, of_effect = (
        of_noise * term.mean**2 + _THROUGH_FITS * term.sampling_variance * tested / trained
        for term in (variance, effect)
    )
    return {
        "error": of_error,
        "bias2": of_error,
        "bias2_plus_noise": of_error,
        "variance": of_variance,
        "variance_effect": of_effect,
    }
