"""Carries what resampling shows to a fit to all the training rows.

No resample is a second dataset of full size. The bootstrap has the size, but its training sets
share most of their rows, which hides up to half the variance of a fit that follows single rows.
Disjoint subsets share none, but are small, and variance changes with size in a way of each model's
own. So the bootstrap's variance is multiplied by a factor that is read from how the subsets'
variances compare with it. No estimator is named here: a model is judged by how it behaves.

The constants were chosen on the benchmark's tuning worlds, and docs/calibration.md scores them.
`python -m benchmarks.calibration.fit` prints `_GATES` and `_LAWS`.
"""

import math
from dataclasses import dataclass

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.methods.split import LARGE, MEDIUM

# The log of the factor is a weighted mean of three power laws in `Readings.signature`. Each row
# of `_LAWS` is one law's exponents and then its log constant, and each row of `_GATES` is the
# same for that law's weight.
_GATES = np.array(
    [
        [-0.44, -3.62, 1.49, -1.05, 3.75, -1.66],
        [0.94, 8.66, -1.96, -2.04, -1.18, 0.46],
        [-0.46, -0.38, 0.31, 6.95, -1.41, -2.67],
    ]
)
_LAWS = np.array(
    [
        [0.08, -0.532, -0.038, 0.261, 0.252, -0.302],
        [1.066, -0.556, 0.068, -0.212, -0.026, 0.035],
        [0.68, -0.449, -0.138, -0.254, -0.152, 2.123],
    ]
)
# Outside these ranges the laws were not fitted, so they are not followed there.
_LOWEST_SIGNATURE = np.array([0.0, 0.3, 0.4, 0.5, 0.5])
_HIGHEST_SIGNATURE = np.array([1.2, 3.0, 10.0, 4.0, 10.0])
_FACTOR_RANGE = (0.25, 2.5)
# Four times the large fits' variance is the delete-d jackknife, which errs upwards.
_MOST_OVER_LARGE = 6.0

# The last fifth of the rows lowers the log of the error by this share of what doubling the medium
# subsets did. It would be 0.32 if the error were a power of the size, and 0.2 for a + b/size.
_LAST_FIFTH = 0.25
# Doubling the rows lowers it by these shares of the same step, and of variance over error.
_DOUBLING = (0.46, 0.07)
_ERROR_RATIO_RANGE = (0.5, 1.1)


@dataclass(frozen=True, eq=False)
class Readings:
    """For each grid point, NaN where it could not be fitted to a subset.

    The first four are variances between fits to training sets that were drawn independently from
    the one sample, and so overlap. The next two are between fits to disjoint sets.
    """

    bootstrap: Vector
    large: Vector
    medium: Vector
    small: Vector
    disjoint_medium: Vector
    disjoint_small: Vector
    disjoint_doubt: Vector
    """The relative standard error of `disjoint_medium`."""
    error_ratio: Vector
    """The large fits' error over the medium ones'."""

    @property
    def bounded_bootstrap(self) -> Vector:
        """A bootstrap set has 63% of the rows, where a fit with nearly as many terms runs wild."""
        return np.fmin(self.bootstrap, _MOST_OVER_LARGE * self.large)

    def signature(self) -> Matrix:
        """(G, 6): the logs of the subsets' variances over the bootstrap's, and then 1."""
        subsets = [self.large, self.medium, self.small, self.disjoint_medium, self.disjoint_small]
        ratios = np.column_stack(subsets) / self.bounded_bootstrap[:, None]
        logs = np.log(np.clip(ratios, _LOWEST_SIGNATURE, _HIGHEST_SIGNATURE))
        return np.column_stack([logs, np.ones(len(logs))])

    @property
    def error_step(self) -> Vector:
        return np.log(np.clip(self.error_ratio, *_ERROR_RATIO_RANGE))


def blend(signature: Matrix, gates: Matrix, laws: Matrix) -> Vector:
    """The log of the factor."""
    weights = np.exp(signature @ gates.T)
    return np.asarray(np.average(signature @ laws.T, weights=weights, axis=1))


def variance_factor(readings: Readings, share: float) -> Vector:
    """What the bootstrap's variance is multiplied by, for a fit to `share` of the rows."""
    if share > LARGE:
        factor = np.clip(np.exp(blend(readings.signature(), _GATES, _LAWS)), *_FACTOR_RANGE)
        factor *= readings.bounded_bootstrap / readings.bootstrap
    else:
        factor = np.exp(_below_full_size(readings, share))
    return np.where(np.isfinite(factor) & (factor > 0), factor, 1.0)


def _below_full_size(readings: Readings, share: float) -> Vector:
    """Disjoint subsets have this size or nearly, and are trusted as far as they are precise."""
    doublings = math.log2(max(share / MEDIUM, 1.0))
    growth = np.clip(readings.disjoint_medium / readings.disjoint_small, 0.4, 1.1)
    gap = np.log(readings.disjoint_medium * growth**doublings / readings.bootstrap)
    # The bootstrap's sets overlap by about `share`, and it misses up to 0.6 × `share` in logs.
    # A variance that is far from level in size is also hard to carry to another size.
    of_bootstrap = (0.4 * share) ** 2
    of_subsets = readings.disjoint_doubt**2 * (1 + doublings) + (doublings * np.log(growth)) ** 2
    return np.asarray(gap * of_bootstrap / (of_bootstrap + of_subsets))


def error_factor(readings: Readings, share: float) -> Vector:
    """What the large fits' error is multiplied by, for a fit to `share` of the rows."""
    missing = math.log(max(share / LARGE, 1.0)) / math.log(1 / LARGE)
    return np.exp(_LAST_FIFTH * missing * readings.error_step)


def doubling_factor(readings: Readings, variance_share: Vector) -> Vector:
    """The error with twice the sample's rows, over that with all of them."""
    of_step, of_variance = _DOUBLING
    return np.exp(np.minimum(of_step * readings.error_step - of_variance * variance_share, 0.0))
