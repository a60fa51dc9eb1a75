"""Holds a request until its experiment is final, for `Prefer: wait`."""

import threading
import time
from collections.abc import Callable

from biasvar.core.resources import FINAL, ExperimentInfo
from biasvar.store.database import Database
from biasvar.store.experiment_queries import get_experiment
from biasvar.store.waiting import Watcher

MOST_WAITERS = 48

_DISCONNECT_CHECK_SECONDS = 1.0


class WaitingRoom:
    """Has fewer seats than the server has threads, so that waiting never shuts others out."""

    def __init__(self, database: Database, seats: int = MOST_WAITERS) -> None:
        self._database = database
        self._watcher = Watcher(database)
        self._seats = threading.Semaphore(seats)

    def wait(
        self, experiment_id: str, seconds: float, has_left: Callable[[], bool]
    ) -> ExperimentInfo:
        """The experiment once it is final or time is up, or at once if no seat is free."""
        if not seconds or not self._seats.acquire(blocking=False):
            return get_experiment(self._database, experiment_id)
        deadline = time.monotonic() + seconds
        try:
            while True:
                self._watcher.wait(experiment_id, min(seconds, _DISCONNECT_CHECK_SECONDS))
                experiment = get_experiment(self._database, experiment_id)
                seconds = deadline - time.monotonic()
                if experiment.status in FINAL or seconds <= 0 or has_left():
                    return experiment
        finally:
            self._seats.release()
