"""Files and data frames to tables.

    formats → delimited | workbook → header, body ─┐
            → records | frames ────────────────────┴→ raw → assembly → columns → Table

`columns` types each column with `numbers`, `dates` and `labels`. All of these load when something
is first read, since the API and the command line import this package at start-up.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from biasvar.core.limits import Limits
from biasvar.core.reading.description import describe
from biasvar.core.reading.options import ReadOptions
from biasvar.core.spec import ColumnType
from biasvar.core.table import Column, Table

if TYPE_CHECKING:
    import pandas

__all__ = ["ReadOptions", "describe", "read_table", "retype", "table_from_frame", "table_to_frame"]


def read_table(
    source: bytes | Path, options: ReadOptions | None = None, limits: Limits | None = None
) -> Table:
    """Read CSV, TSV, xlsx, Parquet, JSON or JSON Lines, gzipped or not, whatever its name.

    Raises DataError if the file is broken or ambiguous, and TooLargeError if it is past a limit.
    """
    from biasvar.core.reading.formats import read_file

    return read_file(source, options or ReadOptions(), limits or Limits())


def table_from_frame(frame: "pandas.DataFrame") -> Table:
    """The table in a data frame's columns, typed as its file would be. Every row is kept."""
    from biasvar.core.reading.assembly import assemble
    from biasvar.core.reading.frames import read_frame

    return assemble(read_frame(frame), ReadOptions())


def table_to_frame(table: Table) -> "pandas.DataFrame":
    """A data frame of doubles, datetimes and categoricals that reads back as the same table."""
    from biasvar.core.reading.frames import as_frame

    return as_frame(table)


def retype(column: Column, to: ColumnType) -> Column:
    """The column with another type. Raises DataError if one of its values cannot have it."""
    from biasvar.core.reading.retyping import retyped

    return retyped(column, to)
