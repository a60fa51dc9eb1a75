"""Does a worker's job in the calling thread."""

from biasvar.core.compute import compute_shard
from biasvar.core.examples import example_table
from biasvar.core.limits import Limits
from biasvar.core.merge import merge
from biasvar.core.plan import make_plan
from biasvar.core.spec_parsing import parse_spec
from biasvar.store.queue import Holder
from biasvar_worker.runner import Runner

SMALL_SPEC = {
    "data": {
        "kind": "synthetic",
        "truth": "sin(pi*x)",
        "noise_sd": 0.3,
        "n_train": 15,
        "design": "fixed",
    },
    "estimator": {"name": "polynomial"},
    "grid": {"degree": [1, 3, 5]},
}


def runner(database, pid=1):
    return Runner(database, Holder("test", pid))


def drain(database):
    """Run all the work that is queued."""
    work = runner(database)
    while work.run_next():
        pass


def undisturbed_rows(spec):
    """The result rows of `spec`, as JSON, with no queue, database or server involved."""
    plan = make_plan(parse_spec(spec), example_table, Limits())
    partials = {shard.index: compute_shard(plan, shard.index) for shard in plan.shards}
    return merge(plan, partials).results.model_dump(mode="json")["rows"]
