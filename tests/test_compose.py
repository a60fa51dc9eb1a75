"""The compose file, as Compose reads it. No image is built: its commands run as plain processes."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest
import yaml

from tests.servers import Command, free_port, wait_until
from tests.working import SMALL_SPEC, undisturbed_rows

ROOT = Path(__file__).parents[1]
PASSWORDS = {"POSTGRES_PASSWORD": "database-secret", "REDIS_PASSWORD": "redis-secret"}


def compose_config(variables):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    return subprocess.run(
        ["docker-compose", "config"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    config = compose_config(PASSWORDS)
    assert config.returncode == 0, config.stderr
    return yaml.safe_load(config.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_default_password(missing):
    config = compose_config(PASSWORDS | {missing: ""})
    assert config.returncode != 0
    assert missing in config.stderr


def test_only_the_api_is_published(services):
    assert [name for name, service in services.items() if "ports" in service] == ["api"]


def test_nothing_runs_as_root(services):
    built = (ROOT / "Dockerfile").read_text().rpartition("\nUSER ")[2].split()[0]
    users = {built if "build" in service else service["user"] for service in services.values()}
    assert users == {"10001", "redis", "postgres"}


def test_its_commands_and_settings_make_a_working_service(
    services, postgresql, redis_server, tmp_path
):
    port = str(free_port())
    places = {
        "postgres:5432/biasvar": postgresql.new_database().partition("@")[2],
        "redis:6379/0": redis_server.url.partition("@")[2],
        "0.0.0.0": "127.0.0.1",
        "8000": port,
    }

    def here(text):
        return next((text.replace(old, new) for old, new in places.items() if old in text), text)

    def start(name, *command):
        program, *arguments = command or map(here, services[name]["command"])
        assert program == "biasvar"
        settings = {
            variable.removeprefix("BIASVAR_"): here(value)
            for variable, value in services[name]["environment"].items()
        }
        # Tokens are what listening on every address would require.
        started = Command(tmp_path, *arguments, require_tokens=1, **settings)
        return stack.enter_context(closing(started))

    with ExitStack() as stack:
        assert start("migrate").process.wait(120) == 0
        api, _ = start("api"), start("worker")
        token = start("api", "biasvar", "token", "create", "ci").wait_for_output(r"bv_\S+")[0]
        headers = {"Authorization": f"Bearer {token}", "Prefer": "wait=60"}
        http = stack.enter_context(httpx.Client(base_url=api.url, headers=headers, timeout=120))
        _, _, *check = map(here, services["api"]["healthcheck"]["test"])
        subprocess.run([sys.executable, *check], check=True)
        location = http.post("/v1/experiments", json=SMALL_SPEC).headers["Location"]
        wait_until(lambda: http.get(location).json()["status"] == "succeeded")
        assert http.get(f"{location}/results").json()["rows"] == undisturbed_rows(SMALL_SPEC)
