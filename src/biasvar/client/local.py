"""Experiments that run on this machine, with no server."""

import math
import os
import time
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasvar.client.progress import progress_bar
from biasvar.client.results import Results
from biasvar.client.runner import run_plan
from biasvar.client.spec_file import SpecSource, find_file, folder_of, load_spec
from biasvar.core.arrays import Index
from biasvar.core.data.dataset import Tables
from biasvar.core.detail import row_detail
from biasvar.core.errors import NotFoundError, SpecError
from biasvar.core.examples import example_table
from biasvar.core.limits import Limits
from biasvar.core.merge import Outcome
from biasvar.core.plan import Plan, make_plan
from biasvar.core.reading import ReadOptions, read_table
from biasvar.core.results import Row, RowDetail
from biasvar.core.spec_parsing import parse
from biasvar.core.table import Table

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

_MEMORY_BYTES = (
    os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if hasattr(os, "sysconf")
    else Limits.memory_bytes
)


@dataclass(frozen=True)
class LocalLimits(Limits):
    """A server's limits protect its other users. Here there is only memory to protect."""

    upload_bytes: int = _MEMORY_BYTES
    unpacked_bytes: int = _MEMORY_BYTES
    memory_bytes: int = _MEMORY_BYTES
    columns: int = 1_000_000
    grid_points: int = 100_000
    replications: int = 10_000_000
    work_seconds: int = 30 * 86_400
    shard_seconds: int = 30 * 86_400


@dataclass(frozen=True)
class LocalRun:
    """What lies behind results that were computed here."""

    plan: Plan
    outcome: Outcome

    def detail(self, row: Row, *, points: bool) -> RowDetail:
        shared, own = self.outcome.shared_detail, self.outcome.details[row.index]
        return row_detail(row, shared, own, points=points)

    def pipeline(self, index: int) -> "Pipeline":
        from sklearn.pipeline import Pipeline

        model = self.plan.pipeline(index)
        return model if isinstance(model, Pipeline) else Pipeline([("model", model)])

    def folds(self) -> list[tuple[Index, Index]]:
        return self.plan.fold_rows()

    def results(self) -> Results:
        return Results.of(self.outcome.results, self)


def run(
    spec: SpecSource, *, cores: int | None = None, progress: bool | None = None, **read_options: Any
) -> Results:
    """Run a spec, or the spec in a JSON or YAML file, on all cores or on so many `cores`.

    A dataset's `id` is a file's path, read as `read_options` say. After Ctrl-C, the results hold
    what was finished and are marked `partial`.
    """
    tables = file_tables(folder_of(spec), parse(ReadOptions, read_options))
    plan = make_plan(load_spec(spec), tables, LocalLimits.from_environment())
    return warn_if_partial(compute(plan, cores, progress).results())


def compute(
    plan: Plan, cores: int | None, progress: bool | None = None, deadline: float = math.inf
) -> LocalRun:
    """Run `plan`, or raise `TimeoutError` once `time.monotonic()` has passed `deadline`."""
    with progress_bar(plan.spec.estimator.name, progress) as report:

        def watch(done: int, total: int) -> None:
            if time.monotonic() > deadline:
                raise TimeoutError
            report(done, total, None)

        return LocalRun(plan, run_plan(plan, usable_cores(plan, cores), watch))


def usable_cores(plan: Plan, cores: int | None) -> int:
    """`cores` if given. Else all that this process may use, as far as memory allows."""
    if cores is not None:
        if cores < 1:
            raise SpecError.at("", f"cores is {cores}; give 1 or more, or leave it out to use all")
        return cores
    from joblib import cpu_count

    return max(1, min(int(cpu_count()), int(_MEMORY_BYTES // max(plan.memory_bytes, 1))))


def warn_if_partial(results: Results) -> Results:
    if results.partial:
        warnings.warn("interrupted: the results hold only what was finished", stacklevel=3)
    return results


def file_tables(folder: Path, options: ReadOptions) -> Tables:
    """Finds tables by path, or by the id of a bundled one. Each file is read once."""

    @cache
    def table(dataset_id: str) -> Table:
        if path := find_file(dataset_id, folder):
            return read_table(path, options, LocalLimits.from_environment())
        if bundled := example_table(dataset_id):
            return bundled
        places = "" if folder == Path() else f" in {folder} or in the working folder"
        raise NotFoundError(f"there is no file {dataset_id!r}{places}")

    return table
