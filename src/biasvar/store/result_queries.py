"""Reads one experiment's results, the detail of a row, and what comparing needs."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from biasvar.core.detail import row_detail
from biasvar.core.errors import ConflictError, NotComparableError, NotFoundError
from biasvar.core.resources import FINAL
from biasvar.core.results import Contender, Results, Row, RowDetail
from biasvar.store.database import Database
from biasvar.store.experiment_queries import find_experiment
from biasvar.store.tables import experiments, result_details, result_rows, results

ROW_COLUMNS = tuple(
    result_rows.c.row_index.label("index") if name == "index" else result_rows.c[name]
    for name in Row.model_fields
)

_DOCUMENT = (
    select(results.c.experiment, results.c.document)
    .join(experiments)
    .where(experiments.c.id == bindparam("id"))
)
_ROWS = (
    select(*ROW_COLUMNS)
    .where(result_rows.c.experiment == bindparam("number"))
    .order_by(result_rows.c.row_index)
)


def get_results(database: Database, experiment_id: str) -> Results:
    with database.read() as connection:
        record = connection.execute(_DOCUMENT, {"id": experiment_id}).first()
        if record is None:
            raise _no_results(connection, experiment_id)
        rows = connection.execute(_ROWS, {"number": record.experiment}).all()
    return Results(**record.document, rows=[Row(**row._asdict()) for row in rows])


def get_row_detail(
    database: Database, experiment_id: str, index: int, *, points: bool = True
) -> RowDetail:
    """`points=False` leaves out the terms at each test point, which are most of the work."""
    with database.read() as connection:
        record = connection.execute(
            select(results.c.experiment, results.c.shared_detail)
            .join(experiments)
            .where(experiments.c.id == experiment_id)
        ).first()
        if record is None:
            raise _no_results(connection, experiment_id)
        one_row = _ROWS.where(result_rows.c.row_index == index)
        row = connection.execute(one_row, {"number": record.experiment}).first()
        if row is None:
            raise NotFoundError(f"experiment {experiment_id} has no row {index}")
        detail = connection.execute(
            select(result_details.c.data).where(
                result_details.c.experiment == record.experiment,
                result_details.c.row_index == index,
            )
        ).scalar_one()
    return row_detail(Row(**row._asdict()), record.shared_detail, detail, points=points)


def get_contenders(database: Database, experiment_ids: Sequence[str]) -> dict[str, Contender]:
    """The selected row of each experiment. Partial results would not be a fair match."""
    with database.read() as connection:
        records = connection.execute(
            select(experiments.c.id, experiments.c.status, results.c.contender)
            .join(results)
            .where(experiments.c.id.in_(experiment_ids))
        )
        found = {record.id: record for record in records}
        for experiment_id in experiment_ids:
            if experiment_id not in found:
                raise _no_results(connection, experiment_id)
            record = found[experiment_id]
            if record.status != "succeeded" or record.contender is None:
                raise NotComparableError(
                    f"experiment {experiment_id} ({record.status}) has no final selection;"
                    " leave it out, or run it again"
                )
    return {key: Contender.model_validate(found[key].contender) for key in experiment_ids}


def _no_results(connection: Connection, experiment_id: str) -> ConflictError:
    """Why an experiment has no results. Raises `NotFoundError` if it does not exist."""
    experiment = find_experiment(connection, experiment_id)
    if experiment.status in FINAL:
        reason = experiment.failure or f"it was {experiment.status}"
        return ConflictError(f"experiment {experiment_id} has no results: {reason}")
    return ConflictError(
        f"experiment {experiment_id} is {experiment.status}; its results come when it is final"
    )
