"""Two axes of the grid at once: heat maps, and a learning curve for each setting."""

from collections.abc import Sequence

from biasvar.core.results import Results, Row
from biasvar.figures import text
from biasvar.figures.chart import Chart, Json, axis, dots, labelled_axis, line, series
from biasvar.figures.marks import BEST_MARKER, hover_card
from biasvar.figures.scale import ceiling
from biasvar.figures.sweep import Sweep, agree, key, parallel_sweeps
from biasvar.figures.terms import NOISE, SCORES, Measure, additive_terms, criterion, legible, total


def heat_maps(results: Results, across: Sweep, up: Sweep, focus: Row) -> list[Chart]:
    """The figure that selects and each term that varies, over the plane of two sweeps."""
    names = (across.axis.name, up.axis.name)
    plane = {
        (key(row.params[names[0]]), key(row.params[names[1]])): row
        for row in results.rows
        if agree(row, focus, *names)
    }
    rows = list(plane.values())
    top = ceiling(results, rows)
    cells = [[legible(plane[key(x), key(y)], top) for x in across.values] for y in up.values]
    terms = [term for term in additive_terms(rows, results.loss) if term is not NOISE]
    held = {name: value for name, value in focus.params.items() if name not in names}
    caption = f"At {text.setting(held)}. " if held else ""
    layout = {
        "xaxis": labelled_axis(text.literal(names[0]), across.labels, most=8),
        "yaxis": labelled_axis(text.literal(names[1]), up.labels),
        "showlegend": False,
    }
    by = criterion(results.selection.by)
    return [
        Chart(
            "heat_map" if measure is by else f"heat_map_{measure.field}",
            f"{measure.label} by {names[0]} and {names[1]}",
            caption + "A star marks the chosen setting, and a blank cell has no reliable figure.",
            [_colours(cells, measure, top if measure not in SCORES else 1), *_star(results, cells)],
            layout,
        )
        for measure in (by, *terms)
        if any(map(measure.known, cells))
    ]


def _colours(cells: Sequence[Sequence[Row]], measure: Measure, top: float) -> Json:
    z = [[measure.of(row) for row in across] for across in cells]
    known = [figure for across in z for figure in across if figure is not None]
    return {
        "type": "heatmap",
        "z": z,
        "zmin": min(known),
        "zmax": min(max(known), top) if min(known) < top else max(known),
        "colorscale": "Viridis",
        "colorbar": {"thickness": 12, "outlinewidth": 0, "exponentformat": "power"},
        "text": [[hover_card(row, [measure]) for row in across] for across in cells],
        "hoverinfo": "text",
    }


def _star(results: Results, cells: Sequence[Sequence[Row]]) -> list[Json]:
    best = results.selection.min
    # White with a black edge shows on either end of the colour scale, in light and in dark.
    marker = BEST_MARKER | {"color": "white", "line": {"color": "black", "width": 1}}
    return [
        dots("Chosen", [x], [y], marker)
        for y, across in enumerate(cells)
        for x, row in enumerate(across)
        if best and row.index == best.index
    ]


def learning_curves(results: Results, along: Sweep) -> Chart:
    """The error against `n_train`, for each setting of the other axes."""
    whole = total(results)
    sweeps = parallel_sweeps(results, along.axis)
    data = [setting_line(sweep, whole, position) for position, sweep in enumerate(sweeps)]
    top = ceiling(results, [row for sweep in sweeps for row in sweep.rows])
    return Chart(
        "learning_curves",
        "Learning curves by setting",
        "Where two lines cross, more rows change which setting is best.",
        data,
        {"xaxis": along.x_axis(), "yaxis": axis(whole.label, range=[0, top])},
    )


def setting_line(sweep: Sweep, measure: Measure, position: int) -> Json:
    """One of several parallel sweeps, named for the setting that it holds."""
    colour, marker = series(position)
    return line(
        text.literal(text.setting(sweep.held)) if sweep.held else measure.label,
        sweep.x,
        sweep.figures(measure),
        colour,
        mode="lines+markers",
        marker=marker,
        text=[hover_card(row, [measure]) for row in sweep.rows],
        hoverinfo="text",
    )
