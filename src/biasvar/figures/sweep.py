"""A sweep: the rows along one axis of the grid, with every other axis held still."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pydantic import JsonValue

from biasvar.core.results import AxisInfo, Figure, Params, Results, Row
from biasvar.figures import text
from biasvar.figures.chart import SERIES, Json, axis, labelled_axis, log_ticks
from biasvar.figures.terms import Measure, legible

Item = TypeVar("Item")

_NO_AXIS = AxisInfo(name="", scale="category", simpler=None)
_MOST_TICKS = 10


@dataclass(frozen=True)
class Sweep:
    axis: AxisInfo
    rows: Sequence[Row]

    @cached_property
    def values(self) -> list[JsonValue]:
        return [row.params.get(self.axis.name, "") for row in self.rows]

    @cached_property
    def labels(self) -> list[str]:
        return [text.literal(text.value(value), 24) for value in self.values]

    @property
    def held(self) -> Params:
        """The setting of the other axes."""
        return _without(self.rows[0].params, self.axis.name)

    @property
    def continuous(self) -> bool:
        """Whether neighbours are in an order, so that a line may join them."""
        ordered = self.axis.simpler is not None or _sizes(self.axis, self.values) is not None
        return ordered and len(self.rows) > 1

    @cached_property
    def _numbers(self) -> list[float] | None:
        """The values, where they can stand at their own places on a number line."""
        sizes = _sizes(self.axis, self.values)
        return sizes if sizes and sizes[0] < sizes[-1] < math.inf else None

    @property
    def _logarithmic(self) -> bool:
        suits = self.axis.scale == "log" or self.axis.name == "n_train"
        return suits and self._numbers is not None and self._numbers[0] >= 0

    @cached_property
    def x(self) -> list[float]:
        """Where each row stands. On a log axis, 0 stands a little left of the other values."""
        if self._numbers is None:
            return list(range(len(self.rows)))
        if not self._logarithmic:
            return self._numbers
        least = min(number for number in self._numbers if number > 0)
        zero = least / max(2.0, (self._numbers[-1] / least) ** 0.12)
        return [number or zero for number in self._numbers]

    @property
    def ends(self) -> list[float]:
        """From the first row to the last, with room for a bar at each end."""
        margin = 0 if self.continuous else 0.5
        return [self.x[0] - margin, self.x[-1] + margin]

    def figures(self, measure: Measure) -> list[Figure]:
        return [measure.of(row) for row in self.rows]

    def x_axis(self) -> Json:
        title = text.literal(self.axis.name)
        if self.continuous and self.axis.simpler and self.axis.name != "n_train":
            ends = ("simpler", "more flexible")[:: 1 if self.axis.simpler == "lower" else -1]
            title = f"← {ends[0]}\u2003<b>{title}</b>\u2003{ends[1]} →"
        if self._numbers is None:
            return labelled_axis(title, self.labels)
        scale = "log" if self._logarithmic else "linear"
        return axis(title, type=scale, zeroline=False, showgrid=False, **self._ticks(self._numbers))

    def _ticks(self, numbers: list[float]) -> Json:
        if len(numbers) <= _MOST_TICKS and all(len(label) <= 5 for label in self.labels):
            return {"tickvals": self.x, "ticktext": self.labels}
        if not self._logarithmic:
            return {}
        ticks = log_ticks(min(number for number in numbers if number > 0), numbers[-1])
        zero = [(self.x[0], "0")] if numbers[0] == 0 else []
        places, labels = zip(*zero, *((tick, text.number(tick)) for tick in ticks), strict=True)
        return {"tickvals": list(places), "ticktext": list(labels)}

    def legible(self, top: float) -> "Sweep":
        return Sweep(self.axis, [legible(row, top) for row in self.rows])

    def thinned(self, most: int, keep: Row) -> "Sweep":
        """At most `most` rows that did not fail, evenly spread, with `keep` among them."""
        fitted = [row for row in self.rows if row.failure is None]
        kept = {row.index for row in spread(fitted, most - 1)} | {keep.index}
        return Sweep(self.axis, [row for row in self.rows if row.index in kept])


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of `items`, evenly spaced, with both ends."""
    if len(items) <= most:
        return list(items)
    return [items[round(step * (len(items) - 1) / (most - 1))] for step in range(most)]


def chosen_row(results: Results) -> Row:
    """The row that figures pass through unless told otherwise."""
    return results.rows[results.selection.min.index if results.selection.min else 0]


def sweeps_through(results: Results, focus: Row) -> list[Sweep]:
    """A sweep along each axis that varies, the most telling first. There is always one."""
    sweeps = [
        _sweep(along, [row for row in results.rows if agree(row, focus, along.name)])
        for along in results.axes
    ]
    varied = [sweep for sweep in sweeps if len(sweep.rows) > 1]
    varied.sort(key=lambda s: (s.axis.name == "n_train", not s.continuous, -len(s.rows)))
    return varied or sweeps[:1] or [Sweep(_NO_AXIS, [focus])]


def parallel_sweeps(results: Results, along: AxisInfo) -> list[Sweep]:
    """A sweep along one axis for each setting of the others, or as many as colours allow."""
    groups: dict[str, list[Row]] = {}
    for row in results.rows:
        groups.setdefault(key(_without(row.params, along.name)), []).append(row)
    return [_sweep(along, rows) for rows in spread(list(groups.values()), len(SERIES))]


def agree(row: Row, other: Row, *free: str) -> bool:
    """Whether two rows have the same setting on every axis but the `free` ones."""
    return key(_without(row.params, *free)) == key(_without(other.params, *free))


def key(value: JsonValue) -> str:
    """What tells values apart. Python's `==` would not: `max_features` 1 is not 1.0."""
    return json.dumps(value)


def _without(params: Params, *names: str) -> Params:
    return {name: value for name, value in params.items() if name not in names}


def _sweep(along: AxisInfo, rows: list[Row]) -> Sweep:
    sizes = _sizes(along, (row.params[along.name] for row in rows))
    if sizes is not None:
        rows = [row for _, row in sorted(zip(sizes, rows, strict=True), key=lambda pair: pair[0])]
    return Sweep(along, rows)


def _sizes(along: AxisInfo, values: Iterable[JsonValue]) -> list[float] | None:
    """Values as numbers with `null` (no limit) last, or `None` if they are not all such."""
    if along.scale == "category" and along.simpler is None:
        return None
    sizes = []
    for value in values:
        if isinstance(value, bool | str | list | dict):
            return None
        sizes.append(math.inf if value is None else float(value))
    return sizes
