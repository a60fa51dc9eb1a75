"""Hands out shards, and takes back what they computed.

Beside its shards, each experiment has one more row in `shards`, at the position `MERGE`. It stands
for merging the partial statistics, so that this step has leases and attempts like the others.

Every change locks the experiment's row in `queue` first, then shards, leases and counters.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from biasvar.core.plan import Plan
from biasvar.store.counters import count_shard
from biasvar.store.database import Database, now
from biasvar.store.tables import experiments, leases, queue, shards

MERGE = -1

Ending = Literal["failed", "cancelled"]


class StaleClaimError(Exception):
    """The claim has passed to another holder, or its experiment was stopped or deleted."""


@dataclass(frozen=True)
class Holder:
    """One process of one worker. It holds at most one claim."""

    worker: str
    pid: int


@dataclass(frozen=True)
class Claim:
    """The right to commit one shard, or the merge, for as long as `attempt` is its latest."""

    holder: Holder
    number: int
    experiment_id: str
    position: int
    attempt: int
    submitted_spec: dict[str, Any]
    fingerprint: str
    ending: Ending | None
    failure: str | None
    is_oldest: bool = False


# Statements that run for every shard are built once. A parameter may not share a column's name.
_is_shard = (shards.c.experiment == bindparam("number")) & (shards.c.position == bindparam("at"))
_is_lease = (leases.c.worker == bindparam("of_worker")) & (leases.c.pid == bindparam("of_pid"))
_is_current = _is_shard & (shards.c.attempt == bindparam("claimed")) & (shards.c.state == "running")
_is_queued = (shards.c.experiment == queue.c.experiment) & (shards.c.state == "queued")
_with_work = select(queue.c.experiment).where(exists().where(_is_queued)).limit(1)

_OLDEST_AND_SHORTEST = select(
    _with_work.order_by(queue.c.experiment).scalar_subquery(),
    _with_work.order_by(queue.c.seconds_left, queue.c.experiment).scalar_subquery(),
)
_LOCK = (
    select(
        queue.c.fingerprint,
        queue.c.ending,
        queue.c.failure,
        experiments.c.id,
        experiments.c.status,
        experiments.c.submitted_spec,
    )
    .join(experiments)
    .where(queue.c.experiment == bindparam("number"))
    .with_for_update(of=queue)
)
_NEXT_SHARD = (
    select(shards.c.position)
    .where(shards.c.experiment == bindparam("number"), shards.c.state == "queued")
    .order_by(shards.c.position)
    .limit(1)
)
_START = (
    update(shards)
    .where(_is_shard)
    .values(state="running", attempt=shards.c.attempt + 1)
    .returning(shards.c.attempt)
)
_MARK_RUNNING = (
    update(experiments).where(experiments.c.number == bindparam("of")).values(status="running")
)
_TAKE_LEASE = insert(leases).values(
    units_done=0, started_at=now(), reported_at=now(), expires_at=now() + bindparam("length")
)
_DROP_LEASE = delete(leases).where(_is_lease)
_CURRENT = select(shards.c.units, shards.c.seconds).where(_is_current)
_IS_UNFINISHED = select(
    exists().where(
        shards.c.experiment == bindparam("number"), shards.c.state.in_(["queued", "running"])
    )
)


def enqueue(connection: Connection, number: int, plan: Plan) -> None:
    connection.execute(
        insert(queue),
        {
            "experiment": number,
            "fingerprint": plan.fingerprint,
            "seconds_left": sum(shard.seconds for shard in plan.shards),
            "seconds_expected": 0.0,
            "seconds_spent": 0.0,
        },
    )
    fresh = {"experiment": number, "attempt": 0, "losses": 0}
    merge = {"position": MERGE, "round": MERGE, "units": 0, "seconds": 0.0, "state": "held"}
    work: list[dict[str, object]] = [
        {
            "position": shard.index,
            "round": shard.round,
            "units": shard.units,
            "seconds": shard.seconds,
            "state": "held" if shard.round else "queued",
        }
        for shard in plan.shards
    ]
    connection.execute(insert(shards), [fresh | row for row in [merge, *work]])


def claim_next(database: Database, holder: Holder, *, oldest: bool = False) -> Claim | None:
    """Claim a shard of the experiment with the least work left, or else of the `oldest`."""
    while True:
        # A claim that a power cut undoes costs nothing: the shard is simply queued again.
        with database.write(durable=False) as connection:
            first, shortest = connection.execute(_OLDEST_AND_SHORTEST).one()
            if first is None:
                return None
            number = first if oldest else shortest
            locked = lock(connection, number)
            position = connection.scalar(_NEXT_SHARD, {"number": number})
            if locked is None or position is None:
                continue  # others took its last shards while we waited for the lock
            if locked.status == "queued":
                connection.execute(_MARK_RUNNING, {"of": number})
            claim = _start(database, connection, holder, number, position, locked)
            return replace(claim, is_oldest=number == first)


def report_progress(database: Database, claim: Claim, units_done: int) -> None:
    """Record how far a shard has come. Raises `StaleClaimError` if it is no longer wanted."""
    with database.write(durable=False) as connection:
        if connection.execute(_CURRENT, _keys(claim)).first() is None:
            raise StaleClaimError
        connection.execute(
            update(leases).where(_is_lease).values(units_done=units_done, reported_at=now()),
            _holder_keys(claim.holder),
        )


def commit_shard(database: Database, claim: Claim, partial: bytes, seconds: float) -> Claim | None:
    """Store a shard's statistics. Whoever commits the last of a round gets the merge to do."""
    with database.write() as connection:
        locked = settle(connection, claim)
        units, expected = connection.execute(
            update(shards)
            .where(_is_shard)
            .values(state="done", partial=partial)
            .returning(shards.c.units, shards.c.seconds),
            {"number": claim.number, "at": claim.position},
        ).one()
        connection.execute(
            update(queue)
            .where(queue.c.experiment == claim.number)
            .values(
                seconds_left=queue.c.seconds_left - expected,
                seconds_expected=queue.c.seconds_expected + expected,
                seconds_spent=queue.c.seconds_spent + seconds,
            )
        )
        connection.execute(
            update(experiments)
            .where(experiments.c.number == claim.number)
            .values(units_done=experiments.c.units_done + units)
        )
        merge = None
        if not connection.scalar(_IS_UNFINISHED, {"number": claim.number}):
            merge = _start(database, connection, claim.holder, claim.number, MERGE, locked)
        count_shard(connection, seconds)
        return merge


def release_round(database: Database, merge: Claim) -> None:
    """Queue the next round's shards, and put the merge off until they are done."""
    with database.write() as connection:
        settle(connection, merge)
        held = (shards.c.experiment == merge.number) & (shards.c.state == "held")
        following = connection.scalar(select(func.min(shards.c.round)).where(held))
        connection.execute(
            update(shards).where(held, shards.c.round == following).values(state="queued")
        )
        connection.execute(
            update(shards).where(_is_shard).values(state="held"),
            {"number": merge.number, "at": MERGE},
        )


def stop(connection: Connection, number: int, ending: Ending, failure: str | None) -> None:
    """Drop a locked experiment's unfinished shards, and queue the merge of the finished ones."""
    connection.execute(
        update(queue)
        .where(queue.c.experiment == number)
        .values(ending=ending, failure=failure, seconds_left=0.0)
    )
    own = shards.c.experiment == number
    connection.execute(
        delete(shards).where(own, shards.c.state != "done", shards.c.position != MERGE)
    )
    connection.execute(
        update(shards).where(own, shards.c.position == MERGE).values(state="queued", losses=0)
    )


def claim_merge(database: Database, connection: Connection, holder: Holder, number: int) -> Claim:
    """Claim the merge of an experiment that this transaction has stopped."""
    return _start(database, connection, holder, number, MERGE, lock(connection, number))


def lock(connection: Connection, number: int) -> Any:
    """Lock an experiment for this transaction, and read it. `None` if it is final or deleted."""
    return connection.execute(_LOCK, {"number": number}).first()


def settle(connection: Connection, claim: Claim) -> Any:
    """Lock the claim's experiment and end its lease, or raise `StaleClaimError`."""
    locked = lock(connection, claim.number)
    if locked is None or connection.execute(_CURRENT, _keys(claim)).first() is None:
        raise StaleClaimError
    connection.execute(_DROP_LEASE, _holder_keys(claim.holder))
    return locked


def drop_lease(database: Database, holder: Holder) -> None:
    """Say that `holder` has stopped working on a stale claim."""
    with database.write(durable=False) as connection:
        connection.execute(_DROP_LEASE, _holder_keys(holder))


def _start(
    database: Database,
    connection: Connection,
    holder: Holder,
    number: int,
    position: int,
    locked: Any,
) -> Claim:
    attempt = connection.execute(_START, {"number": number, "at": position}).scalar_one()
    # There is one if the answer to the holder's last commit was lost. Its shard is then swept.
    connection.execute(_DROP_LEASE, _holder_keys(holder))
    connection.execute(
        _TAKE_LEASE,
        {
            "worker": holder.worker,
            "pid": holder.pid,
            "experiment": number,
            "position": position,
            "attempt": attempt,
            "length": database.settings.lease_seconds,
        },
    )
    return Claim(
        holder=holder,
        number=number,
        experiment_id=locked.id,
        position=position,
        attempt=attempt,
        submitted_spec=locked.submitted_spec,
        fingerprint=locked.fingerprint,
        ending=locked.ending,
        failure=locked.failure,
    )


def _keys(claim: Claim) -> dict[str, int]:
    return {"number": claim.number, "at": claim.position, "claimed": claim.attempt}


def _holder_keys(holder: Holder) -> dict[str, object]:
    return {"of_worker": holder.worker, "of_pid": holder.pid}
