"""Finds a table's columns by name, and decides which are features."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from biasvar.core.data.features import MOST_LEVELS
from biasvar.core.errors import DataError, SpecError, pointer, suggestion
from biasvar.core.reading import retype
from biasvar.core.spec import ColumnType, DatasetData
from biasvar.core.table import Column, Table

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|idx|index|key|no|row|rownames|uuid))|.*[a-z](Id|ID)")


def match_name(name: str, names: Iterable[str], at: str) -> str:
    """The name meant, regardless of letter case and outer spaces where that leaves one."""
    names = list(names)
    if name in names:
        return name
    alike = [known for known in names if known.strip().casefold() == name.strip().casefold()]
    if len(alike) > 1:
        raise SpecError.at(at, f"{name!r} could be {' or '.join(map(repr, alike))}")
    if not alike:
        raise SpecError.at(at, f"there is no column {name!r}; {suggestion(name, names)}")
    return alike[0]


class Columns:
    """A table's columns under a spec's `types`."""

    def __init__(self, table: Table, types: dict[str, ColumnType]) -> None:
        self.by_name = {column.name: column for column in table.columns}
        for name, kind in types.items():
            at = pointer("data", "types", name)
            column = self.find(name, at)
            self.by_name[column.name] = as_type(column, kind, at)

    def find(self, name: str, at: str) -> Column:
        return self.by_name[match_name(name, self.by_name, at)]

    def features(self, spec: DatasetData, roles: dict[str, str]) -> tuple[list[Column], list[str]]:
        """The feature columns, and notes on what was decided. `roles` gives the others' roles."""
        excluded = {self.find(n, f"/data/exclude/{i}").name for i, n in enumerate(spec.exclude)}
        notes: list[str] = []
        if spec.features is None:
            taken = {*roles, *excluded}
            free = [c for c in self.by_name.values() if c.name not in taken]
            typed = {self.find(name, "/data/types").name for name in spec.types}
            chosen = []
            for column in free:
                reason = _why_unusable(column, len(free) == 1, column.name in typed)
                if reason:
                    notes.append(f"{column.name!r} is left out of the features: {reason}.")
                else:
                    chosen.append(column)
        else:
            chosen = [c for c in self._named(spec.features, roles) if c.name not in excluded]
        if not chosen:
            detail = " ".join(["No column is left to predict from.", *notes[:5]])
            raise SpecError.at("/data/features", detail)
        return chosen, notes

    def unchosen(self, spec: DatasetData, roles: dict[str, str]) -> list[Column]:
        """The columns that would be features by default, and that `features` leaves out."""
        taken = {self.find(name, "").name for name in [*(spec.features or []), *spec.exclude]}
        free = [c for c in self.by_name.values() if c.name not in taken and c.name not in roles]
        return [c for c in free if spec.features and not _why_unusable(c, False, False)]

    def _named(self, names: Sequence[str], roles: dict[str, str]) -> list[Column]:
        chosen: dict[str, Column] = {}
        for position, name in enumerate(names):
            at = f"/data/features/{position}"
            column = self.find(name, at)
            if roles.get(column.name) == "target":
                raise SpecError.at(at, f"{column.name!r} is the target, so it cannot be a feature")
            if column.name in chosen:
                raise SpecError.at(at, f"{column.name!r} is listed twice")
            chosen[column.name] = column
        return list(chosen.values())


def as_type(column: Column, kind: ColumnType, at: str) -> Column:
    try:
        return column if column.type == kind else retype(column, kind)
    except DataError as error:
        raise SpecError.at(at, str(error)) from None


def stack(first: Column, second: Column) -> Column:
    """The rows of `second` below those of `first`, which is of the same type."""
    if not first.is_coded:
        return Column(first.name, first.type, np.concatenate([first.values, second.values]))
    levels = tuple(sorted({*first.levels, *second.levels}))
    values = np.concatenate([recode(first, levels).values, recode(second, levels).values])
    return Column(first.name, first.type, values, levels)


def recode(column: Column, levels: tuple[str, ...]) -> Column:
    """`column` coded by `levels`, which are followed by any other levels that it has."""
    levels = tuple(dict.fromkeys([*levels, *column.levels]))
    codes = {level: code for code, level in enumerate(levels)}
    lookup = np.array([*(codes[level] for level in column.levels), -1], np.int32)
    return Column(column.name, column.type, lookup[column.values], levels)


def _why_unusable(column: Column, is_alone: bool, is_typed: bool) -> str | None:
    if column.missing.all():
        return "it is empty"
    if column.type == "text":
        return "it is free text or a label for each row"
    if column.type != "number" or is_typed:
        return None
    values = column.values
    if not np.array_equal(values[:100], values[:100].round()):
        return None
    is_unnamed = column.name.startswith("Unnamed: 0")
    if (is_unnamed or _ID_NAME.fullmatch(column.name)) and len(np.unique(values)) == len(values):
        return "it is an unnamed index" if is_unnamed else "it is a row id"
    if not is_alone and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return "it only counts the rows"
    return None


def encoding_notes(features: Sequence[Column]) -> list[str]:
    decisions = {
        "Encoded with an indicator for each level, inside each training set": [
            c.name for c in features if c.is_coded
        ],
        f"Only the {MOST_LEVELS} commonest levels get an indicator": [
            f"{c.name} ({len(c.levels):,} levels)" for c in features if len(c.levels) > MOST_LEVELS
        ],
        "Missing values are imputed with the mean of each training set": [
            f"{c.name} ({gaps:,})" for c in features if not c.is_coded and (gaps := c.missing.sum())
        ],
        "Missing values count as a level of their own": [
            f"{c.name} ({gaps:,})" for c in features if c.is_coded and (gaps := c.missing.sum())
        ],
        "Dates are used as numbers, in days since 1970": [
            c.name for c in features if c.type == "date"
        ],
    }
    return [f"{decision}: {_listed(names)}." for decision, names in decisions.items() if names]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
