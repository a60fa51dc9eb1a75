"""Which charts a result has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from biasvar.core.results import Results, Row, RowDetail
from biasvar.figures.anatomy import coefficient_charts, ensemble_chart, norm_chart
from biasvar.figures.chart import Chart
from biasvar.figures.fits import fits_chart
from biasvar.figures.surface import heat_maps, learning_curves
from biasvar.figures.sweep import Sweep, chosen_row, sweeps_through
from biasvar.figures.terms import total
from biasvar.figures.tradeoff import selection_chart, stack_chart, terms_chart

Detail = Callable[[int], RowDetail]
"""Gives the detail of the row with an index."""

MOST_DETAILS = 25
"""How many rows' details are read, however large the grid."""


@dataclass(frozen=True)
class Gallery:
    results: Results
    detail: Detail
    focus: Row
    """The row that every sweep passes through."""
    sweeps: list[Sweep]

    @classmethod
    def of(cls, results: Results, detail: Detail, focus: Row | None = None) -> "Gallery":
        focus = focus or chosen_row(results)
        return cls(results, cache(detail), focus, sweeps_through(results, focus))

    @property
    def sampled(self) -> Sweep:
        """The rows of the main sweep whose details may be read."""
        return self.sweeps[0].thinned(MOST_DETAILS, keep=self.focus)

    def fits(self, index: int) -> Chart:
        return fits_chart(self.results, self.detail(index))

    def charts(self) -> list[Chart]:
        """Every chart that applies, in reading order."""
        results, main = self.results, self.sweeps[0]
        if not total(results).known(results.rows):
            return []
        detail = self.detail(self.focus.index)
        charts = [
            terms_chart(results, main, "terms"),
            self.fits(self.focus.index) if detail.curves else None,
            stack_chart(results, main),
            selection_chart(results, main),
            *self._across_axes(),
        ]
        if detail.coefficients:
            details = [self.detail(row.index) for row in self.sampled.rows]
            charts += coefficient_charts(results, self.sampled, details, self.focus)
        charts.append(norm_chart(main))
        return [chart for chart in charts if chart is not None]

    def _across_axes(self) -> list[Chart | None]:
        results, (main, *others) = self.results, self.sweeps
        by_name = {sweep.axis.name: sweep for sweep in self.sweeps if len(sweep.rows) > 1}
        charts: list[Chart | None] = []
        if "n_estimators" in by_name:
            charts.append(ensemble_chart(results, by_name["n_estimators"]))
        if others:
            charts += heat_maps(results, main, others[0], self.focus)
        if others and "n_train" in by_name:
            charts.append(learning_curves(results, by_name["n_train"]))
        return charts + [terms_chart(results, s, f"terms_{s.axis.name}") for s in others]
