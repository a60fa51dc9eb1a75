"""A parameter of an estimator: its values, its default, and which way is simpler."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import ConfigDict, JsonValue, TypeAdapter, ValidationError


def numeric_size(value: Any) -> float | None:
    """A number as it is, and `None` (no limit) as infinity. Other values have no order."""
    if value is None:
        return math.inf
    return float(value) if isinstance(value, int | float) else None


@dataclass(frozen=True)
class Parameter:
    """`values` is a type that pydantic validates, such as `Annotated[int, Field(ge=1)]`.

    `size` puts values in order. `simpler` and `bounds` speak of that size: a grid that ends on a
    bound cannot be extended there.
    """

    values: Any
    default: JsonValue
    description: str
    simpler: Literal["lower", "higher"] | None = None
    scale: Literal["linear", "log", "category"] = "linear"
    bounds: tuple[float, float] = (-math.inf, math.inf)
    size: Callable[[Any], float | None] = numeric_size

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.values, config=ConfigDict(strict=True, allow_inf_nan=False))

    def validate(self, value: JsonValue) -> Any:
        """`value` as the estimator takes it, or a `ValueError` that says what would do."""
        try:
            return self.adapter.validate_python(value)
        except ValidationError as error:
            reasons = dict.fromkeys(e["msg"][0].lower() + e["msg"][1:] for e in error.errors())
            raise ValueError(", or ".join(reasons)) from None
