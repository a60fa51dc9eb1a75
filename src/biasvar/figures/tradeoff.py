"""The terms along one axis of the grid: as lines, as a stack, and close to the selection."""

import math
from collections.abc import Sequence

from biasvar.core.results import Results
from biasvar.figures import text
from biasvar.figures.chart import (
    GREY,
    Chart,
    Json,
    axis,
    line,
    stacked_areas,
)
from biasvar.figures.marks import (
    OFF_SCALE,
    bars,
    choices,
    flags,
    measure_traces,
    noise_range,
    readout,
)
from biasvar.figures.scale import ceiling, error_log_axis, floor, has_peak
from biasvar.figures.sweep import Sweep
from biasvar.figures.terms import (
    BIAS2_PLUS_NOISE,
    CV_ERROR,
    ERROR,
    LOSS_LABELS,
    TRAIN_ERROR,
    VARIANCE_EFFECT,
    Measure,
    additive_terms,
    criterion,
    total,
)


def terms_chart(results: Results, sweep: Sweep, name: str, top: float | None = None) -> Chart:
    """Every term, the total, and the training and cross-validated errors."""
    terms, whole = additive_terms(results.rows, results.loss), total(results)
    measures = [m for m in (ERROR, *terms, TRAIN_ERROR, CV_ERROR) if m.known(sweep.rows)]
    top = top or ceiling(results, sweep.rows)
    drawn = sweep.legible(top)
    # Among categories, each measure stands a little aside, so that none hides another.
    step = 0 if sweep.continuous else 0.07
    shifts = {m: step * (at - (len(measures) - 1) / 2) for at, m in enumerate(measures)}
    by = criterion(results.selection.by)
    marked = by if by in measures else whole
    data = []
    for measure, shift in shifts.items():
        data += measure_traces(drawn, measure, 2 if measure in (whole, *terms) else 0, shift)
    data += flags(sweep, whole, top) + choices(results, sweep, marked, shifts.get(marked, 0))
    data.append(readout(sweep, measures, whole, top))

    layout = _layout(results, sweep, (floor(drawn, terms, top), top)) | {"height": 440}
    logarithmic = error_log_axis(results, sweep, measures)
    y_axes = {"linear": layout["yaxis"], "log": logarithmic} if logarithmic else None
    if logarithmic and has_peak(sweep.figures(whole), top):
        layout["yaxis"] = logarithmic
        data = [trace | {"visible": trace["name"] != OFF_SCALE} for trace in data]
    caption = _held(sweep) + _precision(results, sweep, [whole, *terms])
    title = _title(sweep, terms)
    return Chart(name, title, caption, data, layout, wide=name == "terms", y_axes=y_axes)


def stack_chart(results: Results, sweep: Sweep) -> Chart | None:
    """The terms that add up to the total, one on another."""
    terms = additive_terms(sweep.rows, results.loss)
    if not terms:
        return None
    top = ceiling(results, sweep.rows)
    drawn = sweep.legible(top)
    if sweep.continuous:
        data = stacked_areas(sweep.x, [(t.label, t.colour, drawn.figures(t)) for t in terms])
    else:
        data = [bars(term, x=sweep.x, y=drawn.figures(term)) for term in terms]
    data += (
        noise_range(results, sweep) + measure_traces(sweep, ERROR, ses=0) + flags(sweep, ERROR, top)
    )
    data.append(readout(sweep, [ERROR, *terms], ERROR, top))
    caption = " + ".join(term.label.lower() for term in terms).capitalize() + " = total error."
    if VARIANCE_EFFECT in terms:
        caption += " The variance effect is below zero where variance lowers the error."
    if BIAS2_PLUS_NOISE in terms:
        caption += " Without the truth, bias² and noise cannot be told apart."
    layout = _layout(results, sweep, (floor(drawn, terms, top), top)) | {"barmode": "relative"}
    return Chart("stack", "What the error is made of", _held(sweep) + caption, data, layout)


def selection_chart(results: Results, sweep: Sweep) -> Chart | None:
    """The cross-validated figure that selects, magnified, with the one-standard-error rule."""
    by, best = criterion(results.selection.by), results.selection.min
    if by is ERROR or best is None or len(sweep.rows) < 2 or not by.known(sweep.rows):
        return None
    data = measure_traces(sweep, by, ses=1)
    y_axis, top, caption = axis(by.label, zeroline=False), math.inf, "Higher is better."
    if by is CV_ERROR:
        lowest, se = results.rows[best.index].cv_error or 0, results.rows[best.index].cv_se or 0
        figures = [figure for figure in sweep.figures(by) if figure is not None]
        top = min(max(figures), min(figures) + max(8 * se, 0.25 * lowest)) + 1.5 * se
        y_axis["range"] = [lowest - 1.5 * se - 0.05 * (top - lowest), top]
        limit = [lowest + se] * 2
        data.append(line("Minimum + 1 SE", sweep.ends, limit, GREY, width=1.5, dash="dot"))
        caption = "Settings under the dotted line are within one standard error of the minimum."
    data += [*choices(results, sweep, by), readout(sweep, [by], by, top)]
    layout = {"xaxis": sweep.x_axis(), "yaxis": y_axis, "hovermode": "x"}
    return Chart("selection", "How the setting was chosen", _held(sweep) + caption, data, layout)


def _title(sweep: Sweep, terms: Sequence[Measure]) -> str:
    if sweep.axis.name == "n_train":
        return "Learning curve"
    subject = "Bias and variance" if terms else "Training and cross-validated error"
    return f"{subject} by {sweep.axis.name}" if len(sweep.rows) > 1 else subject


def _precision(results: Results, sweep: Sweep, measures: Sequence[Measure]) -> str:
    if any(measure.se(row) for measure in measures for row in sweep.rows):
        return f"{'Bands' if sweep.continuous else 'Bars'} span ±2 standard errors."
    return "The terms are exact." if results.method == "exact" else ""


def _held(sweep: Sweep) -> str:
    return f"At {text.setting(sweep.held)}. " if sweep.held else ""


def _layout(results: Results, sweep: Sweep, y_range: tuple[float, float]) -> Json:
    x_axis = sweep.x_axis() | ({} if sweep.continuous else {"range": sweep.ends})
    y_axis = axis(LOSS_LABELS[results.loss], range=list(y_range))
    return {"xaxis": x_axis, "yaxis": y_axis, "hovermode": "x"}
