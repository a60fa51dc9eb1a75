"""Small made-up tables."""

import numpy as np
import pandas as pd


def numeric(rows=80, features=3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features)) * np.geomspace(1, 100, features)
    frame = pd.DataFrame(x, columns=[f"a{j}" for j in range(features)])
    return frame.assign(y=np.sin(x[:, 0]) + x[:, -1] / x[:, -1].std() + rng.normal(0, 0.5, rows))


def mixed(rows=90, seed=0):
    """With a category, a level that only one row has, and gaps."""
    rng = np.random.default_rng(seed)
    frame = numeric(rows, 2, seed)
    frame["city"] = ["rare", *rng.choice(["north", "south", "west"], rows - 1)]
    frame["y"] += 2.0 * (frame["city"] == "north")
    frame.loc[rng.choice(rows, 12, replace=False), "a1"] = np.nan
    return frame


def labelled(frame, labels=("no", "yes"), shares=None):
    """`frame` with its target cut into classes."""
    return frame.assign(y=pd.qcut(frame["y"], shares or len(labels), labels=labels).astype(str))


def with_folds(frame):
    """With a column `fold`, whose four folds differ in size."""
    return frame.assign(fold=np.arange(len(frame)) % 7 % 4)
