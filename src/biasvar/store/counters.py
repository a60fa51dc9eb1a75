"""Running totals for metrics. They are kept in SQL, because many processes add to them."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import Connection, select, text

from biasvar.core.resources import FINAL, Status
from biasvar.store.tables import counters

_SHARD_SECONDS_BOUNDS = (0.01, 0.1, 0.5, 1.0, 2.0, 5.0, 30.0, 300.0, math.inf)

# Both databases spell this alike.
_ADD = text(
    "INSERT INTO counters (name, total) VALUES (:name, :amount)"
    " ON CONFLICT (name) DO UPDATE SET total = counters.total + excluded.total"
)


@dataclass(frozen=True)
class Totals:
    shard_seconds: tuple[tuple[float, int], ...]  # how many shards took at most each bound
    shard_seconds_sum: float
    lost_shards: int
    finished: dict[Status, int]


def count_shard(connection: Connection, seconds: float) -> None:
    bound = next(bound for bound in _SHARD_SECONDS_BOUNDS if seconds <= bound)
    _add(connection, "shard_seconds", seconds)
    _add(connection, f"shards_within_{bound}", 1)


def count_lost_shard(connection: Connection) -> None:
    _add(connection, "lost_shards", 1)


def count_finished(connection: Connection, status: Status) -> None:
    _add(connection, status, 1)


def read_totals(connection: Connection) -> Totals:
    totals = Counter(dict(connection.execute(select(counters.c.name, counters.c.total)).all()))
    within = accumulate(int(totals[f"shards_within_{bound}"]) for bound in _SHARD_SECONDS_BOUNDS)
    return Totals(
        shard_seconds=tuple(zip(_SHARD_SECONDS_BOUNDS, within, strict=True)),
        shard_seconds_sum=totals["shard_seconds"],
        lost_shards=int(totals["lost_shards"]),
        finished={status: int(totals[status]) for status in FINAL},
    )


def _add(connection: Connection, name: str, amount: float) -> None:
    connection.execute(_ADD, {"name": name, "amount": float(amount)})
