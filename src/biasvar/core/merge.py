"""Merges shards' partial statistics into the results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from biasvar.core.data.dataset import Dataset
from biasvar.core.detail import fold_list, pack_detail, pack_shared_detail
from biasvar.core.diagnosis import diagnose
from biasvar.core.errors import RunError
from biasvar.core.grid import GridPoint
from biasvar.core.notes import reading_notes, selection_notes
from biasvar.core.partial import FLOORED, NOT_CONVERGED, Findings, Partial
from biasvar.core.plan import Plan
from biasvar.core.regime import regimes
from biasvar.core.results import FIGURES, Contender, Diagnosis, Provenance, Results, Row
from biasvar.core.selection import Selector
from biasvar.core.stages.replications import COUNT
from biasvar.core.stages.subsets import CARRIED
from biasvar.core.versions import versions


@dataclass(frozen=True)
class Outcome:
    results: Results
    contender: Contender | None
    """None where the experiment stopped early, or selected nothing."""
    shared_detail: bytes
    details: tuple[bytes, ...]


@dataclass(frozen=True)
class _Merged:
    rows: list[Row]
    findings: list[Findings]
    blocks: list[Partial]

    @property
    def replications(self) -> int:
        """How many every grid point had."""
        return min(int(np.sum(block.sums.get(COUNT, 0))) for block in self.blocks)

    def is_within(self, tolerance: float) -> bool:
        """A heavy-tailed row's standard error does not settle, so it is not waited for."""
        return all(
            error <= tolerance * row.error
            for row, found in zip(self.rows, self.findings, strict=True)
            if row.error is not None and not row.heavy_tailed
            for error in found.replication_errors.values()
        )


def is_precise_enough(plan: Plan, partials: Mapping[int, bytes]) -> bool:
    """Whether the rounds so far meet the spec's `tolerance`."""
    with np.errstate(all="ignore"):
        return _merged(plan, partials).is_within(plan.spec.tolerance or 0.0)


def merge(plan: Plan, partials: Mapping[int, bytes], *, partial: bool = False) -> Outcome:
    """The results, from each shard's bytes by its index. With `partial`, any may be absent."""
    with np.errstate(all="ignore"):
        merged = _merged(plan, partials)
        if not partial and all(row.failure for row in merged.rows):
            raise RunError(f"every grid point failed: {merged.rows[0].failure}")
        results = _results(plan, merged, partial)
        best = results.selection.min
        return Outcome(
            results,
            None
            if partial or best is None
            else _contender(plan, results, merged.findings[best.index], best.index),
            pack_shared_detail(plan),
            tuple(pack_detail(plan, findings) for findings in merged.findings),
        )


def _merged(plan: Plan, partials: Mapping[int, bytes]) -> _Merged:
    blocks = [Partial() for _ in plan.blocks]
    # Floating-point sums depend on their order, and this one does not depend on who finished first.
    for index in sorted(partials):
        blocks[plan.shards[index].block].merge(partials[index])
    by_index: dict[int, tuple[Row, Findings]] = {}
    for block, partial in zip(plan.blocks, blocks, strict=True):
        findings = Findings()
        for stage in plan.stages:
            stage.read(block, partial, findings)
        not_converged = partial.sums.get(NOT_CONVERGED, np.zeros(len(block)))
        for j, point in enumerate(block.points):
            found = findings.at(j)
            row = _row(point, found, partial.failures.get(j), int(not_converged[j]))
            by_index[point.index] = row, Findings() if row.failure else found
    ordered = [by_index[index] for index in range(len(by_index))]
    return _Merged([row for row, _ in ordered], [found for _, found in ordered], blocks)


def _row(point: GridPoint, findings: Findings, failure: str | None, not_converged: int) -> Row:
    found = findings.figures
    errors = [found[name] for name in ("error", "cv_error", "train_error") if name in found]
    if failure is None and not errors:
        failure = "the experiment stopped before this grid point was computed"
    if failure is None and not np.isfinite(errors).all():
        failure = "its predictions are not finite numbers"
    if failure is not None:
        return Row(index=point.index, params=point.params, failure=failure)
    figures = {name: float(found[name]) for name in FIGURES if name in found}
    return Row.model_validate(
        {name: value for name, value in figures.items() if math.isfinite(value)}
        | {"index": point.index, "params": point.params, "not_converged": not_converged}
        | {"heavy_tailed": bool(found.get("heavy_tailed", False))}
    )


def _results(plan: Plan, merged: _Merged, partial: bool) -> Results:
    job, spec, source = plan.job, plan.spec, plan.job.source
    marks = regimes(job, merged.rows, merged.findings)
    rows = [row.model_copy(update={"regime": marks.get(row.index)}) for row in merged.rows]
    selector = Selector(job, rows, spec.select_by or "error")
    selection = selector.select(merged.findings, plan.folds)
    best = None if selection.min is None else rows[selection.min.index]
    diagnosis = Diagnosis() if best is None else diagnose(job, rows, best, merged.findings)

    floored = sum(int(np.sum(block.sums.get(FLOORED, 0))) for block in merged.blocks)
    notes = [*plan.notes, *reading_notes(plan, rows, floored)]
    if best is not None:
        notes += selection_notes(plan, best, selector.edges(best), diagnosis)
    if plan.method == "split" and any(
        found.points and CARRIED not in found.figures for found in merged.findings
    ):
        notes.append("It stopped before the fits to subsets, so the terms are the bootstrap's.")
    if spec.tolerance and spec.replications and not merged.is_within(spec.tolerance):
        notes.append(f"The tolerance was not reached in {merged.replications:,} replications.")
    return Results(
        method=plan.method,
        loss=plan.loss,
        replications=merged.replications if spec.replications else None,
        partial=partial,
        axes=[axis.info for axis in job.grid.axes],
        classes=_positive_last(source.labels, source.positive),
        rows=rows,
        selection=selection,
        diagnosis=diagnosis,
        notes=notes,
        provenance=Provenance(
            spec=spec,
            seed=spec.seed,
            dataset_hash=source.digest if isinstance(source, Dataset) else None,
            folds_hash=plan.folds.digest(plan.training_rows) if plan.folds else None,
            versions=versions(),
            compute_seconds=sum(block.seconds for block in merged.blocks),
        ),
    )


def _positive_last(labels: Sequence[str], positive: int) -> list[str] | None:
    return list(labels[:: 1 if positive else -1]) or None


def _contender(plan: Plan, results: Results, findings: Findings, index: int) -> Contender:
    folds, ratio = plan.folds, None
    if folds is not None:
        ratio = float(folds.sizes.mean() / folds.training_sizes.mean())
    return Contender(
        row=results.rows[index],
        estimator=plan.spec.estimator.name,
        loss=plan.loss,
        subject=plan.job.source.subject(),
        folds_hash=results.provenance.folds_hash,
        folds=(fold_list(findings.folds.get("cv_error"), folds.sizes) if folds else None) or [],
        held_out_ratio=ratio,
    )
