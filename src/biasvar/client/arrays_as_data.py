"""Turns arrays and data frames, as scikit-learn takes them, into a dataset."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from biasvar.client.local import LocalLimits
from biasvar.core.arrays import Array
from biasvar.core.errors import DataError, SpecError, TooLargeError
from biasvar.core.reading import table_from_frame
from biasvar.core.table import Column, Table

_NUMERIC_KINDS = "biuf"


@dataclass(frozen=True, eq=False)
class Arrays:
    """The rows given to `decompose`. `roles` holds the groups, times or folds of those in `x`."""

    x: Any
    y: pd.Series
    test: "Arrays | None" = None
    roles: dict[str, pd.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, x: Any, y: Any, x_test: Any, y_test: Any) -> Self:
        if (x_test is None) != (y_test is None):
            raise DataError("give both X_test and y_test, or neither")
        x, test = _as_rows(x, "X"), None
        if x_test is not None:
            x_test = _like(x, _as_rows(x_test, "X_test"))
            test = Arrays(x_test, _as_series(y_test, "y_test", x_test.shape[0]))
        return cls(x, _as_series(y, "y", x.shape[0]), test)

    def with_role(self, role: str, values: Any) -> Self:
        if values is None:
            return self
        return replace(self, roles={**self.roles, role: _as_series(values, role, len(self.y))})

    def role_name(self, role: str) -> str:
        """The name of a role's column, which no feature has."""
        name = self.y.name if role == "target" and isinstance(self.y.name, str) else role
        while name in self._frame.columns or (role == "target" and name in self.roles):
            name += "_"
        return name

    @cached_property
    def is_plain(self) -> bool:
        """Whether the features are a dense table of numbers, with no gaps."""
        if sparse.issparse(self.x) or self.x.ndim != 2:
            return False
        is_numeric = all(dtype.kind in _NUMERIC_KINDS for dtype in self._frame.dtypes)
        is_plain = is_numeric and not self._frame.isna().any(axis=None)
        return is_plain and (self.test is None or self.test.is_plain)

    def all_x(self) -> Any:
        """The features as they were given, with the test rows last."""
        if self.test is None:
            return self.x
        parts = [self.x, self.test.x]
        if sparse.issparse(self.x):
            return sparse.vstack(parts, format="csr")
        if isinstance(self.x, pd.DataFrame):
            return _joined(*parts)
        return np.concatenate(parts)

    def as_dataset(self, *, interpret: bool) -> tuple[dict[str, Any], dict[str, Table]]:
        """A spec's `data`, and its tables by id. To `interpret` is to read text as in a file."""
        target = self.role_name("target")
        names = {role: self.role_name(role) for role in self.roles}
        roles = [_role_column(names[role], values) for role, values in self.roles.items()]
        data: dict[str, Any] = {role: name for role, name in names.items() if role != "fold"}
        data |= {"kind": "dataset", "id": "X", "target": target, "features": list(self._frame)}
        tables = {"X": Table((*self._columns(target, interpret), *roles))}
        if self.test is not None:
            tables["X_test"] = Table(tuple(self.test._columns(target, interpret)))
            data["test"] = {"dataset": "X_test"}
        return data, tables

    @cached_property
    def _frame(self) -> pd.DataFrame:
        frame = as_frame(self.x)
        if not frame.columns.is_unique:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise DataError(f"X has two columns named {twice!r}; rename one")
        return frame

    def _columns(self, target: str, interpret: bool) -> list[Column]:
        features = [_feature(name, values, interpret) for name, values in self._frame.items()]
        return [*features, _role_column(target, self.y)]


def as_frame(x: Any) -> pd.DataFrame:
    """`x` with the column names that its table has: its own as text, or else x1, x2, …"""
    rows = _as_rows(x, "X")
    if isinstance(rows, pd.DataFrame):
        return rows.set_axis([str(name) for name in rows.columns], axis=1).infer_objects()
    limits = LocalLimits.from_environment()
    if 8 * math.prod(rows.shape) > limits.memory_bytes / 2:
        raise TooLargeError(
            f"X is held twice as a dense table of shape {rows.shape}, which passes"
            f" {limits.describe('memory_bytes')}; use fewer rows or columns"
        )
    flat = rows.toarray() if sparse.issparse(rows) else rows.reshape(len(rows), -1)
    names = [f"x{at + 1}" for at in range(flat.shape[1])]
    return pd.DataFrame(flat, columns=names, copy=False).infer_objects()


def class_labels(y: pd.Series) -> Array:
    """The user's own label for each class, in the order of the classes."""
    column = _role_column("y", y)
    known = np.flatnonzero(~column.missing)
    return np.array(y.iloc[known[np.unique(column.values[known], return_index=True)[1]]].tolist())


def fold_labels(splitter: Any, arrays: Arrays, groups: Any) -> Array:
    """Each row's fold under a scikit-learn splitter, or a list of (train, test) positions."""
    if hasattr(splitter, "split"):
        splitter = splitter.split(arrays.x, arrays.y, groups)
    labels = np.full(len(arrays.y), -1)
    for fold, (train, test) in enumerate(splitter if np.iterable(splitter) else []):
        if (labels[test] >= 0).any() or len(train) + len(test) != len(labels):
            break
        labels[test] = fold
    else:
        if labels.min() >= 0:
            return labels
    raise SpecError.at(
        "/cv",
        "splits must hold each row out once and train on all the others, as KFold's do; for"
        ' repeats give cv={"folds": 5, "repeats": 3}, and for a series give `time`',
    )


def _as_rows(x: Any, name: str) -> Any:
    """`x` as something with rows to pick: a pandas frame, a sparse matrix or an array."""
    if sparse.issparse(x):
        rows = x.tocsr()
    elif hasattr(x, "columns"):
        rows = x if isinstance(x, pd.DataFrame) else x.to_pandas()
    else:
        try:
            rows = np.asarray(x)
        except ValueError:
            raise DataError(f"the rows of {name} have different lengths") from None
        if rows.dtype.kind == "U" and not isinstance(x, np.ndarray):
            rows = np.asarray(x, dtype=object)  # Numbers among text stay numbers.
    if not rows.shape:
        raise DataError(f"{name} must be an array or a data frame, not a {type(x).__name__}")
    if 0 in rows.shape:
        raise DataError(f"{name} is empty: its shape is {rows.shape}")
    # One column of numbers is one feature. One of text stays flat, as a vectoriser takes it.
    return rows.reshape(-1, 1) if rows.ndim == 1 and rows.dtype.kind in _NUMERIC_KINDS else rows


def _like(x: Any, x_test: Any) -> Any:
    """`x_test` with the columns of `x`."""
    if isinstance(x, pd.DataFrame) and isinstance(x_test, pd.DataFrame):
        for name in x.columns.difference(x_test.columns):
            raise DataError(f"X_test has no column {name!r}, which X has")
        return x_test[x.columns]
    if x_test.shape[1:] != x.shape[1:]:
        raise DataError(f"X has the shape {x.shape} and X_test {x_test.shape}; match their columns")
    if isinstance(x, pd.DataFrame):
        return pd.DataFrame(x_test, columns=x.columns)
    return x_test.to_numpy() if isinstance(x_test, pd.DataFrame) else x_test


def _joined(x: pd.DataFrame, x_test: pd.DataFrame) -> pd.DataFrame:
    """Categoricals stay so, which `concat` undoes where their levels differ."""
    categorical = x.select_dtypes("category").columns
    return pd.concat([x, x_test], ignore_index=True).astype(dict.fromkeys(categorical, "category"))


def _as_series(values: Any, name: str, rows: int) -> pd.Series:
    """One value for each of `rows` rows. A column-shaped array is flattened, never broadcast."""
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise DataError(f"{name} has the shape {array.shape}; give one value for each row")
    if len(array) != rows:
        raise DataError(f"{name} has {len(array):,} values, for {rows:,} rows of features")
    label = values.name if isinstance(values, pd.Series) else None
    return pd.Series(array.reshape(-1), name=label).infer_objects()


def _feature(name: str, values: pd.Series, interpret: bool) -> Column:
    if values.dtype.kind in _NUMERIC_KINDS:
        return _numbers(name, values)
    if interpret or values.dtype.kind == "M":
        return replace(table_from_frame(values.to_frame(name)).columns[0], name=name)
    return _labels(name, values)


def _role_column(name: str, values: pd.Series) -> Column:
    """The target, the groups or the like, whose values sort as scikit-learn sorts them."""
    kind = values.dtype.kind
    is_exact = kind in "fM" or (kind in "iu" and values.abs().max() < 2**53)
    return _feature(name, values, interpret=False) if is_exact else _labels(name, values)


def _numbers(name: str, values: pd.Series) -> Column:
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    if np.isinf(numbers).any():
        row = np.isinf(numbers).argmax()
        raise DataError(f"{name!r} is infinite at position {row}; use NaN for a missing value")
    return Column(name, "number", numbers)


def _labels(name: str, values: pd.Series) -> Column:
    codes, levels = values.map(str, na_action="ignore").astype(object).factorize(sort=True)
    return Column(name, "category", codes.astype(np.int32), tuple(levels))
