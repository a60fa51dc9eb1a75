"""How near the measurements come to the truth. A cell is one grid point of one case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks.calibration.measure import Measurement
from biasvar.core.arrays import Matrix, Vector
from biasvar.core.results import Diagnosis

COVERED_TERMS = ("error", "variance", "bias2_plus_noise")
# Where no fit differs from another, a relative error means nothing.
_LEAST_VARIANCE = 1e-6


class Verdict(NamedTuple):
    """One diagnosis and the error of the row that it describes, and then the truth about it."""

    diagnosis: Diagnosis
    error: float | None
    noise: float
    limited_by: str
    doubling_factor: float


@dataclass(frozen=True)
class Scores:
    measurements: Sequence[Measurement]
    method: str = "auto"

    def _figures(self, measurement: Measurement, name: str) -> Matrix:
        """(datasets, grid points)"""
        runs = measurement.results[self.method]
        return np.array([[getattr(row, name) for row in run.rows] for run in runs], dtype=float)

    def _variance_ratios(self) -> Iterator[Matrix]:
        for one in self.measurements:
            varies = one.truth.variance > _LEAST_VARIANCE
            yield self._figures(one, "variance")[:, varies] / one.truth.variance[varies]

    def variance_ratios(self) -> Vector:
        """For each cell, the mean over its datasets as a multiple of the truth."""
        return np.concatenate([ratios.mean(axis=0) for ratios in self._variance_ratios()])

    def variance_misses(self) -> Vector:
        return np.abs(self.variance_ratios() - 1)

    def single_variance_misses(self) -> Vector:
        return np.concatenate([np.abs(ratios - 1).ravel() for ratios in self._variance_ratios()])

    def error_misses(self) -> Vector:
        ratios = [
            self._figures(one, "error").mean(axis=0) / one.truth.error_on_rows
            for one in self.measurements
        ]
        return np.abs(np.concatenate(ratios) - 1)

    def coverage(self, term: str) -> float:
        """How often two standard errors reach the truth."""
        covered = [
            np.abs(self._figures(one, term) - getattr(one.truth, term))
            <= 2 * self._figures(one, f"{term}_se")
            for one in self.measurements
        ]
        return float(np.concatenate(covered, axis=None).mean())

    def time_ratios(self) -> Vector:
        return np.array(
            [m.seconds[self.method] / m.seconds["bootstrap"] for m in self.measurements]
        )

    def _verdicts(self) -> Iterator[Verdict]:
        for one in self.measurements:
            for run in one.results[self.method]:
                assert run.selection.min is not None
                index, truth = run.selection.min.index, one.truth
                said = run.diagnosis, run.rows[index].error
                doubling = truth.error_with_twice_the_rows[index] / truth.error[index]
                yield Verdict(*said, truth.noise, truth.limited_by(index), doubling)

    def _noise_ranges(self) -> Matrix:
        """(diagnoses, 2), as multiples of the true noise."""
        ends = [(v.diagnosis.noise_low, v.diagnosis.noise_high, v.noise) for v in self._verdicts()]
        found = np.array(ends, dtype=float)
        return found[:, :2] / found[:, 2:]

    def noise_bracketed(self) -> float:
        low, high = self._noise_ranges().T
        return float(np.mean((low <= 1) & (high >= 1)))

    def noise_widths(self) -> Vector:
        return np.ptp(self._noise_ranges(), axis=1)

    def unclear(self) -> float:
        return float(np.mean([v.diagnosis.limited_by == "unclear" for v in self._verdicts()]))

    def wrong(self) -> float:
        right = [v.diagnosis.limited_by in ("unclear", v.limited_by) for v in self._verdicts()]
        return 1 - float(np.mean(right))

    def doubling_misses(self) -> Vector:
        """For each diagnosis, the miss in the factor by which twice the rows change the error."""
        predicted = [(v.diagnosis.error_with_twice_the_rows, v.error) for v in self._verdicts()]
        twice, error = np.array(predicted, dtype=float).T
        return np.abs(twice / error / [v.doubling_factor for v in self._verdicts()] - 1)
