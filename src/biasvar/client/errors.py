"""Turns a server's refusals into the tree of errors, with the branches that only a client meets."""

import httpx
from pydantic import BaseModel, ValidationError

from biasvar.core import errors
from biasvar.core.errors import BiasvarError, Fault, SpecError


class AccessError(BiasvarError):
    """A token that is missing, revoked, or not allowed to do this."""

    code = "unauthorized"


class ServerError(BiasvarError):
    """A server that cannot be reached, is busy or is broken. Later, the request may succeed."""

    code = "unavailable"


class _Problem(BaseModel):
    code: str
    detail: str
    errors: list[Fault] | None = None


_BY_CODE: dict[str, type[BiasvarError]] = {
    kind.code: kind
    for kind in (errors.LimitError, errors.DataError, errors.NotComparableError, errors.RunError)
}
_BY_STATUS: dict[int, type[BiasvarError]] = {
    401: AccessError,
    403: AccessError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.TooLargeError,
    422: SpecError,
    429: ServerError,
}


def error_for(response: httpx.Response, url: str) -> BiasvarError:
    """The error that `response` reports. Its `code` is the server's own."""
    status = response.status_code
    try:
        problem = _Problem.model_validate_json(response.content)
    except ValidationError:
        return ServerError(
            f"{url} answered {status} {response.reason_phrase}, and not as a biasvar server does"
        )
    general = ServerError if response.is_server_error else BiasvarError
    kind = _BY_CODE.get(problem.code) or _BY_STATUS.get(status, general)
    error = (
        kind(*(problem.errors or [Fault("", problem.detail)]))
        if issubclass(kind, SpecError)
        else kind(problem.detail)
    )
    error.code = problem.code
    return error
