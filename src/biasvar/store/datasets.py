"""Stores tables in chunks, under the hash of their contents.

Format 1 is a run of NumPy `.npy` arrays, cut into chunks wherever 4 MiB end. The first array is
JSON as bytes, with the notes and each column's name, type and levels. One array a column follows.
"""

import io
import json
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from numpy.lib.format import read_array, write_array
from sqlalchemy import Connection, insert, select

from biasvar.core.errors import NotFoundError
from biasvar.core.examples import example_table
from biasvar.core.limits import MIB
from biasvar.core.resources import DatasetInfo
from biasvar.core.table import Column, Table
from biasvar.store.database import Database, upsert
from biasvar.store.tables import dataset_chunks, datasets

FORMAT = 1
_CHUNK_BYTES = 4 * MIB


def save_dataset(database: Database, table: Table, info: DatasetInfo) -> None:
    """Store `table` as `info.id`, unless it is there already."""
    encoded = _encode(table)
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
        for position, start in enumerate(range(0, len(encoded), _CHUNK_BYTES)):
            data = encoded[start : start + _CHUNK_BYTES]
            connection.execute(
                insert(dataset_chunks), {"dataset": info.id, "position": position, "data": data}
            )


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


def _encode(table: Table) -> memoryview:
    header = {
        "notes": table.notes,
        "columns": [[column.name, column.type, column.levels] for column in table.columns],
    }
    stream = io.BytesIO()
    write_array(stream, np.frombuffer(json.dumps(header).encode(), np.uint8))
    for column in table.columns:
        write_array(stream, column.values, allow_pickle=False)
    return stream.getbuffer()


@lru_cache(maxsize=2)
def _read_table(database: Database, dataset_id: str) -> Table:
    with database.read() as connection:
        _require(connection, dataset_id)
        stream = _ChunkStream(connection, dataset_id)
        header = json.loads(read_array(stream).tobytes())
        columns = tuple(
            Column(name, column_type, read_array(stream), tuple(levels))
            for name, column_type, levels in header["columns"]
        )
    return Table(columns, tuple(header["notes"]))


class _ChunkStream:
    """A dataset's bytes as a file, with one chunk in memory at a time."""

    def __init__(self, connection: Connection, dataset_id: str) -> None:
        self._connection = connection
        self._query = select(dataset_chunks.c.data).where(dataset_chunks.c.dataset == dataset_id)
        self._position = 0
        self._chunk = io.BytesIO()

    def read(self, size: int, /) -> bytes:
        if data := self._chunk.read(size):
            return data
        query = self._query.where(dataset_chunks.c.position == self._position)
        self._chunk = io.BytesIO(self._connection.scalar(query) or b"")
        self._position += 1
        return self._chunk.read(size)
