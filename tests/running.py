"""Runs specs in the test's own process, shard by shard."""

import numpy as np

from biasvar.core.compute import compute_shard
from biasvar.core.detail import row_detail
from biasvar.core.errors import NotFoundError
from biasvar.core.limits import Limits
from biasvar.core.merge import merge
from biasvar.core.plan import make_plan
from biasvar.core.reading import table_from_frame
from biasvar.core.spec_parsing import parse_spec


def plan_of(spec, limits=None, **frames):
    """Each keyword is a DataFrame, under the id that the spec calls it by."""

    def tables(name):
        if name not in frames:
            raise NotFoundError(f"there is no dataset {name!r}")
        return table_from_frame(frames[name])

    return make_plan(parse_spec(spec), tables, limits or Limits())


def partials_of(plan):
    return {shard.index: compute_shard(plan, shard.index) for shard in plan.shards}


def outcome_of(spec, **frames):
    plan = plan_of(spec, **frames)
    return merge(plan, partials_of(plan))


def results_of(spec, **frames):
    return outcome_of(spec, **frames).results


def detail_of(outcome, index=0):
    return row_detail(outcome.results.rows[index], outcome.shared_detail, outcome.details[index])


def figures(results, name):
    return np.array([getattr(row, name) for row in results.rows], dtype=float)


def synthetic(estimator, grid=None, *, params=None, data=None, **rest):
    """A spec on the sine curve, with `data` and `rest` changing it."""
    base = {"kind": "synthetic", "truth": "sin(pi*x)", "noise_sd": 0.3, "n_train": 15}
    return _spec({**base, **(data or {})}, estimator, grid, params, rest)


def on_table(estimator, grid=None, *, params=None, data=None, **rest):
    """A spec on the frame passed as `table`, whose target is `y`."""
    base = {"kind": "dataset", "id": "table", "target": "y"}
    return _spec({**base, **(data or {})}, estimator, grid, params, rest)


def _spec(data, estimator, grid, params, rest):
    if isinstance(estimator, str):
        estimator = {"name": estimator, "params": params or {}}
    data = {key: value for key, value in data.items() if value is not None}
    return {"data": data, "estimator": estimator, "grid": grid, **rest}
