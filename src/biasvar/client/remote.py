"""The client of a biasvar server."""

import math
import time
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack
from urllib.parse import quote

import httpx

from biasvar.client.connection import Connection
from biasvar.client.progress import progress_bar
from biasvar.client.results import Comparison, Results
from biasvar.client.spec_file import SpecSource, load_spec
from biasvar.core import reading, resources
from biasvar.core import results as documents
from biasvar.core.arrays import Index
from biasvar.core.errors import ConflictError, DataError
from biasvar.core.resources import DatasetInfo, ExperimentInfo, ExperimentRow, Page, Status
from biasvar.core.results import Row, RowDetail
from biasvar.core.spec_parsing import parse
from biasvar.core.table import Table

if TYPE_CHECKING:
    import pandas
    from sklearn.pipeline import Pipeline

    from biasvar.core.plan import Plan

_JSON = {"Content-Type": "application/json"}
_POLL_SECONDS = 1
_PAGE_SIZE = 200


class Filters(TypedDict, total=False):
    """What to list. An experiment must pass every filter given."""

    status: Status | None
    tags: Mapping[str, str | None]
    """`None` stands for any value."""
    name: str | None
    """A part of the name."""
    dataset: str | None
    estimator: str | None
    created_after: datetime | None
    created_before: datetime | None


class Client:
    """A server at `url`, by default that in `BIASVAR_URL`; `token` defaults to `BIASVAR_TOKEN`.

    A request that gets no answer, or meets a busy server, is repeated up to `retries` times.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 300,
        retries: int = 4,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._connection = Connection(url, token, timeout, retries, transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def upload(
        self, data: "pandas.DataFrame | str | PathLike[str]", **read_options: Any
    ) -> DatasetInfo:
        """Store a data frame with its types, or a file read as `read_options` say."""
        options = parse(reading.ReadOptions, read_options).model_dump()
        if isinstance(data, str | PathLike):
            body: Path | bytes = Path(data).expanduser()
        else:
            body = _as_parquet(data)
        return self._connection.fetch(DatasetInfo, "POST", "/v1/datasets", query=options, body=body)

    def datasets(self) -> Iterator[DatasetInfo]:
        return self._connection.items(Page[DatasetInfo], "/v1/datasets", {})

    def delete_dataset(self, dataset_id: str) -> None:
        """Delete a dataset that no experiment uses."""
        self._connection.send("DELETE", _path("datasets", dataset_id))

    def estimators(self) -> list[resources.EstimatorInfo]:
        return list(self._connection.items(Page[resources.EstimatorInfo], "/v1/estimators", {}))

    def submit(self, spec: SpecSource, *, idempotency_key: str | None = None) -> "Experiment":
        """Queue an experiment. Calls with the same key give the same experiment."""
        headers = {**_JSON, "Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        info = self._connection.fetch(
            ExperimentInfo, "POST", "/v1/experiments", body=_body(spec), headers=headers
        )
        return Experiment(self._connection, info)

    def dry_run(self, spec: SpecSource) -> resources.DryRun:
        """The spec with its defaults filled in, and its time and memory. Nothing is queued."""
        request = {"query": {"dry_run": True}, "body": _body(spec), "headers": _JSON}
        return self._connection.fetch(resources.DryRun, "POST", "/v1/experiments", **request)

    def experiment(self, experiment_id: str) -> "Experiment":
        info = self._connection.fetch(ExperimentInfo, "GET", _path("experiments", experiment_id))
        return Experiment(self._connection, info)

    def experiments(self, **filters: Unpack[Filters]) -> Iterator["Experiment"]:
        """Experiments, newest first. Pages are fetched as they are reached."""
        infos = self._connection.items(Page[ExperimentInfo], "/v1/experiments", _query(filters))
        return (Experiment(self._connection, info) for info in infos)

    def rows(self, sort: str | None = None, **filters: Unpack[Filters]) -> Iterator[ExperimentRow]:
        """Result rows across experiments, ascending by the figure `sort`, or else by `-figure`."""
        query = {**_query(filters), "sort": sort}
        return self._connection.items(Page[ExperimentRow], "/v1/results", query)

    def compare(self, *experiments: "Experiment | str | Iterable[Experiment | str]") -> Comparison:
        """Rank finished experiments, given one by one or in a list, by their best settings."""
        groups = (
            [given] if isinstance(given, Experiment | str) else given for given in experiments
        )
        ids = [one if isinstance(one, str) else one.id for group in groups for one in group]
        query = {"experiments": ",".join(ids)}
        return self._connection.fetch(Comparison, "GET", "/v1/comparisons", query=query)


class Experiment:
    """An experiment on a server. `info` is its state as last seen."""

    def __init__(self, connection: Connection, info: ExperimentInfo) -> None:
        self._connection = connection
        self._path = _path("experiments", info.id)
        self.info = info

    def __repr__(self) -> str:
        return f"Experiment(id={self.id!r}, name={self.info.name!r}, status={self.status!r})"

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def status(self) -> Status:
        return self.info.status

    @property
    def url(self) -> str:
        """The experiment's web page."""
        return self._connection.url + self._path.removeprefix("/v1")

    def refresh(self) -> Self:
        return self._update("GET")

    def wait(self, timeout: float | None = None, *, progress: bool | None = None) -> Self:
        """Return once the status is final, whichever it is, or raise `TimeoutError`."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with progress_bar(self.info.name or self.info.spec.estimator.name, progress) as report:
            while True:
                asked = time.monotonic()
                seconds = min(max(deadline - asked, 0), _POLL_SECONDS)
                self._update("GET", headers={"Prefer": f"wait={int(seconds)}"})
                if self.status in resources.FINAL:
                    return self
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"experiment {self.id} is still {self.status}")
                report(self.info.progress.done, self.info.progress.total, self.info.waiting_for)
                # A server with too many waiting requests answers at once.
                time.sleep(max(asked + min(seconds, _POLL_SECONDS / 4) - time.monotonic(), 0))

    def cancel(self) -> Self:
        """Stop the experiment. What it finished can still be read."""
        return self._update("POST", "/cancel")

    def edit(self, **changes: Any) -> Self:
        """Replace any of `name`, `tags` and `note`."""
        body = parse(resources.ExperimentEdit, changes).model_dump_json(exclude_unset=True)
        return self._update("PATCH", body=body.encode(), headers=_JSON)

    def rerun(self) -> "Experiment":
        """Queue the same spec as a new experiment."""
        headers = {"Idempotency-Key": str(uuid.uuid4())}
        info = self._connection.fetch(
            ExperimentInfo, "POST", f"{self._path}/rerun", headers=headers
        )
        return Experiment(self._connection, info)

    def delete(self) -> None:
        self._connection.send("DELETE", self._path)

    def results(self) -> Results:
        """The results of a final experiment. If it failed, a warning gives the reason."""
        document = self._connection.fetch(documents.Results, "GET", f"{self._path}/results")
        if document.partial and (failure := self.refresh().info.failure):
            warnings.warn(f"experiment {self.id} failed: {failure}", stacklevel=2)
        origin = _Stored(self._connection, self._path, document.provenance)
        return Results.of(document, origin)

    def _update(self, method: str, action: str = "", **request: Any) -> Self:
        self.info = self._connection.fetch(ExperimentInfo, method, self._path + action, **request)
        return self


class _Stored:
    """What lies behind results on a server."""

    def __init__(self, connection: Connection, path: str, provenance: documents.Provenance) -> None:
        self._connection = connection
        self._path = path
        self._provenance = provenance

    def detail(self, row: Row, *, points: bool) -> RowDetail:
        return self._connection.fetch(RowDetail, "GET", f"{self._path}/results/{row.index}")

    def pipeline(self, index: int) -> "Pipeline":
        return self._plan.pipeline(index)

    def folds(self) -> list[tuple[Index, Index]]:
        return self._plan.fold_rows()

    @cached_property
    def _plan(self) -> "Plan":
        """Planning is deterministic, so the server's table and spec give the server's plan."""
        from biasvar.client.local import LocalLimits
        from biasvar.core.plan import make_plan

        plan = make_plan(self._provenance.spec, self._table, LocalLimits.from_environment())
        if plan.folds and plan.folds.digest(plan.training_rows) != self._provenance.folds_hash:
            used = ", ".join(map(" ".join, self._provenance.versions.items()))
            raise ConflictError(f"the experiment's folds cannot be rebuilt here; it ran on {used}")
        return plan

    def _table(self, dataset_id: str) -> Table:
        response = self._connection.send("GET", f"{_path('datasets', dataset_id)}/table")
        return reading.read_table(response.content)


def _path(collection: str, item_id: str) -> str:
    return f"/v1/{collection}/{quote(item_id, safe='')}"


def _as_parquet(frame: "pandas.DataFrame") -> bytes:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"give a pandas DataFrame or a file's path, not a {type(frame).__name__}")
    # By way of a table, since Parquet alone refuses mixed objects and forgets some categoricals.
    return bytes(reading.table_to_frame(reading.table_from_frame(frame)).to_parquet(index=False))


def _body(source: SpecSource) -> bytes:
    return load_spec(source).model_dump_json(exclude_unset=True).encode()


def _query(filters: Filters) -> dict[str, Any]:
    query = {
        name: value.astimezone().isoformat() if isinstance(value, datetime) else value
        for name, value in filters.items()
        if name != "tags"
    }
    tags = filters.get("tags", {}).items()
    wanted = [key if value is None else f"{key}:{value}" for key, value in tags]
    return {"limit": _PAGE_SIZE, "tag": wanted, **query}
