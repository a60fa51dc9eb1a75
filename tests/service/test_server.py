import http.client
import json
import os
import socket
import subprocess
import sys
import threading

import httpx
import joblib
import pytest
from waitress import wasyncore

from biasvar.core.limits import MIB
from biasvar_service.server import create_server
from tests.service.calls import CSV, app_on, configured


@pytest.fixture
def port(sqlite_database):
    with configured(sqlite_database, {"upload_bytes": 5000, "body_bytes": 100}) as database:
        server = create_server(app_on(database), "127.0.0.1", 0, database.settings.limits)
        thread = threading.Thread(target=server.run)
        thread.start()
        yield int(server.effective_port)
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join()


def first_answer(port, head):
    """What the server says to a request's head, with none of the body sent."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(head.encode() + b"\r\nHost: localhost\r\n\r\n")
        answer = b"".join(iter(lambda: connection.recv(MIB), b""))
    head, _, body = answer.partition(b"\r\n\r\n")
    assert b"Content-Type: application/problem+json" in head
    return int(head.split()[1]), json.loads(body)


@pytest.mark.parametrize("expect", ["", "\r\nExpect: 100-continue"])
@pytest.mark.parametrize(
    ("path", "size", "limit"),
    [("datasets", 5001, "UPLOAD"), ("datasets", 10**15, "UPLOAD"), ("experiments", 101, "BODY")],
)
def test_a_large_body_is_refused_before_it_is_sent(port, path, size, limit, expect):
    status, body = first_answer(port, f"POST /v1/{path} HTTP/1.1\r\nContent-Length: {size}{expect}")
    assert (status, body["code"]) == (413, "too_large")
    assert f"BIASVAR_MAX_{limit}_BYTES" in body["detail"]


def test_a_client_that_sends_everything_before_reading_still_gets_its_413(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/v1/experiments", b" " * 8 * MIB)
    assert json.load(connection.getresponse())["code"] == "too_large"
    connection.close()


def test_a_chunked_body_has_the_same_limit(port):
    def upload(*chunks):
        url = f"http://127.0.0.1:{port}/v1/datasets"
        return httpx.post(url, content=iter(chunks), timeout=None).json()

    assert upload(CSV.encode())["rows"] == 40
    assert upload(b"1\n" * 2000, b"1\n" * 2000)["code"] == "too_large"


@pytest.mark.parametrize("length", ["many", "9" * 5000])
def test_malformed_http_is_a_problem(port, length):
    status, body = first_answer(port, f"POST /v1/datasets HTTP/1.1\r\nContent-Length: {length}")
    assert (status, body["code"]) == (400, "bad_request")


def test_a_form_and_a_plain_body_give_the_same_dataset(port):
    url = f"http://127.0.0.1:{port}/v1/datasets"
    plain = httpx.post(url, content=CSV, timeout=None).json()
    form = httpx.post(url, files={"file": CSV.encode()}, timeout=None).json()
    assert (form["id"], form["rows"]) == (plain["id"], 40)


def test_the_reader_gets_every_core_though_blas_has_one():
    program = (
        "from biasvar_service.routes.datasets import prepare_for_uploads; import pyarrow;"
        "before = pyarrow.cpu_count(); prepare_for_uploads(); print(before, pyarrow.cpu_count())"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    counts = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert list(map(int, counts.split())) == [1, joblib.cpu_count()]
