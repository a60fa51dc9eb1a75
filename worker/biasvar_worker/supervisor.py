"""Looks after a worker's pool from its main process: heartbeats, kills, sweeps and nudges.

None of this runs in the pool processes, because a fit in native code may hold the interpreter's
lock for minutes.
"""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from biasvar.store.activity import count_shards
from biasvar.store.broker import Broker
from biasvar.store.database import Database, UnavailableError
from biasvar.store.leases import Lease, end_lease, heartbeat, leases_of, sweep

_PERIOD_SECONDS = 0.5
# How long a process has to notice by itself that its shard is not wanted. Killing it is slower,
# since its successor must import everything again.
_GRACE_SECONDS = 1.0

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self, database: Database, broker: Broker, worker: str, pids: Callable[[], Collection[int]]
    ) -> None:
        self._database = database
        self._broker = broker
        self._worker = worker
        self._pids = pids
        self._heartbeat_due = self._sweep_due = 0.0
        self._unwanted_since: dict[Lease, float] = {}

    def run(self, stop: threading.Event) -> None:
        while not self._pids() and not stop.wait(0.01):  # the pool is starting
            pass
        while not stop.is_set():
            try:
                self._look()
            except UnavailableError as error:
                log.warning(str(error))
                # Nobody can renew a lease now, so afterwards the others get time to.
                self._sweep_due = time.monotonic() + self._database.settings.lease_seconds / 3
                stop.wait(_PERIOD_SECONDS)
            except Exception:
                log.exception("the supervisor failed, and will try again")
            stop.wait(_PERIOD_SECONDS)

    def _look(self) -> None:
        database = self._database
        if time.monotonic() >= self._heartbeat_due:
            heartbeat(database, self._worker, self._pids())
            self._heartbeat_due = time.monotonic() + database.settings.lease_seconds / 5
        with database.read() as connection:
            held = leases_of(connection, self._worker)
        pids = self._pids()  # asked second, so that a new process is not taken for a dead one
        self._unwanted_since = {
            lease: self._unwanted_since.get(lease, time.monotonic())
            for lease in held
            if not lease.is_wanted
        }
        for lease in held:
            self._check(lease, is_alive=lease.pid in pids)
        if time.monotonic() >= self._sweep_due:
            sweep(database)
        if (idle := len(pids) - len(held)) > 0:
            with database.read() as connection:
                queued = count_shards(connection, "queued", at_most=idle)
            if queued:
                self._broker.nudge(queued)

    def _check(self, lease: Lease, *, is_alive: bool) -> None:
        limits = self._database.settings.limits
        failure = None
        if is_alive and lease.is_wanted:
            if lease.seconds <= limits.shard_seconds:
                return
            failure = (
                f"a shard ran for longer than {limits.describe('shard_seconds')} seconds;"
                " try fewer rows or a cheaper model"
            )
        elif is_alive and time.monotonic() - self._unwanted_since[lease] < _GRACE_SECONDS:
            return
        if is_alive:
            kill(lease.pid)
            log.info("process killed", extra={"child": lease.pid, "over_time": bool(failure)})
        end_lease(self._database, self._worker, lease, failure)


def kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
