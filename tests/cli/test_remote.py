"""The commands against a real server."""

import csv
import json
import uuid
from pathlib import Path

import pytest

from biasvar.client import connection
from tests.cli.invoking import biasvar, document_of
from tests.client.samples import ENDLESS, POLYNOMIALS, houses
from tests.running import synthetic
from tests.servers import free_port

HOUSES = "submit houses.csv --target price --replications 4 --estimator"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, served):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIASVAR_URL", served.url)
    houses().to_csv("houses.csv", index=False)
    Path("spec.json").write_text(json.dumps(POLYNOMIALS))


def finished(line):
    experiment_id = biasvar(line).stdout.strip()
    biasvar(f"show {experiment_id} --wait")
    return experiment_id


def test_submit_with_wait_prints_what_run_prints():
    assert biasvar("submit spec.json --wait").stdout == biasvar("run spec.json").stdout
    assert document_of("submit spec.json --wait")["rows"] == document_of("run spec.json")["rows"]


def test_data_files_are_submitted_listed_and_compared():
    tag = f"--tag job={uuid.uuid4().hex}"
    ridge = finished(f"{HOUSES} ridge {tag} --name '[red]\x1b[1m'")
    constant = finished(f"{HOUSES} constant {tag}")
    assert [item["id"] for item in document_of(f"list {tag}")["items"]] == [constant, ridge]
    assert len(document_of(f"list {tag} --limit 1")["items"]) == 1
    assert document_of(f"list {tag} --before 2001-01-01")["items"] == []
    assert document_of(f"compare {constant} {ridge}")["best"] == ridge
    for table in (biasvar(f"list {tag}").stdout, biasvar(f"compare {constant} {ridge}").stdout):
        assert ridge in table
        assert max(map(len, table.splitlines())) <= 80
    assert r"[red]\x1b[1m" in biasvar(f"show {ridge}").stdout
    other = finished("submit spec.json")
    assert "cannot be ranked" in biasvar(f"compare {ridge} {other}", code=4).stderr


def test_export_writes_the_format_that_the_suffix_names():
    experiment_id = finished("submit spec.json")
    rows = list(csv.DictReader(biasvar(f"export {experiment_id}").stdout.splitlines()))
    assert [row["degree"] for row in rows] == ["1", "3", "5"]
    for name in ("a.json", "a.html"):
        biasvar(f"export {experiment_id} -o {name}")
    shown = document_of(f"show {experiment_id}")
    assert json.loads(Path("a.json").read_bytes()) == shown["results"]
    assert document_of(f"export {experiment_id}") == shown["results"]
    assert "degree = 3" in Path("a.html").read_text(encoding="utf-8")
    biasvar(f"export {experiment_id} -o a.xlsx", code=2)


def test_a_cancelled_experiment_is_partial_and_fails_a_wait():
    Path("long.json").write_text(json.dumps(ENDLESS))
    experiment_id = document_of("submit long.json")["id"]
    assert document_of(f"show {experiment_id}")["results"] is None
    biasvar(f"export {experiment_id}", code=4)
    biasvar(f"cancel {experiment_id}")
    assert "partial" in biasvar(f"show {experiment_id} --wait", code=1).stdout


def test_a_failed_experiment_ends_a_wait_with_its_reason():
    Path("bad.json").write_text(json.dumps(synthetic("sklearn.GammaRegressor", replications=2)))
    assert "every grid point failed" in biasvar("submit bad.json --wait", code=1).stderr


def test_a_dry_run_queues_nothing():
    tag = f"--tag job={uuid.uuid4().hex}"
    assert "on one core" in biasvar(f"submit spec.json --dry-run {tag}").stdout
    assert document_of(f"list {tag}")["items"] == []


def test_exit_codes_tell_a_mistake_from_an_absence_and_from_no_server(monkeypatch):
    monkeypatch.setattr(connection, "sleep", lambda seconds: None)
    assert "--estimator" in biasvar("submit houses.csv --target price", code=2).stderr
    assert "absent.csv" in biasvar(HOUSES.replace("houses", "absent") + " ridge", code=2).stderr
    biasvar("show absent", code=3)
    assert "biasvar serve" in biasvar(f"list --url http://127.0.0.1:{free_port()}", code=5).stderr
