"""Inside the model: its coefficients, their size, and an ensemble's members."""

import math
from collections.abc import Sequence

from biasvar.core.results import Coefficient, Figure, Results, Row, RowDetail
from biasvar.figures import text
from biasvar.figures.chart import (
    BLUE,
    GREY,
    ORANGE,
    SERIES,
    Chart,
    Json,
    axis,
    dots,
    labelled_axis,
    line,
    log_axis,
    series,
    whiskers,
)
from biasvar.figures.marks import hover_card
from biasvar.figures.scale import ceiling
from biasvar.figures.surface import setting_line
from biasvar.figures.sweep import Sweep, parallel_sweeps
from biasvar.figures.terms import COEF_NORM2, VARIANCE, is_wild

_MOST_FEATURES = 30
_NAMED_PATHS = len(SERIES) - 1

Paths = dict[str, list[Coefficient | None]]


def coefficient_charts(
    results: Results, sweep: Sweep, details: Sequence[RowDetail], focus: Row
) -> list[Chart]:
    """Coefficient paths and selection frequencies. `details` are those of the sweep's rows."""
    paths: Paths = {}
    top = ceiling(results, sweep.rows)
    for position, detail in enumerate(details):
        if is_wild(detail, top) and detail.index != focus.index:
            continue
        for coefficient in detail.coefficients or []:
            paths.setdefault(coefficient.feature, [None] * len(details))[position] = coefficient
    at = [row.index for row in sweep.rows].index(focus.index)
    ranked = sorted(paths, key=lambda feature: -sum(map(_strength, paths[feature])))
    shown = {feature: paths[feature] for feature in ranked[:_MOST_FEATURES]}
    scope = "In the data's own units."
    if len(shown) < len(paths):
        scope += f" These are the {len(shown)} steadiest of {len(paths):,}."
    charts = [_paths(sweep, shown, at, scope) if sweep.continuous else _spreads(shown, at, scope)]
    if any(c and c.selected and c.selected < 1 for path in shown.values() for c in path):
        charts.append(_frequencies(sweep, shown))
    return charts


def _mean(coefficient: Coefficient | None) -> float:
    return (coefficient and coefficient.mean) or 0.0


def _strength(coefficient: Coefficient | None) -> float:
    """|mean| / root mean square over the fits, which a feature's units do not change."""
    if coefficient is None or not coefficient.mean:
        return 0.0
    return abs(coefficient.mean) / math.hypot(coefficient.mean, coefficient.sd or 0)


def _card(feature: str, coefficient: Coefficient | None) -> str:
    if coefficient is None:
        return ""
    card = f"<b>{text.literal(feature)}</b><br>Mean: {text.number(coefficient.mean)}"
    card += f"<br>Standard deviation: {text.number(coefficient.sd)}"
    if coefficient.selected is not None:
        card += f"<br>Not zero in {coefficient.selected:.0%} of fits"
    return card


def _paths(sweep: Sweep, paths: Paths, at: int, scope: str) -> Chart:
    """The paths that are largest at position `at` have a name and a colour."""
    largest = sorted(paths, key=lambda feature: -abs(_mean(paths[feature][at])))
    data = []
    for position, feature in enumerate(largest):
        path = paths[feature]
        means = [c.mean if c else None for c in path]
        hover: Json = {"text": [_card(feature, c) for c in path], "hoverinfo": "text"}
        style: Json = {"colour": GREY, "width": 1, "opacity": 0.6, "showlegend": False}
        if position < _NAMED_PATHS:
            colour, marker = series(position)
            style = {"colour": colour, "mode": "lines+markers", "marker": marker | {"size": 5}}
        data.append(line(text.literal(feature, 24), sweep.x, means, **style, **hover))
    layout = {"xaxis": sweep.x_axis(), "yaxis": axis("Mean coefficient"), "showlegend": True}
    caption = f"Each coefficient's mean over the training sets. {scope}"
    return Chart("coefficients", "Coefficient paths", caption, data, layout)


def _feature_axis(paths: Paths) -> Json:
    labels = [text.literal(feature, 20) for feature in paths]
    return labelled_axis("", labels, most=_MOST_FEATURES, range=[len(paths) - 0.5, -0.5])


def _height(paths: Paths) -> int:
    return max(380, 100 + 17 * len(paths))


def _spreads(paths: Paths, at: int, scope: str) -> Chart:
    coefficients = [path[at] for path in paths.values()]
    trace = dots(
        "Coefficient",
        [c.mean if c else None for c in coefficients],
        list(range(len(paths))),
        {"color": BLUE, "size": 8},
        error_x=whiskers([c.sd if c else None for c in coefficients], BLUE),
        text=[_card(feature, path[at]) for feature, path in paths.items()],
        hoverinfo="text",
    )
    layout = {"xaxis": axis("Coefficient"), "yaxis": _feature_axis(paths), "height": _height(paths)}
    caption = f"The mean and the standard deviation over the training sets. {scope}"
    return Chart("coefficients", "Coefficients", caption, [trace], layout)


def _frequencies(sweep: Sweep, paths: Paths) -> Chart:
    trace = {
        "type": "heatmap",
        "z": [[c.selected if c else None for c in path] for path in paths.values()],
        "zmin": 0,
        "zmax": 1,
        "ygap": 1,
        "colorscale": "Viridis",
        "colorbar": {"thickness": 12, "outlinewidth": 0, "tickformat": ".0%"},
        "text": [[_card(feature, c) for c in path] for feature, path in paths.items()],
        "hoverinfo": "text",
    }
    layout = {
        "xaxis": labelled_axis(text.literal(sweep.axis.name), sweep.labels, most=7),
        "yaxis": _feature_axis(paths),
        "height": _height(paths),
    }
    caption = "The share of the training sets on which the coefficient was not zero."
    return Chart("selected", "How often each feature is selected", caption, [trace], layout)


def norm_chart(sweep: Sweep) -> Chart | None:
    """Variance against ‖θ‖² on logarithmic axes, where the sweep changes ‖θ‖² enough to show."""
    rows = [row for row in sweep.rows if (row.coef_norm2 or 0) > 0 and (row.variance or 0) > 0]
    norms, variances = [r.coef_norm2 or 0 for r in rows], [r.variance or 0 for r in rows]
    if len(rows) < 3 or max(norms) < 2 * min(norms):
        return None
    trace = line(
        VARIANCE.label,
        norms,
        variances,
        ORANGE,
        mode="lines+markers" if len(rows) <= 100 else "lines",
        text=[hover_card(row, [COEF_NORM2, VARIANCE]) for row in rows],
        hoverinfo="text",
    )
    layout = {
        "xaxis": log_axis("Mean ‖θ‖²", min(norms), max(norms)),
        "yaxis": log_axis("Variance", min(variances), max(variances)),
    }
    caption = f"One point for each value of {sweep.axis.name}, on logarithmic axes."
    return Chart("norm", "Variance against the size of the coefficients", caption, [trace], layout)


def ensemble_chart(results: Results, along: Sweep) -> Chart | None:
    """Variance against the number of members B, above the floor ρv."""
    data = []
    for position, sweep in enumerate(parallel_sweeps(results, along.axis)):
        floor = _variance_floor(sweep)
        if floor is not None:
            curve = setting_line(sweep, VARIANCE, position)
            name = f"Floor ρv = {text.number(floor, 3)}"
            data += [
                curve,
                line(name, sweep.ends, [floor] * 2, SERIES[position], width=1.5, dash="dash"),
            ]
    if not data:
        return None
    return Chart(
        "ensemble",
        "What more members can remove",
        "The mean of B members with variance v and correlation ρ has variance ρv + (1 − ρ)v/B.",
        data,
        {"xaxis": along.x_axis(), "yaxis": axis("Variance", rangemode="tozero")},
    )


def _variance_floor(sweep: Sweep) -> Figure:
    """ρv from the largest ensemble, which estimates it best."""
    for row in reversed(sweep.rows):
        if row.member_variance is not None and row.member_correlation is not None:
            return row.member_correlation * row.member_variance
    return None
