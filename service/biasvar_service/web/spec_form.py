"""The form of a new experiment: a spec as flat named values, and back.

The server does both, since JavaScript would turn 1.0 into 1 and round a large seed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import JsonValue
from werkzeug.datastructures import MultiDict

from biasvar.core.errors import Fault, pointer
from biasvar.core.spec import Spec
from biasvar_service.web.fields import (
    Field,
    fields_of,
    read_value,
    read_values,
    write_value,
    write_values,
)

Document = dict[str, Any]

SKLEARN = "sklearn."
MODES = {
    "list": "Try each of",
    "log": "Log range",
    "linear": "Linear range",
    "fixed": "Fix at",
}


@cache
def spec_fields() -> dict[str, Field]:
    """By name. Each kind of data has its own, named as in `synthetic.truth`.

    The grid and the estimator's parameters are not among them: they are `Entry` lines.
    """
    schema = Spec.model_json_schema()
    definitions = schema["$defs"]
    fields: list[Field] = []
    for kind, reference in schema["properties"]["data"]["discriminator"]["mapping"].items():
        model = definitions[reference.rpartition("/")[2]]
        fields += fields_of(model, definitions, ("data",), (kind,))
    fields += fields_of(schema, definitions)
    apart = {("data",), ("data", "kind"), ("grid",), ("estimator", "params")}
    return {field.name: field for field in fields if field.path not in apart}


@dataclass(frozen=True)
class Entry:
    """One line about a parameter: a fixed value, or an axis of the grid."""

    parameter: str
    mode: str = "list"
    typed: str = ""

    @classmethod
    def of_axis(cls, parameter: str, axis: Any) -> "Entry":
        if isinstance(axis, list):
            return cls(parameter, "list", write_values(axis))
        mode = "log" if axis.get("log") else "linear"
        count = [axis["num"]] if "num" in axis else []
        return cls(parameter, mode, write_values([*axis[mode], *count]))

    def value(self) -> JsonValue:
        if self.mode == "fixed":
            return read_value(self.typed)
        values = read_values(self.typed)
        if self.mode == "list":
            return values
        return (
            {self.mode: values[:2], "num": values[2]} if len(values) == 3 else {self.mode: values}
        )

    @property
    def path(self) -> tuple[str, ...]:
        return (*(("estimator", "params") if self.mode == "fixed" else ("grid",)), self.parameter)


@dataclass(frozen=True)
class SpecForm:
    """What the form holds. A field that is empty leaves its key out of the spec."""

    values: MultiDict[str, str]

    @classmethod
    def of(cls, spec: Document) -> "SpecForm":
        form = cls(MultiDict({"kind": spec["data"]["kind"]}))
        values = form.values
        for field in form.fields():
            value: Any = spec
            for key in field.path:
                value = value.get(key) if value else None
            if value not in (None, [], {}):
                values.setlist(field.name, field.write(value))
        if form.estimator.startswith(SKLEARN):
            values["sklearn_class"] = form.estimator.removeprefix(SKLEARN)
            values["estimator.name"] = SKLEARN
        if "cv" in spec:
            values["use_cv"] = "no" if spec["cv"] is None else "yes"
        if spec.get("grid") == {}:
            values["one_point"] = "yes"
        axes, fixed = spec.get("grid") or {}, spec["estimator"].get("params", {})
        entries = [Entry.of_axis(name, axis) for name, axis in axes.items()]
        entries += [Entry(name, "fixed", write_value(value)) for name, value in fixed.items()]
        for entry in entries:
            values.update({"parameter": entry.parameter, "mode": entry.mode, "typed": entry.typed})
        return form

    @property
    def kind(self) -> str:
        return self.values.get("kind", "")

    @property
    def estimator(self) -> str:
        name = self.values.get("estimator.name", "")
        return name + self.values.get("sklearn_class", "").strip() if name == SKLEARN else name

    def fields(self) -> Iterator[Field]:
        """The fields that count for the chosen kind of data."""
        for field in spec_fields().values():
            if field.path[0] != "data" or field.name.startswith(f"{self.kind}."):
                yield field

    def entries(self) -> list[Entry]:
        """The lines that are filled in."""
        lines = zip(*map(self.values.getlist, ("parameter", "mode", "typed")), strict=False)
        return [Entry(name.strip(), mode, typed) for name, mode, typed in lines if typed.strip()]

    def spec(self) -> Document:
        """The spec as it would be submitted. It may well be invalid."""
        spec: Document = {"data": {"kind": self.kind}, "estimator": {}}
        for field in self.fields():
            if typed := [text for text in self.values.getlist(field.name) if text.strip()]:
                _put(spec, field.path, field.read(typed))
        spec["estimator"]["name"] = self.estimator
        for entry in self.entries():
            _put(spec, entry.path, entry.value())
        if self.values.get("one_point"):
            spec.setdefault("grid", {})
        if use_cv := self.values.get("use_cv"):
            spec["cv"] = spec.get("cv", {}) if use_cv == "yes" else None
        return {key: spec[key] for key in Spec.model_fields if key in spec}

    def place(self, fault: Fault) -> str:
        """The field or the parameter that `fault` is about, or "" if it is about no single one."""
        places = {pointer(*field.path): field.name for field in self.fields()}
        places |= {pointer(*e.path): f"parameter.{e.parameter}" for e in self.entries()}
        inside = (name for at, name in places.items() if f"{fault.pointer}/".startswith(f"{at}/"))
        return next(inside, "")


def _put(document: Document, path: tuple[str, ...], value: JsonValue) -> None:
    for key in path[:-1]:
        document = document.setdefault(key, {})
    document[path[-1]] = value
