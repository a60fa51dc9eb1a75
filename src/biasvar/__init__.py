"""Split a model's error into noise, bias² and variance, and pick its setting."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from biasvar.client.decomposition import decompose
    from biasvar.client.errors import AccessError, ServerError
    from biasvar.client.local import run
    from biasvar.client.remote import Client, Experiment
    from biasvar.client.results import Comparison, Results
    from biasvar.core.errors import (
        BiasvarError,
        ConflictError,
        DataError,
        LimitError,
        NotComparableError,
        NotFoundError,
        RunError,
        SpecError,
        TooLargeError,
    )

__all__ = [
    "AccessError",
    "BiasvarError",
    "Client",
    "Comparison",
    "ConflictError",
    "DataError",
    "Experiment",
    "LimitError",
    "NotComparableError",
    "NotFoundError",
    "Results",
    "RunError",
    "ServerError",
    "SpecError",
    "TooLargeError",
    "decompose",
    "run",
]

# A name is imported when it is first used, so that `import biasvar` loads no other library.
_MODULES = {
    "AccessError": "client.errors",
    "Client": "client.remote",
    "Comparison": "client.results",
    "Experiment": "client.remote",
    "Results": "client.results",
    "ServerError": "client.errors",
    "decompose": "client.decomposition",
    "run": "client.local",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("biasvar")
        if name not in __all__:
            raise AttributeError(f"module 'biasvar' has no attribute {name!r}")
        return getattr(import_module(f"biasvar.{_MODULES.get(name, 'core.errors')}"), name)

    def __dir__() -> list[str]:
        return __all__
