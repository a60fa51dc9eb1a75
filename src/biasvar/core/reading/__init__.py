"""Files and data frames to tables. The libraries that parse load when something is first read."""

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from biasvar.core.errors import DataError
from biasvar.core.limits import Limits
from biasvar.core.reading.description import date_label, describe
from biasvar.core.reading.options import ReadOptions
from biasvar.core.spec import ColumnType
from biasvar.core.table import Column, Table

if TYPE_CHECKING:
    import pandas

__all__ = ["ReadOptions", "describe", "read_table", "retype", "table_from_frame"]


def read_table(
    source: bytes | Path, options: ReadOptions | None = None, limits: Limits | None = None
) -> Table:
    """Read a comma-separated or Parquet file."""
    import pandas as pd

    try:
        data = source.read_bytes() if isinstance(source, Path) else source
        if data.startswith(b"PAR1"):
            return table_from_frame(pd.read_parquet(BytesIO(data)))
        return table_from_frame(pd.read_csv(BytesIO(data), float_precision="round_trip"))
    except (OSError, ValueError) as error:
        raise DataError(f"the file cannot be read: {error}") from error


def table_from_frame(frame: "pandas.DataFrame") -> Table:
    """The table that a data frame holds."""
    if frame.empty:
        raise DataError("the table has no rows")
    columns = []
    for name, series in frame.items():
        if series.dtype.kind in "iuf":
            columns.append(Column(str(name), "number", series.to_numpy(float, na_value=np.nan)))
        else:
            codes, levels = series.astype("string").factorize(sort=True)
            kind: ColumnType = "text" if len(levels) == len(series) else "category"
            columns.append(Column(str(name), kind, codes.astype(np.int32), tuple(levels)))
    return Table(tuple(columns))


def retype(column: Column, to: ColumnType) -> Column:
    """The column with another type."""
    if to == column.type:
        return column
    if to in ("category", "text"):
        if column.is_coded:
            return Column(column.name, to, column.values, column.levels)
        label = date_label if column.type == "date" else "{:.15g}".format
        labels = np.array([label(value) for value in column.values[~column.missing]])
        codes = np.full(len(column.values), -1, np.int32)
        levels, codes[~column.missing] = np.unique(labels, return_inverse=True)
        return Column(column.name, to, codes, tuple(levels.tolist()))
    raise DataError(f"column {column.name!r} is a {column.type} and cannot be a {to}")
