"""Sources whose columns have types already: Parquet files and pandas data frames."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from biasvar.core.errors import DataError
from biasvar.core.limits import Limits
from biasvar.core.reading.dates import MICROSECONDS_A_DAY
from biasvar.core.reading.raw import (
    EXACT_INTEGERS,
    Cells,
    RawColumn,
    RawTable,
    as_text,
    check_nesting,
    check_shape,
    check_unpacked,
    mark_of,
    shown,
)
from biasvar.core.table import Column, Table

if TYPE_CHECKING:
    import pandas

_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read_parquet(data: bytes, limits: Limits) -> RawTable:
    """Read a Parquet file, without the unnamed index that pandas may have stored in it."""
    metadata = parquet.read_metadata(pa.BufferReader(data))
    _check_size(metadata, limits)
    # As dictionaries, so that a long text on many rows is measured before it is copied to each.
    paths = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
    table = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=paths).read()
    table.validate(full=True)
    check_unpacked(sum(_text_bytes(c) for column in table.columns for c in column.chunks), limits)

    schema = metadata.schema.to_arrow_schema()
    described = (schema.pandas_metadata or {}).get("columns", [])
    declared = {c.get("field_name") for c in described if c.get("pandas_type") == "categorical"}
    columns = [
        column
        for field, cells in zip(schema, table.columns, strict=True)
        if not field.name.startswith("__index_level_")
        for column in _columns(field.name, cells, is_labels=field.name in declared)
    ]
    return RawTable(columns, _place)


def read_frame(frame: "pandas.DataFrame") -> RawTable:
    """The columns of a data frame, without its index."""
    columns: list[RawColumn] = []
    for label, series in frame.items():
        name = " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
        if series.dtype.kind == "c":
            raise DataError(f"column {shown(name)} holds complex numbers; give real ones")
        is_labels = series.dtype == "category"
        if str(series.dtype).startswith("period"):
            series = series.dt.to_timestamp()
        try:
            cells = pa.chunked_array(pa.array(series, from_pandas=True))
            stored = cells.type.value_type if is_labels else cells.type
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            stored = None
        if stored is None or isinstance(stored, pa.BaseExtensionType):
            # Mixed objects, intervals and the like are read as they print.
            values = series.astype(object).where(series.notna(), None).tolist()
            columns.append(RawColumn(name, as_text(values), mark_of(values), is_labels))
        else:
            columns += _columns(name, cells, is_labels=is_labels)
    return RawTable(columns, _place)


def as_frame(table: Table) -> "pandas.DataFrame":
    import pandas

    def series(column: Column) -> object:
        if column.is_coded:
            return pandas.Categorical.from_codes(column.values, list(column.levels))
        if column.type == "date":
            return np.round(column.values * MICROSECONDS_A_DAY).astype("datetime64[us]")
        return column.values

    return pandas.DataFrame({column.name: series(column) for column in table.columns})


def _place(row: int) -> str:
    return f"row {row + 1}"


def _columns(name: str, cells: Cells, *, is_labels: bool) -> Iterator[RawColumn]:
    """A column as doubles, dates or text. A struct gives a column for each of its fields."""
    if types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if types.is_struct(kind):
        for field, inner in zip(kind, cells.flatten(), strict=True):
            yield from _columns(f"{name}.{field.name}", inner, is_labels=False)
    elif types.is_nested(kind) or types.is_time(kind) or isinstance(kind, pa.BaseExtensionType):
        yield RawColumn(name, as_text(cells.to_pylist()), is_labels=True)
    elif types.is_duration(kind):
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        yield RawColumn(name, pc.divide(ticks, _TICKS_A_SECOND[kind.unit]))
    elif not is_labels and (types.is_timestamp(kind) or types.is_date(kind)):
        yield RawColumn(name, cells)
    elif not is_labels and _fits_doubles(cells):
        yield RawColumn(name, cells.cast(pa.float64()))
    else:
        # By way of text, a float32 or a decimal becomes the double that its CSV file would give.
        has_point = types.is_floating(kind) or types.is_decimal(kind)
        yield RawColumn(name, _text(name, cells), "point" if has_point else None, is_labels)


def _fits_doubles(cells: Cells) -> bool:
    if not types.is_integer(cells.type):
        return bool(types.is_float64(cells.type))
    return all(abs(end or 0) <= EXACT_INTEGERS for end in pc.min_max(cells).as_py().values())


def _text(name: str, cells: Cells) -> Cells:
    try:
        return cells.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DataError(
            f"column {shown(name)} holds {cells.type} values that are not text; remove it"
        ) from error


def _check_size(metadata: Any, limits: Limits) -> None:
    check_shape(metadata.num_rows, metadata.num_columns, limits)
    for position in range(metadata.num_columns):
        column = metadata.schema.column(position)
        check_nesting(column.path.count(".") - column.name.count(".") + 1, limits)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    check_unpacked(sum(chunk.total_uncompressed_size for chunk in chunks), limits)
    check_unpacked(8 * sum(chunk.num_values for chunk in chunks), limits)


def _text_bytes(cells: Cells) -> int:
    """The bytes that the dictionaries in an array stand for."""
    if types.is_struct(cells.type):
        return sum(map(_text_bytes, cells.flatten()))
    if types.is_nested(cells.type):
        return _text_bytes(cells.values)
    if not types.is_dictionary(cells.type):
        return 0
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
