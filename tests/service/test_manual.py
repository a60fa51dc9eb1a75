"""The manual's commands run, and its tables agree with the service."""

import os
import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from biasvar.core.limits import GIB, MIB, Limits, setting
from biasvar_service.problems import KINDS

DOCS = Path(__file__).parents[2] / "docs"
API = (DOCS / "api.md").read_text()


def test_every_command_in_the_manual_succeeds(served, tmp_path):
    commands = re.findall(r"```sh\n(.*?)```", API, re.DOTALL)
    strict = 'set -e; curl() { command curl --silent --fail-with-body "$@"; }\n'
    done = subprocess.run(
        ["bash", "-c", strict + "".join(commands)],
        cwd=tmp_path,
        env=os.environ | {"BIASVAR_URL": served.url},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr
    assert '"by":"cv_error"' in done.stdout


def test_the_manual_lists_every_route(sqlite_api):
    paths = sqlite_api.get("/openapi.json").json["paths"]
    routes = {
        f"{method.upper()} {re.sub('[a-z]+_id', 'id', path)}"
        for path, operations in paths.items()
        for method in operations
    }
    assert set(re.findall(r"`([A-Z]+ /\S+)`", API)) == routes


def test_the_manual_lists_every_code_with_its_status():
    listed = re.findall(r"^\| (\d{3}) \| `(\w+)`", API, re.MULTILINE)
    assert listed == [(str(kind.status), code) for code, kind in KINDS.items()]


def test_the_manual_lists_every_metric(sqlite_api):
    families = text_string_to_metric_families(sqlite_api.get("/metrics").text)
    listed = {name.removesuffix("_total") for name in re.findall(r"`(biasvar_\w+)`", API)}
    assert listed == {family.name for family in families}


def test_the_manual_gives_every_limit_with_its_default():
    text = (DOCS / "limits-and-access.md").read_text()
    units = {"": 1, "MiB": MIB, "GiB": GIB}
    listed = {
        name: int(number.replace(",", "")) * units[unit]
        for name, number, unit in re.findall(r"`(BIASVAR_MAX_\w+)` \| ([\d,]+) ?(\w*) \|", text)
    }
    assert listed == {setting(name): value for name, value in vars(Limits()).items()}
