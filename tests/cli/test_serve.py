import socket
from contextlib import closing

import httpx
import pytest

from biasvar.core.examples import example_specs
from tests.servers import Command, free_port


def test_examples_print_a_result_that_can_be_read_after_a_restart(tmp_path):
    arguments = ("serve", "--examples", "--workers", 1, "--port", free_port())
    with closing(Command(tmp_path, *arguments)) as serve:
        experiment_id = serve.wait_for_output(r"are at http\S+/experiments/(\w+)\n")[1]
        address = f"{serve.url}/v1/experiments/{experiment_id}/results"
        results = httpx.get(address).raise_for_status().json()
        assert "variance" in serve.output
        serve.close()
        serve.start()
        serve.wait_for_output("serving on")
        assert httpx.get(address).json() == results
        listed = httpx.get(f"{serve.url}/v1/experiments?limit=100").json()["items"]
        assert len(listed) == len(example_specs())


def ending(tmp_path, *arguments, **settings):
    with closing(Command(tmp_path, *arguments, **settings)) as command:
        assert command.process.wait(120) != 0
        assert "Traceback" not in command.output
        return " ".join(command.output.split())


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in ending(tmp_path, "serve", "--port", port)


def test_a_worker_needs_a_broker(tmp_path):
    assert "BIASVAR_BROKER_URL" in ending(tmp_path, "worker")


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_with_a_broker_the_operator_migrates(tmp_path, command):
    broker_url = f"redis://127.0.0.1:{free_port()}"
    assert "run `biasvar migrate`" in ending(tmp_path, command, broker_url=broker_url)
