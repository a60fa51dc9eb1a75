"""What was understood of a table, as the answer to an upload shows it."""

from datetime import datetime, time, timedelta

from biasvar.core.resources import ColumnInfo, DatasetInfo
from biasvar.core.table import Column, Table

PREVIEW_ROWS = 10
PREVIEW_CHARACTERS = 200
EPOCH = datetime(1970, 1, 1)


def describe(table: Table) -> DatasetInfo:
    """The table's size, types, missing counts, first rows and notes. Its id is its digest."""
    return DatasetInfo(
        id=table.digest,
        rows=table.rows,
        columns=[
            ColumnInfo(name=column.name, type=column.type, missing=int(column.missing.sum()))
            for column in table.columns
        ],
        preview=[
            {column.name: _shown(column, row) for column in table.columns}
            for row in range(min(table.rows, PREVIEW_ROWS))
        ],
        notes=list(table.notes),
    )


def date_label(days: float) -> str:
    """A date in ISO 8601, with its time of day unless that is midnight."""
    moment = EPOCH + min(timedelta(milliseconds=round(days * 86_400_000)), datetime.max - EPOCH)
    return moment.date().isoformat() if moment.time() == time() else moment.isoformat()


def _shown(column: Column, row: int) -> float | str | None:
    value = column.values[row]
    if column.is_coded:
        return None if value < 0 else column.levels[int(value)][:PREVIEW_CHARACTERS]
    if value != value:
        return None
    return date_label(float(value)) if column.type == "date" else float(value)
