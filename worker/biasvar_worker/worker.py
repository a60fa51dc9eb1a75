"""Runs a Celery worker on the main thread, until SIGINT or SIGTERM."""

import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import billiard.util
from billiard import semaphore_tracker
from celery.exceptions import WorkerTerminate
from celery.worker.consumer import Consumer

from biasvar.store.broker import Broker
from biasvar.store.database import Database, UnavailableError
from biasvar.store.leases import resign
from biasvar_worker.supervisor import Supervisor, kill

_CONFIGURATION = {
    "include": ["biasvar_worker.process"],
    # Leases bring lost work back. Late acknowledgements would add nothing, and stall on a failure.
    "task_acks_late": False,
    "worker_enable_prefetch_count_reduction": False,
    "worker_enable_remote_control": False,
    "worker_pool_start_method": "spawn",
    "worker_proc_alive_timeout": 120,
    "worker_lost_wait": 1,
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

log = logging.getLogger(__name__)


class _EagerConsumer(Consumer):  # type: ignore[misc]
    """Tries a lost broker every two seconds, where Celery would slow down to every thirty."""

    def ensure_connected(self, connection: Any) -> Any:
        def warn(error: Exception, interval: float) -> None:
            log.warning("the broker is unavailable", extra={"error": type(error).__name__})

        return connection.ensure_connection(warn, interval_start=1, interval_max=2)


def _outlive_semaphore_tracker() -> None:
    """billiard has a helper process that tidies up semaphores. If something kills it, the next
    pool process cannot start, and the whole worker ends. A leaked semaphore is the lesser harm."""

    def send(tell: Callable[[str], None], semaphore: str) -> None:
        with suppress(BrokenPipeError):
            tell(semaphore)

    semaphore_tracker.register = partial(send, semaphore_tracker.register)
    semaphore_tracker.unregister = partial(send, semaphore_tracker.unregister)


def run_worker(database: Database, broker: Broker, concurrency: int | None) -> int:
    """Work with `concurrency` processes, or one for each core. Returns the exit status."""
    _outlive_semaphore_tracker()
    worker = f"{socket.gethostname()}-{secrets.token_hex(4)}"
    broker.celery.conf.update(
        _CONFIGURATION,
        biasvar_settings=database.settings,
        biasvar_worker=worker,
        biasvar_parent=os.getpid(),
    )
    controller = broker.celery.WorkController(
        hostname=f"biasvar@{worker}",
        concurrency=concurrency or "auto",
        consumer_cls=_EagerConsumer,
        optimization="fair",
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    # When a pool process dies billiard says how, and Celery's traceback would add nothing.
    billiard.util.get_logger().propagate = True
    logging.getLogger("celery.worker.request").setLevel(logging.CRITICAL)

    def pids() -> list[int]:
        return list(controller.pool.info["processes"]) if controller.pool.active else []

    stopping = threading.Event()

    def stop(*_: object) -> None:
        """Stop at once: a shard that is cut short goes back to the queue."""
        if stopping.is_set():
            return
        stopping.set()
        billiard.util.get_logger().disabled = True
        for pid in pids():
            kill(pid)
        raise WorkerTerminate

    supervisor = threading.Thread(
        target=Supervisor(database, broker, worker, pids).run, args=(stopping,), daemon=True
    )
    supervisor.start()
    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    log.info("worker started", extra={"worker": worker, "processes": controller.concurrency})
    controller.start()
    was_asked = stopping.is_set()
    stopping.set()
    supervisor.join(timeout=2)
    with suppress(UnavailableError):  # the leases then run out by themselves
        resign(database, worker)
    log.info("worker stopped", extra={"worker": worker})
    return 0 if was_asked else 1
