"""The versions that a result's figures depend on."""

import platform
from functools import cache
from importlib.metadata import version


@cache
def versions() -> dict[str, str]:
    packages = ("biasvar", "numpy", "scipy", "numba", "scikit-learn")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}
