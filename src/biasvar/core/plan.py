"""The plan of an experiment: its checked spec, its stages, and its shards."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.core.arrays import Index, Matrix
from biasvar.core.class_labels import weights_by_value
from biasvar.core.data.dataset import Dataset, Tables
from biasvar.core.data.synthetic import Synthetic
from biasvar.core.errors import BiasvarError, LimitError
from biasvar.core.estimators.base import Estimator
from biasvar.core.estimators.registry import find_estimator
from biasvar.core.fitting import Fitter
from biasvar.core.grid import GridPoint, shape_at
from biasvar.core.job import Block, Job
from biasvar.core.limits import Limits
from biasvar.core.methods.choice import resampling
from biasvar.core.resolving import Resolved, resolve
from biasvar.core.shards import Shard, cut
from biasvar.core.spec import Spec
from biasvar.core.stages.base import Stage
from biasvar.core.stages.exact import Exact
from biasvar.core.stages.replications import Replications
from biasvar.core.stages.subsets import Subsets, cuts_for
from biasvar.core.stages.validation import LeaveOneOut, Validation
from biasvar.core.stages.whole_fit import WholeFit, model_seed
from biasvar.core.versions import versions

_FIRST_CHECK = 25
_SLOW_FIT_SECONDS = 1.0
_PROCESS_BYTES = 200e6


@dataclass(frozen=True, eq=False)
class Plan(Resolved):
    stages: tuple[Stage, ...]
    blocks: tuple[Block, ...]
    shards: tuple[Shard, ...]
    memory_bytes: int

    @property
    def seconds(self) -> float:
        """The estimated time on one core."""
        return sum(shard.seconds for shard in self.shards)

    @property
    def dataset_ids(self) -> tuple[str, ...]:
        return self.job.source.dataset_ids

    @cached_property
    def fingerprint(self) -> str:
        """Equal in two processes whose partial statistics can be merged."""
        spec = self.spec.model_dump_json(exclude={"name", "tags", "note", "webhooks"})
        cuts = [(shard.block, shard.pieces) for shard in self.shards]
        return hashlib.sha256(f"{versions()['biasvar']}{spec}{cuts}".encode()).hexdigest()[:32]

    @property
    def training_rows(self) -> Index:
        """The position in the table of each row that may be trained on."""
        sample = self.job.source.sample()
        rows = sample.features.source_rows
        return np.arange(len(sample.y)) if rows is None else rows[: len(sample.y)]

    def fold_rows(self) -> list[tuple[Index, Index]]:
        """Each fold's training and held-out rows, as positions in the table."""
        if self.folds is None:
            raise BiasvarError("this experiment has no cross-validation")
        rows, splits = self.training_rows, map(self.folds.split, range(len(self.folds)))
        return [(rows[training], rows[test]) for training, test in splits]

    def pipeline(self, index: int) -> Any:
        """The unfitted scikit-learn pipeline of one grid point. It takes the table's columns."""
        from sklearn.pipeline import Pipeline

        from biasvar.core.table_transformer import TableTransformer

        job, point = self.job, self.job.grid.points[index]
        shape, seed = shape_at(job.shape, point.size), model_seed(job)
        if job.estimator.reads_table:
            return job.estimator.to_sklearn(point.point, shape, seed)
        params = weights_by_value(point.point, job.source.labels)
        model = job.estimator.to_sklearn(params, shape, seed)
        types = dict.fromkeys(job.source.feature_names, "number")
        if isinstance(job.source, Dataset):
            types = {column.name: column.type for column in job.source.columns}
        prepare = TableTransformer(types, point.steps, seed)
        return Pipeline([("prepare", prepare), ("model", model)])


def make_plan(
    spec: Spec, tables: Tables, limits: Limits, estimator: Estimator | None = None
) -> Plan:
    """The plan of `spec`, or a `SpecError` that says why it cannot run.

    It depends on nothing but its arguments, so every worker makes the same one. `estimator`
    stands in for the spec's, where a caller in this process has an object of its own.
    """
    resolved = resolve(spec, tables, limits, estimator or find_estimator(spec.estimator.name))
    stages = _stages(resolved)
    blocks = _blocks(resolved.job)
    costs = [[stage.cost(block) for stage in stages] for block in blocks]
    seconds = [[cost.seconds for cost in row] for row in costs]
    memory = _PROCESS_BYTES + max(cost.memory_bytes for row in costs for cost in row)
    rounds = [stage.rounds for stage in stages]
    _check_work(np.array(seconds), np.array([ends[-1] for ends in rounds]), memory, limits)
    shards = cut(rounds, seconds, _tally_bytes(resolved, blocks))
    return Plan(
        **vars(resolved), stages=stages, blocks=blocks, shards=shards, memory_bytes=int(memory)
    )


def _stages(resolved: Resolved) -> tuple[Stage, ...]:
    spec, job, folds = resolved.spec, resolved.job, resolved.folds
    stages: list[Stage] = []
    if resolved.method not in ("exact", "simulate"):
        stages.append(WholeFit(job))
    if folds is not None:
        nested_by = spec.select_by if spec.cv and spec.cv.nested else None
        shortcut = nested_by is None and LeaveOneOut.applies(job, folds)
        stages.append((LeaveOneOut if shortcut else Validation)(job, folds, nested_by))
    if resolved.method == "exact" and isinstance(job.source, Synthetic):
        stages.append(Exact(job, job.source))
    if count := spec.replications:
        # With a tolerance, precision is checked at 25, 50, 100, … replications.
        checks = (_FIRST_CHECK << doubling for doubling in range(count.bit_length()))
        rounds = [check for check in checks if spec.tolerance and check < count]
        ends = (*rounds, count)
        stages.append(Replications(job, resampling(resolved.method, job), ends))
        if resolved.method == "split":
            stages.append(Subsets(job, tuple(map(cuts_for, ends))))
    return tuple(stages)


def _blocks(job: Job) -> tuple[Block, ...]:
    def block(points: list[GridPoint]) -> Block:
        shape, settings = job.shape, [point.point for point in points]
        fitter = Fitter(job.estimator, settings, points[0].steps, shape.classes, shape.standardize)
        return Block(tuple(points), fitter)

    groups: defaultdict[str, list[GridPoint]] = defaultdict(list)
    for point in job.grid.points:
        groups[json.dumps([point.size, [step.params for step in point.steps]])].append(point)
    blocks = []
    for points in groups.values():
        together = block(points)
        shape = shape_at(job.shape, together.size)
        if job.estimator.shares_work or together.cost(shape, 0).seconds < _SLOW_FIT_SECONDS:
            blocks.append(together)
        else:
            blocks += [block([point]) for point in points]
    return tuple(blocks)


def _tally_bytes(resolved: Resolved, blocks: tuple[Block, ...]) -> int:
    """The size of the sums at each test point, which are the bulk of a shard's statistics."""
    job = resolved.job
    cells = job.test_size * max(map(len, blocks)) * (1 + job.loss.width)
    return 8 * cells if resolved.spec.replications else 0


def _check_work(seconds: Matrix, units: Index, memory: float, limits: Limits) -> None:
    """`seconds` are of one unit, by block and by stage."""
    smaller = "use fewer grid points, a simpler model or fewer rows (`data.max_rows`)"
    if not memory <= limits.memory_bytes:
        detail = f"it would need about {memory:,.0f} bytes, over {limits.describe('memory_bytes')}"
        raise LimitError.at("", f"{detail}; {smaller}")
    if not (total := (seconds @ units).sum()) <= limits.work_seconds:
        detail = f"it would take about {total:,.0f} s, over {limits.describe('work_seconds')}"
        raise LimitError.at("", f"{detail}; lower `replications`, or {smaller}")
    if (longest := seconds.max()) > limits.shard_seconds:
        detail = (
            f"one fit would take about {longest:,.0f} s, over {limits.describe('shard_seconds')}"
        )
        raise LimitError.at("", f"{detail}; {smaller}")
