"""Chooses among a grid's rows."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.base import PointError
from biasvar.core.folds import Folds
from biasvar.core.grid import SIZE_AXIS, Axis, shape_at
from biasvar.core.job import Job
from biasvar.core.partial import Findings
from biasvar.core.results import Choice, NestedError, Row, Selection, Win
from biasvar.core.spec import CvFigure
from biasvar.core.stages.validation import INNER, fold_error, fold_mean

_TIE = 1e-12


class Selector:
    """Selects by one figure, among the rows that have it and the largest `n_train`."""

    def __init__(self, job: Job, rows: Sequence[Row], by: CvFigure | Literal["error"]) -> None:
        self._job, self._by = job, by
        self._axes = [axis for axis in job.grid.axes if axis.name != SIZE_AXIS]
        # Errors are minimised, and the other figures maximised.
        self._sign = 1.0 if by in ("error", "cv_error") else -1.0
        scored = [row for row in rows if getattr(row, by) is not None]
        largest = max((job.grid.points[row.index].size or 0 for row in scored), default=0)
        self._rows = [row for row in scored if (job.grid.points[row.index].size or 0) == largest]

    def select(self, findings: Sequence[Findings], folds: Folds | None) -> Selection:
        if not self._rows:
            return Selection(by=self._by, min=None)
        figures = np.array([getattr(row, self._by) for row in self._rows])
        best = self._best(figures)
        selection = Selection(by=self._by, min=_choice(best), at_grid_edge=bool(self.edges(best)))
        if folds is None or self._by == "error":
            return selection

        def by_fold(name: str) -> Matrix:
            return np.column_stack([findings[row.index].folds[name] for row in self._rows])

        margin = np.nan_to_num(fold_error(findings[best.index].folds[self._by], folds))
        found: dict[str, object] = {"one_se": _choice(self._best(figures, float(margin)))}
        if len(folds.labels) > 1:
            repeats = np.split(by_fold(self._by), len(folds.labels))
            means = [fold_mean(*pair) for pair in zip(repeats, folds.sizes, strict=True)]
            found["wins"] = _wins([self._best(m) for m in means if not np.isnan(m).all()])
        if INNER in findings[best.index].folds:
            found["nested"] = self._nested(by_fold(INNER), by_fold("cv_error"), folds)
        return selection.model_copy(update=found)

    def _nested(self, inner: Matrix, outer: Matrix, folds: Folds) -> NestedError | None:
        """Each outer fold scores the setting that was selected without it."""
        errors, winners = np.full(len(outer), np.nan), []
        for fold in np.flatnonzero(~np.isnan(inner).all(axis=1)):
            winners.append(self._best(inner[fold]))
            errors[fold] = outer[fold, self._rows.index(winners[-1])]
        if not winners:
            return None
        error, se = fold_mean(errors, folds.sizes.reshape(-1)), float(fold_error(errors, folds))
        return NestedError(error=float(error), se=se if se >= 0 else None, wins=_wins(winners))

    def _best(self, figures: Vector, margin: float = 0.0) -> Row:
        """The simplest row whose figure is within `margin` of the best."""
        scores = self._sign * figures
        lowest = np.nanmin(scores)
        near = np.flatnonzero(scores <= lowest + margin + _TIE * abs(lowest))
        return self._simplest([self._rows[i] for i in near])

    def _simplest(self, rows: Sequence[Row]) -> Row:
        """Of the rows that no other is simpler than on every axis, the highest training error."""
        no_more_complex = np.ones((len(rows), len(rows)), dtype=bool)
        for axis in self._axes:
            no_more_complex &= _no_more_complex(axis, rows)
        beaten = (no_more_complex & ~no_more_complex.T).any(axis=0)
        front = [rows[i] for i in np.flatnonzero(~beaten).tolist()]
        # The parameters' text settles the last ties, so that the grid's order never does.
        return max(front, key=lambda r: (r.train_error or 0, json.dumps(r.params, sort_keys=True)))

    def edges(self, row: Row) -> list[str]:
        """The axes that end at `row` and could go further."""
        return [axis.name for axis in self._axes if self._is_edge(axis, row)]

    def _is_edge(self, axis: Axis, row: Row) -> bool:
        value = row.params[axis.name]
        size, sizes = axis.size(value), {axis.size(other) for other in axis.values}
        ordered = sorted(other for other in sizes if other is not None)
        if size is None or len(ordered) < 2 or ordered[0] < size < ordered[-1]:
            return False
        step = 1 if size == ordered[-1] else -1
        low, high = axis.parameter.bounds
        if size >= high if step > 0 else size <= low:
            return False
        point = self._job.grid.points[row.index]
        if type(value) is int and axis.name in point.point:
            further = {**point.point, axis.name: value + step}
            try:
                self._job.estimator.check(further, shape_at(self._job.shape, point.size))
            except PointError:
                return False
        return True


def _no_more_complex(axis: Axis, rows: Sequence[Row]) -> Matrix:
    """[i, j]: on this axis row i has row j's value, or a simpler one."""
    values = [row.params[axis.name] for row in rows]
    texts = np.array([json.dumps(value) for value in values])
    same = texts[:, None] == texts
    if axis.parameter.simpler is None:
        return np.asarray(same)
    sizes = np.array([axis.size(value) for value in values], dtype=np.float64)
    complexity = sizes if axis.parameter.simpler == "lower" else -sizes
    return np.asarray(same | (complexity[:, None] < complexity))


def _choice(row: Row) -> Choice:
    return Choice(index=row.index, params=row.params)


def _wins(winners: Sequence[Row]) -> list[Win]:
    params = {row.index: row.params for row in winners}
    counts = Counter(row.index for row in winners).most_common()
    return [Win(index=i, params=params[i], share=count / len(winners)) for i, count in counts]
