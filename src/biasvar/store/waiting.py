"""Lets requests wait until an experiment is final, with one thread and one connection for all."""

import logging
import threading
import time
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, bindparam, select

from biasvar.store.database import Database
from biasvar.store.tables import experiments

_CHANNEL = "biasvar_final"
# Nobody announces a deletion, and a connection may be lost, so the watcher also looks this often.
_LONGEST_PAUSE = 1.0

_UNFINISHED = select(experiments.c.id).where(
    experiments.c.id.in_(bindparam("ids", expanding=True)), experiments.c.finished_at.is_(None)
)

log = logging.getLogger(__name__)


def announce(connection: Connection) -> None:
    """Wake the watchers when this transaction commits. On SQLite they notice by themselves."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"NOTIFY {_CHANNEL}")


def unfinished_among(database: Database, ids: list[str]) -> set[str]:
    with database.read() as connection:
        return set(connection.scalars(_UNFINISHED, {"ids": ids}))


class Watcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._changed = threading.Condition()
        self._waiters: dict[threading.Event, str] = {}
        self._is_watching = False
        self._latest_arrival = 0.0

    def wait(self, experiment_id: str, seconds: float) -> None:
        """Return once the experiment is final or gone, or else after `seconds`."""
        done = threading.Event()
        with self._changed:
            self._waiters[done] = experiment_id
            self._latest_arrival = time.monotonic()
            self._changed.notify()
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="watcher", daemon=True).start()
        try:
            # It may have ended before the watcher knew that anyone was waiting.
            if unfinished_among(self._database, [experiment_id]):
                done.wait(seconds)
        finally:
            with self._changed:
                del self._waiters[done]

    def _watch(self) -> None:
        while True:
            try:
                with self._database.connect() as connection:
                    connection.detach()  # it keeps listening, so it must not go back to the pool
                    self._follow(connection)
                    return
            except Exception:  # the driver's own errors, from a connection that was lost
                log.debug("the watcher will connect again", exc_info=True)
                time.sleep(_LONGEST_PAUSE)

    def _follow(self, connection: Connection) -> None:
        """Wake the waiters whose experiments end, until there have been none for a while."""
        is_sqlite = self._database.is_sqlite
        driver = connection.connection.dbapi_connection
        for _ in self._commits(driver) if is_sqlite else _announcements(driver):
            with self._changed:
                if not self._changed.wait_for(lambda: self._waiters, _LONGEST_PAUSE):
                    self._is_watching = False
                    return
                waiters = dict(self._waiters)
            unfinished = unfinished_among(self._database, list(waiters.values()))
            for done, experiment_id in waiters.items():
                if experiment_id not in unfinished:
                    done.set()

    def _commits(self, driver: Any) -> Iterator[None]:
        """Yields when another SQLite connection has committed. Asking takes microseconds."""
        seen = None
        while True:
            version = driver.execute("PRAGMA data_version").fetchone()
            if version != seen or not self._waiters:
                seen = version
                yield
            # Only a short wait needs to end within a millisecond.
            time.sleep(min(0.001 + (time.monotonic() - self._latest_arrival) / 200, 0.02))


def _announcements(driver: Any) -> Iterator[None]:
    driver.execute(f"LISTEN {_CHANNEL}")
    driver.commit()
    while True:
        yield
        list(driver.notifies(timeout=_LONGEST_PAUSE, stop_after=1))
