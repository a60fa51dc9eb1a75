from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from biasvar.core.errors import NotFoundError
from biasvar.core.resources import DatasetInfo
from biasvar.core.table import Column, Table
from biasvar.store import datasets
from biasvar.store.datasets import load_table, save_dataset
from biasvar.store.editing import delete_dataset
from biasvar.store.tables import dataset_chunks
from tests.servers import wait_until

TABLE = Table((Column("x", "number", np.arange(1000.0)),))


def save(database, table):
    info = DatasetInfo(id=table.digest, rows=table.rows, columns=[], preview=[], notes=[])
    save_dataset(database, table, info)
    return info.id


def chunks(database):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(dataset_chunks))


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 30))

    def values(element, dtype):
        return np.array(draw(st.lists(element, min_size=rows, max_size=rows)), dtype)

    levels = tuple(sorted(draw(st.sets(st.text(), min_size=1, max_size=4))))
    names = draw(st.lists(st.text(), min_size=3, max_size=3, unique=True))
    columns = (
        Column(names[0], "number", values(st.floats(allow_infinity=False), float)),
        Column(names[1], "category", values(st.integers(-1, len(levels) - 1), np.int32), levels),
        Column(names[2], "date", values(st.integers(0, 20_000), float)),
    )
    return Table(columns, tuple(draw(st.lists(st.text(), max_size=2))))


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(tables(), st.integers(50, 500))
def test_a_table_comes_back_as_it_went_in_wherever_chunks_end(database, monkeypatch, table, size):
    monkeypatch.setattr(datasets, "_CHUNK_BYTES", size)
    datasets.forget_tables()
    loaded = load_table(database, save(database, table))
    delete_dataset(database, table.digest)
    assert (loaded.digest, loaded.notes) == (table.digest, table.notes)


@pytest.mark.parametrize(
    ("last", "cell_bytes"),
    [(127, 1), (128, 2), (2**15, 4), (np.nan, 4), (-0.0, 4), (2**24 + 1, 8), (0.1, 8), (1e300, 8)],
)
def test_a_column_takes_the_fewest_bytes_that_keep_its_last_value(database, last, cell_bytes):
    values = np.append(np.ones(999), last)
    loaded = load_table(database, save(database, Table((Column("x", "number", values),))))
    assert loaded.columns[0].values.tobytes() == values.tobytes()
    with database.read() as connection:
        assert len(connection.scalar(select(dataset_chunks.c.data))) // 1000 == cell_bytes


def test_a_large_table_reaches_sqlites_main_file_with_no_further_write(sqlite_database):
    table = Table((Column("x", "number", np.random.default_rng(0).random(2_200_000)),))
    assert load_table(sqlite_database, save(sqlite_database, table)).digest == table.digest
    file = Path(sqlite_database.url.database)
    wait_until(lambda: file.stat().st_size > 8 * table.rows, "the checkpoint")
    with sqlite_database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() > 0


def test_the_same_table_is_stored_once(database):
    assert save(database, TABLE) == save(database, TABLE)
    assert chunks(database) == 1


def test_a_table_is_read_once_and_is_gone_when_deleted(database):
    dataset_id = save(database, TABLE)
    assert load_table(database, dataset_id) is load_table(database, dataset_id)
    delete_dataset(database, dataset_id)
    with pytest.raises(NotFoundError, match=dataset_id):
        load_table(database, dataset_id)


def test_a_bundled_table_needs_no_upload(sqlite_database):
    assert load_table(sqlite_database, "sklearn:diabetes").rows == 442
