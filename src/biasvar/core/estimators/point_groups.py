"""Splits a grid into the groups of points that can share a factorisation or a training."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from biasvar.core.estimators.base import Fit, LinearFit, Point, Pool, Prediction, TrainingSet


def group_points(points: Sequence[Point], by: Sequence[str]) -> list[tuple[list[int], list[Point]]]:
    """The positions and the points of each group that agrees on the parameters `by`."""
    # A random design is prepared for each training set, so the usual single group must be quick.
    by = [name for name in by if len({id(point.get(name)) for point in points}) > 1]
    if not by:
        return [(list(range(len(points))), list(points))]
    groups: dict[str, list[int]] = {}
    for position, point in enumerate(points):
        # By repr, since a `max_features` of 1 is not one of 1.0.
        groups.setdefault(repr([point.get(name) for name in by]), []).append(position)
    return [(positions, [points[g] for g in positions]) for positions in groups.values()]


def fit_in_groups(
    pool: Pool, points: Sequence[Point], by: Sequence[str], prepare: Callable[[list[Point]], Fit]
) -> Fit:
    """One `Fit` from that of each group. A group that breaks down fails only its own points.

    The terms of each group must be a prefix of those of the group with the most.
    """
    fits = [(positions, prepare(group)) for positions, group in group_points(points, by)]

    def fit(training: TrainingSet) -> Prediction:
        parts, failures = [], {}
        for positions, fit_group in fits:
            try:
                parts.append((positions, fit_group(training)))
            except (OverflowError, np.linalg.LinAlgError) as error:
                failures.update(dict.fromkeys(positions, str(error)))
        if len(fits) == len(parts) == 1:
            return parts[0][1]
        size = (len(training.test), len(points), pool.classes)
        return _merge(parts, failures, size if pool.classes else size[:2])

    return fit


def linear_fits_in_groups(
    points: Sequence[Point],
    by: Sequence[str],
    fit_group: Callable[[list[Point]], Iterator[LinearFit]],
) -> Iterator[LinearFit]:
    """The fits of each group in the order of `points`. A group is dropped after its last."""
    pending = {}
    for positions, group in group_points(points, by):
        pending.update(dict.fromkeys(positions, fit_group(group)))
    return (next(pending.pop(position)) for position in range(len(points)))


def _merge(
    parts: list[tuple[list[int], Prediction]], failures: dict[int, str], size: tuple[int, ...]
) -> Prediction:
    points = size[1]
    terms = max((part.terms for _, part in parts), key=len, default=())
    values, not_converged = np.zeros(size), np.zeros(points, dtype=np.bool_)
    coefficients = np.full((len(terms), points), np.nan)
    figures = {name: np.full(points, np.nan) for _, part in parts for name in part.figures}
    averages = any(part.member_spread is not None for _, part in parts)
    spread = np.full(size[:2], np.nan) if averages else None
    for positions, part in parts:
        values[:, positions] = part.values
        failures.update({positions[at]: reason for at, reason in part.failures.items()})
        if spread is not None:
            spread[:, positions] = part.member_spread
        if part.not_converged is not None:
            not_converged[positions] = part.not_converged
        if part.coefficients is not None:
            coefficients[: len(part.terms), positions] = part.coefficients
        for name, figure in part.figures.items():
            figures[name][positions] = figure
    return Prediction(
        values, failures, not_converged, figures, coefficients if terms else None, terms, spread
    )
