"""The terms along one axis of the grid: as lines, as a stack, and close to the selection."""

import math
from collections.abc import Sequence

from biasvar.core.results import Results, Row
from biasvar.figures import text
from biasvar.figures.chart import (
    GREY,
    INK,
    PAPER,
    Chart,
    Json,
    axis,
    band,
    dots,
    line,
    log_axis,
    stacked_areas,
    whiskers,
)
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

_HEADROOM = 1.08
_MOST_MARKERS = 30
BEST_MARKER = {"symbol": "star", "size": 17, "color": INK, "line": {"color": PAPER, "width": 1}}
_SIMPLEST = {"symbol": "diamond", "size": 12, "color": PAPER, "line": {"color": INK, "width": 2}}


def ceiling(results: Results, rows: Sequence[Row]) -> float:
    """The top of an axis of errors. It leaves off rows whose size would flatten the others."""
    whole = total(results)
    errors = [figure for row in rows if (figure := whole.of(row)) is not None]
    if not errors:
        return 1.0
    baseline = results.diagnosis.baseline_error
    telling = max(4 * min(errors), 1.5 * baseline) if baseline else 10 * min(errors)
    tallest = max(
        (measure.of(row) or 0) + min(2 * (measure.se(row) or 0), 0.25 * (measure.of(row) or 0))
        for row in rows
        for measure in (ERROR, CV_ERROR, BIAS2_PLUS_NOISE)
    )
    return _HEADROOM * (min(tallest, telling or tallest) or 1.0)


def terms_chart(results: Results, sweep: Sweep, name: str, top: float | None = None) -> Chart:
    """Every term, the total, and the training and cross-validated errors."""
    terms = additive_terms(results.rows, results.loss)
    measures = [m for m in (ERROR, *terms, TRAIN_ERROR, CV_ERROR) if m.known(sweep.rows)]
    whole = total(results)
    top = top or ceiling(results, sweep.rows)
    drawn = sweep.legible(top)
    # Among categories, each measure stands a little aside, so that none hides another.
    step = 0 if sweep.continuous else 0.07
    shifts = {m: step * (at - (len(measures) - 1) / 2) for at, m in enumerate(measures)}
    data = _noise_range(results, sweep)
    for measure, shift in shifts.items():
        data += _curve(drawn, measure, 2 if measure in (whole, *terms) else 0, shift)
    by = criterion(results.selection.by)
    marked = by if by in measures else whole
    data += _flags(sweep, whole, top) + _choices(results, sweep, marked, shifts.get(marked, 0))
    data.append(_readout(sweep, measures, whole, top))
    learning = sweep.axis.name == "n_train"
    subject = "Bias and variance" if terms else "Training and cross-validated error"
    caption = "The terms are exact." if results.method == "exact" else ""
    if any(measure.se(row) for measure in (whole, *terms) for row in sweep.rows):
        caption = f"{'Bands' if sweep.continuous else 'Bars'} span ±2 standard errors."
    return Chart(
        name,
        "Learning curve" if learning else _along(subject, sweep),
        _held(sweep) + caption,
        data,
        _layout(results, sweep, (_floor(drawn, terms, top), top)) | {"height": 440},
        wide=name == "terms",
        log_axis=_log_axis(results, sweep, measures),
    )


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
    data += _noise_range(results, sweep) + _curve(sweep, ERROR, ses=0) + _flags(sweep, ERROR, top)
    data.append(_readout(sweep, [ERROR, *terms], ERROR, top))
    caption = " + ".join(term.label.lower() for term in terms).capitalize() + " = total error."
    if VARIANCE_EFFECT in terms:
        caption += " The variance effect is below zero where variance lowers the error."
    if BIAS2_PLUS_NOISE in terms:
        caption += " Without the truth, bias² and noise cannot be told apart."
    layout = _layout(results, sweep, (_floor(drawn, terms, top), top)) | {"barmode": "relative"}
    return Chart("stack", "What the error is made of", _held(sweep) + caption, data, layout)


def selection_chart(results: Results, sweep: Sweep) -> Chart | None:
    """The cross-validated figure that selects, magnified, with the one-standard-error rule."""
    by, best = criterion(results.selection.by), results.selection.min
    if by is ERROR or best is None or len(sweep.rows) < 2 or not by.known(sweep.rows):
        return None
    data = _curve(sweep, by, ses=1)
    y_axis, top, caption = axis(by.label, zeroline=False), math.inf, "Higher is better."
    if by is CV_ERROR:
        lowest, se = results.rows[best.index].cv_error or 0, results.rows[best.index].cv_se or 0
        figures = [figure for figure in sweep.figures(by) if figure is not None]
        top = min(max(figures), min(figures) + max(8 * se, 0.25 * lowest)) + 1.5 * se
        y_axis["range"] = [lowest - 1.5 * se - 0.05 * (top - lowest), top]
        limit = [lowest + se] * 2
        data.append(line("Minimum + 1 SE", _ends(sweep), limit, GREY, width=1.5, dash="dot"))
        caption = "Settings under the dotted line are within one standard error of the minimum."
    data += [*_choices(results, sweep, by), _readout(sweep, [by], by, top)]
    layout = {"xaxis": sweep.x_axis(), "yaxis": y_axis, "hovermode": "x"}
    return Chart("selection", "How the setting was chosen", _held(sweep) + caption, data, layout)


def bars(term: Measure, **options: object) -> Json:
    """One term's layer of stacked bars."""
    marker = {"color": term.colour, "opacity": 0.8, "line": {"color": PAPER, "width": 1}}
    style = {"marker": marker, "width": 0.55, "hoverinfo": "skip"}
    return {"type": "bar", "name": term.label, **style, **options}


def _along(subject: str, sweep: Sweep) -> str:
    return f"{subject} by {sweep.axis.name}" if len(sweep.rows) > 1 else subject


def _held(sweep: Sweep) -> str:
    return f"At {text.setting(sweep.held)}. " if sweep.held else ""


def _ends(sweep: Sweep) -> list[float]:
    margin = 0 if sweep.continuous else 0.5
    return [sweep.x[0] - margin, sweep.x[-1] + margin]


def _layout(results: Results, sweep: Sweep, y_range: tuple[float, float]) -> Json:
    x_axis = sweep.x_axis() | ({} if sweep.continuous else {"range": _ends(sweep)})
    y_axis = axis(LOSS_LABELS[results.loss], range=list(y_range))
    return {"xaxis": x_axis, "yaxis": y_axis, "hovermode": "x"}


def _floor(sweep: Sweep, terms: Sequence[Measure], top: float) -> float:
    lowest = min((figure or 0 for term in terms for figure in sweep.figures(term)), default=0)
    return max(min(lowest * _HEADROOM, 0), -0.5 * top) - 0.02 * top


def _log_axis(results: Results, sweep: Sweep, measures: Sequence[Measure]) -> Json | None:
    """It holds every total, and the terms down to a thousandth of the least."""
    totals = [figure for figure in sweep.figures(total(results)) if figure and figure > 0]
    if not totals or not sweep.continuous:
        return None
    figures = [figure for m in measures for figure in sweep.figures(m) if figure and figure > 0]
    least = max(min(figures), min(totals) / 1000)
    return log_axis(LOSS_LABELS[results.loss], least, max(figures))


def _curve(sweep: Sweep, measure: Measure, ses: int, shift: float = 0) -> list[Json]:
    """A measure along the sweep, with `ses` standard errors on either side where they bound it."""
    y, colour = sweep.figures(measure), measure.colour
    reach = [
        None if row.heavy_tailed and measure is not CV_ERROR else ses * (measure.se(row) or 0)
        for row in sweep.rows
    ]
    if not sweep.continuous:
        marker = {"color": colour, "size": 11, "symbol": measure.symbol}
        spans = {"error_y": whiskers(reach, colour)} if any(reach) else {}
        return [dots(measure.label, [x + shift for x in sweep.x], y, marker, **spans)]
    width = 3 if measure is ERROR else 2
    curve = line(measure.label, sweep.x, y, colour, width=width, dash=measure.dash)
    if measure.dash == "solid" and len(y) <= _MOST_MARKERS:
        curve |= {"mode": "lines+markers", "marker": {"size": 6, "symbol": measure.symbol}}
    if not any(reach):
        return [curve]
    low, high = (
        [None if f is None or r is None else f + sign * r for f, r in zip(y, reach, strict=True)]
        for sign in (-1, 1)
    )
    return [band(measure.label, sweep.x, low, high, colour, 0.13, showlegend=False), curve]


def _noise_range(results: Results, sweep: Sweep) -> list[Json]:
    low, high = results.diagnosis.noise_low, results.diagnosis.noise_high
    if low is None or high is None or any(row.noise is not None for row in results.rows):
        return []
    name, ends = "Noise lies in here", _ends(sweep)
    hatching = {"shape": "/", "fgcolor": INK, "bgcolor": "rgba(0,0,0,0)", "solidity": 0.15}
    return [
        band(name, ends, [low] * 2, [high] * 2, GREY, 0.3, fillpattern=hatching, legendrank=1001)
    ]


def _flags(sweep: Sweep, whole: Measure, top: float) -> list[Json]:
    """Marks on the rows that a line alone would misreport."""
    flagged: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for x, row in zip(sweep.x, sweep.rows, strict=True):
        error = whole.of(row)
        if row.failure is not None:
            flagged.setdefault(("Failed", "x-thin-open"), []).append((x, 0))
        elif error is not None and error > top:
            flagged.setdefault(("Off the scale", "triangle-up"), []).append((x, 0.98 * top))
        elif error is not None and row.heavy_tailed:
            flagged.setdefault(("Heavy-tailed", "circle-open"), []).append((x, error))
    return [
        dots(
            name,
            [x for x, _ in marks],
            [y for _, y in marks],
            {"symbol": symbol, "size": 11, "color": GREY, "line": {"color": GREY, "width": 1.5}},
        )
        for (name, symbol), marks in flagged.items()
    ]


def _choices(results: Results, sweep: Sweep, measure: Measure, shift: float = 0) -> list[Json]:
    selection = results.selection
    best = "Minimum" if criterion(selection.by) in (ERROR, CV_ERROR) else "Best"
    marks = [("One-SE choice", selection.one_se, _SIMPLEST), (best, selection.min, BEST_MARKER)]
    return [
        dots(name, [x + shift], [measure.of(row)], marker, cliponaxis=False)
        for name, choice, marker in marks
        for x, row in zip(sweep.x, sweep.rows, strict=True)
        if choice and choice.index == row.index and len(sweep.rows) > 1
    ]


def _readout(sweep: Sweep, measures: Sequence[Measure], anchor: Measure, top: float) -> Json:
    """One unseen trace that answers the pointer with all of a row's figures."""
    y = [min(anchor.of(row) or 0, 0.98 * top) for row in sweep.rows]
    cards = [hover_card(row, measures) for row in sweep.rows]
    return dots("", sweep.x, y, {"opacity": 0}, text=cards, hoverinfo="text", showlegend=False)


def hover_card(row: Row, measures: Sequence[Measure]) -> str:
    lines = [f"<b>{text.literal(text.setting(row.params), 80)}</b>"]
    if row.failure is not None:
        return f"{lines[0]}<br>Failed: {text.literal(row.failure, 80)}"
    lines += [f"{m.label}: {text.measured(m.of(row), m.se(row))}" for m in measures]
    return "<br>".join(lines)
