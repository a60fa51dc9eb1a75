"""Keeps the leases of live processes, and takes shards back from the others."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select, update

from biasvar.store.counters import count_lost_shard
from biasvar.store.database import Database, now
from biasvar.store.outcomes import finalise, log_final
from biasvar.store.queue import lock, stop
from biasvar.store.tables import IS_LEASED_SHARD, leases, shards, workers

# How long an expired lease is kept, in case its worker was only frozen or cut off.
_KEEP_SECONDS = 86_400

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lease:
    """What one of a worker's processes is doing."""

    pid: int
    number: int
    position: int
    attempt: int
    seconds: float = field(compare=False)  # since it was claimed
    is_wanted: bool


def heartbeat(database: Database, worker: str, pids: Collection[int]) -> None:
    """Say that `worker` is alive, and renew the leases of its processes."""
    until = now() + database.settings.lease_seconds
    alive = {"processes": len(pids), "expires_at": until}
    with database.write(durable=False) as connection:
        connection.execute(
            update(leases)
            .where(leases.c.worker == worker, leases.c.pid.in_(pids))
            .values(expires_at=until)
        )
        known = connection.execute(update(workers).where(workers.c.id == worker).values(alive))
        if not known.rowcount:
            connection.execute(insert(workers).values(id=worker, **alive))
        connection.execute(delete(workers).where(workers.c.expires_at < now()))
        connection.execute(delete(leases).where(leases.c.expires_at < now() - _KEEP_SECONDS))


def leases_of(connection: Connection, worker: str) -> list[Lease]:
    found = connection.execute(
        select(
            leases.c.pid,
            leases.c.experiment,
            leases.c.position,
            leases.c.attempt,
            now() - leases.c.started_at,
            exists().where(IS_LEASED_SHARD),
        ).where(leases.c.worker == worker)
    )
    return [Lease(*row) for row in found]


def end_lease(database: Database, worker: str, lease: Lease, failure: str | None = None) -> None:
    """End the lease of a process that is gone. With a `failure`, its experiment fails."""
    with database.write() as connection:
        locked = lock(connection, lease.number)
        own = (leases.c.worker == worker) & (leases.c.pid == lease.pid)
        is_wanted = connection.scalar(
            select(exists().where(own, IS_LEASED_SHARD, leases.c.experiment == lease.number))
        )
        connection.execute(delete(leases).where(own))
        if failure and is_wanted:
            _give_up(connection, lease.number, locked, failure)


def resign(database: Database, worker: str) -> None:
    """Give back the shards of a worker that is stopping, without counting them as lost."""
    with database.read() as connection:
        held = leases_of(connection, worker)
    for lease in held:
        with database.write() as connection:
            lock(connection, lease.number)
            own = (leases.c.worker == worker) & (leases.c.pid == lease.pid)
            connection.execute(
                update(shards).where(exists().where(own, IS_LEASED_SHARD)).values(state="queued")
            )
    with database.write() as connection:
        connection.execute(delete(leases).where(leases.c.worker == worker))
        connection.execute(delete(workers).where(workers.c.id == worker))


def sweep(database: Database) -> None:
    """Queue again the running shards whose lease has ended. One lost too often fails its job."""
    with database.read() as connection:
        numbers = connection.scalars(select(shards.c.experiment).where(_IS_LOST).distinct()).all()
    for number in numbers:
        with database.write() as connection:
            _requeue(connection, number, database.settings.shard_attempts)


_IS_LOST: ColumnElement[bool] = (shards.c.state == "running") & ~exists().where(
    IS_LEASED_SHARD, leases.c.expires_at > now()
)


def _requeue(connection: Connection, number: int, most_attempts: int) -> None:
    locked = lock(connection, number)
    lost = connection.execute(
        update(shards)
        .where(shards.c.experiment == number, _IS_LOST)
        .values(state="queued", losses=shards.c.losses + 1)
        .returning(shards.c.position, shards.c.losses)
    ).all()
    if any(shard.losses >= most_attempts for shard in lost):
        failure = (
            f"a shard's process died in each of {most_attempts} attempts, perhaps because the"
            " machine ran out of memory; try fewer rows or a smaller grid"
        )
        _give_up(connection, number, locked, failure)
    for shard in lost:
        count_lost_shard(connection)
        log.warning("shard lost", extra={"experiment": locked.id, "shard": shard.position})


def _give_up(connection: Connection, number: int, locked: Any, failure: str) -> None:
    if locked.ending:  # it was stopped before, and even its merge cannot be done
        finalise(connection, number, locked.ending, locked.failure)
        log_final(locked.id, locked.ending)
    else:
        stop(connection, number, "failed", failure)
