"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def _compile(function: Callable[P, R], fastmath: set[str] | bool) -> Callable[P, R]:
    # Serial and nogil, because a worker runs one process a core and its heartbeat on a thread.
    # numba caches beside the source, or in the user's cache folder where that is read-only. It
    # notices changes to a kernel's own file only, so kernels that call each other share a file.
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": fastmath}
    return cast(Callable[P, R], numba.njit(**options)(function))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function`, keeping the order of its floating-point operations."""
    return _compile(function, False)


def vector_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function`, letting sums be reordered so that they use SIMD. NaN stays NaN."""
    return _compile(function, {"reassoc", "contract", "nsz"})
