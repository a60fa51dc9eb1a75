"""Wakes workers. A nudge carries nothing: it means "claim the best queued shard"."""

import logging
import time
from typing import Any

from celery import Celery

from biasvar.settings import SettingError, Settings

NUDGE_TASK = "biasvar.work"
_QUEUE = "biasvar"
_PAUSE_AFTER_FAILURE = 2.0

log = logging.getLogger(__name__)

_IN_PROCESS = {
    "broker_url": "memory://localhost",
    "broker_transport": "biasvar.store.memory_transport:Transport",
    "worker_prefetch_multiplier": 1,
}
_REDIS = {
    "worker_disable_prefetch": True,
    "broker_transport_options": {
        "socket_timeout": 2,
        "socket_connect_timeout": 1,
        "socket_keepalive": True,
        "max_retries": 0,
    },
}


class Broker:
    """Celery on Redis or, with no broker URL, on a queue inside this process."""

    def __init__(self, settings: Settings) -> None:
        url = settings.broker_url
        if url is not None and not url.startswith(("redis://", "rediss://", "redis+socket://")):
            raise SettingError("BIASVAR_BROKER_URL must be like redis://:PASSWORD@HOST:6379/0")
        self.celery = Celery("biasvar", set_as_current=False, fixups=[])
        self.celery.conf.update(
            _IN_PROCESS if url is None else {**_REDIS, "broker_url": url},
            accept_content=["json"],
            task_serializer="json",
            task_default_queue=_QUEUE,
            task_ignore_result=True,
            task_publish_retry=False,
        )
        self._quiet_until = 0.0

    def nudge(self, count: int) -> None:
        """See that `count` nudges are waiting.

        A failure is only logged. The work is safe in the database, and workers nudge for it.
        """
        if time.monotonic() < self._quiet_until:
            return
        try:
            with self.celery.producer_pool.acquire(block=True, timeout=1) as producer:
                for _ in range(count - _depth(producer.channel)):
                    self.celery.send_task(NUDGE_TASK, producer=producer, ignore_result=True)
        except Exception as error:  # kombu and redis each have their own tree of errors
            # Otherwise a broker that hangs would cost every submission a timeout.
            self._quiet_until = time.monotonic() + _PAUSE_AFTER_FAILURE
            log.warning("the broker is unavailable", extra={"error": type(error).__name__})

    def is_up(self) -> bool:
        try:
            with self.celery.producer_pool.acquire(block=True, timeout=1) as producer:
                _depth(producer.channel)
        except Exception:
            return False
        return True


def _depth(channel: Any) -> int:
    return int(channel.queue_declare(_QUEUE).message_count)
