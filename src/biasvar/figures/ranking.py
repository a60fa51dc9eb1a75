"""Charts of a comparison."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from biasvar.core.results import Comparison, ComparisonItem, Results
from biasvar.figures import text
from biasvar.figures.chart import INK, PURPLE, Chart, Json, axis, dots, labelled_axis, whiskers
from biasvar.figures.marks import bars, hover_card
from biasvar.figures.scale import ceiling
from biasvar.figures.sweep import chosen_row, sweeps_through
from biasvar.figures.terms import ERROR, LOSS_LABELS, additive_terms, criterion
from biasvar.figures.tradeoff import terms_chart


def display_names(comparison: Comparison, results: Mapping[str, Results]) -> dict[str, str]:
    """What to call each experiment: its name or estimator, with its rank where two would clash."""
    names = {
        item.experiment: results[item.experiment].provenance.spec.name or item.estimator
        for item in comparison.items
    }
    counts = Counter(names.values())
    return {
        experiment: name if counts[name] == 1 else f"#{rank} {name}"
        for rank, (experiment, name) in enumerate(names.items(), start=1)
    }


def comparison_charts(comparison: Comparison, results: Mapping[str, Results]) -> list[Chart]:
    """The differences, the terms of each chosen setting, then each sweep on one common scale."""
    names = display_names(comparison, results)
    labels = [_wrapped(name) for name in names.values()]
    layout = {
        "yaxis": labelled_axis("", labels, most=len(labels), range=[len(labels) - 0.5, -0.5]),
        "height": 170 + 54 * len(labels),
    }
    charts = [_differences(comparison, layout)]
    loss = results[comparison.best].loss
    if additive_terms(comparison.items, loss):
        charts.append(_chosen_terms(comparison.items, loss, layout))
    sweeps = {
        experiment: sweeps_through(results[experiment], chosen_row(results[experiment]))[0]
        for experiment in names
    }
    top = max(ceiling(results[experiment], sweep.rows) for experiment, sweep in sweeps.items())
    for rank, (experiment, sweep) in enumerate(sweeps.items(), start=1):
        chart = terms_chart(results[experiment], sweep, f"terms_{rank}", top)
        charts.append(replace(chart, title=names[experiment]))
    return charts


def interval(item: ComparisonItem) -> str:
    if item.difference_low is None or item.difference_high is None:
        return "—"
    return f"{text.number(item.difference_low, 3)} to {text.number(item.difference_high, 3)}"


def _wrapped(name: str) -> str:
    return "<br>".join(map(text.literal, textwrap.wrap(name, 18, max_lines=3, placeholder="…")))


def _differences(comparison: Comparison, layout: Json) -> Chart:
    items = comparison.items
    above = [None if i.difference_high is None else i.difference_high - i.difference for i in items]
    below = [None if i.difference_low is None else i.difference - i.difference_low for i in items]
    trace = dots(
        "Difference",
        [item.difference for item in items],
        list(range(len(items))),
        {"color": PURPLE, "size": 11},
        error_x=whiskers(above, PURPLE) | {"arrayminus": below},
        text=[f"{text.number(item.difference)}<br>95%: {interval(item)}" for item in items],
        hoverinfo="text",
    )
    x_axis = axis("Above the best", zerolinewidth=2)
    return Chart(
        "differences",
        "Differences from the best",
        f"{criterion(comparison.by).label}, with 95% intervals."
        " One that reaches zero cannot be told from the best.",
        [trace],
        layout | {"xaxis": x_axis},
    )


def _chosen_terms(items: Sequence[ComparisonItem], loss: str, layout: Json) -> Chart:
    terms = additive_terms(items, loss)
    places = list(range(len(items)))
    data = [bars(t, x=[t.of(item) for item in items], y=places, orientation="h") for t in terms]
    cards = [hover_card(item, [ERROR, *terms]) for item in items]
    errors = [item.error for item in items]
    marker = {"color": INK, "size": 9}
    data.append(dots(ERROR.label, errors, places, marker, text=cards, hoverinfo="text"))
    return Chart(
        "stack",
        "What each error is made of",
        "Each experiment at its chosen setting.",
        data,
        layout | {"xaxis": axis(LOSS_LABELS[loss]), "barmode": "relative", "hovermode": "y"},
    )
