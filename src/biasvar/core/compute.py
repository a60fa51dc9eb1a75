"""Computes one shard."""

import itertools
import time
from collections.abc import Callable

import numpy as np

from biasvar.core.errors import RunError, SpecError
from biasvar.core.partial import Partial
from biasvar.core.plan import Plan


def compute_shard(
    plan: Plan, index: int, on_progress: Callable[[int], None] | None = None
) -> bytes:
    """The shard's partial statistics. Threads may compute shards of one plan at once.

    `on_progress` gets the count of units done after each one, and may raise to stop the shard.
    """
    shard, partial, done = plan.shards[index], Partial(), itertools.count(1)

    def tick() -> None:
        if on_progress is not None:
            on_progress(next(done))

    start = time.perf_counter()
    try:
        # A grid point that overflows is failed when its sums are read.
        with np.errstate(all="ignore"):
            for stage, units in shard.pieces:
                plan.stages[stage].run(plan.blocks[shard.block], units, partial, tick)
    except SpecError as error:
        # A formula can be out of range on inputs that the check at submission did not draw.
        raise RunError(str(error)) from None
    partial.seconds = time.perf_counter() - start
    return partial.to_bytes()
