"""Every error as an RFC 9457 problem, with a stable code."""

import errno
import logging
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from flask import Response, g
from pydantic import Field
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from biasvar.core.errors import BiasvarError, Fault, SpecError
from biasvar.core.results import Document
from biasvar.store.database import UnavailableError

MEDIA_TYPE = "application/problem+json"
CHALLENGE = {"WWW-Authenticate": 'Bearer realm="biasvar"'}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Kind:
    status: int
    meaning: str
    retry_after: int | None = None


KINDS = {
    "bad_request": Kind(400, "The request is not well-formed HTTP."),
    "unauthorized": Kind(401, "A token is required, and none that is valid was given."),
    "forbidden": Kind(403, "The token may only read, or the request came from another site."),
    "not_found": Kind(404, "There is no such route, dataset, experiment or row."),
    "method_not_allowed": Kind(405, "The route does not take this method."),
    "conflict": Kind(409, "The present state does not allow the request."),
    "idempotency_key_reused": Kind(409, "The `Idempotency-Key` was used with another spec."),
    "too_large": Kind(413, "A body or a file is past a limit of size."),
    "invalid_parameter": Kind(422, "A query parameter or a header is wrong."),
    "invalid_spec": Kind(422, "The body is not valid, or the spec cannot run."),
    "limit_exceeded": Kind(422, "The spec asks for more than a limit allows."),
    "invalid_data": Kind(422, "The file cannot be read, or could be read in more than one way."),
    "not_comparable": Kind(422, "The experiments do not measure the same thing."),
    "rate_limited": Kind(429, "Too many requests came in one second.", retry_after=1),
    "queue_full": Kind(429, "Too many experiments are waiting.", retry_after=5),
    "internal_error": Kind(500, "A fault in biasvar. The log has it under the request's id."),
    "unavailable": Kind(
        503, "The database or the broker is down, or space or memory has run out.", retry_after=2
    ),
}
_HTTP_CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large", 500: "internal_error"}


class Problem(Document):
    """An error, as RFC 9457 describes."""

    type: Literal["about:blank"] = "about:blank"
    title: str
    status: int
    code: str = Field(description="What went wrong, for programs. It does not change.")
    detail: str = Field(description="What went wrong, for people.")
    errors: list[Fault] = Field([], description="Each fault in the body or the parameters.")

    @classmethod
    def of(cls, code: str, detail: str, *faults: Fault, status: int | None = None) -> "Problem":
        status = status or KINDS[code].status
        title = HTTPStatus(status).phrase
        return cls(title=title, status=status, code=code, detail=detail, errors=list(faults))


class RefusalError(BiasvarError):
    """A request that the service itself turns away, under one of the codes in `KINDS`."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


def http_problem(status: int, detail: str) -> Problem:
    """The problem for an error that the web server or the framework found."""
    return Problem.of(_HTTP_CODES.get(status, "bad_request"), detail, status=status)


def problem_for(error: Exception) -> Problem:
    """What to tell the caller of `error`. One that is not the caller's doing is logged."""
    if isinstance(error, UnavailableError):
        # The driver's reason can name the database's host and user.
        log.warning("%s", error, extra={"request": g.request_id})
        return Problem.of(error.code, "the database is down, busy or full; try again shortly")
    if isinstance(error, BiasvarError) and error.code in KINDS:
        faults = error.faults if isinstance(error, SpecError) else ()
        return Problem.of(error.code, str(error), *faults)
    if isinstance(error, HTTPException):
        return http_problem(error.code or 500, error.description or error.name)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Problem.of("unavailable", "the server's disk is full")
    if isinstance(error, MemoryError):
        return Problem.of("unavailable", "the server is out of memory")
    log.error("a request failed", exc_info=error, extra={"request": g.request_id})
    return Problem.of("internal_error", "biasvar failed; its log has the cause under X-Request-Id")


def problem_response(error: Exception) -> Response:
    problem = problem_for(error)
    response = Response(problem.model_dump_json(), problem.status, content_type=MEDIA_TYPE)
    if seconds := KINDS[problem.code].retry_after:
        response.headers["Retry-After"] = str(seconds)
    if problem.code == "unauthorized":
        response.headers.update(CHALLENGE)
    if isinstance(error, MethodNotAllowed):
        response.headers["Allow"] = ", ".join(sorted(error.valid_methods or ()))
    return response
