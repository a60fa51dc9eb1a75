"""The tables that are timed. Each process makes its own copy from the seed."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, make_friedman1

# Training rows, test rows and features. The small table is the diabetes data.
SIZES = {"small": (350, 92, 10), "medium": (5_000, 1_250, 30), "large": (50_000, 10_000, 50)}
_CATEGORIES, _LEVELS, _GAPS = 3, 6, 0.05


@dataclass(frozen=True)
class Data:
    size: str
    kind: str = "numbers"
    """Or `one feature`, `classes`, `categories`, or `mixed`, which has categories and gaps."""

    def __str__(self):
        return f"{self.rows:,}×{1 if self.kind == 'one feature' else SIZES[self.size][2]}"

    @property
    def rows(self):
        return SIZES[self.size][0]


@cache
def frames(data):
    """The training rows and the test rows, with the target in `y`."""
    rows, test_rows, features = SIZES[data.size]
    if data.size == "small":
        x, y = load_diabetes(return_X_y=True)
    else:
        x, y = make_friedman1(rows + test_rows, features, noise=1, random_state=0)
    frame = pd.DataFrame(x).add_prefix("x")
    if data.kind == "one feature":
        frame = frame[["x2"]]
    if data.kind in ("categories", "mixed"):
        for name in frame.columns[:_CATEGORIES]:
            level = pd.cut(frame[name], _LEVELS, labels=list("abcdef"))
            frame[name] = level.cat.remove_unused_categories()
    if data.kind == "mixed":
        rng = np.random.default_rng(0)
        for name in frame.columns[_CATEGORIES::2]:
            frame[name] = frame[name].mask(rng.random(len(frame)) < _GAPS)
    frame = frame.assign(y=(y > np.median(y)) * 1.0 if data.kind == "classes" else y)
    return frame[:rows], frame[rows:]


@cache
def arrays(data):
    """x, y, x_test and y_test as the peers take them. Categories are indicators; gaps are NaN."""
    found = []
    for frame in frames(data):
        x = pd.get_dummies(frame.drop(columns="y")).to_numpy(np.float64)
        found += [np.ascontiguousarray(x), frame["y"].to_numpy()]
    return tuple(found)
