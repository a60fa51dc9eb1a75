import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import insert, select, update

from biasvar.settings import SettingError, Settings
from biasvar.store.database import Database, UnavailableError, now
from biasvar.store.tables import counters
from tests.servers import free_port

TOTAL = select(counters.c.total)


def test_updates_that_read_and_then_write_lose_nothing(database):
    with database.write() as connection:
        connection.execute(insert(counters).values(name="n", total=0))

    def add_twenty(_):
        with closing(Database(database.settings)) as own:
            for _ in range(20):
                with own.write(durable=False) as connection:
                    total = connection.scalar(TOTAL.with_for_update())
                    connection.execute(update(counters).values(total=total + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_twenty, range(4)))
    with database.read() as connection:
        assert connection.scalar(TOTAL) == 80


def test_a_read_sees_one_moment(database):
    with database.read() as reading:
        before = reading.scalar(TOTAL)
        with database.write() as writing:
            writing.execute(insert(counters).values(name="n", total=1))
        assert reading.scalar(TOTAL) is before is None


def test_a_write_that_raises_leaves_nothing(database):
    def write_and_raise():
        with database.write() as connection:
            connection.execute(insert(counters).values(name="n", total=1))
            raise KeyError

    with pytest.raises(KeyError):
        write_and_raise()
    with database.read() as connection:
        assert connection.scalar(TOTAL) is None


def test_the_databases_clock_counts_seconds_since_1970(database):
    before = time.time()
    with database.read() as connection:
        assert before - 0.01 <= connection.scalar(select(now())) <= time.time() + 0.01


def test_a_database_that_is_down_is_named_without_its_password():
    url = f"postgresql://user:secret@127.0.0.1:{free_port()}/name"
    with pytest.raises(UnavailableError) as raised, Database(Settings(database_url=url)).read():
        pass
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("url", ["secret", "mysql://u:secret@localhost/db", "sqlite://"])
def test_a_url_that_cannot_serve_is_refused_and_not_repeated(url):
    with pytest.raises(SettingError, match="BIASVAR_DATABASE_URL") as raised:
        Database(Settings(database_url=url))
    assert "secret" not in str(raised.value)
