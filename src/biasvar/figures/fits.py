"""One grid point on one input: its fits above, and the terms at each x below."""

import statistics
from collections.abc import Sequence

from biasvar.core.results import Curves, Figure, Results, RowDetail
from biasvar.core.spec import DatasetData
from biasvar.figures import text
from biasvar.figures.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PAPER,
    Chart,
    Json,
    axis,
    dots,
    line,
    stacked_areas,
)
from biasvar.figures.terms import BIAS2, DISAGREEMENT, NOISE, VARIANCE

_READ: Json = {"hoverinfo": "all", "hovertemplate": "%{y:.4~g}"}


def fits_chart(results: Results, detail: RowDetail) -> Chart:
    """The upper axes depend on the data alone, so they stand still from one row to the next."""
    curves = detail.curves
    x_name, y_name = _names(results)
    layout: Json = {
        "xaxis": axis(x_name, anchor="y2", showgrid=False, zeroline=False),
        "yaxis": axis(y_name, domain=[0.33, 1], zeroline=False),
        "yaxis2": axis("Terms at x", domain=[0, 0.26]),
        "height": 540,
        "hovermode": "x unified",
        "hoversubplots": "axis",
    }
    if curves is not None:
        layout["xaxis"]["range"] = _padded(curves.x, 0.01)
        layout["yaxis"]["range"] = _padded([*curves.sample.y, *(curves.truth or [])], 0.2)
        layout["yaxis2"]["range"] = [0, _terms_top(curves)]
    return Chart(
        "fits",
        "The same model on different training sets",
        _caption(results),
        [*_fits(curves), *_terms(curves, results.loss)] if curves else [],
        layout,
        wide=True,
    )


def _caption(results: Results) -> str:
    if results.loss == "zero_one":
        return "Each orange line is one fit's predicted class, and the blue line is their vote."
    caption = "The spread of the orange lines is the variance."
    if isinstance(results.provenance.spec.data, DatasetData):
        return caption
    return caption + " The gap between their mean and the truth is the bias."


def _names(results: Results) -> tuple[str, str]:
    data = results.provenance.spec.data
    x_name, y_name = "x", "y"
    if isinstance(data, DatasetData):
        x_name, y_name = (data.features or ["x"])[0], data.target
    if results.classes:
        y_name = f"P({y_name} = {results.classes[-1]})"
    return text.literal(x_name), text.literal(y_name)


def _padded(figures: Sequence[Figure], share: float) -> list[float]:
    known = [figure for figure in figures if figure is not None] or [0.0]
    margin = share * (max(known) - min(known)) or 1.0
    return [min(known) - margin, max(known) + margin]


def _terms_top(curves: Curves) -> float:
    """The top of the lower panel. It cuts off a peak, as at the ends of a high polynomial."""
    terms = [values for values in (curves.noise, curves.bias2, curves.variance) if values]
    sums = [sum(figure or 0 for figure in at_x) for at_x in zip(*terms, strict=True)]
    return 1.05 * min(max(sums), 10 * statistics.median(sums) or max(sums)) or 1.0


def _short(figures: Sequence[Figure]) -> list[Figure]:
    """Finer than any screen, at under half the bytes."""
    return [None if figure is None else float(f"{figure:.7g}") for figure in figures]


def _fits(curves: Curves) -> list[Json]:
    name = f"{len(curves.fits)} fits"
    x = [place for _ in curves.fits for place in (*curves.x, None)]
    y = [height for fit in curves.fits for height in (*_short(fit), None)]
    dense = len(curves.sample.x) > 200
    marker = {"color": INK, "size": 7, "line": {"color": PAPER, "width": 1}}
    return [
        line(name, x, y, ORANGE, width=1, opacity=0.38),
        dots(
            "One training set",
            curves.sample.x,
            curves.sample.y,
            {"color": GREY, "size": 4, "opacity": 0.6} if dense else marker,
        ),
        line("Mean fit", curves.x, curves.mean, BLUE, width=3.5, **_READ),
        line("Truth", curves.x, curves.truth or [], INK, dash="dash", **_READ),
    ]


def _terms(curves: Curves, loss: str) -> list[Json]:
    """The terms along x. A trace whose `meta` is "term" is what a page reads at x₀."""
    spread = DISAGREEMENT if loss == "zero_one" else VARIANCE
    every = ((NOISE, curves.noise), (BIAS2, curves.bias2), (spread, curves.variance))
    known = [(term.label, term.colour, values) for term, values in every if values is not None]
    # Under 0-1 loss the variance is no part of a sum, so it is drawn as a line over the stack.
    stacked = known[:-1] if loss == "zero_one" else known
    readings = [
        line(label, curves.x, values, colour, yaxis="y2", meta="term", **_READ)
        | ({"opacity": 0, "showlegend": False} if position < len(stacked) else {})
        for position, (label, colour, values) in enumerate(known)
    ]
    # Only sampling makes a bias² negative, so no area hangs below zero.
    return [*stacked_areas(curves.x, stacked, yaxis="y2")[: len(stacked)], *readings]
