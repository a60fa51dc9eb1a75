"""A result's charts as Plotly figures."""

from collections.abc import Iterator, Mapping
from typing import Any

from biasvar.core.results import Results
from biasvar.figures import text
from biasvar.figures.chart import Chart, Json
from biasvar.figures.gallery import Detail, Gallery

PlotlyFigure = Any


class Figures(Mapping[str, PlotlyFigure]):
    """Plotly figures by name. As the value of a notebook's cell, it shows them all."""

    def __init__(self, figures: Mapping[str, PlotlyFigure]) -> None:
        self._figures = figures

    def __getitem__(self, name: str) -> PlotlyFigure:
        return self._figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        return f"<Figures: {', '.join(self)}>"

    def show(self, renderer: str | None = None) -> None:
        for figure in self.values():
            figure.show(renderer)

    def _ipython_display_(self) -> None:
        self.show()


def plot(results: Results, detail: Detail) -> Figures:
    """The figures of the experiment's page."""
    from plotly.graph_objects import Figure

    gallery = Gallery.of(results, detail)
    figures = {}
    for chart in gallery.charts():
        figure = _titled(chart)
        if chart.name == "fits":
            _add_slider(figure, gallery)
        figures[chart.name] = Figure(figure)
    return Figures(figures)


def _titled(chart: Chart) -> Json:
    """The chart with the title and the caption that a page would put around it."""
    figure = chart.figure()
    layout = figure["layout"]
    subtitle = {"text": text.literal(chart.caption, 200)}
    layout["title"] = {"text": text.literal(chart.title, 100), "subtitle": subtitle, "x": 0.01}
    layout["margin"] = layout["margin"] | {"t": 80}
    layout["height"] += 60
    layout["legend"] = {"traceorder": "normal", "tracegroupgap": 0}
    layout["template"] = "none"
    return figure


def _add_slider(figure: Json, gallery: Gallery) -> None:
    sweep = gallery.sampled
    frames = [
        {"name": str(row.index), "data": chart.data, "layout": {"yaxis2": chart.layout["yaxis2"]}}
        for row in sweep.rows
        for chart in [gallery.fits(row.index)]
    ]
    at_once = {"mode": "immediate", "frame": {"duration": 0}, "transition": {"duration": 0}}
    steps = [
        {"label": label, "method": "animate", "args": [[frame["name"]], at_once]}
        for label, frame in zip(sweep.labels, frames, strict=True)
    ]
    figure["frames"] = frames
    figure["layout"]["sliders"] = [
        {
            "steps": steps,
            "active": [row.index for row in sweep.rows].index(gallery.focus.index),
            "currentvalue": {"prefix": f"{text.literal(sweep.axis.name)} = "},
            "pad": {"t": 50},
        }
    ]
