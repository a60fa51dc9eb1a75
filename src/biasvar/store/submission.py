"""Accepts an experiment: once `submit` returns, it will reach a final state."""

import hashlib
import json
import logging
import secrets
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import Connection, insert, select

from biasvar.core.errors import BiasvarError, ConflictError
from biasvar.core.limits import Limits
from biasvar.core.plan import Plan, make_plan
from biasvar.core.spec import Spec
from biasvar.store.activity import count_unfinished, live_processes
from biasvar.store.broker import Broker
from biasvar.store.database import Database, upsert
from biasvar.store.datasets import keep_dataset, load_table
from biasvar.store.queue import enqueue
from biasvar.store.tables import experiment_datasets, experiments, tags

log = logging.getLogger(__name__)


class IdempotencyError(ConflictError):
    """An idempotency key that came before with another spec."""

    code = "idempotency_key_reused"


class QueueFullError(BiasvarError):
    """As many experiments are waiting as the limit allows."""

    code = "queue_full"


def plan_for(database: Database, spec: Spec) -> Plan:
    return make_plan(spec, partial(load_table, database), database.settings.limits)


def submit(
    database: Database, broker: Broker, spec: Spec, idempotency_key: str | None = None
) -> str:
    """The id of the new experiment, or of the one that `idempotency_key` was first sent with."""
    submitted = spec.as_submitted()
    key_hash = body_hash = None
    if idempotency_key is not None:
        # Keys keep their order, since the order of a grid's axes is the order of its rows.
        key_hash, body_hash = _hash(idempotency_key), _hash(json.dumps(submitted))
        with database.read() as connection:
            if earlier := _earlier(connection, key_hash, body_hash):
                return earlier
    plan = plan_for(database, spec)
    experiment_id = secrets.token_hex(8)
    values = {
        "id": experiment_id,
        "name": spec.name,
        "note": spec.note,
        "status": "queued",
        "estimator": spec.estimator.name,
        "units": sum(shard.units for shard in plan.shards),
        "units_done": 0,
        "created_at": datetime.now(UTC),
        "idempotency_hash": key_hash,
        "body_hash": body_hash,
        "spec": plan.spec.model_dump(mode="json"),
        "submitted_spec": submitted,
    }
    with database.write() as connection:
        add = upsert(connection, experiments).on_conflict_do_nothing(
            index_elements=["idempotency_hash"]
        )
        number = connection.scalar(add.returning(experiments.c.number), values)
        if number is None:  # a request with the same key came between the look-up and now
            earlier = _earlier(connection, key_hash, body_hash)
            if earlier is None:
                raise ConflictError("the experiment with this Idempotency-Key was just deleted")
            return earlier
        _check_room(connection, database.settings.limits)
        _link(connection, number, plan)
        enqueue(connection, number, plan)
        nudges = 1 if len(plan.shards) == 1 else min(len(plan.shards), live_processes(connection))
    broker.nudge(max(nudges, 1))
    log.info("experiment accepted", extra={"experiment": experiment_id, "shards": len(plan.shards)})
    return experiment_id


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _earlier(connection: Connection, key_hash: str | None, body_hash: str | None) -> str | None:
    found = connection.execute(
        select(experiments.c.id, experiments.c.body_hash).where(
            experiments.c.idempotency_hash == key_hash
        )
    ).first()
    if found and found.body_hash != body_hash:
        raise IdempotencyError(
            f"this Idempotency-Key came with another spec, for experiment {found.id}; use a new key"
        )
    return found.id if found else None


def _check_room(connection: Connection, limits: Limits) -> None:
    if count_unfinished(connection) >= limits.queued_experiments:
        raise QueueFullError(
            f"the unfinished experiments have reached {limits.describe('queued_experiments')};"
            " try again when some have finished"
        )


def _link(connection: Connection, number: int, plan: Plan) -> None:
    """Write the rows by which the experiment is found: its tags and its datasets."""
    if plan.spec.tags:
        connection.execute(
            insert(tags),
            [{"experiment": number, "key": k, "value": v} for k, v in plan.spec.tags.items()],
        )
    for dataset_id in set(plan.dataset_ids):
        keep_dataset(connection, dataset_id)
        connection.execute(
            insert(experiment_datasets), {"experiment": number, "dataset": dataset_id}
        )
