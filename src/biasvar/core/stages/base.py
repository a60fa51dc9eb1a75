"""What a stage is."""

from collections.abc import Callable
from typing import Protocol

from biasvar.core.estimators.base import Cost
from biasvar.core.job import Block
from biasvar.core.partial import Findings, Partial

Tick = Callable[[], None]
"""Called after each unit of work. It may raise, to stop the shard."""


class Stage(Protocol):
    @property
    def rounds(self) -> tuple[int, ...]:
        """How many units are done by the end of each round."""

    def cost(self, block: Block) -> Cost:
        """Of one unit."""

    def run(self, block: Block, units: range, partial: Partial, tick: Tick) -> None: ...

    def read(self, block: Block, partial: Partial, findings: Findings) -> None:
        """Add what the merged statistics show. They may lack some units, or all."""
