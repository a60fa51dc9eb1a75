"""Makes an experiment final: its status, results and webhook calls, in one transaction."""

import logging
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, delete, insert, update

from biasvar.core.merge import Outcome
from biasvar.core.resources import Status
from biasvar.store.counters import count_finished
from biasvar.store.database import now
from biasvar.store.tables import (
    experiments,
    queue,
    result_details,
    result_rows,
    results,
    webhook_calls,
)
from biasvar.store.waiting import announce

FORMAT = 1

log = logging.getLogger(__name__)

_DEQUEUE = delete(queue).where(queue.c.experiment == bindparam("of"))
_FINISH = (
    update(experiments)
    .where(experiments.c.number == bindparam("of"))
    .returning(experiments.c.spec["webhooks"])
)
_SUCCEED = _FINISH.values(
    # A tolerance may have made the later shards needless.
    units=experiments.c.units_done + bindparam("more_units"),
    units_done=experiments.c.units_done + bindparam("more_units"),
)


def finalise(
    connection: Connection,
    number: int,
    status: Status,
    failure: str | None = None,
    outcome: Outcome | None = None,
    uncommitted_units: int = 0,
) -> None:
    """End a locked experiment. Its shards and their partial statistics go with its queue row."""
    connection.execute(_DEQUEUE, {"of": number})
    values = {"of": number, "status": status, "failure": failure, "finished_at": datetime.now(UTC)}
    if status == "succeeded":
        ended = connection.execute(_SUCCEED, values | {"more_units": uncommitted_units})
    else:
        ended = connection.execute(_FINISH, values)
    for webhook in set(ended.scalar_one()):
        connection.execute(
            insert(webhook_calls).values(
                experiment=number, webhook=webhook, attempts=0, due_at=now()
            )
        )
    if outcome is not None:
        write_outcome(connection, number, outcome)
    announce(connection)
    count_finished(connection, status)


def log_final(experiment_id: str, status: Status) -> None:
    log.info("experiment final", extra={"experiment": experiment_id, "status": status})


def write_outcome(connection: Connection, number: int, outcome: Outcome) -> None:
    document = outcome.results.model_dump(mode="json")
    rows = document.pop("rows")
    best = outcome.results.selection.min
    connection.execute(
        insert(results),
        {
            "experiment": number,
            "format": FORMAT,
            "method": outcome.results.method,
            "loss": outcome.results.loss,
            "partial": outcome.results.partial,
            "min_row": best and best.index,
            "document": document,
            "contender": outcome.contender and outcome.contender.model_dump(mode="json"),
            "shared_detail": outcome.shared_detail,
        },
    )
    connection.execute(
        insert(result_rows),
        [{"experiment": number, "row_index": row.pop("index"), **row} for row in rows],
    )
    connection.execute(
        insert(result_details),
        [
            {"experiment": number, "row_index": index, "data": data}
            for index, data in enumerate(outcome.details)
        ],
    )
