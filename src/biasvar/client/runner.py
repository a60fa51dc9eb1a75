"""Computes a plan's shards on this machine's cores, and merges them as a worker would.

Work starts at once on a thread for each core. Compiled kernels release the GIL, and threads share
the plan's prepared work. Small fits are mostly Python, though, and leave all cores but one idle.
When that has lasted a while, the idle cores start processes, and each thread but the first then
hands its shards to one. So a short job never pays for a process, and no job waits for one.
"""

import io
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Self

# A limit on threads reaches only the libraries that are loaded, and SciPy has a BLAS of its own.
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits

from biasvar.core.compute import compute_shard
from biasvar.core.errors import RunError
from biasvar.core.limits import MIB
from biasvar.core.merge import Outcome, is_precise_enough, merge
from biasvar.core.plan import Plan

if TYPE_CHECKING:
    from biasvar.client.plan_process import PlanProcess

Watch = Callable[[int, int], None]
"""Takes the units done and their total, several times a second. It may raise to end the run."""

_TICK_SECONDS = 0.1
_PATIENCE_SECONDS = 1.0
_BUSY_SHARE = 0.85


def run_plan(plan: Plan, cores: int, watch: Watch) -> Outcome:
    """The outcome of `plan`. After Ctrl-C, the partial outcome of the shards that were finished."""
    with SpooledTemporaryFile(64 * MIB) as file, threadpool_limits(1):
        partials = _Partials(file)
        try:
            with _Lanes(plan, min(cores, len(plan.shards)), watch) as lanes:
                for number in sorted({shard.round for shard in plan.shards}):
                    if number and is_precise_enough(plan, partials):
                        break
                    lanes.compute([s.index for s in plan.shards if s.round == number], partials)
        except KeyboardInterrupt:
            return merge(plan, partials, partial=True)
        except MemoryError:
            raise RunError("memory ran out; use fewer rows, grid points or cores") from None
        return merge(plan, partials)


class _Partials(Mapping[int, bytes]):
    """Partial statistics by shard, in a file, so that memory does not grow with replications."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[int, tuple[int, int]] = {}

    def add(self, index: int, statistics: bytes) -> None:
        self._places[index] = self._file.seek(0, io.SEEK_END), self._file.write(statistics)

    def __getitem__(self, index: int) -> bytes:
        start, length = self._places[index]
        self._file.seek(start)
        return self._file.read(length)

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._places))

    def __len__(self) -> int:
        return len(self._places)


class _StoppedError(Exception):
    """Ends a shard that is no longer wanted."""


class _Lanes:
    """Threads that take shards from one queue. As daemons, a long fit does not hold up an exit."""

    def __init__(self, plan: Plan, count: int, watch: Watch) -> None:
        self._plan, self._count, self._watch = plan, count, watch
        self._waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[tuple[int, bytes | BaseException]] = queue.SimpleQueue()
        self._units_done = [0] * len(plan.shards)
        self._units = sum(shard.units for shard in plan.shards)
        self._stopped = False
        self._processes: dict[int, PlanProcess] = {}
        self._may_start_processes = count > 1
        self._since = time.monotonic(), time.process_time()

    def __enter__(self) -> Self:
        for lane in range(self._count):
            threading.Thread(target=self._work, args=[lane], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped = True
        for _ in range(self._count):
            self._waiting.put(None)
        for process in self._processes.values():
            process.kill()

    def compute(self, indices: list[int], partials: _Partials) -> None:
        wanted = len(partials) + len(indices)
        for index in indices:
            self._waiting.put(index)
        while len(partials) < wanted:
            with suppress(queue.Empty):
                index, outcome = self._finished.get(timeout=_TICK_SECONDS)
                if isinstance(outcome, BaseException):
                    raise outcome
                partials.add(index, outcome)
                self._units_done[index] = self._plan.shards[index].units
            self._watch(sum(self._units_done), self._units)
            if self._may_start_processes and self._is_held_by_gil() and not self._waiting.empty():
                self._start_processes()

    def _work(self, lane: int) -> None:
        threadpool_limits(1, "openmp")  # Unlike BLAS's, OpenMP's limit is each thread's own.
        while (index := self._waiting.get()) is not None and not self._stopped:
            process = self._processes.get(lane)
            try:
                if process and process.is_ready:
                    statistics = process.compute(index)
                else:
                    statistics = compute_shard(self._plan, index, partial(self._advance, index))
            except BaseException as error:
                self._finished.put((index, error))
                return
            self._finished.put((index, statistics))

    def _advance(self, index: int, units: int) -> None:
        if self._stopped:
            raise _StoppedError
        self._units_done[index] = units

    def _is_held_by_gil(self) -> bool:
        """Whether the threads have lately kept about one core busy, but not all of them.

        Well under one means that other programs have the cores, which processes would not change.
        """
        wall, cpu = time.monotonic() - self._since[0], time.process_time() - self._since[1]
        if wall < _PATIENCE_SECONDS:
            return False
        self._since = time.monotonic(), time.process_time()
        return _BUSY_SHARE < cpu / wall < _BUSY_SHARE * self._count

    def _start_processes(self) -> None:
        import cloudpickle

        from biasvar.client.plan_process import PlanProcess

        self._may_start_processes = False
        # Threads finish the job where there can be no processes, or a user's estimator holds
        # something that cannot be pickled, which may raise anything.
        with suppress(Exception):
            pickled = cloudpickle.dumps(self._plan)
            for lane in range(1, self._count):
                self._processes[lane] = PlanProcess(pickled)
