"""Fits the variance factor of `biasvar.core.full_size` on the tuning worlds, and prints it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from benchmarks.calibration.cases import OTHERS, QUICK, SLOW, Case, cases_of
from benchmarks.calibration.truth import true_terms
from benchmarks.calibration.worlds import TUNING
from biasvar.core.arrays import Matrix, Vector
from biasvar.core.compute import compute_shard
from biasvar.core.full_size import Readings, blend
from biasvar.core.partial import Partial
from biasvar.core.stages.subsets import Subsets

_LAWS = 3
_STARTS = 6
# How much a miss on single datasets counts beside that of their mean.
_SINGLE = 0.5
_GATE_PENALTY, _LAW_PENALTY = 0.05, 0.2


class Measured(NamedTuple):
    case: Case
    variance: Vector
    readings: list[Readings]


def fitting_cases() -> Iterator[Case]:
    worlds = list(TUNING)
    for rows in (100, 400, 1000):
        yield from cases_of(QUICK, worlds, rows)
    yield from cases_of(OTHERS, worlds, 300)
    for turn, case in enumerate(cases_of(SLOW, worlds, 300)):
        if case.model_name in ("forest", "boosting") or (turn + turn // 10) % 3 == 0:
            yield replace(case, datasets=6)


def readings_of(case: Case, number: int) -> Readings:
    plan, partial = case.plan(number, "split", cv=None), Partial()
    for shard in plan.shards:
        partial.merge(compute_shard(plan, shard.index))
    stage = plan.stages[-1]
    assert isinstance(stage, Subsets)
    readings = stage.readings(partial)
    assert readings is not None
    return readings


def _weight(case: Case, point: int) -> float:
    """Small and heavy-tailed datasets say less. One neighbour is where the bootstrap is worst."""
    doubtful = (0.3 if case.world.heavy_tailed else 1) * (0.4 if case.rows < 300 else 1)
    return doubtful * (
        2 if case.model_name in SLOW or (case.model_name, point) == ("knn", 0) else 1
    )


def fit_constants(measured: Sequence[Measured]) -> tuple[Matrix, Matrix]:
    """The gates and the laws that bring the mean over each cell's datasets nearest the truth."""
    signatures, ratios, cells, weights = [], [], [], []
    for case, variance, readings in measured:
        signature = np.array([one.signature() for one in readings])
        ratio = np.array([one.bounded_bootstrap for one in readings]) / variance
        for point in np.flatnonzero(np.isfinite(signature).all(axis=(0, 2))):
            signatures += list(signature[:, point])
            ratios += list(ratio[:, point])
            cells += [len(weights)] * len(readings)
            weights.append(_weight(case, point))
    x, of_cell, sizes = np.array(signatures), np.sqrt(weights), np.bincount(cells)
    # Centring keeps the penalties off the constants' share of each ratio.
    centre = np.eye(x.shape[1])
    centre[:-1, -1] = -np.median(x[:, :-1], axis=0)
    penalties = np.repeat([_GATE_PENALTY, _LAW_PENALTY], _LAWS * x.shape[1])

    def constants(flat: Vector) -> tuple[Matrix, Matrix]:
        gates, laws = flat.reshape(2, _LAWS, -1) @ centre
        return gates, laws

    def misses(flat: Vector) -> Vector:
        single = np.log(ratios) + blend(x, *constants(flat))
        mean = np.log(np.bincount(cells, np.exp(single)) / sizes)
        of_single = _SINGLE * (of_cell / np.sqrt(sizes))[cells]
        return np.concatenate([of_cell * mean, of_single * single, penalties * flat])

    starts = np.random.default_rng(0).normal(size=(_STARTS, len(penalties)))
    starts *= np.where(penalties == _GATE_PENALTY, 1.5, 0.1)
    fits = [least_squares(misses, s, loss="soft_l1", f_scale=0.15, max_nfev=30) for s in starts]
    return constants(min(fits, key=lambda fit: fit.cost).x)


def main() -> None:
    with np.errstate(all="ignore"):
        measured = [
            Measured(
                case,
                true_terms(case).variance,
                [readings_of(case, number) for number in range(case.datasets)],
            )
            for case in fitting_cases()
        ]
        gates, laws = fit_constants(measured)
    print(f"_GATES = np.array({gates.round(2).tolist()})")
    print(f"_LAWS = np.array({laws.round(3).tolist()})")


if __name__ == "__main__":
    main()
