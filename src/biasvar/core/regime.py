"""Marks each row as underfitting, overfitting or balanced."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from biasvar.core.job import Job
from biasvar.core.partial import Findings
from biasvar.core.results import Row
from biasvar.core.terms import average

Regime = Literal["underfit", "overfit", "balanced"]

# An excess over the best error is clear above both this share of it and two standard errors.
_LEAST_EXCESS = 0.02
# One below this share of the target's mean square comes from floating point.
_ROUNDING = 1e-24


def regimes(job: Job, rows: Sequence[Row], findings: Sequence[Findings]) -> dict[int, Regime]:
    """By row index. A row is judged against the best one with the same `n_train`."""
    by_size: defaultdict[int | None, list[Row]] = defaultdict(list)
    decomposed = any(row.error is not None for row in rows)
    for row in rows:
        if (row.error if decomposed else row.cv_error) is not None:
            by_size[job.grid.points[row.index].size].append(row)
    found: dict[int, Regime] = {}
    for peers in by_size.values():
        if decomposed:
            best = min(peers, key=lambda row: row.error or 0.0)
            rounding = _ROUNDING * float((job.probes.target**2).mean())
            for row in peers:
                found[row.index] = _by_terms(
                    job, findings[row.index], findings[best.index], rounding
                )
        else:
            best = min(peers, key=lambda row: row.cv_error or 0.0)
            found |= {row.index: _by_training_error(row, best) for row in peers}
    return found


def _by_terms(job: Job, row: Findings, best: Findings, rounding: float) -> Regime:
    def excess(term: str) -> float:
        return float(row.figures[term] - best.figures[term])

    # Both rows were read at the same test points, so most of their sampling error cancels.
    difference = (row.points["error"] - best.points["error"])[:, None]
    variance = float(average(difference, job.probes).sampling_variance[0])
    variance += sum(float(f.replication_errors.get("error", 0.0)) ** 2 for f in (row, best))
    # A heavy tail makes the standard error as large as the figure, however large that is.
    doubt = min(2 * math.sqrt(variance), float(best.figures["error"]))
    if not excess("error") > max(doubt, _LEAST_EXCESS * float(best.figures["error"]), rounding):
        return "balanced"
    return "underfit" if excess("bias2_plus_noise") >= excess("variance_effect") else "overfit"


def _by_training_error(row: Row, best: Row) -> Regime:
    """Without the terms: a worse row that fits its own training rows better is overfitting."""
    lowest = best.cv_error or 0.0
    if (row.cv_error or 0.0) - lowest <= max(best.cv_se or 0.0, _LEAST_EXCESS * lowest):
        return "balanced"
    return "overfit" if (row.train_error or 0.0) < (best.train_error or 0.0) else "underfit"
