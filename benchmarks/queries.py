"""Times lists, filters and comparisons over HTTP with 100,000 experiments stored.

    python -m benchmarks.queries

Five real experiments of ten grid points each are run, and then copied under other names, tags,
dates and datasets. Each dataset has its own scale of error, as real ones do, so that a filter and
a sort are not independent.
"""

import argparse
import random
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import sqlalchemy as sql

from biasvar.core.results import FIGURES
from biasvar.settings import Settings
from biasvar.store import tables
from biasvar.store.database import Database
from tests.servers import Command, PostgreSQL

REPEATS = 40
START = datetime(2024, 1, 1, tzinfo=UTC)
GRIDS = {
    "ridge": {"alpha": {"log": [1e-3, 1e3], "num": 10}},
    "lasso": {"alpha": {"log": [1e-3, 10], "num": 10}},
    "elastic_net": {"alpha": {"log": [1e-3, 10], "num": 10}},
    "knn": {"n_neighbors": list(range(1, 11))},
    "tree": {"max_depth": list(range(1, 11))},
}
# Each request fills the braces in anew. `cursor` is that of the page before.
QUERIES = {
    "experiments": "/v1/experiments",
    "… the next page": "/v1/experiments?cursor={cursor}",
    "… by status (2%)": "/v1/experiments?status=failed",
    "… by estimator (20%)": "/v1/experiments?estimator={estimator}",
    "… by dataset (0.5%)": "/v1/experiments?dataset={dataset}",
    "… by a common tag (10%)": "/v1/experiments?tag=team:{team}",
    "… by a rare tag (20 experiments)": "/v1/experiments?tag=sweep:{sweep}",
    "… by a name that none has": "/v1/experiments?name=absent{sweep}",
    "… before a date": "/v1/experiments?created_before={day}",
    "… by tag, estimator and date": "/v1/experiments?tag=team:{team}&estimator={estimator}"
    "&created_after={day}",
    "rows": "/v1/results",
    "… sorted by cv_error": "/v1/results?sort=cv_error",
    "… the next page of those": "/v1/results?sort=cv_error&cursor={cursor}",
    "… of an estimator, sorted": "/v1/results?sort=cv_error&estimator={estimator}",
    "… of a dataset, sorted": "/v1/results?sort=cv_error&dataset={dataset}",
    "… of a common tag, sorted": "/v1/results?sort=-error&tag=team:{team}",
    "… sorted by variance": "/v1/results?sort=-variance",
    "… of a dataset, by cv_r2": "/v1/results?sort=-cv_r2&dataset={dataset}",
    "… all, by a figure with no index": "/v1/results?sort=cv_se",
    "one experiment's results": "/v1/experiments/{id}/results",
    "a comparison of five": "/v1/comparisons?experiments={five}",
}

copies = sql.Table(
    "copies",
    sql.MetaData(),
    sql.Column("number", sql.Integer, primary_key=True),
    sql.Column("original", sql.Integer),
    *(sql.Column(name, sql.Text) for name in ("id", "name", "status", "dataset", "team", "sweep")),
    sql.Column("created_at", tables.Moment),
    sql.Column("scale", sql.Double),
    prefixes=["TEMPORARY"],
)


def run_originals(client):
    data = {"kind": "dataset", "id": "sklearn:diabetes", "target": "progression"}
    for name, grid in GRIDS.items():
        spec = {"data": data, "estimator": {"name": name}, "grid": grid, "replications": 4}
        answer = client.post("/v1/experiments", json=spec, headers={"Prefer": "wait=300"})
        assert answer.json()["status"] == "succeeded", answer.text


def describe_copy(number, draw):
    dataset = draw.randrange(200)
    return {
        "number": number,
        "original": draw.randint(1, len(GRIDS)),
        "id": f"{number:016x}",
        "name": f"sweep {number // 20}, trial {number % 20}",
        "status": "failed" if number % 50 == 0 else "succeeded",
        "dataset": f"dataset-{dataset}",
        "team": str(draw.randrange(10)),
        "sweep": str(number // 20),
        "created_at": START + timedelta(minutes=5 * number),
        "scale": 1.05**dataset * draw.uniform(0.9, 1.1),
    }


def store_copies(database, count):
    draw, new = random.Random(0), copies.c

    def copy(table, key, **changes):
        columns = [changes.get(column.name, column) for column in table.c]
        source = sql.select(*columns).join_from(copies, table, table.c[key] == new.original)
        return sql.insert(table).from_select(table.c.keys(), source.order_by(new.number))

    def link(table, *columns):
        return sql.insert(table).from_select(table.c.keys(), sql.select(new.number, *columns))

    labels = {name: new[name] for name in ("number", "id", "name", "status", "created_at")}
    figures = {name: tables.result_rows.c[name] * new.scale for name in FIGURES}
    with database.write(durable=False) as connection:
        copies.create(connection)
        numbers = range(len(GRIDS) + 1, count + 1)
        connection.execute(sql.insert(copies), [describe_copy(n, draw) for n in numbers])
        for statement in (
            copy(tables.experiments, "number", folded_name=new.name, **labels),
            copy(
                tables.results, "experiment", experiment=new.number, shared_detail=sql.literal(b"")
            ),
            copy(tables.result_rows, "experiment", experiment=new.number, **figures),
            link(tables.experiment_datasets, new.dataset),
            link(tables.tags, sql.literal("team"), new.team),
            link(tables.tags, sql.literal("sweep"), new.sweep),
        ):
            connection.execute(statement)
    if not database.is_sqlite:  # what autovacuum would have done by the time they were all stored
        with database.engine.connect().execution_options(
            isolation_level="AUTOCOMMIT"
        ) as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")


def blanks(draw, count):
    sweep = draw.randrange(1, count // 20)
    ids = [f"{20 * sweep + trial:016x}" for trial in range(1, 6)]
    return {
        "estimator": draw.choice(list(GRIDS)),
        "dataset": f"dataset-{draw.randrange(200)}",
        "team": draw.randrange(10),
        "sweep": sweep,
        "day": (START + timedelta(minutes=100 * sweep)).date(),
        "id": ids[0],
        "five": ",".join(ids),
    }


def time_queries(client, count):
    """The 95th percentile of each query, in milliseconds."""
    draw, cursor, percentiles = random.Random(1), None, {}
    for label, path in QUERIES.items():
        seconds = []
        for _ in range(REPEATS):
            address = path.format(cursor=cursor or "", **blanks(draw, count))
            started = time.perf_counter()
            answer = client.get(address)
            seconds.append(time.perf_counter() - started)
            cursor = answer.raise_for_status().json().get("next_cursor")
        percentiles[label] = 1000 * np.percentile(seconds, 95)
    return percentiles


@contextmanager
def serving(folder, settings):
    with (
        closing(Command(folder, "serve", "--port=0", "--workers=1", **settings)) as server,
        httpx.Client(base_url=server.url, timeout=None) as client,
    ):
        yield client


def measure(count, **settings):
    with tempfile.TemporaryDirectory() as folder:
        with serving(folder, settings) as client:
            run_originals(client)
        with closing(Database(Settings(data_dir=folder, **settings))) as database:
            store_copies(database, count)
        with serving(folder, settings) as client:
            return time_queries(client, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--experiments", type=int, default=100_000)
    count = parser.parse_args().experiments
    on_sqlite = measure(count)
    with closing(PostgreSQL()) as postgresql:
        on_postgresql = measure(count, database_url=postgresql.new_database())
    print(f"{count:,} experiments and {10 * count:,} rows; pages of 50; p95 of {REPEATS} requests.")
    print("\n| query | SQLite (ms) | PostgreSQL (ms) |\n|---|---:|---:|")
    for label in QUERIES:
        print(f"| {label} | {on_sqlite[label]:.0f} | {on_postgresql[label]:.0f} |")


if __name__ == "__main__":
    main()
