"""Sets up a pool process, and gives Celery the one task that it runs."""

import logging
import os
import resource
import sys
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

from celery import current_app, shared_task, signals

from biasvar.core.limits import GIB
from biasvar.logs import set_up_logging
from biasvar.settings import Settings
from biasvar.store.broker import NUDGE_TASK

if TYPE_CHECKING:
    from biasvar_worker.runner import Runner

# Room for the interpreter and its libraries, beyond the memory that a job may take.
_OWN_MEMORY = GIB

log = logging.getLogger(__name__)


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone if this signal has a receiver."""


@signals.worker_process_init.connect  # type: ignore[untyped-decorator]
def _start(**_: Any) -> None:
    if _is_orphan():  # the parent died before this process could be tied to it
        os._exit(1)
    settings: Settings = current_app.conf.biasvar_settings
    set_up_logging(settings.log_level)
    warnings.simplefilter("ignore")  # a library's warning may quote users' data
    if sys.platform == "linux":
        _limit_memory(settings.limits.memory_bytes + _OWN_MEMORY)
    _runner()


@shared_task(name=NUDGE_TASK)  # type: ignore[untyped-decorator]
def work() -> None:
    try:
        # Linux kills this process along with its parent. Elsewhere it has to notice.
        while not _is_orphan() and _runner().run_next():
            pass
    except Exception:
        # It may still hold a claim, which is taken back only from a process that is gone.
        log.exception("a pool process failed")
        os._exit(1)


def _is_orphan() -> bool:
    return bool(os.getppid() != current_app.conf.biasvar_parent)


@cache
def _runner() -> "Runner":
    # Imported here, since the worker's main process loads this module too and computes nothing.
    from biasvar.store.database import Database
    from biasvar.store.queue import Holder
    from biasvar_worker.runner import Runner

    conf = current_app.conf
    return Runner(Database(conf.biasvar_settings), Holder(conf.biasvar_worker, os.getpid()))


def _limit_memory(size: int) -> None:
    """Make too large an allocation a `MemoryError` here, before the system kills some process."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or size < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (size, hard))
