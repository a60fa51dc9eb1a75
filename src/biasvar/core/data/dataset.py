"""An uploaded table as an experiment's data: its roles, its rows, and its test rows."""

from collections.abc import Callable

import numpy as np

from biasvar.core.arrays import Index, Mask, Vector
from biasvar.core.data.columns import Columns, as_type, encoding_notes, stack
from biasvar.core.data.features import Features
from biasvar.core.data.leaks import leak_notes
from biasvar.core.data.sample import CURVE_POINTS, Probes, Sample
from biasvar.core.data.source import GLIMPSE_ROWS, Glimpse, Source
from biasvar.core.data.target import as_classes, as_numbers, looks_like_classes
from biasvar.core.errors import NotFoundError, SpecError
from biasvar.core.folds import shuffled_units
from biasvar.core.losses import Loss
from biasvar.core.spec import DatasetData
from biasvar.core.streams import Purpose, at_most, stream
from biasvar.core.table import Column, Table

Tables = Callable[[str], Table]

_FEWEST_ROWS = 3
_LATEST_SHARE = 0.2


class Dataset(Source):
    """Its rows are the training rows and then the held-out ones, as positions in the table.

    The rows of a test dataset count on from the end of the table.
    """

    spec: DatasetData

    def __init__(
        self,
        spec: DatasetData,
        tables: Tables,
        classify: bool | None,
        fold_column: str | None,
        seed: int,
        encoded: bool,
    ) -> None:
        """`classify` is None where the target decides between classes and numbers.

        `encoded` is false for an estimator that reads the raw table, and so no other inputs.
        """
        self.seed, self._encoded = seed, encoded
        table = _load(tables, spec.id, "/data/id")
        self.digest, self._table_rows = table.digest, table.rows
        self.dataset_ids = (spec.id,)
        columns = Columns(table, spec.types)
        self._roles = _roles(spec, columns, fold_column)
        roles = {column.name: role for role, column in reversed(self._roles.items())}
        self.columns, notes = columns.features(spec, roles)
        notes += encoding_notes(self.columns) if encoded else []
        self.feature_names = tuple(column.name for column in self.columns)
        if spec.test is not None and spec.test.dataset is not None:
            self._append(_load(tables, spec.test.dataset, "/data/test/dataset"))
            self.dataset_ids = tuple(dict.fromkeys([spec.id, spec.test.dataset]))

        rows = self._usable_rows(spec, notes)
        target = self._roles["target"].take(rows)
        if looks_like_classes(target) if classify is None else classify:
            read = as_classes(target, spec.positive)
        else:
            read = as_numbers(target)
        self.labels, self.positive = read.labels, read.positive
        _check_task(spec, len(self.labels))

        held_out = self._held_out(spec, rows, read.y)
        order = np.argsort(held_out, kind="stable")
        self._rows, self._y = rows[order], read.y[order]
        self._trainable = len(rows) - int(held_out.sum())
        self._past = self._rows_before_latest(spec, notes)
        self.rows = self._past or self._trainable
        if self.rows < _FEWEST_ROWS:
            detail = f"{self.rows} row(s) are left to train on, and {_FEWEST_ROWS} are needed"
            key = "test" if spec.test else "max_rows" if spec.max_rows else "time"
            raise SpecError.at(f"/data/{key}", detail)

        features = Features(tuple(self.columns), self._rows)
        if not np.array_equal(self._rows, np.arange(len(features))):
            features = Features(features.columns, np.arange(len(features))).take(self._rows)
        self._features, self.width = features, features.width
        # Rows that agree on a few chosen features are still two cases if other columns differ.
        others = columns.unchosen(spec, roles) if self._rows.max() < table.rows else []
        rest = (column.values[self._rows] for column in others)
        self.notes = (*notes, *leak_notes(features.columns, self._y, rest, "group" in self._roles))
        names = {role: self._roles[role].name for role in self._roles if role != "fold"}
        positive = self.labels[self.positive] if len(self.labels) == 2 else None
        filled = {"features": list(self.feature_names), "positive": positive}
        self.spec = spec.model_copy(update=names | filled)

    def _append(self, test: Table) -> None:
        """Put the test dataset's rows below the table's."""
        at = "/data/test/dataset"
        others = Columns(test, {})

        def extended(column: Column) -> Column:
            return stack(column, as_type(others.find(column.name, at), column.type, at))

        self.columns = [extended(column) for column in self.columns]
        for role in {"target", "truth"} & set(self._roles):
            self._roles[role] = extended(self._roles[role])

    def _usable_rows(self, spec: DatasetData, notes: list[str]) -> Index:
        target = self._roles["target"]
        rows = np.flatnonzero(~target.missing)
        if left_out := len(target.values) - len(rows):
            notes.append(f"{left_out:,} row(s) with a missing {target.name!r} are left out.")
        own, appended = np.split(rows, [np.searchsorted(rows, self._table_rows)])
        if len(own) < _FEWEST_ROWS:
            detail = f"{len(own)} row(s) have a target, and {_FEWEST_ROWS} are needed"
            raise SpecError.at("/data/target", detail)
        if spec.test and spec.test.dataset and not len(appended):
            raise SpecError.at("/data/test/dataset", "none of its rows has a target")
        if spec.max_rows and len(own) > spec.max_rows:
            notes.append(f"A seeded sample of {spec.max_rows:,} of the {len(own):,} rows is used.")
            own = at_most(own, spec.max_rows, stream(self.seed, Purpose.SUBSAMPLE))
        for role, column in self._roles.items():
            if column.missing[rows if role == "truth" else own].any():
                at = "/cv/fold_column" if role == "fold" else f"/data/{role}"
                raise SpecError.at(at, f"{column.name!r} has gaps, and every row needs a value")
        if "time" in self._roles:
            own = own[np.argsort(self._roles["time"].values[own], kind="stable")]
        return np.concatenate([own, appended])

    def _held_out(self, spec: DatasetData, rows: Index, y: Vector) -> Mask:
        if spec.test is None or spec.test.fraction is None:
            return rows >= self._table_rows
        if "time" in self._roles:
            times = self._roles["time"].values[rows]
            return np.arange(len(rows)) >= _first_of_latest(times, spec.test.fraction)
        groups = self._numbered("group", rows)
        rng = stream(self.seed, Purpose.HOLD_OUT)
        order = shuffled_units(rng, y, bool(self.labels), groups)
        # Evenly spaced picks from the stratified order keep the classes' shares.
        count = max(round(spec.test.fraction * len(order)), 1)
        chosen = np.zeros(len(order), dtype=bool)
        chosen[order[((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)]] = True
        return chosen if groups is None else chosen[groups]

    def _rows_before_latest(self, spec: DatasetData, notes: list[str]) -> int | None:
        if "time" not in self._roles or spec.test is not None:
            return None
        past = _first_of_latest(self._roles["time"].values[self._rows], _LATEST_SHARE)
        notes.append(
            f"The terms are measured on the latest {len(self._rows) - past:,} rows, by fits to"
            " resampled stretches of the earlier ones. Each fold is predicted from its past."
        )
        return past

    def _numbered(self, role: str, rows: Index) -> Index | None:
        """A role's values at `rows`, numbered from 0."""
        if role not in self._roles:
            return None
        return np.unique(self._roles[role].values[rows], return_inverse=True)[1]

    def _candidates(self) -> Index:
        """The rows that can be test points: the held-out ones, the latest ones, or else all."""
        held_out = self._trainable < len(self._rows)
        return np.arange(self._trainable if held_out else self._past or 0, len(self._rows))

    def _curve(self) -> Vector:
        column = self._features.columns[0]
        one_number = len(self.columns) == 1 and not column.is_coded and not column.missing.all()
        if not (self._encoded and one_number and len(self.labels) <= 2):
            return np.empty(0)
        return np.linspace(np.nanmin(column.values), np.nanmax(column.values), CURVE_POINTS)

    def subject(self) -> dict[str, str]:
        return {"data": self.digest, "target": self.spec.target}

    def glimpse(self) -> Glimpse:
        rows = at_most(np.arange(self.rows), GLIMPSE_ROWS, stream(self.seed, Purpose.SUBSAMPLE))
        return Glimpse(self._features.take(rows).encoded, self._y[rows])

    def test_size(self, most: int) -> int:
        return min(len(self._candidates()), most)

    def _test_rows(self, most: int) -> Index:
        return at_most(self._candidates(), most, stream(self.seed, Purpose.TEST_POINTS))

    def probes(self, loss: Loss, most: int) -> Probes:
        rows, curve = self._test_rows(most), self._curve()
        table_rows = self._rows[rows]
        # No y is observed along the curve. Any one serves there as the origin of the sums.
        y = np.concatenate([self._y[rows], np.full(len(curve), self._y[0])])
        truth = None
        if "truth" in self._roles:
            truth = loss.truth(np.pad(self._roles["truth"].values[table_rows], (0, len(curve))))
        in_table = table_rows[0] < self._table_rows
        own = self._features.columns[0].values[rows]
        return Probes(
            weights=np.full(len(rows), 1 / len(rows)),
            target=loss.target(y),
            sampled=True,
            known_noise=None if self.spec.noise_sd is None else self.spec.noise_sd**2,
            truth=truth,
            groups=self._numbered("group", table_rows) if in_table else None,
            x=np.concatenate([own, curve])[:, None] if len(curve) else None,
            table_rows=table_rows if in_table else table_rows - self._table_rows,
        )

    def sample(self, probes: Probes | None = None) -> Sample:
        features, probe_rows = self._features, self._test_rows(probes.tested if probes else 0)
        if probes and probes.has_curve:
            points = self._curve()
            column = features.columns[0]
            probe_rows = np.concatenate([probe_rows, len(features) + np.arange(len(points))])
            source_rows = np.pad(self._rows, (0, len(points)), constant_values=-1)
            features = Features((stack(column, Column("", column.type, points)),), source_rows)
        training = self._rows[: self._trainable]
        return Sample(
            features,
            self._y[: self._trainable],
            probe_rows,
            groups=self._numbered("group", training),
            times=self._roles["time"].values[training] if "time" in self._roles else None,
            fold_labels=self._numbered("fold", training),
            past=self._past,
        )


def _load(tables: Tables, dataset_id: str, at: str) -> Table:
    try:
        return tables(dataset_id)
    except NotFoundError as error:
        raise SpecError.at(at, str(error)) from None


def _roles(spec: DatasetData, columns: Columns, fold_column: str | None) -> dict[str, Column]:
    """The columns that are not features, by role."""
    if spec.test is not None and (spec.test.dataset is None) == (spec.test.fraction is None):
        raise SpecError.at("/data/test", "give either `dataset` or `fraction`")
    if spec.group is not None and spec.time is not None:
        detail = "a fit cannot both see all the past and never see a tested group; choose one"
        raise SpecError.at("/data/time", f"`group` is set too, and {detail}")
    if spec.noise_sd is not None and spec.truth is not None:
        raise SpecError.at("/data/noise_sd", "`truth` already decides the noise; give one of them")
    names = {"target": spec.target, "truth": spec.truth, "group": spec.group, "time": spec.time}
    roles = {r: columns.find(name, f"/data/{r}") for r, name in names.items() if name is not None}
    if fold_column is not None:
        roles["fold"] = columns.find(fold_column, "/cv/fold_column")
    for role in ("truth", "time"):
        if role in roles and roles[role].is_coded:
            detail = f"{roles[role].name!r} is a {roles[role].type}, not numbers or dates"
            raise SpecError.at(f"/data/{role}", detail)
    return roles


def _check_task(spec: DatasetData, classes: int) -> None:
    if classes and spec.noise_sd is not None:
        raise SpecError.at("/data/noise_sd", "classes have no `noise_sd`")
    if classes > 2 and spec.truth is not None:
        raise SpecError.at("/data/truth", "this is the probability of the positive of two classes")
    if not classes and spec.positive is not None:
        raise SpecError.at("/data/positive", "the target is read as numbers, which have no classes")


def _first_of_latest(times: Vector, share: float) -> int:
    """Where the latest `share` of ascending `times` starts, with no moment on both sides."""
    moment = times[min(int(len(times) * (1 - share)), len(times) - 1)]
    first = int(np.searchsorted(times, moment)) or int(np.searchsorted(times, moment, "right"))
    if first == len(times):
        raise SpecError.at("/data/time", "every row has the same time")
    return first
