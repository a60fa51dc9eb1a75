"""Stores tables in chunks, under the hash of their contents.

Format 1 is a run of NumPy `.npy` arrays, cut into chunks of up to about 4 MiB. The first array is
JSON as bytes, with the notes and each column's name, type and levels. One array a column follows,
in the smallest type that holds its values exactly.
"""

import io
import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from numpy.lib.format import header_data_from_array_1_0, read_array, write_array_header_1_0
from sqlalchemy import Connection, insert, select

from biasvar.core.arrays import Array
from biasvar.core.errors import NotFoundError
from biasvar.core.examples import example_table
from biasvar.core.limits import MIB
from biasvar.core.resources import DatasetInfo
from biasvar.core.spec import ColumnType
from biasvar.core.table import Column, Table
from biasvar.store.database import Database, UnavailableError, upsert
from biasvar.store.tables import dataset_chunks, datasets

FORMAT = 1
_CHUNK_BYTES = 4 * MIB
_LARGE_BYTES = 16 * MIB


def save_dataset(database: Database, table: Table, info: DatasetInfo) -> None:
    """Store `table` as `info.id`, unless it is there already."""
    arrays = [_header(table), *(_narrowed(column.values) for column in table.columns)]
    values = {
        "id": info.id,
        "format": FORMAT,
        "info": info.model_dump(mode="json"),
        "created_at": datetime.now(UTC),
    }
    with database.write() as connection:
        add = upsert(connection, datasets).on_conflict_do_nothing().returning(datasets.c.id)
        if connection.scalar(add, values) is None:
            return
        for position, data in enumerate(_chunks(arrays)):
            connection.execute(
                insert(dataset_chunks), {"dataset": info.id, "position": position, "data": data}
            )
        if database.is_sqlite and sum(array.nbytes for array in arrays) > _LARGE_BYTES:
            _commit_without_checkpoint(connection)
            threading.Thread(target=_checkpoint, args=(database,)).start()


def load_table(database: Database, dataset_id: str) -> Table:
    """A stored or a bundled table. The last two that were loaded stay in memory."""
    if (bundled := example_table(dataset_id)) is not None:
        return bundled
    with database.read() as connection:
        _require(connection, dataset_id)
    return _read_table(database, dataset_id)


def keep_dataset(connection: Connection, dataset_id: str) -> None:
    """Keep a dataset from being deleted until this transaction ends."""
    if example_table(dataset_id) is None:
        _require(connection, dataset_id, lock=True)


def forget_tables() -> None:
    """Free the memory of the tables that were loaded last."""
    _read_table.cache_clear()


def _require(connection: Connection, dataset_id: str, *, lock: bool = False) -> None:
    query = select(datasets.c.id).where(datasets.c.id == dataset_id)
    if connection.scalar(query.with_for_update(read=True) if lock else query) is None:
        raise NotFoundError(f"no dataset has the id {dataset_id[:100]!r}")


def _commit_without_checkpoint(connection: Connection) -> None:
    """A table is safe once it is in SQLite's log, so nobody need wait for the second copy."""
    pages = connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar()
    connection.exec_driver_sql("PRAGMA wal_autocheckpoint=0")
    try:
        connection.exec_driver_sql("COMMIT")
    finally:
        connection.exec_driver_sql(f"PRAGMA wal_autocheckpoint={pages}")


def _checkpoint(database: Database) -> None:
    # If this fails, the next commit tries again.
    with suppress(UnavailableError), database.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")


def _header(table: Table) -> Array:
    header = {
        "notes": table.notes,
        "columns": [[column.name, column.type, column.levels] for column in table.columns],
    }
    return np.frombuffer(json.dumps(header).encode(), np.uint8)


def _narrowed(values: Array) -> Array:
    """The values in fewer bytes, if that keeps every bit, as it does for codes, counts and days."""
    bits = f"u{values.itemsize}"
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.int8, np.int16, np.float32):
            # The first few values rule most types out.
            for part in (values[:100], values):
                narrow = part.astype(dtype)
                if (narrow.astype(part.dtype).view(bits) != part.view(bits)).any():
                    break
            else:
                return narrow
    return values


def _chunks(arrays: list[Array]) -> Iterator[memoryview]:
    """The arrays as `.npy`. Short ones are gathered, and long ones go out with no copy."""
    gathered = io.BytesIO()
    for array in arrays:
        write_array_header_1_0(gathered, header_data_from_array_1_0(array))
        data = np.ascontiguousarray(array).data.cast("B")
        if gathered.tell() + len(data) <= _CHUNK_BYTES:
            gathered.write(data)
            continue
        yield gathered.getbuffer()
        gathered = io.BytesIO()
        for start in range(0, len(data), _CHUNK_BYTES):
            yield data[start : start + _CHUNK_BYTES]
    if gathered.tell():
        yield gathered.getbuffer()


@lru_cache(maxsize=2)
def _read_table(database: Database, dataset_id: str) -> Table:
    with database.read() as connection:
        _require(connection, dataset_id)
        stream = _ChunkStream(connection, dataset_id)
        header = json.loads(read_array(stream).tobytes())
        columns = tuple(_read_column(stream, *column) for column in header["columns"])
    return Table(columns, tuple(header["notes"]))


def _read_column(stream: "_ChunkStream", name: str, kind: ColumnType, levels: list[str]) -> Column:
    column = Column(name, kind, read_array(stream), tuple(levels))
    dtype = np.int32 if column.is_coded else np.float64
    return replace(column, values=column.values.astype(dtype, copy=False))


class _ChunkStream:
    """A dataset's bytes as a file, with one chunk in memory at a time."""

    def __init__(self, connection: Connection, dataset_id: str) -> None:
        self._connection = connection
        self._query = select(dataset_chunks.c.data).where(dataset_chunks.c.dataset == dataset_id)
        self._position = 0
        self._chunk = io.BytesIO()

    def read(self, size: int = _CHUNK_BYTES, /) -> bytes:
        if data := self._chunk.read(size):
            return data
        query = self._query.where(dataset_chunks.c.position == self._position)
        self._chunk = io.BytesIO(self._connection.scalar(query) or b"")
        self._position += 1
        return self._chunk.read(size)
