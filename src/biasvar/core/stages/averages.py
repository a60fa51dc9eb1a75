"""Means over fits of what each fit reports: its training error, its df, its coefficients."""

from collections import defaultdict

import numpy as np

from biasvar.core.arrays import Floats, Vector
from biasvar.core.estimators.base import Prediction
from biasvar.core.partial import Findings, Partial

_MOST_WAITING = 200_000
_MOST_COEFFICIENTS = 1000


class Averages:
    """Gathers values, and adds them to a `Partial` in batches, which is cheaper than one by one."""

    def __init__(self, partial: Partial, scope: str) -> None:
        self._partial, self._scope = partial, scope
        self._figures: defaultdict[str, list[Vector]] = defaultdict(list)
        self._coefficients: defaultdict[tuple[str, ...], list[Floats]] = defaultdict(list)
        self._waiting = 0

    def add_figure(self, name: str, values: Vector) -> None:
        self._figures[name].append(values)
        self._waiting += len(values)

    def add_fit(self, prediction: Prediction) -> None:
        for name, values in prediction.figures.items():
            self.add_figure(name, values)
        coefficients = prediction.coefficients
        if coefficients is not None and len(coefficients) <= _MOST_COEFFICIENTS:
            self._coefficients[prediction.terms].append(coefficients)
            self._waiting += coefficients.size
        if self._waiting > _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        for name, batch in self._figures.items():
            self._partial.add(f"{self._scope}/figure/{name}", _power_sums(np.array(batch)))
        for terms, matrices in self._coefficients.items():
            sums = _power_sums(np.array(matrices))
            for j, term in enumerate(terms):
                self._partial.add(f"{self._scope}/coefficient/{term}", sums[:, j])
        self._figures.clear()
        self._coefficients.clear()
        self._waiting = 0


def _power_sums(values: Floats) -> Floats:
    """Along the first axis: how many are known, their sum, their squares, how many are not 0."""
    known = ~np.isnan(values)
    values = np.where(known, values, 0.0)
    return np.array([part.sum(axis=0) for part in (known, values, values**2, values != 0)])


def _mean_and_sd(sums: Floats) -> tuple[Vector, Vector]:
    count, total, squares, _ = sums
    mean = total / count
    return mean, np.sqrt(np.maximum(squares - total * mean, 0.0) / (count - 1))


def read_averages(partial: Partial, scope: str, findings: Findings) -> None:
    """A figure that an earlier stage found is replaced."""
    for name, sums in partial.under(f"{scope}/figure/").items():
        findings.figures[name], sd = _mean_and_sd(sums)
        if name == "train_error":
            findings.figures["train_error_se"] = sd / np.sqrt(sums[0])
    for term, sums in partial.under(f"{scope}/coefficient/").items():
        findings.coefficients[term] = np.array([*_mean_and_sd(sums), sums[3] / sums[0]])
