"""Specs in JSON or YAML files, and the data files that they name."""

import json
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from biasvar.core.errors import NotFoundError, SpecError
from biasvar.core.spec import Spec
from biasvar.core.spec_parsing import parse_spec

SUFFIXES = (".json", ".yaml", ".yml")

SpecSource = Spec | Mapping[str, Any] | str | PathLike[str]
"""A spec, its Python form, or the path of a file that holds it."""


class _Loader(yaml.SafeLoader):
    """Scalars as in JSON. By PyYAML's own rules `1e-4` is text, `no` is false and `010` is 8."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            # A few lines of nested aliases stand for gigabytes of JSON.
            raise yaml.YAMLError("aliases are not supported; write the value out")
        return super().compose_node(parent, index)


for _kind, _pattern in {
    "null": "~|null|Null|NULL|None|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
}.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_kind}", re.compile(rf"({_pattern})\Z"), None
    )


def parse_yaml(text: str) -> Any:
    """The value that `text` spells, or a `ValueError` that says where it is wrong."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f" at line {mark.line + 1} column {mark.column + 1}" if mark else ""
        raise ValueError(f"{error.problem}{where}") from None
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def read_document(path: Path) -> dict[str, Any]:
    """The keys of the spec in a JSON or YAML file, not yet validated."""
    is_json = path.suffix.lower() == ".json"
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        document = json.loads(text) if is_json else parse_yaml(text)
    except OSError as error:
        raise NotFoundError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SpecError.at("", f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise SpecError.at("", f"{path} is nested too deeply to be a spec") from None
    except ValueError as error:
        language = "JSON" if is_json else "YAML"
        raise SpecError.at("", f"{path} is not valid {language}: {error}") from None
    if not isinstance(document, dict):
        raise SpecError.at("", f"{path} is not a spec, which has the keys `data` and `estimator`")
    return document


def load_spec(source: SpecSource) -> Spec:
    if isinstance(source, Spec):
        return source
    return parse_spec(source if isinstance(source, Mapping) else read_document(Path(source)))


def folder_of(source: SpecSource) -> Path:
    """Where the paths in a spec start from."""
    return Path() if isinstance(source, Spec | Mapping) else Path(source).parent


def find_file(dataset_id: str, folder: Path) -> Path | None:
    """The file that a dataset's id names: beside the spec, or else in the working folder."""
    try:
        path = Path(dataset_id).expanduser()
        return next((found for found in (folder / path, path) if found.exists()), None)
    except (OSError, RuntimeError):  # The name is too long for a file, or `~name` is nobody.
        return None
