"""What every format is reduced to before its columns are given types."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from biasvar.core.arrays import Mask
from biasvar.core.errors import TooLargeError
from biasvar.core.limits import Limits
from biasvar.core.reading.options import Mark

# An Arrow array, chunked or not. Arrow has no type stubs.
Cells: TypeAlias = Any
# Says where a row is in its file, as in "line 12".
Place: TypeAlias = Callable[[int], str]

# Every integer up to this one is a double.
EXACT_INTEGERS = 2**53
SHOWN_CHARACTERS = 60
# For fewer values than these, Python is quicker than the calls to Arrow.
_FEW_VALUES = 200


@dataclass(frozen=True)
class RawColumn:
    """A column's cells: text, or values that the format has typed.

    `mark` is the decimal mark where it is known, as it is for numbers that a format typed and we
    wrote out. `is_labels` says that the cells are labels just as they stand.
    """

    name: str
    cells: Cells
    mark: Mark | None = None
    is_labels: bool = False


@dataclass(frozen=True)
class RawTable:
    """Named columns of one length. The `delimiter` hints at the writer's decimal mark."""

    columns: Sequence[RawColumn]
    place: Place
    notes: Sequence[str] = ()
    delimiter: str = ","
    has_header: bool = False


def check_shape(rows: int, columns: int, limits: Limits, cell_bytes: int = 8) -> None:
    """Refuse a table that is too wide, or too large once every cell has its bytes."""
    if columns > limits.columns:
        raise TooLargeError(
            f"the table has {columns:,} columns, more than {limits.describe('columns')}"
        )
    check_unpacked(rows * columns * cell_bytes, limits)


def check_unpacked(size: int, limits: Limits) -> None:
    if size > limits.unpacked_bytes:
        raise TooLargeError(
            f"unpacked, the file has more bytes than {limits.describe('unpacked_bytes')}"
        )


def check_nesting(depth: int, limits: Limits) -> None:
    if depth > limits.nesting:
        raise TooLargeError(f"values are nested deeper than {limits.describe('nesting')}")


def as_text(values: Sequence[object]) -> Cells:
    """Python values as a CSV file would hold them, so that every format is typed by one code."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} and len(values) > _FEW_VALUES:
        with suppress(pa.ArrowInvalid, OverflowError):  # an integer that no double holds
            return _numbers_as_text(values)
    if not kinds <= {str}:
        values = list(map(text_of, values))
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:
        return pa.array([whole(text) if isinstance(text, str) else None for text in values])


def _numbers_as_text(values: Sequence[object]) -> Cells:
    """`text_of` for many numbers. Arrow writes them as Python does where neither has exponents."""
    numbers = pa.array(values, pa.float64())
    sizes = pc.abs(numbers)
    is_odd = as_mask(pc.invert(pc.and_(pc.greater(sizes, 1e-4), pc.less(sizes, 1e9))))
    odd = pa.array([text_of(values[row]) for row in np.flatnonzero(is_odd).tolist()], pa.string())
    return pc.replace_with_mask(numbers.cast(pa.string()), is_odd, odd)


def whole(text: str) -> str:
    """Text with ? for each half of an emoji, which JSON and Python can hold but UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def text_of(value: object) -> str | None:
    if isinstance(value, float):
        if value.is_integer() and abs(value) <= EXACT_INTEGERS:
            return str(int(value))
        return str(value)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.decode() if isinstance(value, bytes) else str(value)


def mark_of(values: Sequence[object]) -> Mark | None:
    """The decimal mark that `as_text` gives these values, if any of them needs one."""
    has_fractions = any(isinstance(value, float) and not value.is_integer() for value in values)
    return "point" if has_fractions else None


def as_mask(flags: Cells) -> Mask:
    """Arrow booleans as a NumPy mask, with null as false."""
    return np.asarray(pc.fill_null(flags, False), dtype=bool)


def shown(text: object) -> str:
    """A user's value as messages quote it."""
    text = str(text)
    return repr(text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
