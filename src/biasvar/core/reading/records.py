"""JSON: a list of records, JSON Lines, or an object that holds records or columns."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from biasvar.core.arrays import Index
from biasvar.core.errors import DataError
from biasvar.core.limits import Limits
from biasvar.core.reading.options import Mark
from biasvar.core.reading.raw import (
    Cells,
    RawColumn,
    RawTable,
    as_text,
    check_nesting,
    check_shape,
    mark_of,
    shown,
)

_BATCH = 2_000
# White space, comments, and the code fence that is copied along from a README.
_BETWEEN = r"(?:\s++|(?://|```)[^\r\n]*+)*+"
_SPACE = re.compile(_BETWEEN)
_START = re.compile(_BETWEEN.encode() + rb'(\{\s*+["}]|\[\s*+[\[\]{]|\[[^\]]*+\]\s*+\Z)')
_ADVICE = 'give a list of records, as in [{"x": 1, "y": 2}], or one record on each line'


def is_json(data: bytes) -> bool:
    return _START.match(data) is not None


def read_json(data: bytes, limits: Limits) -> RawTable:
    """Read UTF-8 JSON. Nested objects become columns named `outer.inner`."""
    text = data.decode()
    documents = _documents(text, limits)
    first = list(islice(documents, 2))
    if len(first) == 1:
        records, notes = _records_in(first[0][1])
        return RawTable(_columns(iter(records), limits), lambda row: f"record {row + 1}", notes)
    starts: list[int] = []

    def lines() -> Iterator[object]:
        for start, document in chain(first, documents):
            starts.append(start)
            yield document

    def place(row: int) -> str:
        line = text.count("\n", 0, starts[row]) or text.count("\r", 0, starts[row])
        return f"line {line + 1}"

    return RawTable(_columns(lines(), limits), place)


def _documents(text: str, limits: Limits) -> Iterator[tuple[int, Any]]:
    """Each value at the top of the text, and its offset."""
    decoder = json.JSONDecoder(object_pairs_hook=_object, strict=False)
    end = 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DataError(
                f"line {error.lineno}, column {error.colno}: the JSON is broken or cut short"
                f" ({error.msg.removesuffix(' at')})"
            ) from error
        except RecursionError:
            check_nesting(limits.nesting + 1, limits)
        yield start, document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise DataError(f"a JSON object has the key {shown(key)} twice; remove or rename one")
    return record


def _records_in(document: Any) -> tuple[list[Any], list[str]]:
    """The records of a file that is one JSON value, in any layout that pandas or an API writes."""
    if isinstance(document, list):
        return document, []
    values = list(document.values())
    lists = [key for key, value in document.items() if _is_list_of(value, dict)]
    if len(lists) > 1:
        raise DataError(f"the JSON has records under both {lists[0]!r} and {lists[1]!r}; keep one")
    if lists:
        return document[lists[0]], [f"The records under {shown(lists[0])} were read."]
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and _is_list_of(rows, list):
        return _zipped(list(map(str, names)), rows), []
    if _is_list_of(values, list):
        if len(set(map(len, values))) > 1:
            raise DataError(f"the JSON's lists differ in length; {_ADVICE}")
        return _zipped(list(document), zip(*values, strict=True)), []
    if _is_list_of(values, dict):
        if all(key.isdecimal() for key in document) and not all(map(str.isdecimal, values[0])):
            return values, []
        if any(column.keys() != values[0].keys() for column in values):
            raise DataError(f"the JSON's objects differ in their keys; {_ADVICE}")
        return _zipped(list(document), ([c[key] for c in values] for key in values[0])), []
    return [document], []


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, kind) for v in value)


def _zipped(names: list[str], rows: Any) -> list[dict[str, Any]]:
    records = []
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise DataError(f"record {number} has {len(row)} values for {len(names)} columns")
        records.append(_object(list(zip(names, row, strict=True))))
    return records


@dataclass
class _Field:
    """The values of one key as text, in batches, with the rows that have them."""

    rows: list[Index] = field(default_factory=list)
    texts: list[Cells] = field(default_factory=list)
    mark: Mark | None = None

    def add(self, by_row: dict[int, Any]) -> None:
        values = list(by_row.values())
        self.rows.append(np.fromiter(by_row, np.int64))
        self.texts.append(as_text(values))
        self.mark = self.mark or mark_of(values)

    def cells(self, count: int) -> Cells:
        rows = np.concatenate(self.rows)
        positions = np.full(count, -1)
        positions[rows] = np.arange(len(rows))
        return pa.chunked_array(self.texts).take(pa.array(positions, mask=positions < 0))


def _columns(records: Iterator[Any], limits: Limits) -> list[RawColumn]:
    """Turn records into columns a batch at a time, so that few Python objects are alive."""
    fields: defaultdict[tuple[str, ...], _Field] = defaultdict(_Field)
    count = 0
    while batch := dict(enumerate(islice(records, _BATCH), count)):
        for row, record in batch.items():
            if not isinstance(record, dict):
                _check_depth([record], 1, limits)
                raise DataError(f"record {row + 1} is {shown(record)}, not an object; {_ADVICE}")
        count += len(batch)
        for path, by_row in _values(batch, (), limits):
            fields[path].add(by_row)
            check_shape(count, len(fields), limits)
    if not count:
        raise DataError("the JSON has no records")
    parents = {path[:-1] for path in fields}
    columns = {path: fields[path].cells(count) for path in fields}
    return [
        RawColumn(".".join(path), cells, fields[path].mark)
        for path, cells in columns.items()
        if path not in parents or cells.null_count < count
    ]


def _values(
    records: dict[int, dict[str, Any]], parent: tuple[str, ...], limits: Limits
) -> Iterator[tuple[tuple[str, ...], dict[int, Any]]]:
    """The path of each field, and its values by row. A key that a record lacks costs nothing."""
    check_nesting(len(parent) + 1, limits)
    by_key: defaultdict[str, dict[int, Any]] = defaultdict(dict)
    for row, record in records.items():
        for key, value in record.items():
            by_key[key][row] = value
    check_shape(len(records), len(by_key), limits)
    for key, by_row in by_key.items():
        kinds = set(map(type, by_row.values()))
        if list in kinds:
            _check_depth(by_row.values(), len(parent) + 2, limits)
        if dict in kinds:
            inner = {row: value for row, value in by_row.items() if isinstance(value, dict)}
            yield from _values(inner, (*parent, key), limits)
            if kinds <= {dict, type(None)}:
                continue
            by_row = {row: value for row, value in by_row.items() if row not in inner}
        yield (*parent, key), by_row


def _check_depth(values: Iterable[Any], depth: int, limits: Limits) -> None:
    while nested := [value for value in values if isinstance(value, list | dict)]:
        check_nesting(depth, limits)
        values = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
        depth += 1
