"""Cuts a job's units of work into shards, by their estimated cost alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

# A worker is free again after about this long, so that a small job never waits for more.
_LONGEST_SECONDS = 1.0
# Below this, a shard would spend more on the queue than a second core gives back.
_SHORTEST_SECONDS = 0.06
# Nor should storing its statistics and reading them back, at about 200 MB/s, be most of its time.
_SECONDS_PER_BYTE = 8 / 200e6
_WANTED_SHARDS = 8
_MOST_SHARDS = 2000


class Piece(NamedTuple):
    stage: int
    units: range


@dataclass(frozen=True)
class Shard:
    index: int
    round: int
    block: int
    pieces: tuple[Piece, ...]
    seconds: float

    @property
    def units(self) -> int:
        return sum(len(piece.units) for piece in self.pieces)


def cut(
    rounds: Sequence[tuple[int, ...]], seconds: Sequence[Sequence[float]], partial_bytes: float = 0
) -> tuple[Shard, ...]:
    """`rounds` are each stage's, and `seconds` the cost of a unit by block and by stage.

    Blocks take turns, so that a job that is cancelled has some of every grid point.
    """
    total = sum(cost * ends[-1] for row in seconds for cost, ends in zip(row, rounds, strict=True))
    shortest = max(_SHORTEST_SECONDS, _SECONDS_PER_BYTE * partial_bytes)
    target = min(max(total / _WANTED_SHARDS, shortest), _LONGEST_SECONDS)
    target = max(target, total / _MOST_SHARDS)
    found = []
    for number in range(max(map(len, rounds))):
        work = [
            Piece(stage, range(ends[number - 1] if number else 0, ends[number]))
            for stage, ends in enumerate(rounds)
            if number < len(ends)
        ]
        for block, costs in enumerate(seconds):
            runs = list(_runs(work, costs, target))
            found += [(number, turn / len(runs), block, run) for turn, run in enumerate(runs)]
    found.sort(key=lambda entry: entry[:3])
    return tuple(
        Shard(index, number, block, run, sum(seconds[block][s] * len(units) for s, units in run))
        for index, (number, _, block, run) in enumerate(found)
    )


def _runs(
    work: Sequence[Piece], costs: Sequence[float], most: float
) -> Iterator[tuple[Piece, ...]]:
    """`work` in order, as runs of about equal cost."""
    total = sum(costs[stage] * len(units) for stage, units in work)
    # Cores come in pairs, and two of them take as long over three runs as over four.
    share = total if total <= most else total / (2 * math.ceil(total / most / 2 - 1e-9))
    run: list[Piece] = []
    room = share
    for stage, units in work:
        while units:
            if run and room < costs[stage] / 2:
                yield tuple(run)
                run, room = [], share
            count = max(math.ceil(room / costs[stage]), 1)
            run.append(Piece(stage, units[:count]))
            room -= costs[stage] * len(units[:count])
            units = units[count:]
    yield tuple(run)
