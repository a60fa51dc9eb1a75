"""Changing the type of a column that has been read, as a spec's `types` asks."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.arrays import Vector
from biasvar.core.errors import DataError
from biasvar.core.reading import dates, numbers
from biasvar.core.reading.description import date_label
from biasvar.core.reading.labels import coded_column
from biasvar.core.reading.missing import MISSING_AMONG_VALUES
from biasvar.core.reading.raw import shown, text_of
from biasvar.core.spec import ColumnType
from biasvar.core.table import Column


def retyped(column: Column, to: ColumnType) -> Column:
    if to == column.type:
        return column
    if column.type == "date" and to == "number":
        return Column(column.name, to, column.values)
    labelled = column if column.is_coded else _labelled(column)
    if to in ("category", "text"):
        return Column(column.name, to, labelled.values, labelled.levels)
    values = np.append(_level_values(labelled, to), np.nan)
    return Column(column.name, to, values[labelled.values])


def _labelled(column: Column) -> Column:
    distinct, codes = np.unique(column.values, return_inverse=True)
    label = date_label if column.type == "date" else text_of
    labels = [None if np.isnan(value) else label(value) for value in distinct.tolist()]
    return coded_column(column.name, labels, codes)


def _level_values(column: Column, to: ColumnType) -> Vector:
    """The number or the day that each level spells."""
    if not column.levels:
        return np.empty(0)
    if to == "number" and set(column.levels) <= {"false", "true"}:
        return np.array([float(level == "true") for level in column.levels])
    present = np.array([level not in MISSING_AMONG_VALUES for level in column.levels])
    cells = pa.array(column.levels, pa.string(), mask=~present)
    parsed: numbers.Numbers | dates.Dates
    if to == "number":
        is_plain = numbers.plain_numbers(cells) is not None
        parsed = numbers.parse_numbers(cells, "point" if is_plain else None)
    else:
        cells = pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        cells = pc.replace_substring_regex(cells, r"^(\d{4})$", r"\1-01-01")
        parsed = dates.parse_dates(cells, None)
    strays = present & ~np.isfinite(parsed.values)
    if to == "date":
        strays |= (parsed.values < dates.FIRST_DAY) | (parsed.values >= dates.END_DAY)
    if strays.any():
        level, cause = int(strays.argmax()), f"is not a {to}"
    elif isinstance(parsed, numbers.Numbers) and (clash := parsed.clash):
        level, cause = clash[1], f"is in another unit than {shown(column.levels[clash[0]])}"
    elif parsed.doubt is not None:
        level, cause = parsed.doubt, f"could be more than one {to}"
    else:
        return np.where(present, parsed.values + 0.0, np.nan)
    row = int((column.values == level).argmax()) + 1
    raise DataError(
        f"column {shown(column.name)} cannot be a {to}: {shown(column.levels[level])} in row"
        f" {row} {cause}"
    )
