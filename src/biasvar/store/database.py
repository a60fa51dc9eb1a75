"""Connections and transactions, on SQLite or PostgreSQL."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, Double, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from biasvar.core.errors import BiasvarError
from biasvar.settings import SettingError, Settings

_POSTGRESQL_OPTIONS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "tcp_user_timeout": "20000",
}


class UnavailableError(BiasvarError):
    """The database is down, full or busy. Trying again later may work."""

    code = "unavailable"


class now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, which is the one that every machine shares."""

    type = Double()
    inherit_cache = True


@compiles(now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


class Database:
    """A pool of connections. Nothing connects before the first transaction."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.url = _url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            self.url,
            json_serializer=partial(json.dumps, allow_nan=False, separators=(",", ":")),
            hide_parameters=True,  # errors get logged, and parameters hold users' data
            pool_pre_ping=not self.is_sqlite,
            pool_size=40 if self.is_sqlite else 10,
            pool_use_lifo=True,
        )
        event.listen(
            self.engine, "connect", _set_up_sqlite if self.is_sqlite else _set_up_postgresql
        )
        self._sqlite_writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction whose statements all see the same moment."""
        with self.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """A transaction that commits when the block ends.

        One that is not `durable` does not wait for the disk, and a power cut may undo it.
        """
        if self.is_sqlite:
            # SQLite waits for its own lock by sleeping, so this process's threads queue here.
            with self._sqlite_writer, self.connect() as connection, connection.begin():
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        else:
            with self.connect() as connection, connection.begin():
                if not durable:
                    connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
                yield connection

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection, for what cannot be done inside `read` or `write`."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except PoolTimeoutError:
            raise UnavailableError("the database is unavailable: no connection is free") from None
        except DBAPIError as error:
            if not (isinstance(error, OperationalError) or error.connection_invalidated):
                raise
            reason = str(error.orig).partition("\n")[0]
            raise UnavailableError(f"the database is unavailable: {reason}") from None


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SettingError(f"cannot make the data folder: {error}") from None
        return URL.create("sqlite", database=str(settings.data_dir.resolve() / "biasvar.db"))
    expected = "BIASVAR_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE"
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise SettingError(expected) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_OPTIONS, **url.query})
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise SettingError(expected)
    return url


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `read` and `write` begin transactions themselves
    connection.execute("PRAGMA busy_timeout=30000")
    connection.execute("PRAGMA foreign_keys=ON")
    # Some builds overwrite all that is deleted, which would write partial statistics twice.
    connection.execute("PRAGMA secure_delete=FAST")
    connection.execute(f"PRAGMA journal_size_limit={2**26}")


def _set_up_postgresql(connection: Any, _: object) -> None:
    # A process that freezes inside a transaction must not keep its locks from the others.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.commit()
