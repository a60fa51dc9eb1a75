"""The webhook calls that are owed. Each is written with its experiment's final state."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Update, func, select, update

from biasvar.store.database import Database, now
from biasvar.store.tables import experiments, webhook_calls

MINUTE, HOUR = 60, 3600
# The pause after each failed attempt: about three days in all.
RETRY_SECONDS = (1, 5, 30, 2 * MINUTE, 10 * MINUTE, HOUR, 4 * HOUR, *[12 * HOUR] * 6)
# A call whose sender dies is due again after this long.
LEASE_SECONDS = 20


@dataclass(frozen=True)
class Call:
    webhook: str
    experiment_number: int
    experiment_id: str
    attempt: int


def claim_call(database: Database, webhook: str) -> Call | None:
    """The call to `webhook` that has been due longest, which no other sender then gets."""
    with database.read() as connection:
        due = connection.execute(
            select(experiments.c.number, experiments.c.id, webhook_calls.c.attempts)
            .join(webhook_calls)
            .where(webhook_calls.c.webhook == webhook, webhook_calls.c.due_at <= now())
            .order_by(webhook_calls.c.due_at)
            .limit(1)
        ).first()
    if due is None:
        return None
    claim = _change(webhook, due.number, due.attempts).values(
        attempts=due.attempts + 1, due_at=now() + LEASE_SECONDS
    )
    with database.write(durable=False) as connection:
        won = connection.execute(claim.where(webhook_calls.c.due_at <= now())).rowcount
    return Call(webhook, due.number, due.id, due.attempts + 1) if won else None


def record_delivery(database: Database, call: Call) -> None:
    _record(database, call, due_at=None, delivered_at=datetime.now(UTC), failure=None)


def record_failure(database: Database, call: Call, failure: str, *, retry: bool) -> None:
    """Schedules the next attempt, if `retry` and one is left."""
    retry = retry and call.attempt <= len(RETRY_SECONDS)
    due_at = now() + RETRY_SECONDS[call.attempt - 1] if retry else None
    _record(database, call, due_at=due_at, failure=failure)


def count_undelivered(database: Database) -> tuple[int, int]:
    """How many calls are still to be tried, and how many were given up."""
    counts = select(func.count(webhook_calls.c.due_at), func.count())
    with database.read() as connection:
        pending, undelivered = connection.execute(
            counts.where(webhook_calls.c.delivered_at.is_(None))
        ).one()
    return pending, undelivered - pending


def _record(database: Database, call: Call, **values: object) -> None:
    with database.write(durable=False) as connection:
        connection.execute(
            _change(call.webhook, call.experiment_number, call.attempt).values(**values)
        )


def _change(webhook: str, number: int, attempts: int) -> Update:
    """An update that does nothing if another sender has claimed the call since."""
    return update(webhook_calls).where(
        webhook_calls.c.experiment == number,
        webhook_calls.c.webhook == webhook,
        webhook_calls.c.attempts == attempts,
    )
