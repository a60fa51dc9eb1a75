"""Sends the outbox's calls at least once each, signed as Standard Webhooks specifies."""

import base64
import hmac
import logging
import threading
import time
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING

from pydantic import Field

from biasvar.core.errors import NotFoundError
from biasvar.core.resources import ExperimentInfo
from biasvar.core.results import Document
from biasvar.store.database import Database, UnavailableError
from biasvar.store.experiment_queries import get_experiment
from biasvar.store.outbox import Call, claim_call, record_delivery, record_failure

if TYPE_CHECKING:
    import httpx

_POLL_SECONDS = 0.25
_TIMEOUT_SECONDS = 15

log = logging.getLogger(__name__)


class WebhookEvent(Document):
    """What a webhook receives when an experiment becomes final."""

    type: str = Field(description="`experiment.succeeded`, `.failed` or `.cancelled`.")
    timestamp: datetime | None = Field(description="When the experiment became final.")
    data: ExperimentInfo


def deliver_webhooks(database: Database, stop: threading.Event) -> None:
    """Sends calls until `stop`. Each webhook has a thread, so a slow one delays no other."""
    senders = [
        threading.Thread(target=_keep_sending, args=(database, name, stop), daemon=True)
        for name in database.settings.webhooks
    ]
    for sender in senders:
        sender.start()
    for sender in senders:
        sender.join()


def _keep_sending(database: Database, webhook: str, stop: threading.Event) -> None:
    import httpx  # here, so that a service without webhooks starts without it

    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs URLs, which may hold secrets
    with httpx.Client(timeout=_TIMEOUT_SECONDS) as client:
        while not stop.is_set():
            try:
                if call := claim_call(database, webhook):
                    _send(database, client, call)
                    continue
            except (UnavailableError, NotFoundError):
                pass  # The call stays in the outbox, or was deleted with its experiment.
            except Exception:
                log.exception("a webhook call failed", extra={"webhook": webhook})
            stop.wait(_POLL_SECONDS)


def _send(database: Database, client: "httpx.Client", call: Call) -> None:
    import httpx

    target = database.settings.webhooks[call.webhook]
    experiment = get_experiment(database, call.experiment_id)
    event = WebhookEvent(
        type=f"experiment.{experiment.status}", timestamp=experiment.finished_at, data=experiment
    )
    body = event.model_dump_json().encode()
    headers = _signed_headers(target.secret, _message_id(call), body)
    try:
        # Streamed, so that the answer's body is never read.
        with client.stream("POST", str(target.url), content=body, headers=headers) as answer:
            if answer.is_success:
                record_delivery(database, call)
                return
            failure, retry = f"HTTP {answer.status_code}", answer.status_code != HTTPStatus.GONE
    except httpx.HTTPError as error:
        failure, retry = type(error).__name__, True
    about = {"experiment": call.experiment_id, "webhook": call.webhook, "attempt": call.attempt}
    log.warning("a webhook was not delivered: %s", failure, extra=about)
    record_failure(database, call, failure, retry=retry)


def _message_id(call: Call) -> str:
    """The same in every attempt, and different for two webhooks that share a receiver."""
    return f"msg_{call.experiment_id}_{call.webhook.encode().hex()}"


def _signed_headers(key: bytes, message_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": "v1," + base64.b64encode(signature).decode(),
    }
