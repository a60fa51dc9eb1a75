"""The traces that charts along a sweep are made of."""

from collections.abc import Sequence

from biasvar.core.results import Results, Row
from biasvar.figures import text
from biasvar.figures.chart import (
    GREY,
    INK,
    PAPER,
    Json,
    band,
    dots,
    line,
    whiskers,
)
from biasvar.figures.sweep import Sweep
from biasvar.figures.terms import (
    CV_ERROR,
    ERROR,
    Measure,
    criterion,
)

_MOST_MARKERS = 30
OFF_SCALE = "Off the scale"
BEST_MARKER = {"symbol": "star", "size": 17, "color": INK, "line": {"color": PAPER, "width": 1}}
_SIMPLEST = {"symbol": "diamond", "size": 12, "color": PAPER, "line": {"color": INK, "width": 2}}


def measure_traces(sweep: Sweep, measure: Measure, ses: int, shift: float = 0) -> list[Json]:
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


def bars(term: Measure, **options: object) -> Json:
    """One term's layer of stacked bars."""
    marker = {"color": term.colour, "opacity": 0.8, "line": {"color": PAPER, "width": 1}}
    style = {"marker": marker, "width": 0.55, "hoverinfo": "skip"}
    return {"type": "bar", "name": term.label, **style, **options}


def noise_range(results: Results, sweep: Sweep) -> list[Json]:
    low, high = results.diagnosis.noise_low, results.diagnosis.noise_high
    if low is None or high is None or any(row.noise is not None for row in results.rows):
        return []
    hatching = {"shape": "/", "fgcolor": INK, "bgcolor": "rgba(0,0,0,0)", "solidity": 0.15}
    style = {"fillpattern": hatching, "legendrank": 1001}
    return [band("Range of the noise", sweep.ends, [low] * 2, [high] * 2, GREY, 0.3, **style)]


def flags(sweep: Sweep, whole: Measure, top: float) -> list[Json]:
    """Marks on the rows that a line alone would misreport."""
    flagged: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for x, row in zip(sweep.x, sweep.rows, strict=True):
        error = whole.of(row)
        if row.failure is not None:
            flagged.setdefault(("Failed", "x-thin-open"), []).append((x, 0))
        elif error is not None and error > top:
            flagged.setdefault((OFF_SCALE, "triangle-up"), []).append((x, 0.98 * top))
        if error is not None and row.heavy_tailed:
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


def choices(results: Results, sweep: Sweep, measure: Measure, shift: float = 0) -> list[Json]:
    selection = results.selection
    best = "Minimum" if criterion(selection.by) in (ERROR, CV_ERROR) else "Best"
    marks = [("One-SE choice", selection.one_se, _SIMPLEST), (best, selection.min, BEST_MARKER)]
    return [
        dots(name, [x + shift], [measure.of(row)], marker, cliponaxis=False)
        for name, choice, marker in marks
        for x, row in zip(sweep.x, sweep.rows, strict=True)
        if choice and choice.index == row.index and len(sweep.rows) > 1
    ]


def readout(sweep: Sweep, measures: Sequence[Measure], anchor: Measure, top: float) -> Json:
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
