"""Result rows as a flat table, and as CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence

from pydantic import JsonValue

from biasvar.core.results import Row

_LEADING = ("experiment", "estimator", "index")
# A spreadsheet may also start a cell after a semicolon or a tab, whatever the file's separator.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t]))(?=[\t\r]|[ \n\"]*[-=+@＝＋－＠])")


def flatten(rows: Sequence[Row]) -> dict[str, list[JsonValue]]:
    """The columns of `rows`: what identifies a row, each parameter, then the other fields.

    A parameter that shares its name with a field, as a spline's `df` does, is `param_<name>`.
    """
    fields = (type(rows[0]) if rows else Row).model_fields
    columns = {name: [getattr(row, name) for row in rows] for name in _LEADING if name in fields}
    for name in dict.fromkeys(name for row in rows for name in row.params):
        heading = f"param_{name}" if name in fields else name
        columns[heading] = [row.params.get(name) for row in rows]
    for name in fields:
        if name != "params" and name not in columns:
            columns[name] = [getattr(row, name) for row in rows]
    return columns


def rows_to_csv(rows: Sequence[Row]) -> str:
    """`rows` as RFC 4180 text. Text that a spreadsheet would run starts with an apostrophe."""
    columns = flatten(rows)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, values) for values in zip(*columns.values(), strict=True))
    return text.getvalue()


def _cell(value: JsonValue) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return ""
    if isinstance(value, int | float):
        return json.dumps(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _FORMULA_START.sub("'", text)
