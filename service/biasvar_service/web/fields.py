"""A form's fields from a model's JSON Schema, and values as people type them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import JsonValue
from pydantic_core import from_json

Schema = dict[str, Any]
Path = tuple[str, ...]


def read_value(typed: str) -> JsonValue:
    """JSON where `typed` is JSON, and else the text itself, so that `rbf` needs no quotes."""
    try:
        value: JsonValue = from_json(typed, allow_inf_nan=False)
    except ValueError:
        return typed.strip()
    return value


def write_value(value: JsonValue) -> str:
    """What to type for `read_value` to give `value`."""
    bare = isinstance(value, str) and value.isprintable() and read_value(value) == value != ""
    return str(value) if bare else json.dumps(value, ensure_ascii=False)


def read_values(typed: str) -> list[JsonValue]:
    """Values with commas between them."""
    whole = read_value(f"[{typed}]")
    return whole if isinstance(whole, list) else [read_value(part) for part in typed.split(",")]


def write_values(values: list[JsonValue]) -> str:
    """What to type for `read_values` to give `values`."""
    plain = ", ".join(map(write_value, values))
    return plain if read_values(plain) == values else json.dumps(values, ensure_ascii=False)[1:-1]


@dataclass(frozen=True)
class Field:
    name: str
    """Its name in the form."""
    path: Path
    """Where its value goes in the document."""
    label: str
    description: str
    takes: Literal["text", "texts", "value"]
    """`text` is kept as typed, `texts` is a list of such, and `value` goes through `read_value`."""
    choices: tuple[str, ...]
    default: str
    required: bool

    def read(self, typed: list[str]) -> JsonValue:
        if self.takes == "texts":
            return list(typed)
        return typed[0] if self.takes == "text" else read_value(typed[0])

    def write(self, value: Any) -> list[str]:
        if self.takes == "texts":
            return list(value)
        return [value if self.takes == "text" else write_value(value)]


def fields_of(
    model: Schema, definitions: Schema, path: Path = (), prefix: Path = ()
) -> Iterator[Field]:
    """A field for each key of `model`, and of the objects in it. `prefix` starts their names."""
    for key, schema in model["properties"].items():
        members = [m for m in schema.get("anyOf", [schema]) if m.get("type") != "null"]
        if "$ref" in members[0] and len(members) == 1:
            inner = definitions[members[0]["$ref"].rpartition("/")[2]]
            yield from fields_of(inner, definitions, (*path, key), (*prefix, key))
            continue
        default = schema.get("default")
        yield Field(
            name=".".join((*prefix, key)),
            path=(*path, key),
            label=key.replace("_", " ").capitalize(),
            description=schema.get("description", ""),
            takes=_takes(members),
            choices=_choices(members),
            default="" if default in (None, [], {}) else write_value(default),
            required=key in model.get("required", ()),
        )


def _takes(members: list[Schema]) -> Literal["text", "texts", "value"]:
    if all(member.get("type") == "string" for member in members):
        return "text"
    lists_of_text = (member.get("items", {}).get("type") == "string" for member in members)
    return "texts" if all(lists_of_text) else "value"


def _choices(members: list[Schema]) -> tuple[str, ...]:
    """Every value that is allowed, or nothing where they cannot be listed."""
    choices = []
    for member in members:
        if member.get("type") == "boolean":
            choices += ["true", "false"]
        elif "enum" in member or "const" in member:
            choices += member.get("enum") or [member["const"]]
        else:
            return ()
    return tuple(choices)
