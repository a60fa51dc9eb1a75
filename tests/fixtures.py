"""Fixtures for databases and servers. One whose program is not installed skips its tests."""

from contextlib import closing
from itertools import count

import pytest
from sqlalchemy import delete

from biasvar.core.estimators import registry
from biasvar.settings import Settings
from biasvar.store.broker import Broker
from biasvar.store.database import Database
from biasvar.store.schema import migrate
from biasvar.store.tables import metadata
from tests.scripted import Script, install_plugin
from tests.servers import Command, MissingProgramError, PostgreSQL, Redis


def running(start):
    """The body of a fixture for whatever `start()` returns."""
    try:
        server = start()
    except MissingProgramError as error:
        pytest.skip(str(error))
    with closing(server):
        yield server


def _migrated(settings):
    database = Database(settings)
    migrate(database)
    return database


@pytest.fixture
def redis_server():
    yield from running(Redis)


@pytest.fixture(scope="session")
def postgresql():
    yield from running(PostgreSQL)


@pytest.fixture(scope="session")
def migrated_postgresql_url(postgresql):
    url = postgresql.new_database()
    _migrated(Settings(database_url=url)).close()
    return url


@pytest.fixture
def sqlite_database(tmp_path):
    with closing(_migrated(Settings(data_dir=tmp_path / "data"))) as database:
        yield database


@pytest.fixture
def postgresql_database(migrated_postgresql_url):
    with closing(Database(Settings(database_url=migrated_postgresql_url))) as database:
        with database.write() as connection:
            for table in reversed(metadata.sorted_tables):
                connection.execute(delete(table))
        yield database


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """An empty database with the current schema, of each kind."""
    return request.getfixturevalue(f"{request.param}_database")


@pytest.fixture(scope="session")
def broker():
    """A broker that no worker listens to. `tests.working.drain` does the work."""
    return Broker(Settings())


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Makes a `Script`, with its estimator installed in this process for the one test."""
    install_plugin(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_entry_points", registry._entry_points.__wrapped__)
    numbers = count()
    return lambda *args, **params: Script(tmp_path / f"script-{next(numbers)}", *args, **params)


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """A real `biasvar serve` at `.url`, which the whole session shares."""
    folder = tmp_path_factory.mktemp("served")
    with closing(Command(folder, "serve", "--port", 0, "--workers", 2)) as command:
        yield command
