"""Collects the warnings of a fit, so that they are counted instead of printed."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_lock = threading.Lock()
_listeners: dict[int, list[type[Warning]]] = {}
_filters = ExitStack()


def _hear(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
    _listeners.get(threading.get_ident(), []).append(category)


@contextmanager
def collected_warnings() -> Iterator[list[type[Warning]]]:
    """The categories of the warnings that this thread raises inside the block.

    `catch_warnings` changes the whole process, so the first thread in enters it and the last
    one out leaves it.
    """
    thread = threading.get_ident()
    with _lock:
        if not _listeners:
            _filters.enter_context(warnings.catch_warnings(action="always"))
            warnings.showwarning = _hear
        _listeners[thread] = []
    try:
        yield _listeners[thread]
    finally:
        with _lock:
            del _listeners[thread]
            if not _listeners:
                _filters.close()
