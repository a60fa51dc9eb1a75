"""The schema, the same on SQLite and PostgreSQL. A change here needs a migration.

Moments that people read are UTC timestamps. Deadlines are seconds since 1970 on the database's
clock (`database.now`).
"""

from datetime import UTC, datetime
from typing import get_args

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)
from sqlalchemy.engine.default import DefaultExecutionContext

from biasvar.core.resources import FINAL, Status
from biasvar.core.results import FIGURES
from biasvar.core.spec import CvFigure

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

# SQLite numbers rows by itself only in a column that is declared exactly INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


class Moment(TypeDecorator[datetime]):
    """A time in UTC, also on SQLite, which drops time zones."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class OutsideText(TypeDecorator[str]):
    """Text that no model has checked. PostgreSQL refuses NUL, so it is spelled out."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\\0")


def _part_of(owner: str = "experiments.number") -> Column[int]:
    """The start of the key of a row that is deleted with its experiment."""
    return Column("experiment", Serial, ForeignKey(owner, ondelete="CASCADE"), primary_key=True)


def _folded_name(context: DefaultExecutionContext) -> str | None:
    name: str | None = (context.current_parameters or {}).get("name")
    return name and name.casefold()


def _ranking(figure: str) -> Index:
    """For sorting all rows by a figure. Rows that lack it cost nothing."""
    known = text(f"{figure} IS NOT NULL")
    return Index(
        None, figure, "experiment", "row_index", sqlite_where=known, postgresql_where=known
    )


def _one_of(column: str, *values: str) -> CheckConstraint:
    return CheckConstraint(f"{column} IN {values}", name=column)


datasets = Table(
    "datasets",
    metadata,
    Column("id", OutsideText, primary_key=True),
    Column("format", Integer, nullable=False),
    Column("info", JSON, nullable=False),  # a DatasetInfo
    Column("created_at", Moment, nullable=False),
    Index(None, "created_at", "id"),
)

dataset_chunks = Table(
    "dataset_chunks",
    metadata,
    Column("dataset", Text, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

experiments = Table(
    "experiments",
    metadata,
    Column("number", Serial, primary_key=True),  # the order of submission
    Column("id", OutsideText, nullable=False, unique=True),
    Column("name", Text),
    Column("folded_name", Text, default=_folded_name),  # SQLite folds only ASCII by itself
    Column("status", Text, nullable=False),
    Column("estimator", Text, nullable=False),
    Column("units", BigInteger, nullable=False),
    Column("units_done", BigInteger, nullable=False),  # in committed shards
    Column("created_at", Moment, nullable=False),
    Column("finished_at", Moment),
    Column("idempotency_hash", Text, unique=True),
    Column("body_hash", Text),
    Column("failure", OutsideText),
    Column("note", Text),
    Column("spec", JSON, nullable=False),  # with every default filled in
    Column("submitted_spec", JSON, nullable=False),
    _one_of("status", *get_args(Status)),
    CheckConstraint(f"(status IN {FINAL}) = (finished_at IS NOT NULL)", name="finished"),
    Index(None, "status", "number"),
    Index(None, "estimator", "number"),
    Index(None, "created_at"),
    Index(None, "number", "created_at", "folded_name"),  # searches read this, not the wide rows
    sqlite_autoincrement=True,
)

tags = Table(
    "tags",
    metadata,
    _part_of(),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Index(None, "key", "value", "experiment"),
    Index(None, "key", "experiment"),
)

# `dataset` is no foreign key, because bundled datasets are not stored.
experiment_datasets = Table(
    "experiment_datasets",
    metadata,
    _part_of(),
    Column("dataset", Text, primary_key=True),
    Index(None, "dataset", "experiment"),
)

results = Table(
    "results",
    metadata,
    _part_of(),
    Column("format", Integer, nullable=False),
    Column("method", Text, nullable=False),
    Column("loss", Text, nullable=False),
    Column("partial", Boolean, nullable=False),
    Column("min_row", Integer),
    Column("document", JSON, nullable=False),  # a Results without its rows
    Column("contender", JSON(none_as_null=True)),
    Column("shared_detail", LargeBinary, nullable=False),
)

result_rows = Table(
    "result_rows",
    metadata,
    _part_of(),
    Column("row_index", Integer, primary_key=True),
    Column("params", JSON, nullable=False),
    *(Column(figure, Double) for figure in FIGURES),
    Column("regime", Text),
    Column("heavy_tailed", Boolean, nullable=False),
    Column("not_converged", Integer, nullable=False),
    Column("failure", OutsideText),
    *map(_ranking, ("error", "bias2", "variance", *get_args(CvFigure))),
)

result_details = Table(
    "result_details",
    metadata,
    _part_of(),
    Column("row_index", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# One row for each experiment that is not final. Whoever changes its shards locks this row first.
queue = Table(
    "queue",
    metadata,
    _part_of(),
    Column("fingerprint", Text, nullable=False),
    Column("seconds_left", Double, nullable=False),  # as estimated
    Column("seconds_expected", Double, nullable=False),  # the estimate for committed shards
    Column("seconds_spent", Double, nullable=False),  # what they took
    Column("ending", Text),  # the status that a stopped experiment will have once it is merged
    Column("failure", OutsideText),
    _one_of("ending", "failed", "cancelled"),
    Index(None, "seconds_left", "experiment"),
)

shards = Table(
    "shards",
    metadata,
    _part_of("queue.experiment"),
    Column("position", Integer, primary_key=True),
    Column("round", Integer, nullable=False),
    Column("units", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),  # as estimated
    Column("state", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("losses", Integer, nullable=False),
    Column("partial", LargeBinary),
    _one_of("state", "held", "queued", "running", "done"),
    CheckConstraint("(state = 'done') = (partial IS NOT NULL)", name="done"),
    Index(None, "state", "experiment", "position"),
)

# What each process is computing. A lease outlives its shard, which is how a worker sees that one
# of its processes is still busy with work that nobody wants.
leases = Table(
    "leases",
    metadata,
    Column("worker", Text, primary_key=True),
    Column("pid", Integer, primary_key=True),
    Column("experiment", Serial, nullable=False),
    Column("position", Integer, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("units_done", BigInteger, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("reported_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
)

# Joins a lease to its shard, for as long as the shard is its holder's to commit.
IS_LEASED_SHARD = (
    (shards.c.experiment == leases.c.experiment)
    & (shards.c.position == leases.c.position)
    & (shards.c.attempt == leases.c.attempt)
    & (shards.c.state == "running")
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("processes", Integer, nullable=False),
    Column("expires_at", Double, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("total", Double, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("hash", Text, nullable=False, unique=True),
    Column("scope", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    _one_of("scope", "read", "write"),
)

# The outbox: written with the final state, one row for each of the spec's webhooks.
webhook_calls = Table(
    "webhook_calls",
    metadata,
    _part_of(),
    Column("webhook", Text, primary_key=True),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Double, index=True),  # NULL once delivered or given up
    Column("delivered_at", Moment),
    Column("failure", OutsideText),
)
