import base64
import json
import queue
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import select
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from biasvar.settings import SettingError, Settings
from biasvar.store.outbox import count_undelivered
from biasvar.store.tables import webhook_calls
from biasvar_service.webhooks import deliver_webhooks
from tests.service.calls import app_on, configured, finished, id_in, submitted

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
PATIENCE = 60


class Receiver(BaseHTTPRequestHandler):
    """Notes each call, and answers with the next of its server's statuses. `None` hangs up."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.put((dict(self.headers), body))
        if status := self.server.statuses.pop(0):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def delivering(database, *statuses):
    """A client of a service whose webhook `ci` is a receiver here, and that receiver's calls."""
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.statuses = queue.Queue(), list(statuses)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        target = {
            "url": f"http://127.0.0.1:{server.server_port}/hook?key=private",
            "secret": SECRET,
        }
        with configured(database, webhooks=Settings(webhooks={"ci": target}).webhooks) as service:
            stop = threading.Event()
            sender = threading.Thread(target=deliver_webhooks, args=(service, stop))
            sender.start()
            try:
                yield app_on(service).test_client(), server.calls
            finally:
                stop.set()
                sender.join()
                server.shutdown()


def test_an_independent_library_verifies_a_call(database):
    with delivering(database, 204) as (api, calls):
        finished(api)  # names no webhook
        address = finished(api, name="σ²", webhooks=["ci"])
        headers, body = calls.get(timeout=PATIENCE)
        experiment = api.get(address).json
    assert Verifier(SECRET).verify(body, headers) == {
        "type": "experiment.succeeded",
        "timestamp": experiment["finished_at"],
        "data": experiment,
    }
    with pytest.raises(WebhookVerificationError):
        Verifier(SECRET).verify(body + b" ", headers)
    assert count_undelivered(database) == (0, 0)
    assert calls.empty()


def test_a_call_that_fails_is_repeated_under_the_same_id(sqlite_database, caplog):
    with caplog.at_level("INFO"), delivering(sqlite_database, None, 200) as (api, calls):
        address = submitted(api, webhooks=["ci"])
        api.post(address + "/cancel")
        (first, _), (second, body) = (calls.get(timeout=PATIENCE) for _ in range(2))
    assert first["webhook-id"] == second["webhook-id"]
    event = Verifier(SECRET).verify(body, second)
    assert (event["type"], event["data"]["id"]) == ("experiment.cancelled", id_in(address))
    assert count_undelivered(sqlite_database) == (0, 0)
    assert "private" not in caplog.text


@pytest.mark.parametrize(("status", "counts"), [(500, (1, 0)), (307, (1, 0)), (410, (0, 1))])
def test_only_gone_ends_the_attempts_and_no_redirect_is_followed(sqlite_database, status, counts):
    with delivering(sqlite_database, *[status] * 5) as (api, calls):
        finished(api, webhooks=["ci"])
        calls.get(timeout=PATIENCE)
    assert count_undelivered(sqlite_database) == counts
    with sqlite_database.read() as connection:
        assert connection.scalar(select(webhook_calls.c.failure)) == f"HTTP {status}"


@pytest.mark.parametrize(
    ("target", "place"),
    [
        ({"url": "ftp://hooks.example/private", "secret": SECRET}, "url"),
        ({"url": "https://hooks.example", "secret": "whsec_cHJpdmF0ZQ=="}, "secret"),
        ({"url": "https://hooks.example", "secret": "private!"}, "secret"),
    ],
)
def test_a_wrong_target_is_named_and_not_quoted(monkeypatch, target, place):
    monkeypatch.setenv("BIASVAR_WEBHOOKS", json.dumps({"ci": target}))
    with pytest.raises(SettingError, match=f"BIASVAR_WEBHOOKS/ci/{place}") as caught:
        Settings.from_environment()
    assert target[place] not in str(caught.value)
