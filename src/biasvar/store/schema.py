"""Brings a database to this version's schema, and refuses one that has another."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from biasvar.core.errors import BiasvarError
from biasvar.settings import SettingError, Settings
from biasvar.store.database import Database

# The newest migration. Revisions are numbered, so that a newer one is known for what it is.
REVISION = "0001"

_MIGRATION_LOCK = int.from_bytes(b"biasvar")


class SchemaError(BiasvarError):
    """A database whose schema is older or newer than this version's."""

    code = "wrong_schema"


def open_database(settings: Settings) -> Database:
    """The configured database. With no broker it is this program's alone, and is migrated."""
    database = Database(settings)
    if settings.broker_url is None:
        migrate(database)
    else:
        check_schema(database)
    return database


def check_schema(database: Database) -> None:
    with database.read() as connection:
        found = _revision(connection)
    if found != REVISION:
        state = f"has schema {found}" if found else "has no tables yet"
        raise SchemaError(f"the database {state}; run `biasvar migrate`")


def migrate(database: Database) -> None:
    """Apply the migrations that are missing, all or none. Callers may overlap."""
    with _alone(database) as connection:
        if _revision(connection) == REVISION:
            return
        from alembic import command, config  # slow to import, and rarely needed

        options = config.Config(attributes={"connection": connection})
        options.set_main_option("script_location", "biasvar_migrations:.")
        command.upgrade(options, REVISION)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found and found > REVISION:
        raise SchemaError(
            f"the database has schema {found}, and this version of biasvar knows only up to"
            f" {REVISION}; upgrade biasvar"
        )
    return found


@contextmanager
def _alone(database: Database) -> Iterator[Connection]:
    """A transaction that no other migration runs beside."""
    if not database.is_sqlite:
        with database.write() as connection:
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield connection
        return
    # SQLite switches to WAL only outside a transaction, and without waiting for its own lock.
    with _locked(Path(str(database.url.database)).parent):
        with database.connect() as connection:
            # Larger pages store datasets faster. This affects only a new file.
            connection.exec_driver_sql("PRAGMA page_size=16384")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with database.write() as connection:
            yield connection


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise SettingError(f"cannot open the database's folder: {error}") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
