"""Writes finished experiments straight into the tables, for tests of what reads them."""

from datetime import UTC, datetime

from sqlalchemy import insert

from biasvar.store import tables

SPEC = {"data": {"kind": "normal"}, "estimator": {"name": "normal_mean"}}
NEW_YEAR = datetime(2030, 1, 1, tzinfo=UTC)


def store_experiment(database, experiment_id, errors=(), tags=(), dataset=None, **columns):
    """Stores an experiment with one row for each of `errors`, and gives its number."""
    values = {
        "id": experiment_id,
        "status": "succeeded",
        "estimator": "ridge",
        "units": 1,
        "units_done": 1,
        "created_at": NEW_YEAR,
        "finished_at": NEW_YEAR,
        "spec": SPEC,
        "submitted_spec": SPEC,
    }
    plain = {"params": {}, "heavy_tailed": False, "not_converged": 0}
    parts = {
        tables.tags: [{"key": key, "value": value} for key, value in dict(tags).items()],
        tables.experiment_datasets: [{"dataset": dataset}] if dataset else [],
        tables.result_rows: [
            plain | {"row_index": index, "error": error, "df": error}
            for index, error in enumerate(errors)
        ],
    }
    with database.write(durable=False) as connection:
        added = connection.execute(insert(tables.experiments), values | columns)
        (number,) = added.inserted_primary_key
        for table, rows in parts.items():
            if rows:
                connection.execute(insert(table).values(experiment=number), rows)
    return number


def every_page(listing, database, query):
    """The items of all the pages of a listing."""
    page = listing(database, query)
    items = list(page.items)
    while page.next_cursor:
        assert len(page.items) == query.limit
        page = listing(database, query.model_copy(update={"cursor": page.next_cursor}))
        assert page.items
        items += page.items
    return items
