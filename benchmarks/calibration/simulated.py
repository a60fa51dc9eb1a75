"""How often the error bars of `simulate` cover the truth."""

from collections import defaultdict
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.calibration.measure import run
from biasvar.core.errors import NotFoundError
from biasvar.core.limits import Limits
from biasvar.core.plan import make_plan
from biasvar.core.results import TERMS, Results
from biasvar.core.spec_parsing import parse_spec
from biasvar.core.table import Table

_SINE = {"kind": "synthetic", "truth": "sin(pi*x)", "noise_sd": 0.3, "n_train": 30}
_PLANE = {
    "kind": "synthetic",
    "truth": "x1 + x2*x3",
    "noise_sd": "0.5 + 0.3*abs(x1)",
    "n_train": 60,
    "inputs": {"distribution": "normal", "dim": 5},
}
_CLASSES = {"kind": "synthetic", "truth": "1/(1 + exp(-3*x))", "n_train": 60}


def _spec(data: dict[str, Any], name: str, grid: dict[str, Any], **rest: Any) -> dict[str, Any]:
    return {"data": data, "estimator": {"name": name}, "grid": grid, "method": "simulate", **rest}


STUDIES = {
    "polynomial, fixed design": _spec(
        _SINE | {"design": "fixed"}, "polynomial", {"degree": [0, 1, 3, 7]}
    ),
    "polynomial, random design": _spec(_SINE, "polynomial", {"degree": [1, 3, 5, 7]}),
    "tree": _spec(_SINE, "tree", {"max_depth": [1, 3, None]}),
    "ridge, five inputs": _spec(_PLANE, "ridge", {"alpha": [0.1, 100]}, max_test_points=300),
    "k-NN, log loss": _spec(_CLASSES, "knn", {"n_neighbors": [3, 15]}, loss="log"),
    "k-NN, 0-1 loss": _spec(_CLASSES, "knn", {"n_neighbors": [1, 15]}, loss="zero_one"),
}
_TERMS = (*TERMS, "train_error")
_LONG_RUNS, _LONG_REPLICATIONS = 10, 2000


def _no_tables(name: str) -> Table:
    raise NotFoundError(f"there is no dataset {name!r}")


def _results(spec: dict[str, Any]) -> Results:
    return run(make_plan(parse_spec(spec), _no_tables, Limits()))


def _truths(spec: dict[str, Any]) -> list[dict[str, float]]:
    """For each grid point, the mean of long runs on seeds of their own."""
    longer = spec | {"replications": _LONG_REPLICATIONS, "max_test_points": 4000}
    runs = [_results(longer | {"seed": 10**6 + k}).rows for k in range(_LONG_RUNS)]
    return [
        {term: sum(getattr(row, term) for row in rows) / len(rows) for term in _TERMS}
        for rows in zip(*runs, strict=True)
    ]


def covered(study: str, runs: int) -> dict[str, list[bool]]:
    """By term, for each run and grid point where it is sampled, not 0, and not heavy-tailed."""
    spec, found = STUDIES[study], defaultdict(list)
    with threadpool_limits(1):
        truths = _truths(spec)
        for seed in range(runs):
            for row, truth in zip(_results(spec | {"seed": seed}).rows, truths, strict=True):
                for term, value in truth.items():
                    se = getattr(row, f"{term}_se")
                    if se and abs(value) > 1e-3 * truth["error"] and not row.heavy_tailed:
                        found[term].append(abs(getattr(row, term) - value) <= 2 * se)
    return dict(found)
