"""Reads what a request carries: its query parameters, headers and body."""

import re
from typing import get_origin

from flask import request
from werkzeug.datastructures import MultiDict
from werkzeug.http import parse_list_header

from biasvar.core.errors import SpecError, TooLargeError, pointer
from biasvar.core.limits import Limits
from biasvar.core.spec_parsing import Model, parse
from biasvar_service.context import service

UPLOAD_PATH = "/v1/datasets"
LONGEST_WAIT_SECONDS = 300
IDEMPOTENCY_KEY = r"^[!-~]([ -~]{0,253}[!-~])?$"

_WAIT = re.compile(r'wait\s*=\s*"?(\d+(?:\.\d+)?)', re.ASCII | re.IGNORECASE)


class ParameterError(SpecError):
    """A query parameter or a header that is wrong. A fault's pointer is `/<name>`."""

    code = "invalid_parameter"


def parse_query(model: type[Model], given: MultiDict[str, str] | None = None) -> Model:
    """The query string as a `model`. Only a list field may be repeated."""
    values: dict[str, str | list[str]] = {}
    for name, texts in (request.args if given is None else given).lists():
        field = model.model_fields.get(name)
        if field and get_origin(field.annotation) is list:
            values[name] = texts
        elif len(texts) == 1:
            values[name] = texts[0]
        else:
            raise ParameterError.at(pointer(name), "this is given more than once")
    try:
        return parse(model, values)
    except SpecError as error:
        raise ParameterError(*error.faults) from None


def parse_body(model: type[Model]) -> Model:
    """The body as a `model`. It is read as JSON whatever its content type."""
    return parse(model, request.get_data(), service().limits)


def check_body_size(path: str, size: int, limits: Limits) -> None:
    name = "upload_bytes" if path == UPLOAD_PATH else "body_bytes"
    if size > getattr(limits, name):
        raise TooLargeError(f"the body's size in bytes is past {limits.describe(name)}")


def uploaded_bytes() -> bytes:
    """The body, or its multipart field `file`."""
    if not _is_form():
        return request.stream.read()
    if len(request.files.getlist("file")) != 1:
        raise ParameterError.at("/file", "give one file in this field: curl -F file=@data.csv")
    with request.files["file"].stream as file:
        return file.read()


def upload_options() -> MultiDict[str, str]:
    """The query parameters, and the other fields of a multipart form."""
    options = request.args.copy()
    if _is_form():
        options.update((name, text) for name, text in request.form.items(True) if name != "file")
    return options


def _is_form() -> bool:
    return request.mimetype == "multipart/form-data" and "boundary" in request.mimetype_params


def wait_seconds() -> float:
    """What `Prefer: wait` asks for. RFC 7240 has other and malformed preferences ignored."""
    for preference in parse_list_header(request.headers.get("Prefer", "")):
        if found := _WAIT.match(preference):
            return min(float(found[1]), LONGEST_WAIT_SECONDS)
    return 0


def idempotency_key() -> str | None:
    key = request.headers.get("Idempotency-Key")
    if key is not None and not re.fullmatch(IDEMPOTENCY_KEY, key):
        raise ParameterError.at("/Idempotency-Key", "give 1 to 255 printable ASCII characters")
    return key
