"""Small tables and results documents that the client's and the command line's tests share."""

import numpy as np
import pandas as pd

from biasvar.core.results import AxisInfo, Choice, Diagnosis, Provenance, Results, Row, Selection
from biasvar.core.spec_parsing import parse_spec
from tests.running import synthetic

POLYNOMIALS = synthetic("polynomial", {"degree": [1, 3, 5]}, data={"design": "fixed"})
ENDLESS = synthetic("ridge", {"alpha": [0.1, 1.0]}, replications=100_000, data={"n_train": 20_000})


def houses(rows=90):
    """A table with a category, a date and gaps, whose target is `price`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(30, 150, rows),
            "age": rng.uniform(0, 80, rows),
            "district": rng.choice(["north", "south", "west"], rows),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(rows), "D"),
        }
    )
    frame["price"] = 3 * frame.area + 60 * (frame.district == "west") + rng.normal(0, 20, rows)
    frame.loc[::9, "age"] = np.nan
    return frame


def refitted_error(results, x, y):
    """The mean squared error of `best_estimator()` over all the held-out rows of `folds()`."""
    rows, y = x.iloc if isinstance(x, pd.DataFrame) else x, np.asarray(y)
    residuals = [
        results.best_estimator().fit(rows[train], y[train]).predict(rows[test]) - y[test]
        for train, test in results.folds()
    ]
    return np.mean(np.concatenate(residuals) ** 2)


def document(grid, *, best=0, loss="squared", notes=(), name=None, **figures):
    """Results whose rows have the points of `grid`, and each the same `figures`."""
    rows = [Row(index=at, params=params, **figures) for at, params in enumerate(grid)]
    return Results(
        method="bootstrap",
        loss=loss,
        replications=200,
        axes=[AxisInfo(name=key, scale="linear", simpler=None) for key in grid[0]],
        rows=rows,
        selection=Selection(by="cv_error", min=Choice(index=best, params=grid[best])),
        diagnosis=Diagnosis(limited_by="variance", advice="Gather more rows."),
        notes=list(notes),
        provenance=Provenance(
            spec=parse_spec({**POLYNOMIALS, "name": name}),
            seed=0,
            dataset_hash=None,
            folds_hash=None,
            versions={},
            compute_seconds=0,
        ),
    )
