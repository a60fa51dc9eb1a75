import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import CheckConstraint, inspect, text

from biasvar.core.results import FIGURES
from biasvar.core.spec_parsing import parse_spec
from biasvar.settings import Settings
from biasvar.store.database import Database
from biasvar.store.result_queries import get_results
from biasvar.store.schema import REVISION, SchemaError, check_schema, migrate
from biasvar.store.submission import submit
from biasvar.store.tables import metadata
from tests.servers import Command
from tests.working import SMALL_SPEC, drain


@pytest.fixture(params=["sqlite", "postgresql"])
def blank(request, tmp_path):
    """A database with no tables."""
    url = f"sqlite:///{tmp_path}/blank.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgresql").new_database()
    with closing(Database(Settings(database_url=url))) as database:
        yield database


def test_migrations_build_exactly_the_tables_that_the_code_declares(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        for table in metadata.sorted_tables:  # Alembic compares neither of these
            declared = {c.name for c in table.constraints if isinstance(c, CheckConstraint)}
            built = inspect(connection).get_check_constraints(table.name)
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert {constraint["name"] for constraint in built} == declared
            assert key == table.primary_key.columns.keys()


def test_the_code_knows_the_newest_migration():
    config = Config()
    config.set_main_option("script_location", "biasvar_migrations:.")
    assert ScriptDirectory.from_config(config).get_heads() == [REVISION]


def test_a_database_without_tables_asks_for_a_migration(blank):
    with pytest.raises(SchemaError, match="biasvar migrate"):
        check_schema(blank)


def test_two_migrations_at_once_both_succeed(blank):
    barrier = threading.Barrier(2)

    def run(_):
        with closing(Database(blank.settings)) as own:
            barrier.wait()
            migrate(own)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(2)))
    check_schema(blank)


def test_a_newer_schema_is_refused(blank, tmp_path):
    migrate(blank)
    with blank.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    for step in (check_schema, migrate):
        with pytest.raises(SchemaError, match="upgrade biasvar"):
            step(blank)
    with closing(Command(tmp_path, "serve", database_url=blank.settings.database_url)) as serve:
        assert serve.process.wait(120) != 0
        assert "upgrade biasvar" in serve.output


def test_the_view_gives_every_figure_to_sql(database, broker):
    experiment_id = submit(database, broker, parse_spec(SMALL_SPEC))
    drain(database)
    results = get_results(database, experiment_id)
    best = results.rows[results.selection.min.index]
    with database.read() as connection:
        query = text("SELECT * FROM experiment_results WHERE is_min")
        found = connection.execute(query).mappings().one()
    assert (found["experiment"], found["row_index"]) == (experiment_id, best.index)
    assert [found[figure] for figure in FIGURES] == [getattr(best, figure) for figure in FIGURES]
