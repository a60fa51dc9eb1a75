"""Reads documents from outside, and turns pydantic's findings into faults with pointers."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

import pydantic_core
from pydantic import BaseModel, ValidationError

from biasvar.core.errors import Fault, LimitError, SpecError, pointer, suggestion
from biasvar.core.limits import Limits
from biasvar.core.spec import Spec

Model = TypeVar("Model", bound=BaseModel)

_MOST_FAULTS = 20


def parse_spec(source: bytes | Mapping[str, Any], limits: Limits | None = None) -> Spec:
    """The spec in `source`, which is JSON or its Python form."""
    return parse(Spec, source, limits)


def parse(
    model: type[Model], source: bytes | Mapping[str, Any], limits: Limits | None = None
) -> Model:
    """`source` as a `model`, or a `SpecError` that lists what is wrong with it."""
    limits = limits or Limits()
    try:
        text = (
            source if isinstance(source, bytes) else pydantic_core.to_json(source, fallback=_plain)
        )
        document = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(limits) from None
        raise SpecError.at("", f"this is not valid JSON with finite numbers: {error}") from None
    _check_nesting(document, limits)
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        raise SpecError(*_faults(model, document, error)) from None


def _plain(value: Any) -> Any:
    """NumPy's arrays and scalars, and ranges, as JSON knows them."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range | Mapping):
        return list(value) if isinstance(value, range) else dict(value)
    raise ValueError(f"a {type(value).__name__} has no JSON form")


def _too_deep(limits: Limits) -> SpecError:
    return LimitError.at("", f"the document is nested deeper than {limits.describe('nesting')}")


def _check_nesting(document: Any, limits: Limits) -> None:
    level = [document]
    for _ in range(limits.nesting + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return
        level = [c for item in level for c in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep(limits)


def _faults(model: type[BaseModel], document: Any, error: ValidationError) -> list[Fault]:
    details: dict[str, list[str]] = {}
    for finding in error.errors(include_url=False)[: 5 * _MOST_FAULTS]:
        path = _path(document, finding["loc"])
        detail = finding["msg"][0].lower() + finding["msg"][1:]
        match finding["type"]:
            case "missing":
                path, detail = [*path, finding["loc"][-1]], "this is required"
            case "extra_forbidden":
                key = str(finding["loc"][-1])
                detail = f"unknown key {key[:100]!r}; {_hint(model, document, path[:-1], key)}"
            case "union_tag_invalid" | "union_tag_not_found":
                path, detail = [*path, "kind"], "this must be 'synthetic', 'dataset' or 'normal'"
        alternatives = details.setdefault(pointer(*path), [])
        if detail not in alternatives:
            alternatives.append(detail)
    return [Fault(at, ", or ".join(texts)) for at, texts in details.items()][:_MOST_FAULTS]


def _hint(model: type[BaseModel], document: Any, path: list[int | str], key: str) -> str:
    """Where a key that is unknown at `path` belongs, or else the nearest one that is known."""
    places: list[list[int | str]] = [[]]
    places += [[name] for name in ("data", "estimator") if isinstance(document.get(name), dict)]
    for place in places if model is Spec else []:
        if key in _keys_at(model, document, place):
            return f"it belongs at {pointer(*place, key)}"
    return suggestion(key, _keys_at(model, document, path))


def _path(document: Any, location: tuple[int | str, ...]) -> list[int | str]:
    """`location` without the names of union members, which pydantic puts among the keys."""
    path: list[int | str] = []
    for part in location:
        in_object = isinstance(document, dict) and part in document
        if in_object or (isinstance(document, list) and isinstance(part, int)):
            document = document[part]
            path.append(part)
    return path


def _keys_at(model: type[BaseModel], document: Any, path: list[int | str]) -> list[str]:
    """The keys that the object at `path` may have."""
    for part in path:
        in_list = isinstance(part, int)
        document = document[part]
        if in_list or part not in model.model_fields:
            continue
        members = list(_models_in(model.model_fields[str(part)].annotation))
        if len(members) > 1:
            members = [
                m
                for m in members
                if document.get("kind") in get_args(m.model_fields["kind"].annotation)
            ]
        if not members:
            return []
        model = members[0]
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
