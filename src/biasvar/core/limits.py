"""Every limit, with its default. The operator sets `name` as `BIASVAR_MAX_<NAME>`."""

import os
from dataclasses import dataclass, fields

from biasvar.core.errors import BiasvarError

MIB = 2**20
GIB = 2**30


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 4 * MIB
    nesting: int = 32
    upload_bytes: int = 1 * GIB
    unpacked_bytes: int = 2 * GIB
    columns: int = 10_000
    formula_length: int = 2_000
    formula_operations: int = 500
    grid_points: int = 2_000
    replications: int = 100_000
    memory_bytes: int = 8 * GIB
    work_seconds: int = 86_400
    shard_seconds: int = 3_600
    queued_experiments: int = 10_000
    requests_per_second: int = 1_000

    @classmethod
    def from_environment(cls) -> "Limits":
        values = {}
        for field in fields(cls):
            text = os.environ.get(setting(field.name))
            if not text:
                continue
            if not text.isdecimal() or int(text) < 1:
                raise BiasvarError(f"{setting(field.name)} is {text!r}; give a positive integer")
            values[field.name] = int(text)
        return cls(**values)

    def describe(self, name: str) -> str:
        """A limit as messages name it: `the limit of 2,000 (BIASVAR_MAX_GRID_POINTS)`."""
        return f"the limit of {getattr(self, name):,} ({setting(name)})"


def setting(name: str) -> str:
    return f"BIASVAR_MAX_{name.upper()}"
