"""Puts the application together, with what happens before and after every request."""

import logging
import re
import secrets
import time

from flask import Flask, Response, g, request

from biasvar.core.errors import NotFoundError
from biasvar.store.broker import Broker
from biasvar.store.database import Database
from biasvar_service import access, web
from biasvar_service.context import Service, service
from biasvar_service.metrics import Metrics
from biasvar_service.parameters import check_body_size
from biasvar_service.problems import RefusalError, problem_response
from biasvar_service.rate import RateLimit
from biasvar_service.routes import datasets, experiments, operations, reference, results
from biasvar_service.waiting import WaitingRoom

_SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self';"
    " style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self';"
    " base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_REQUEST_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)

log = logging.getLogger(__name__)


def create_app(database: Database, broker: Broker, *, host: str = "127.0.0.1") -> Flask:
    """The API and the pages. `host` is the listening address, which decides who may ask."""
    settings = database.settings
    requires_tokens = settings.require_tokens or not access.is_loopback(host)
    if requires_tokens:
        log.info("requests need a token; `biasvar token create` makes one")
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False
    app.extensions["biasvar"] = Service(
        database=database,
        broker=broker,
        waiting_room=WaitingRoom(database),
        metrics=Metrics(database, broker),
        rate_limit=RateLimit(settings.limits),
        requires_tokens=requires_tokens,
    )
    app.before_request(_admit)
    app.after_request(_finish)
    app.register_error_handler(Exception, problem_response)
    for module in (experiments, results, datasets, reference, operations, access, web):
        app.register_blueprint(module.blueprint)
    return app


def _admit() -> Response | None:
    g.started = time.perf_counter()
    given = request.headers.get("X-Request-Id", "")
    g.request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
    g.token = None
    if request.path in operations.PROBES:
        return None
    try:
        g.token = access.identify()
        service().rate_limit.count(g.token.id if g.token else request.remote_addr or "")
        if sign_in_form := access.authorize(g.token):
            return sign_in_form
    except RefusalError as refusal:
        return problem_response(refusal)  # also for a page, whose own handler would show a page
    check_body_size(request.path, request.content_length or 0, service().limits)
    if "\x00" in request.path:  # PostgreSQL would refuse even to look for it
        raise NotFoundError("no id holds a NUL character")
    return None


def _finish(response: Response) -> Response:
    for name, value in _SAFETY_HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["X-Request-Id"] = g.request_id
    seconds = time.perf_counter() - g.started
    operation = (request.endpoint or "unknown").rpartition(".")[2]
    service().metrics.observe_request(operation, response.status_code, seconds)
    is_routine = request.method in ("GET", "HEAD") and response.status_code < 400
    about = {
        "request": g.request_id,
        "experiment": g.get("experiment_id") or (request.view_args or {}).get("experiment_id"),
        "token": g.token and g.token.id,
        "status": response.status_code,
        "seconds": round(seconds, 4),
    }
    log.log(
        logging.DEBUG if is_routine else logging.INFO,
        "%s %.200s",
        request.method,
        request.path,
        extra={name: value for name, value in about.items() if value is not None},
    )
    return response
