"""What a pool process does with a shard: claim, compute and commit."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from biasvar.core.compute import compute_shard
from biasvar.core.errors import BiasvarError
from biasvar.core.limits import GIB
from biasvar.core.plan import Plan
from biasvar.store import merging, queue
from biasvar.store.database import Database, UnavailableError
from biasvar.store.datasets import forget_tables
from biasvar.store.queue import MERGE, Claim, Holder, StaleClaimError
from biasvar.store.waiting import unfinished_among

# Short experiments go first. After this much time on them, the oldest experiment gets a turn.
PATIENCE_SECONDS = 3.0
_REPORT_EVERY_SECONDS = 0.25
_RETRY_AFTER_SECONDS = 1.0
_OTHER_PLANS_BYTES = GIB

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, database: Database, holder: Holder) -> None:
        self._database = database
        self._holder = holder
        self._plans: dict[str, Plan] = {}  # by experiment, the one used last at the end
        self._passed_over_seconds = 0.0

    def run_next(self) -> bool:
        """Run the best queued shard, and the merge if it falls to us. False if there is none."""
        oldest = self._passed_over_seconds >= PATIENCE_SECONDS
        first = _persist(lambda: queue.claim_next(self._database, self._holder, oldest=oldest))
        if first is None:
            return False
        started = time.monotonic()
        claim: Claim | None = first
        try:
            while claim:
                claim = self._run_or_fail(claim)
        except StaleClaimError:
            log.info("shard dropped", extra=_about(first))
            _persist(lambda: queue.drop_lease(self._database, self._holder))
        self._passed_over_seconds += time.monotonic() - started
        if first.is_oldest:
            self._passed_over_seconds = 0.0
        return True

    def _run_or_fail(self, claim: Claim) -> Claim | None:
        try:
            return self._run_with_room(claim)
        except StaleClaimError:
            raise
        except BiasvarError as error:
            failure = str(error)
        except MemoryError:
            failure = (
                "it ran out of memory: a process may use up to"
                f" {self._database.settings.limits.describe('memory_bytes')} bytes;"
                " try fewer rows, fewer test points or a smaller grid"
            )
        except Exception as error:
            log.exception("shard failed", extra=_about(claim))
            failure = f"an internal error ({type(error).__name__}); the worker's log has its stack"
        return _persist(lambda: merging.fail(self._database, claim, failure))

    def _run_with_room(self, claim: Claim) -> Claim | None:
        """Run `claim`. If memory runs out, that must not be for what other experiments left."""
        try:
            return self._run(claim)
        except MemoryError:
            self._plans.clear()
            forget_tables()
        return self._run(claim)

    def _run(self, claim: Claim) -> Claim | None:
        database = self._database
        plan = _persist(lambda: self._plan(claim))
        if claim.position == MERGE:
            _persist(lambda: merging.run_merge(database, claim, plan))
            return None
        started = time.monotonic()
        partial = compute_shard(plan, claim.position, self._reporter(claim))
        seconds = time.monotonic() - started
        merge = None
        if len(plan.shards) == 1:
            _persist(lambda: merging.commit_only_shard(database, claim, plan, partial, seconds))
        else:
            merge = _persist(lambda: queue.commit_shard(database, claim, partial, seconds))
        log.debug("shard committed", extra=_about(claim) | {"seconds": round(seconds, 4)})
        return merge

    def _plan(self, claim: Claim) -> Plan:
        """The experiment's plan, which keeps prepared work from one shard to the next."""
        plan = self._plans.pop(claim.experiment_id, None)
        if plan is None:
            if self._plans:
                wanted = unfinished_among(self._database, list(self._plans))
                self._plans = {key: kept for key, kept in self._plans.items() if key in wanted}
            plan = merging.rebuild_plan(self._database, claim)
        if len(plan.shards) > 1:
            while sum(other.memory_bytes for other in self._plans.values()) > _OTHER_PLANS_BYTES:
                del self._plans[next(iter(self._plans))]
            self._plans[claim.experiment_id] = plan
        return plan

    def _reporter(self, claim: Claim) -> Callable[[int], None]:
        due = time.monotonic() + _REPORT_EVERY_SECONDS

        def report(units_done: int) -> None:
            nonlocal due
            if time.monotonic() >= due:
                with suppress(UnavailableError):  # computing needs no database
                    queue.report_progress(self._database, claim, units_done)
                due = time.monotonic() + _REPORT_EVERY_SECONDS

        return report


def _persist(step: Callable[[], Result]) -> Result:
    """Repeat `step` until the database is there for it, so that nothing computed is lost."""
    while True:
        try:
            return step()
        except UnavailableError as error:
            log.warning(str(error))
            time.sleep(_RETRY_AFTER_SECONDS)


def _about(claim: Claim) -> dict[str, object]:
    return {"experiment": claim.experiment_id, "shard": claim.position, "attempt": claim.attempt}
