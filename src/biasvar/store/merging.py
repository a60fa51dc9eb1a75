"""Turns what shards computed into results, whether the experiment ran to its end or was stopped."""

import logging
import secrets
from collections.abc import Iterator, Mapping

from sqlalchemy import Connection, select

from biasvar.core.errors import NotFoundError, RunError
from biasvar.core.merge import Outcome, is_precise_enough, merge
from biasvar.core.plan import Plan
from biasvar.core.resources import Status
from biasvar.core.spec_parsing import parse_spec
from biasvar.store.broker import Broker
from biasvar.store.counters import count_shard
from biasvar.store.database import Database
from biasvar.store.outcomes import finalise, log_final
from biasvar.store.queue import (
    Claim,
    Holder,
    StaleClaimError,
    claim_merge,
    lock,
    release_round,
    settle,
    stop,
)
from biasvar.store.submission import plan_for
from biasvar.store.tables import experiments, shards

# With more finished shards than this, a cancellation leaves the merge to a worker.
_MOST_SHARDS_IN_A_REQUEST = 100

log = logging.getLogger(__name__)


def rebuild_plan(database: Database, claim: Claim) -> Plan:
    plan = plan_for(database, parse_spec(claim.submitted_spec, database.settings.limits))
    if plan.fingerprint != claim.fingerprint:
        raise RunError("it was submitted to another version of biasvar than ran it; rerun it")
    return plan


def run_merge(database: Database, claim: Claim, plan: Plan) -> None:
    """Make the experiment final, or release another round if its tolerance is not yet met."""
    partials = _StoredPartials(database, claim.number)
    if claim.ending:
        _finish(database, claim, claim.ending, claim.failure, merge(plan, partials, partial=True))
    elif len(partials) < len(plan.shards) and not is_precise_enough(plan, partials):
        release_round(database, claim)
    else:
        _finish(database, claim, *_conclude(plan, partials))


def commit_only_shard(
    database: Database, claim: Claim, plan: Plan, partial: bytes, seconds: float
) -> None:
    """Finish an experiment of one shard in one transaction, without storing its statistics."""
    status, failure, outcome = _conclude(plan, {claim.position: partial})
    with database.write() as connection:
        settle(connection, claim)
        finalise(connection, claim.number, status, failure, outcome, plan.shards[0].units)
        count_shard(connection, seconds)
    log_final(claim.experiment_id, status)


def fail(database: Database, claim: Claim, failure: str) -> Claim | None:
    """Fail the claim's experiment. What is returned is the merge of what it had finished."""
    if claim.ending:  # that merge itself has failed, so there are no results
        _finish(database, claim, claim.ending, claim.failure, None)
        return None
    with database.write() as connection:
        settle(connection, claim)
        stop(connection, claim.number, "failed", failure)
        return claim_merge(database, connection, claim.holder, claim.number)


def cancel(database: Database, broker: Broker, experiment_id: str) -> None:
    """Stop an experiment and keep what it has finished. One that is final stays as it is."""
    with database.write() as connection:
        number = connection.scalar(
            select(experiments.c.number).where(experiments.c.id == experiment_id)
        )
        if number is None:
            raise NotFoundError(f"no experiment has the id {experiment_id[:100]!r}")
        locked = lock(connection, number)
        if locked is None or locked.ending:
            return
        stop(connection, number, "cancelled", None)
        claim = None
        if len(_finished_shards(connection, number)) <= _MOST_SHARDS_IN_A_REQUEST:
            holder = Holder(f"request-{secrets.token_hex(8)}", 0)
            claim = claim_merge(database, connection, holder, number)
    if claim is None:
        broker.nudge(1)
        return
    try:
        run_merge(database, claim, rebuild_plan(database, claim))
    except Exception:
        # The cancellation is committed. A worker takes the merge over when the lease ends.
        log.warning("merge left to a worker", extra={"experiment": experiment_id}, exc_info=True)


def _conclude(plan: Plan, partials: Mapping[int, bytes]) -> tuple[Status, str | None, Outcome]:
    try:
        return "succeeded", None, merge(plan, partials)
    except RunError as error:
        return "failed", str(error), merge(plan, partials, partial=True)


def _finish(
    database: Database, claim: Claim, status: Status, failure: str | None, outcome: Outcome | None
) -> None:
    with database.write() as connection:
        settle(connection, claim)
        finalise(connection, claim.number, status, failure, outcome)
    log_final(claim.experiment_id, status)


def _finished_shards(connection: Connection, number: int) -> list[int]:
    done = (shards.c.experiment == number) & (shards.c.state == "done")
    return list(
        connection.scalars(select(shards.c.position).where(done).order_by(shards.c.position))
    )


class _StoredPartials(Mapping[int, bytes]):
    """The statistics of an experiment's finished shards, read one at a time."""

    def __init__(self, database: Database, number: int) -> None:
        self._database = database
        self._number = number
        with database.read() as connection:
            self._positions = dict.fromkeys(_finished_shards(connection, number))

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[int]:
        return iter(self._positions)

    def __contains__(self, position: object) -> bool:
        return position in self._positions

    def __getitem__(self, position: int) -> bytes:
        if position not in self._positions:
            raise KeyError(position)
        with self._database.read() as connection:
            partial: bytes | None = connection.scalar(
                select(shards.c.partial).where(
                    shards.c.experiment == self._number, shards.c.position == position
                )
            )
        if partial is None:
            raise StaleClaimError
        return partial
