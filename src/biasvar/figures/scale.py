"""How much of the errors an axis shows, given that a few rows may be vastly above the rest."""

from collections.abc import Sequence

from biasvar.core.results import Figure, Results, Row
from biasvar.figures.chart import (
    Json,
    log_axis,
)
from biasvar.figures.sweep import Sweep
from biasvar.figures.terms import (
    BIAS2_PLUS_NOISE,
    CV_ERROR,
    ERROR,
    LOSS_LABELS,
    Measure,
    total,
)

_HEADROOM = 1.08


def ceiling(results: Results, rows: Sequence[Row]) -> float:
    """The top of an axis of errors. It leaves off rows whose size would flatten the others."""
    whole = total(results)
    errors = [figure for row in rows if (figure := whole.of(row)) is not None]
    if not errors:
        return 1.0
    # Only variance explodes, so a row that bias dominates always belongs in the picture.
    biased = (
        row.error or 0
        for row in rows
        if not row.heavy_tailed and (row.bias2_plus_noise or 0) > (row.variance_effect or 0)
    )
    telling = max(4 * min(errors), 1.5 * (results.diagnosis.baseline_error or 0), *biased)
    tallest = max(
        (measure.of(row) or 0) + min(2 * (measure.se(row) or 0), 0.25 * (measure.of(row) or 0))
        for row in rows
        for measure in (ERROR, CV_ERROR, BIAS2_PLUS_NOISE)
    )
    return _HEADROOM * (telling if 0 < 2 * telling < tallest else tallest or 1.0)


def floor(sweep: Sweep, terms: Sequence[Measure], top: float) -> float:
    """The bottom of an axis of errors, which leaves room for negative terms."""
    lowest = min((figure or 0 for term in terms for figure in sweep.figures(term)), default=0)
    return max(min(lowest * _HEADROOM, 0), -0.5 * top) - 0.02 * top


def has_peak(errors: Sequence[Figure], top: float) -> bool:
    """Whether the error leaves the scale and comes back, as in double descent."""
    off = [error > top for error in errors if error is not None]
    return any(off) and not off[0] and not off[-1]


def error_log_axis(results: Results, sweep: Sweep, measures: Sequence[Measure]) -> Json | None:
    """An axis that holds every total, and the terms down to a thousandth of the least."""
    totals = [figure for figure in sweep.figures(total(results)) if figure and figure > 0]
    if not totals or not sweep.continuous:
        return None
    figures = [figure for m in measures for figure in sweep.figures(m) if figure and figure > 0]
    least = max(min(figures), min(totals) / 1000)
    return log_axis(LOSS_LABELS[results.loss], least, max(figures))
