"""Databases that released versions made must open whole, for ever."""

import json
import lzma
from contextlib import closing

import pytest

from biasvar.core.queries import ExperimentQuery
from biasvar.core.resources import FINAL
from biasvar.settings import Settings
from biasvar.store.experiment_queries import list_experiments
from biasvar.store.schema import open_database
from tests.store.release_fixture import RELEASED, everything_in
from tests.working import drain


@pytest.fixture(params=sorted(path.name[: -len(".db.xz")] for path in RELEASED.glob("*.db.xz")))
def release(request, tmp_path):
    def unpacked(suffix):
        return lzma.decompress((RELEASED / f"{request.param}.{suffix}.xz").read_bytes())

    (tmp_path / "biasvar.db").write_bytes(unpacked("db"))
    with closing(open_database(Settings(data_dir=tmp_path))) as database:
        yield database, json.loads(unpacked("json"))


def assert_holds(now, then, path=""):
    """A later version may add keys, and must keep the rest."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{path}/{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{path}/{index}")
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then), path


def test_everything_stored_reads_as_it_did(release):
    database, then = release
    assert_holds(everything_in(database, then["token"]), then["answers"])


def test_an_experiment_left_in_the_queue_comes_to_an_end(release):
    database, _ = release

    def unfinished():
        listed = list_experiments(database, ExperimentQuery()).items
        return sum(experiment.status not in FINAL for experiment in listed)

    assert unfinished() == 1
    drain(database)
    assert unfinished() == 0
