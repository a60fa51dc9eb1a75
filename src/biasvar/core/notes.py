"""What a reader of the results should know beside the figures."""

from collections.abc import Iterator, Sequence

from biasvar.core.losses import PROBABILITY_FLOOR
from biasvar.core.plan import Plan
from biasvar.core.results import Diagnosis, Row


def reading_notes(plan: Plan, rows: Sequence[Row], floored: int) -> Iterator[str]:
    """On how to read the rows."""
    if any(row.error is not None and row.bias2 is None for row in rows):
        yield (
            "On real data the truth is unknown, so bias² and noise cannot be told apart:"
            " `bias2_plus_noise` is their sum, and the diagnosis gives a range for the noise."
        )
    if plan.method != "cv" and any(row.error is None and not row.failure for row in rows):
        yield (
            "The terms need a test point that two fits have predicted without training on it, and"
            " there is none. They take more `replications`, or more test points."
        )
    if plan.loss == "zero_one" and plan.method != "cv":
        yield (
            "Under 0-1 loss `variance` is how often a fit disagrees with the usual prediction, and"
            " is not a term of a sum. What it adds to the error is `variance_effect`, which can be"
            " negative."
        )
    if floored:
        yield f"{floored:,} prediction(s) had a probability floored at {PROBABILITY_FLOOR:g}."
    remarks = {
        "failed, and `failure` says why": [row for row in rows if row.failure],
        "had fits that did not converge, which `not_converged` counts": [
            row for row in rows if row.not_converged
        ],
        "are heavy-tailed: a few replications carry their figures, so the standard errors are no"
        " bound": [row for row in rows if row.heavy_tailed],
    }
    for remark, concerned in remarks.items():
        if concerned:
            yield f"{len(concerned):,} of {len(rows):,} grid points {remark}."


def selection_notes(
    plan: Plan, best: Row, edges: Sequence[str], diagnosis: Diagnosis
) -> Iterator[str]:
    """On the selected row."""
    if edges:
        yield (
            f"The best setting is at the edge of the grid in {', '.join(edges)}, so a better one"
            " may lie beyond it. Extend the grid that way."
        )
    is_given = plan.spec.data.kind == "dataset" and plan.spec.data.noise_sd is not None
    if (
        is_given
        and best.noise
        and best.error
        and best.noise > best.error + 3 * (best.error_se or 0)
    ):
        yield (
            f"`noise_sd` is too high for these rows: its square, {best.noise:.4g}, is more than the"
            f" whole error, {best.error:.4g}. That is why `bias2` is negative."
        )
    error = best.error if best.cv_error is None else best.cv_error
    baseline = diagnosis.baseline_error
    is_constant = plan.job.estimator.name == "constant"
    if error is not None and baseline and error >= 0.999 * baseline and not is_constant:
        yield (
            f"The best setting does not beat predicting a constant: its {plan.loss} loss is"
            f" {error:.4g}, and the constant's is {baseline:.4g}."
        )
