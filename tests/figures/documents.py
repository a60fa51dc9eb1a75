"""Results of any shape, made without computing them."""

import itertools
import math

from biasvar.core.results import (
    AxisInfo,
    Choice,
    Coefficient,
    Curves,
    DataSample,
    Diagnosis,
    Provenance,
    Results,
    Row,
    RowDetail,
    Selection,
)
from biasvar.core.spec_parsing import parse_spec

SPEC = {"data": {"kind": "synthetic", "truth": "x"}, "estimator": {"name": "polynomial"}}


def u_curve(index):
    """Noise 1, a falling bias² and a rising variance. The total is least, 4, at index 3."""
    bias2, variance = 6 / (index + 1), 0.375 * (index + 1)
    return {
        "noise": 1.0,
        "bias2": bias2,
        "variance": variance,
        "variance_effect": variance,
        "bias2_plus_noise": 1 + bias2,
        "error": 1 + bias2 + variance,
    }


def results_over(grid, figures=u_curve, *, scale="linear", spec=None, **fields):
    """A row with `figures(index)` for each point of `grid`."""
    rows = [
        Row(index=index, params=dict(zip(grid, point, strict=True)), **figures(index))
        for index, point in enumerate(itertools.product(*grid.values()))
    ]
    by = "cv_error" if any(row.cv_error is not None for row in rows) else "error"
    scored = [row for row in rows if getattr(row, by) is not None]
    best = min(scored, key=lambda row: getattr(row, by), default=None)
    simpler = None if scale == "category" else "lower"
    defaults = {
        "method": "simulate",
        "loss": "squared",
        "replications": 200,
        "axes": [AxisInfo(name=name, scale=scale, simpler=simpler) for name in grid],
        "selection": Selection(by=by, min=best and Choice(index=best.index, params=best.params)),
        "diagnosis": Diagnosis(),
        "notes": [],
    }
    provenance = Provenance(
        spec=parse_spec(SPEC | (spec or {})),
        seed=0,
        dataset_hash=None,
        folds_hash=None,
        versions={"biasvar": "0"},
        compute_seconds=0.1,
    )
    return Results(rows=rows, provenance=provenance, **defaults | fields)


def details_of(results, *, curves=False, features=()):
    """The function from a row's index to its detail. Row i's mean fit is i times the truth."""
    x = [step / 10 for step in range(11)]

    def detail(index):
        row = results.rows[index]
        truth = [math.sin(place) for place in x]
        mean = [index * height for height in truth]
        drawn = Curves(
            x=x,
            mean=mean,
            truth=truth,
            fits=[[height + shift for height in mean] for shift in (-0.1, 0.1)],
            sample=DataSample(x=x, y=truth),
            noise=[1.0] * len(x),
            bias2=[(m - t) ** 2 for m, t in zip(mean, truth, strict=True)],
            variance=[0.01] * len(x),
        )
        coefficients = [
            Coefficient(feature=name, mean=(rank + 1) / (index + 1), sd=1, selected=1 / (index + 1))
            for rank, name in enumerate(features)
        ]
        return RowDetail(
            **row.model_dump(),
            points=[],
            curves=drawn if curves and not row.failure else None,
            coefficients=None if row.failure else coefficients or None,
            folds=None,
        )

    return detail
