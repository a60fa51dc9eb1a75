"""The OpenAPI 3.1 document, made from the routes and their pydantic models."""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, get_args

from flask import Flask
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema
from werkzeug.routing import Rule

from biasvar.core.resources import ExperimentInfo, Page
from biasvar_service import parameters, problems
from biasvar_service.webhooks import WebhookEvent

Json = dict[str, Any]
View = TypeVar("View", bound=Callable[..., Any])
Schemas = Mapping[tuple[Any, JsonSchemaMode], Json]


def _parameter(name: str, place: str, description: str, schema: Json, **more: object) -> Json:
    return {"name": name, "in": place, "description": description, "schema": schema, **more}


_TEXT = {"type": "string"}
_BYTES = {"type": "string", "format": "binary"}

PREFER = _parameter(
    "Prefer",
    "header",
    f"`wait=SECONDS` answers as soon as the experiment is final, or after that long (at most"
    f" {parameters.LONGEST_WAIT_SECONDS}). If too many requests are waiting it answers at once.",
    _TEXT,
    example="wait=1",
)
IDEMPOTENCY_KEY = _parameter(
    "Idempotency-Key",
    "header",
    "A repeat with the same key and spec gives the same experiment.",
    {"type": "string", "pattern": parameters.IDEMPOTENCY_KEY},
)
FILE: Json = {
    "application/octet-stream": {"schema": _BYTES, "example": "x,y\n1,2.1\n2,3.9\n3,6.2\n"},
    "multipart/form-data": {
        "schema": {
            "type": "object",
            "properties": {"file": _BYTES},
            "required": ["file"],
            "additionalProperties": False,
        }
    },
}
_PATH_PARAMETERS: dict[str, tuple[str, Json]] = {
    "experiment_id": ("An experiment's id.", _TEXT),
    "dataset_id": ("A dataset's id.", _TEXT),
    "index": ("A row's position in the grid.", {"type": "integer", "minimum": 0}),
    "name": ("An example's name, from `/v1/examples`.", _TEXT),
}


@dataclass(frozen=True)
class Operation:
    """What a route takes and gives. An answer is a model, a media type or nothing."""

    answers: Mapping[int, type[BaseModel] | str | None]
    query: type[BaseModel] | None = None
    headers: tuple[Json, ...] = ()
    body: type[BaseModel] | Json | None = None
    problems: tuple[str, ...] = ()
    public: bool = False

    def __call__(self, view: View) -> View:
        vars(view)["operation"] = self
        return view

    def models(self) -> Iterator[tuple[type[BaseModel], JsonSchemaMode]]:
        if isinstance(self.body, type):
            yield self.body, "validation"
        for answer in self.answers.values():
            if isinstance(answer, type):
                yield answer, "serialization"


def openapi_json(app: Flask) -> str:
    routes = [
        (rule, view, view.operation)
        for rule in app.url_map.iter_rules()
        if hasattr(view := app.view_functions[rule.endpoint], "operation")
    ]
    models = [model for *_, operation in routes for model in operation.models()]
    schemas, definitions = models_json_schema(
        [*models, (problems.Problem, "serialization"), (WebhookEvent, "serialization")],
        ref_template="#/components/schemas/{model}",
    )
    paths: Json = {}
    for rule, view, operation in routes:
        path = re.sub(r"<(?:[^>]*:)?(\w+)>", r"{\1}", rule.rule)
        (method,) = set(rule.methods or ()) - {"HEAD", "OPTIONS"}
        paths.setdefault(path, {})[method.lower()] = _describe(rule, view, operation, schemas)
    document = {
        "openapi": "3.1.0",
        "info": {
            "title": "biasvar",
            "version": version("biasvar"),
            "description": "Split a model's error into noise, bias² and variance, and pick its"
            " setting. A token is needed unless the service listens on loopback.",
        },
        "paths": paths,
        "webhooks": {"experiment": {"post": _describe_webhook(schemas)}},
        "security": [{"token": []}, {}],
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
    return json.dumps(document, ensure_ascii=False, allow_nan=False)


def _describe(rule: Rule, view: Callable[..., Any], operation: Operation, schemas: Schemas) -> Json:
    summary, _, description = inspect.cleandoc(view.__doc__ or "").partition("\n\n")
    in_path = [
        _parameter(name, "path", *_PATH_PARAMETERS[name], required=True)
        for name in sorted(rule.arguments, key=rule.rule.rindex)
    ]
    described: Json = {
        "operationId": view.__name__,
        "tags": [rule.endpoint.partition(".")[0]],
        "summary": summary,
        "description": description,
        "parameters": [*in_path, *_query_parameters(operation.query), *operation.headers],
        "responses": {
            **{str(status): _answer(status, operation, schemas) for status in operation.answers},
            **_problem_answers(_problem_codes(rule, operation), schemas),
        },
    }
    if body := operation.body:
        content = _json_content(body, "validation", schemas) if isinstance(body, type) else body
        described["requestBody"] = {"required": True, "content": content}
    if operation.public:
        described["security"] = []
    return described


def _query_parameters(model: type[BaseModel] | None) -> Iterator[Json]:
    whole = model.model_json_schema() if model else {}
    for name, schema in whole.get("properties", {}).items():
        description = schema.pop("description")
        # An optional parameter is left out: a query string has no null.
        if "anyOf" in schema:
            (schema,) = (option for option in schema["anyOf"] if option != {"type": "null"})
        required = name in whole.get("required", ())
        yield _parameter(name, "query", description, schema, required=required)


def _answer(status: int, operation: Operation, schemas: Schemas) -> Json:
    answer = operation.answers[status]
    described: Json = {"description": HTTPStatus(status).phrase}
    if isinstance(answer, str):
        described["content"] = {answer: {}}
    elif answer:
        described["content"] = _json_content(answer, "serialization", schemas)
    if operation.query and "format" in operation.query.model_fields:
        described["content"]["text/csv"] = {}
    if status in (HTTPStatus.CREATED, HTTPStatus.ACCEPTED):
        described["headers"] = {"Location": {"required": True, "schema": _TEXT}}
    return described


def _problem_codes(rule: Rule, operation: Operation) -> set[str]:
    """The route's own codes, and those that follow from what it takes."""
    codes = set(operation.problems)
    if not operation.public:
        codes |= {"unauthorized", "forbidden", "rate_limited", "unavailable"}
    if rule.arguments:
        codes.add("not_found")
    if operation.query or IDEMPOTENCY_KEY in operation.headers:
        codes.add("invalid_parameter")
    if operation.body:
        codes.add("too_large")
    return codes | {"bad_request"}


def _problem_answers(codes: set[str], schemas: Schemas) -> Json:
    answers: Json = {}
    for code, kind in problems.KINDS.items():
        if code not in codes:
            continue
        content = {
            "schema": schemas[problems.Problem, "serialization"],
            "example": problems.Problem.of(code, kind.meaning).model_dump(),
        }
        answer = answers.setdefault(
            str(kind.status), {"description": "", "content": {problems.MEDIA_TYPE: content}}
        )
        answer["description"] += f"- `{code}`: {kind.meaning}\n"
        if kind.retry_after:
            answer["headers"] = {"Retry-After": {"required": True, "schema": {"type": "integer"}}}
    return answers


def _describe_webhook(schemas: Schemas) -> Json:
    headers = {
        "webhook-id": "The same in every attempt at one call.",
        "webhook-timestamp": "This attempt's time, in seconds since 1970.",
        "webhook-signature": "`v1,` and the HMAC-SHA256 of `id.timestamp.body` in base64.",
    }
    return {
        "operationId": "receive_webhook",
        "summary": "An experiment became final.",
        "description": "Sent at least once to each webhook that the spec names.",
        "parameters": [
            _parameter(n, "header", d, _TEXT, required=True) for n, d in headers.items()
        ],
        "requestBody": {"content": _json_content(WebhookEvent, "serialization", schemas)},
        "responses": {
            "2XX": {"description": "Delivered."},
            "410": {"description": "The call is given up."},
            "default": {"description": "The call is tried again later."},
        },
    }


def _json_content(model: type[BaseModel], mode: JsonSchemaMode, schemas: Schemas) -> Json:
    example = _example(model)
    if mode == "serialization":  # an answer spells out its defaults
        example = model.model_validate(example).model_dump(mode="json")
    return {"application/json": {"schema": schemas[model, mode], "example": example}}


def _example(model: type[BaseModel]) -> Json:
    if issubclass(model, Page):
        (item,) = get_args(model.model_fields["items"].annotation)
        return {"items": [_example(item)]}
    if model is WebhookEvent:
        data = _example(ExperimentInfo)
        return {"type": "experiment.succeeded", "timestamp": data["finished_at"], "data": data}
    return _examples()[model.__name__]


@cache
def _examples() -> dict[str, Json]:
    return dict(json.loads(Path(__file__).with_name("openapi_examples.json").read_bytes()))
