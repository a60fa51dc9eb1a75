"""Sample fits and one sample of data, for a picture of 1-D inputs."""

import numpy as np

from biasvar.core.arrays import Floats
from biasvar.core.job import Block, Job
from biasvar.core.methods.base import Draw
from biasvar.core.partial import Findings, Partial

SHOWN_FITS = 30
_SHOWN_ROWS = 500


def keep_fit(partial: Partial, along_curve: Floats) -> None:
    """Keep one fit, of shape (curve points, G)."""
    partial.stacks["fits"].append(along_curve[None].astype(np.float32))


def keep_sample(partial: Partial, job: Job, draw: Draw) -> None:
    y = draw.training.y
    x = draw.features.columns[0].values[: len(y)]
    rows = np.flatnonzero((draw.training.counts > 0) & ~np.isnan(x))
    rows = rows[:: -(-len(rows) // _SHOWN_ROWS) or 1]
    shown = y == job.loss.positive if job.loss.classes else y
    partial.stacks["sample"].append(np.column_stack([x[rows], shown[rows]]))


def read_curves(block: Block, partial: Partial, findings: Findings) -> None:
    fits, sample = partial.stacked("fits"), partial.stacked("sample")
    if fits is not None and sample is not None:
        findings.curves["fits"] = fits
        findings.curves["sample"] = np.broadcast_to(sample[..., None], (*sample.shape, len(block)))
