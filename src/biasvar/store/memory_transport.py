"""kombu's in-memory transport, driven by the worker's event loop.

The stock transport is polled, and makes Celery use a pool whose processes share one lock, so
that killing an idle one hangs the rest. With this one, the worker inside `biasvar serve` runs the
same loop and the same pool as a worker on Redis.
"""

from contextlib import suppress
from queue import Empty
from typing import Any, ClassVar

from kombu.transport import memory


class Channel(memory.Channel):  # type: ignore[misc]
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)
        if Transport.loop is not None:
            Transport.loop.call_soon(lambda: None)  # wakes the loop, from any thread


class Transport(memory.Transport):  # type: ignore[misc]
    Channel = Channel
    implements = memory.Transport.implements.extend(asynchronous=True)
    loop: ClassVar[Any] = None

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        Transport.loop = loop
        loop.on_tick.add(self._deliver_waiting)

    def _deliver_waiting(self) -> None:
        with suppress(Empty):
            while True:
                self.cycle.get(self._deliver)
                # The pool hands a task on in a callback of its own. Those are a set, so it may have
                # had its turn in this tick, and the task would wait for the loop's next timer.
                for callback in Transport.loop.on_tick - {self._deliver_waiting}:
                    callback()
