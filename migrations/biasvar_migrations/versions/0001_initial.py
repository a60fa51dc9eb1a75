"""The first schema, and the view `experiment_results`."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
FIGURES = (
    "error",
    "error_se",
    "noise",
    "noise_se",
    "bias2",
    "bias2_se",
    "variance",
    "variance_se",
    "bias2_plus_noise",
    "bias2_plus_noise_se",
    "variance_effect",
    "variance_effect_se",
    "train_error",
    "train_error_se",
    "cv_error",
    "cv_se",
    "cv_r2",
    "cv_accuracy",
    "cv_balanced_accuracy",
    "cv_auc",
    "cv_average_precision",
    "df",
    "coef_norm2",
    "nonzero",
    "member_variance",
    "member_correlation",
)
VIEW = f"""
CREATE VIEW experiment_results AS
SELECT e.id AS experiment, e.name, e.estimator, e.status, e.created_at, s.method, s.loss,
       s.partial, r.row_index, r.params, coalesce(r.row_index = s.min_row, false) AS is_min,
       {", ".join(f"r.{figure}" for figure in FIGURES)},
       r.regime, r.heavy_tailed, r.not_converged, r.failure
FROM result_rows r
JOIN results s ON s.experiment = r.experiment
JOIN experiments e ON e.number = r.experiment
"""


def upgrade() -> None:
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_counters"),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("format", sa.Integer(), nullable=False),
        sa.Column("info", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_datasets"),
    )
    op.create_index("ix_datasets_created_at_id", "datasets", ["created_at", "id"])
    op.create_table(
        "experiments",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("folded_name", sa.Text()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("estimator", sa.Text(), nullable=False),
        sa.Column("units", sa.BigInteger(), nullable=False),
        sa.Column("units_done", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("idempotency_hash", sa.Text()),
        sa.Column("body_hash", sa.Text()),
        sa.Column("failure", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("submitted_spec", sa.JSON(), nullable=False),
        sa.CheckConstraint(
            "(status IN ('succeeded', 'failed', 'cancelled')) = (finished_at IS NOT NULL)",
            name="ck_experiments_finished",
        ),
        sa.CheckConstraint(
            "status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')",
            name="ck_experiments_status",
        ),
        sa.PrimaryKeyConstraint("number", name="pk_experiments"),
        sa.UniqueConstraint("id", name="uq_experiments_id"),
        sa.UniqueConstraint("idempotency_hash", name="uq_experiments_idempotency_hash"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_experiments_created_at", "experiments", ["created_at"])
    op.create_index("ix_experiments_estimator_number", "experiments", ["estimator", "number"])
    op.create_index(
        "ix_experiments_number_created_at_folded_name",
        "experiments",
        ["number", "created_at", "folded_name"],
    )
    op.create_index("ix_experiments_status_number", "experiments", ["status", "number"])
    op.create_table(
        "leases",
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("units_done", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("reported_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("worker", "pid", name="pk_leases"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("scope IN ('read', 'write')", name="ck_tokens_scope"),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("hash", name="uq_tokens_hash"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("processes", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "dataset_chunks",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset"], ["datasets.id"], name="fk_dataset_chunks_dataset", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset", "position", name="pk_dataset_chunks"),
    )
    op.create_table(
        "experiment_datasets",
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment"],
            ["experiments.number"],
            name="fk_experiment_datasets_experiment",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("experiment", "dataset", name="pk_experiment_datasets"),
    )
    op.create_index(
        "ix_experiment_datasets_dataset_experiment",
        "experiment_datasets",
        ["dataset", "experiment"],
    )
    op.create_table(
        "queue",
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("seconds_left", sa.Double(), nullable=False),
        sa.Column("seconds_expected", sa.Double(), nullable=False),
        sa.Column("seconds_spent", sa.Double(), nullable=False),
        sa.Column("ending", sa.Text()),
        sa.Column("failure", sa.Text()),
        sa.CheckConstraint("ending IN ('failed', 'cancelled')", name="ck_queue_ending"),
        sa.ForeignKeyConstraint(
            ["experiment"], ["experiments.number"], name="fk_queue_experiment", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment", name="pk_queue"),
    )
    op.create_index("ix_queue_seconds_left_experiment", "queue", ["seconds_left", "experiment"])
    op.create_table(
        "result_details",
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("row_index", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment"],
            ["experiments.number"],
            name="fk_result_details_experiment",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("experiment", "row_index", name="pk_result_details"),
    )
    op.create_table(
        "result_rows",
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("row_index", sa.Integer(), nullable=False),
        sa.Column("params", sa.JSON(), nullable=False),
        *(sa.Column(figure, sa.Double()) for figure in FIGURES),
        sa.Column("regime", sa.Text()),
        sa.Column("heavy_tailed", sa.Boolean(), nullable=False),
        sa.Column("not_converged", sa.Integer(), nullable=False),
        sa.Column("failure", sa.Text()),
        sa.ForeignKeyConstraint(
            ["experiment"],
            ["experiments.number"],
            name="fk_result_rows_experiment",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("experiment", "row_index", name="pk_result_rows"),
    )
    op.create_index(
        "ix_result_rows_bias2_experiment_row_index",
        "result_rows",
        ["bias2", "experiment", "row_index"],
        sqlite_where=sa.text("bias2 IS NOT NULL"),
        postgresql_where=sa.text("bias2 IS NOT NULL"),
    )
    op.create_index(
        "ix_result_rows_cv_accuracy_experiment_row_index",
        "result_rows",
        ["cv_accuracy", "experiment", "row_index"],
        sqlite_where=sa.text("cv_accuracy IS NOT NULL"),
        postgresql_where=sa.text("cv_accuracy IS NOT NULL"),
    )
    op.create_index(
        "ix_result_rows_cv_auc_experiment_row_index",
        "result_rows",
        ["cv_auc", "experiment", "row_index"],
        sqlite_where=sa.text("cv_auc IS NOT NULL"),
        postgresql_where=sa.text("cv_auc IS NOT NULL"),
    )
    op.create_index(
        "ix_result_rows_cv_average_precision_experiment_row_index",
        "result_rows",
        ["cv_average_precision", "experiment", "row_index"],
        sqlite_where=sa.text("cv_average_precision IS NOT NULL"),
        postgresql_where=sa.text("cv_average_precision IS NOT NULL"),
    )
    op.create_index(
        "ix_result_rows_cv_balanced_accuracy_experiment_row_index",
        "result_rows",
        ["cv_balanced_accuracy", "experiment", "row_index"],
        sqlite_where=sa.text("cv_balanced_accuracy IS NOT NULL"),
        postgresql_where=sa.text("cv_balanced_accuracy IS NOT NULL"),
    )
    op.create_index(
        "ix_result_rows_cv_error_experiment_row_index",
        "result_rows",
        ["cv_error", "experiment", "row_index"],
        sqlite_where=sa.text("cv_error IS NOT NULL"),
        postgresql_where=sa.text("cv_error IS NOT NULL"),
    )
    op.create_index(
        "ix_result_rows_cv_r2_experiment_row_index",
        "result_rows",
        ["cv_r2", "experiment", "row_index"],
        sqlite_where=sa.text("cv_r2 IS NOT NULL"),
        postgresql_where=sa.text("cv_r2 IS NOT NULL"),
    )
    op.create_index(
        "ix_result_rows_error_experiment_row_index",
        "result_rows",
        ["error", "experiment", "row_index"],
        sqlite_where=sa.text("error IS NOT NULL"),
        postgresql_where=sa.text("error IS NOT NULL"),
    )
    op.create_index(
        "ix_result_rows_variance_experiment_row_index",
        "result_rows",
        ["variance", "experiment", "row_index"],
        sqlite_where=sa.text("variance IS NOT NULL"),
        postgresql_where=sa.text("variance IS NOT NULL"),
    )
    op.create_table(
        "results",
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("format", sa.Integer(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("loss", sa.Text(), nullable=False),
        sa.Column("partial", sa.Boolean(), nullable=False),
        sa.Column("min_row", sa.Integer()),
        sa.Column("document", sa.JSON(), nullable=False),
        sa.Column("contender", sa.JSON()),
        sa.Column("shared_detail", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment"], ["experiments.number"], name="fk_results_experiment", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment", name="pk_results"),
    )
    op.create_table(
        "tags",
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["experiment"], ["experiments.number"], name="fk_tags_experiment", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment", "key", name="pk_tags"),
    )
    op.create_index("ix_tags_key_experiment", "tags", ["key", "experiment"])
    op.create_index("ix_tags_key_value_experiment", "tags", ["key", "value", "experiment"])
    op.create_table(
        "webhook_calls",
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("webhook", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("delivered_at", sa.DateTime(timezone=True)),
        sa.Column("failure", sa.Text()),
        sa.ForeignKeyConstraint(
            ["experiment"],
            ["experiments.number"],
            name="fk_webhook_calls_experiment",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("experiment", "webhook", name="pk_webhook_calls"),
    )
    op.create_index("ix_webhook_calls_due_at", "webhook_calls", ["due_at"])
    op.create_table(
        "shards",
        sa.Column("experiment", SERIAL, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("units", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("losses", sa.Integer(), nullable=False),
        sa.Column("partial", sa.LargeBinary()),
        sa.CheckConstraint("(state = 'done') = (partial IS NOT NULL)", name="ck_shards_done"),
        sa.CheckConstraint(
            "state IN ('held', 'queued', 'running', 'done')", name="ck_shards_state"
        ),
        sa.ForeignKeyConstraint(
            ["experiment"], ["queue.experiment"], name="fk_shards_experiment", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("experiment", "position", name="pk_shards"),
    )
    op.create_index(
        "ix_shards_state_experiment_position", "shards", ["state", "experiment", "position"]
    )
    op.execute(VIEW)
    if op.get_bind().dialect.name == "postgresql":
        # These are mostly floats, which are slow to compress and shrink little.
        op.execute("ALTER TABLE shards ALTER COLUMN partial SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE result_details ALTER COLUMN data SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE dataset_chunks ALTER COLUMN data SET STORAGE EXTERNAL")
