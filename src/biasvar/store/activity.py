"""What the queue is doing now: progress, time left, live workers and depth."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, func, select

from biasvar.store.counters import Totals, read_totals
from biasvar.store.database import now
from biasvar.store.tables import IS_LEASED_SHARD, experiments, leases, queue, shards, workers

_IS_ALIVE = workers.c.expires_at > now()
_LIVE_WORKERS = select(func.count()).where(_IS_ALIVE)
_UNFINISHED = select(func.count()).select_from(queue)


@dataclass(frozen=True)
class LiveProgress:
    done: int
    eta_seconds: float | None
    waiting_for: str | None


@dataclass(frozen=True)
class QueueStatistics(Totals):
    experiments: int  # that are not final
    queued_shards: int
    running_shards: int
    workers: int
    processes: int


def count_unfinished(connection: Connection) -> int:
    return connection.execute(_UNFINISHED).scalar_one()


def live_workers(connection: Connection) -> int:
    return connection.execute(_LIVE_WORKERS).scalar_one()


def live_processes(connection: Connection) -> int:
    return connection.scalar(select(func.sum(workers.c.processes)).where(_IS_ALIVE)) or 0


def count_shards(connection: Connection, state: str, at_most: int | None = None) -> int:
    matching = select(shards.c.position).where(shards.c.state == state).limit(at_most).subquery()
    return connection.execute(select(func.count()).select_from(matching)).scalar_one()


def queue_statistics(connection: Connection) -> QueueStatistics:
    return QueueStatistics(
        **vars(read_totals(connection)),
        experiments=count_unfinished(connection),
        queued_shards=count_shards(connection, "queued"),
        running_shards=count_shards(connection, "running"),
        workers=live_workers(connection),
        processes=live_processes(connection),
    )


# What the running shards of each experiment have done, by their last reports.
_RUNNING = (
    select(
        leases.c.experiment,
        func.count().label("shards"),
        func.sum(leases.c.units_done).label("units"),
        func.sum(leases.c.reported_at - leases.c.started_at).label("spent"),
        func.sum(shards.c.seconds * leases.c.units_done / func.nullif(shards.c.units, 0)).label(
            "expected"
        ),
    )
    .join(shards, IS_LEASED_SHARD)
    .group_by(leases.c.experiment)
    .subquery()
)
_PROGRESS = (
    select(
        queue.c.experiment,
        experiments.c.units_done + func.coalesce(_RUNNING.c.units, 0),
        queue.c.seconds_left - func.coalesce(_RUNNING.c.expected, 0),
        queue.c.seconds_expected + func.coalesce(_RUNNING.c.expected, 0),
        queue.c.seconds_spent + func.coalesce(_RUNNING.c.spent, 0),
        func.coalesce(_RUNNING.c.shards, 0),
    )
    .join(experiments)
    .outerjoin(_RUNNING, _RUNNING.c.experiment == queue.c.experiment)
    .where(queue.c.experiment.in_(bindparam("numbers")))
)


def live_progress(connection: Connection, numbers: Collection[int]) -> dict[int, LiveProgress]:
    """The progress of those experiments among `numbers` that are not final."""
    found = connection.execute(_PROGRESS, {"numbers": list(numbers)}).all()
    if found and not live_workers(connection):
        waiting_for = "a worker: none is alive; start one with `biasvar worker`"
        return {row[0]: LiveProgress(int(row[1]), None, waiting_for) for row in found}
    return {
        number: LiveProgress(int(done), _eta(left, expected, spent, running), None)
        for number, done, left, expected, spent, running in found
    }


def _eta(left: float, expected: float, spent: float, running: int) -> float | None:
    """The estimate for the work left, corrected by how the work done compared with its own."""
    if not expected and not running:
        return None  # it has not started, and others may come first
    slowdown = spent / expected if expected else 1.0
    return round(max(left, 0.0) * slowdown / max(running, 1), 1)
