"""A process that holds a copy of a plan and computes its shards.

loky starts it without importing the caller's `__main__`, so notebooks and unguarded scripts work.
"""

import pickle
import signal
from functools import cache
from typing import TYPE_CHECKING

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from biasvar.core.errors import RunError

if TYPE_CHECKING:
    from biasvar.core.plan import Plan

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
# A process whose parent was killed leaves after this long.
_IDLE_SECONDS = 30

_pickled_plan = b""


class PlanProcess:
    def __init__(self, pickled_plan: bytes) -> None:
        self._executor = ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=_receive, initargs=[pickled_plan], env=_ONE_THREAD
        )
        self._loading = self._executor.submit(_load)

    @property
    def is_ready(self) -> bool:
        """Whether it has the plan. If the plan cannot be unpickled there, it never is ready."""
        return bool(self._loading.done() and self._loading.exception() is None)

    def compute(self, index: int) -> bytes:
        try:
            partial: bytes = self._executor.submit(_compute, index).result()
        except BrokenProcessPool:
            raise RunError(
                "a process died during a fit: it crashed, or ran out of memory"
            ) from None
        return partial

    def kill(self) -> None:
        self._executor.shutdown(kill_workers=True)


def _receive(pickled_plan: bytes) -> None:
    global _pickled_plan
    _pickled_plan = pickled_plan
    # Ctrl-C reaches the whole process group, and the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@cache
def _plan() -> "Plan":
    plan: Plan = pickle.loads(_pickled_plan)
    return plan


def _load() -> None:
    _plan()


def _compute(index: int) -> bytes:
    from biasvar.core.compute import compute_shard

    return compute_shard(_plan(), index)
