"""A chart as plain Plotly JSON, and the colours and marks that all charts share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from biasvar.core.results import Figure
from biasvar.figures import text

Json = dict[str, Any]

# Hues from Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#b5579b"
INK, GREY, RULE, PAPER = "#1b2430", "#7d8794", "#e6e9ee", "#ffffff"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, "#e69f00", "#9c7a54", INK, GREY)
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "cross", "triangle-down", "star")
DARK = {
    BLUE: "#4aa8e8",
    ORANGE: "#f5923e",
    GREEN: "#2cc79b",
    PURPLE: "#dd93c5",
    INK: "#e8ecf2",
    GREY: "#8f9aa8",
    RULE: "#2b3441",
    PAPER: "#181e27",
}
"""What a page in dark mode puts in each colour's place."""

FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif"


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    data: list[Json]
    layout: Json
    wide: bool = False
    """Whether it takes a page's whole width."""
    y_axes: Json | None = None
    """The `linear` and the `log` y axis, where a page offers to switch between them."""

    def figure(self) -> Json:
        """What Plotly draws."""
        return {"data": self.data, "layout": _LAYOUT | self.layout}


_LAYOUT: Json = {
    "font": {"family": FONT, "size": 13, "color": INK},
    "paper_bgcolor": PAPER,
    "plot_bgcolor": PAPER,
    "height": 380,
    "margin": {"l": 8, "r": 16, "t": 28, "b": 8},
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1.03,
        "yanchor": "bottom",
        "traceorder": "normal",
    },
    "hoverlabel": {
        "align": "left",
        "bgcolor": PAPER,
        "bordercolor": GREY,
        "font": {"family": FONT, "color": INK},
    },
    "modebar": {"bgcolor": PAPER, "color": GREY, "activecolor": INK},
}


def axis(title: str, **options: Any) -> Json:
    """An axis. Users' text in `title` must have been through `text.literal`."""
    return {
        "title": {"text": title, "standoff": 10},
        "automargin": True,
        "gridcolor": RULE,
        "zerolinecolor": GREY,
        "exponentformat": "power",
        **options,
    }


def log_ticks(low: float, high: float) -> list[float]:
    """A few round numbers between two positive ends. Plotly's own crowd a logarithmic axis."""
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for factors in ((1,), (1, 2, 5), range(1, 10)):
        rounds = (factor * 10.0**power for power in powers for factor in factors)
        ticks = [tick for tick in rounds if 0.999 * low <= tick <= 1.001 * high]
        if len(ticks) >= 3:
            return ticks[:: -(-len(ticks) // 8)]
    return [low, high]


def log_axis(title: str, low: float, high: float) -> Json:
    ticks = log_ticks(low, high)
    margin = 0.04 * math.log10(high / low) or 0.1
    ends = [math.log10(low) - margin, math.log10(high) + margin]
    labels = [text.number(tick) for tick in ticks]
    return axis(title, type="log", range=ends, tickvals=ticks, ticktext=labels)


def labelled_axis(title: str, labels: Sequence[str], most: int = 12, **options: Any) -> Json:
    """An axis with `labels` at 0, 1, 2, …, which Plotly would else merge or read as dates."""
    step = -(-len(labels) // most)
    ticks = {"tickvals": list(range(0, len(labels), step)), "ticktext": list(labels[::step])}
    return axis(title, **ticks, **{"zeroline": False, "showgrid": False} | options)


def line(
    name: str,
    x: Sequence[Figure],
    y: Sequence[Figure],
    colour: str,
    *,
    width: float = 2,
    dash: str = "solid",
    **options: Any,
) -> Json:
    """A line with a gap at each `None`."""
    return {
        "type": "scatter",
        "name": name,
        "legendgroup": name,
        "x": list(x),
        "y": list(y),
        "mode": "lines",
        "line": {"color": colour, "width": width, "dash": dash},
        "hoverinfo": "skip",
        **options,
    }


def dots(name: str, x: Sequence[Figure], y: Sequence[Figure], marker: Json, **options: Any) -> Json:
    return line(name, x, y, INK, mode="markers", marker=marker, **options)


def band(
    name: str,
    x: Sequence[float],
    low: Sequence[Figure],
    high: Sequence[Figure],
    colour: str,
    opacity: float,
    **options: Any,
) -> Json:
    """The area between `low` and `high`: one polygon for each run of points that have both."""
    xs: list[Figure] = []
    ys: list[Figure] = []
    for broken, points in groupby(zip(x, low, high, strict=True), key=lambda point: None in point):
        if not broken:
            along, lows, highs = zip(*points, strict=True)
            xs += [*along, *along[::-1], None]
            ys += [*highs, *lows[::-1], None]
    fill: Json = {"fill": "toself", "fillcolor": colour, "opacity": opacity}
    return line(name, xs, ys, colour, width=0, **fill, **options)


def stacked_areas(
    x: Sequence[float], layers: Sequence[tuple[str, str, Sequence[Figure]]], **options: Any
) -> list[Json]:
    """Each (name, colour, values) on top of the last. Negative parts hang below zero."""
    areas = []
    for clip in (max, min):
        base: list[Figure] = [0.0] * len(x)
        for name, colour, values in layers:
            top = [
                None if below is None or height is None else below + clip(height, 0.0)
                for below, height in zip(base, values, strict=True)
            ]
            if clip is max or any(height and height < 0 for height in values):
                shown = clip is max
                areas.append(band(name, x, base, top, colour, 0.72, showlegend=shown, **options))
            base = top
    return areas


def whiskers(sizes: Sequence[Figure], colour: str) -> Json:
    return {"array": list(sizes), "color": colour, "thickness": 1.5, "width": 4}


def series(position: int) -> tuple[str, Json]:
    """The colour and the marker of one of several lines, so that colour is not the only cue."""
    return SERIES[position], {"color": SERIES[position], "symbol": SYMBOLS[position], "size": 6}
