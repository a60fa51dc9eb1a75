"""Options that describe an experiment, which `run` and `submit` share, and the spec they make."""

import functools
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

import click
from pydantic import ValidationError

from biasvar.client.spec_file import SUFFIXES, parse_yaml, read_document
from biasvar.core.errors import DataError
from biasvar.core.reading import ReadOptions
from biasvar.core.spec import CvFigure, LossName, MethodName

Command = Callable[..., None]

# The reader's messages name its options as `decimal=comma`.
_READ_OPTION = re.compile(rf"(?<= )({'|'.join(ReadOptions.model_fields)})=")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _pair(read: Callable[[str], Any]) -> Callable[[str], tuple[str, Any]]:
    def pair(text: str) -> tuple[str, Any]:
        name, equals, value = text.partition("=")
        if not equals:
            raise ValueError(f"{text!r} has no '=': write NAME=VALUE")
        return name.strip(), read(value)

    return pair


def _axis(text: str) -> Any:
    scale, _, ends = text.partition(":")
    if scale not in ("log", "linear"):
        return parse_yaml(f"[{text}]")
    numbers = [parse_yaml(part) for part in ends.split(":")]
    if len(numbers) not in (2, 3):
        raise ValueError(f"write a range as {scale}:LOW:HIGH or {scale}:LOW:HIGH:COUNT")
    return {scale: numbers[:2]} | ({"num": numbers[2]} if numbers[2:] else {})


def _folds(text: str) -> Any:
    return None if text == "none" else {"folds": parse_yaml(text)}


class _Option(NamedTuple):
    """An option, and the key of the spec that it sets. One read as a pair may be repeated."""

    flag: str
    key: str
    metavar: str | None
    read: Any
    help: str


_TEXT_PAIR = _pair(str)

_OPTIONS = (
    _Option("--target", "data.target", "COLUMN", str, "The column to predict."),
    _Option("--features", "data.features", "A,B", _names, "Default: every usable column."),
    _Option("--exclude", "data.exclude", "A,B", _names, "Columns to leave out."),
    _Option("--type", "data.types", "COLUMN=TYPE", _TEXT_PAIR, "number, category, date or text."),
    _Option("--group", "data.group", "COLUMN", str, "A column whose rows stay together."),
    _Option("--time", "data.time", "COLUMN", str, "Order by it: fits see only the past."),
    _Option("--positive", "data.positive", "CLASS", str, "Of two classes. Default: the rarer."),
    _Option("--test", "data.test.dataset", "FILE", str, "A file of test rows."),
    _Option("--test-fraction", "data.test.fraction", "SHARE", float, "A share of rows to test on."),
    _Option("--max-rows", "data.max_rows", "N", int, "Use a seeded subsample."),
    _Option("--estimator", "estimator.name", "NAME", str, "Such as ridge, knn or sklearn.SVR."),
    _Option("--param", "estimator.params", "NAME=VALUE", _pair(parse_yaml), "A fixed parameter."),
    _Option("--standardize", "estimator.standardize", "true|false", bool, "Scale the features."),
    _Option("--grid", "grid", "NAME=V,V,...", _pair(_axis), "Or a range: alpha=log:1e-4:100:50."),
    _Option("--method", "method", None, click.Choice(["auto", *get_args(MethodName)]), ""),
    _Option("--loss", "loss", None, click.Choice(get_args(LossName)), ""),
    _Option("--replications", "replications", "N", int, "Default: 200, or fewer on large data."),
    _Option("--tolerance", "tolerance", "SHARE", float, "Stop at this relative standard error."),
    _Option("--cv", "cv", "N|loo|none", _folds, "Folds. Default: 10 on a dataset."),
    _Option("--select-by", "select_by", "FIGURE", click.Choice(get_args(CvFigure)), "Say, cv_auc."),
    _Option("--seed", "seed", "N", int, "Default: 0."),
    _Option("--name", "name", "TEXT", str, "A name for the experiment."),
    _Option("--tag", "tags", "KEY=VALUE", _TEXT_PAIR, "A tag to find it by."),
)  # fmt: skip


def _is_repeatable(option: _Option) -> bool:
    return "=" in (option.metavar or "")


def _argument(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


def _flag(argument: str) -> str:
    return "--" + argument.replace("_", "-")


def experiment_options(function: Command) -> Command:
    """Add the argument FILE, the options that make a spec, and the reader's options."""

    @functools.wraps(function)
    def command(*given: Any, **arguments: Any) -> None:
        try:
            function(*given, **arguments)
        except DataError as error:
            as_flags = _READ_OPTION.sub(lambda found: f"{_flag(found[1])} ", str(error))
            raise DataError(as_flags) from None

    for name, field in reversed(ReadOptions.model_fields.items()):
        click.option(_flag(name), metavar="VALUE", help=field.description)(command)
    for option in reversed(_OPTIONS):
        repeatable = _is_repeatable(option)
        click.option(
            option.flag,
            type=option.read,
            metavar=option.metavar,
            multiple=repeatable,
            help=option.help + " Repeatable." * repeatable,
        )(command)
    return click.argument("file", type=click.Path(dir_okay=False, path_type=Path))(command)


class Request(NamedTuple):
    """What a command line asks for."""

    document: dict[str, Any]
    """A spec, not yet validated. From a data file, it may have no `estimator`."""
    folder: Path
    read_options: ReadOptions
    from_data: bool


def request_from(file: Path, arguments: Mapping[str, Any]) -> Request:
    """The spec in `file`, or one on the data in `file`, with the options laid over it."""
    suffix = file.suffix.lower()
    # JSON may hold either: only data needs a target to be named.
    from_data = suffix not in SUFFIXES or (suffix == ".json" and arguments["target"] is not None)
    if from_data:
        document: dict[str, Any] = {"data": {"kind": "dataset", "id": str(file)}}
    else:
        document = read_document(file)
    context = click.get_current_context()
    for option in _OPTIONS:
        name = _argument(option.flag)
        if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            _set(document, option, arguments[name])
    given = {name: arguments[name] for name in ReadOptions.model_fields}
    return Request(document, Path() if from_data else file.parent, _read_options(given), from_data)


def _set(document: dict[str, Any], option: _Option, value: Any) -> None:
    *parents, key = option.key.split(".")
    for parent in parents:
        if not isinstance(document.get(parent), dict):
            document[parent] = {}
        document = document[parent]
    if _is_repeatable(option):
        earlier = document.get(key)
        value = (earlier if isinstance(earlier, dict) else {}) | dict(value)
    document[key] = value


def _read_options(given: Mapping[str, str | None]) -> ReadOptions:
    try:
        return ReadOptions.model_validate(given, strict=False)
    except ValidationError as error:
        finding = error.errors()[0]
        raise click.BadParameter(finding["msg"], param_hint=_flag(str(finding["loc"][0]))) from None
