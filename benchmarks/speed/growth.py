"""How time and a worker's memory grow: a million rows, and ten times the replications."""

import re
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_friedman1

from benchmarks.speed.cases import families
from benchmarks.speed.report import duration, marked, print_row, start_table
from benchmarks.speed.server import running_service

_ROWS, _FEATURES = 1_000_000, 50


def _peak_bytes(service):
    """The most that any one computing process has held since it started, as Linux records it."""
    statuses = (Path(f"/proc/{one.pid}/status").read_text() for one in service.worker.pool())
    return 1024 * max(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses)


def growth(cores):
    x, y = make_friedman1(_ROWS, _FEATURES, noise=1, random_state=0)
    size = x.nbytes + y.nbytes
    start_table(
        f"Growth: 50 ridge penalties on {_ROWS:,}×{_FEATURES}, a table of {size / 1e6:.0f} MB",
        *("run", "time", "compute", "a worker's peak memory", "to the table (under 4×)"),
    )
    with running_service(cores) as service:
        dataset = service.caller.upload(pd.DataFrame(x).add_prefix("x").assign(y=y))
        spec = {
            "data": {"kind": "dataset", "id": dataset, "target": "y"},
            "estimator": {"name": "ridge"},
            "grid": families("large")["ridge"].grid,
        }
        bootstrap = spec | {"method": "bootstrap", "cv": None}
        runs = {
            "bootstrap, 2 replications, loading the table": bootstrap | {"replications": 2},
            "bootstrap, 10 replications": bootstrap | {"replications": 10},
            "bootstrap, 100 replications": bootstrap | {"replications": 100},
            "every default": spec,
            "every default, testing on a held-out fifth": spec
            | {"data": spec["data"] | {"test": {"fraction": 0.2}}},
        }
        for label, run in runs.items():
            seconds, results = service.caller.run(run)
            peak, computing = _peak_bytes(service), results["provenance"]["compute_seconds"]
            cells = duration(seconds), duration(computing), f"{peak / 1e6:,.0f} MB"
            print_row(label, *cells, marked(f"{peak / size:.1f}×", peak < 4 * size))
