"""The benchmark's tables, in Markdown."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from benchmarks.calibration.cases import MODELS
from benchmarks.calibration.measure import METHODS, Measurement
from benchmarks.calibration.scores import COVERED_TERMS, Scores
from biasvar.core.arrays import Vector

Measurements = Sequence[Measurement]


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join([f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines)])


def _where(measurements: Measurements, keep: Callable[..., bool]) -> Measurements:
    return [one for one in measurements if keep(one.case)]


def _quantile(values: Vector, level: float) -> str:
    return f"{np.nanquantile(values, level):.1%}"


def _accuracy(measurements: Measurements, method: str) -> dict[str, str]:
    def scores(keep: Callable[..., bool] = lambda case: True) -> Scores:
        return Scores(_where(measurements, keep), method)

    misses = scores().variance_misses()
    tame = scores(lambda case: case.rows >= 300 and not case.world.heavy_tailed)
    usual = scores(lambda case: case.loss is None)
    usual_at_400 = scores(lambda case: case.loss is None and case.rows == 400)
    return {
        "cells": str(len(misses)),
        "`variance`, median miss": _quantile(misses, 0.5),
        "`variance`, 90th percentile": _quantile(misses, 0.9),
        "`variance`, 90th percentile, default loss only": _quantile(usual.variance_misses(), 0.9),
        "`variance`, worst (300+ rows, light tails)": _quantile(tame.variance_misses(), 1),
        "`variance` on one dataset of 400 rows, median": _quantile(
            scores(lambda case: case.rows == 400).single_variance_misses(), 0.5
        ),
        "`variance` on one dataset, default loss only": _quantile(
            usual_at_400.single_variance_misses(), 0.5
        ),
        "`error`, median miss": _quantile(scores().error_misses(), 0.5),
        "`error`, 90th percentile": _quantile(scores().error_misses(), 0.9),
        "time over the bootstrap's, median": f"{np.median(scores().time_ratios()):.2f}",
        "time over the bootstrap's, most": f"{scores().time_ratios().max():.2f}",
    } | {f"±2 standard errors cover `{t}`": f"{scores().coverage(t):.1%}" for t in COVERED_TERMS}


def _diagnosis(measurements: Measurements) -> dict[str, str]:
    scores = Scores(measurements)
    dense = Scores(_where(measurements, lambda c: c.world.features <= 5 and c.rows == 1000))
    return {
        "the range holds the noise": f"{scores.noise_bracketed():.1%}",
        "its median width (≤ 5 features, 1,000 rows)": _quantile(dense.noise_widths(), 0.5),
        "`limited_by` is wrong": f"{scores.wrong():.1%}",
        "`limited_by` is `unclear`": f"{scores.unclear():.1%}",
        "twice the rows, median miss": _quantile(scores.doubling_misses(), 0.5),
        "twice the rows, 90th percentile": _quantile(scores.doubling_misses(), 0.9),
    }


def _side_by_side(title: str, columns: Mapping[str, Mapping[str, str]]) -> str:
    names = next(iter(columns.values()))
    rows = ([name, *(column[name] for column in columns.values())] for name in names)
    return _table(title, ["", *columns], rows)


def _ranges(name: str, measurements: Measurements) -> list[str]:
    ratios = [Scores(measurements, method).variance_ratios() for method in METHODS]
    return [name, str(len(ratios[0])), *(f"{r.min():.2f}–{r.max():.2f}" for r in ratios)]


def on_datasets(measurements: Measurements) -> list[str]:
    parts = {
        "held out": _where(measurements, lambda case: case.world.held_out),
        "tuning": _where(measurements, lambda case: not case.world.held_out),
    }
    accuracy = {
        f"{part}, {method}": _accuracy(chosen, method)
        for part, chosen in parts.items()
        for method in METHODS
    }
    by_model = {
        name: [one for one in parts["held out"] if one.case.model_name == name] for name in MODELS
    }
    return [
        _side_by_side("Variance, error and error bars", accuracy),
        _table(
            "Mean variance over the true one, on held-out worlds",
            ["model", "cells", *METHODS],
            (_ranges(name, chosen) for name, chosen in by_model.items()),
        ),
        _side_by_side("Diagnosis", {part: _diagnosis(chosen) for part, chosen in parts.items()}),
    ]


def on_simulations(covered: Mapping[str, Mapping[str, list[bool]]]) -> str:
    """`covered` is by study and then by term."""
    terms = ("error", "noise", "bias2", "variance", "train_error")
    pooled = {
        term: [hit for one in covered.values() for hit in one.get(term, ())] for term in terms
    }
    rows = (
        [study, *(f"{np.mean(hits[term]):.1%}" if hits.get(term) else "" for term in terms)]
        for study, hits in {**covered, "all": pooled}.items()
    )
    return _table("±2 standard errors under `simulate`", ["", *(f"`{t}`" for t in terms)], rows)
