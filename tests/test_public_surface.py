import subprocess
import sys

import pytest

import biasvar

HEAVY = {"httpx", "numba", "numpy", "pandas", "pydantic", "scipy", "sklearn", "sqlalchemy"}


def loaded_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_public_names_are_these():
    errors = "Access Biasvar Conflict Data Limit NotComparable NotFound Run Server Spec TooLarge"
    names = {"Client", "Comparison", "Experiment", "Results", "decompose", "run"}
    assert set(biasvar.__all__) == names | {f"{kind}Error" for kind in errors.split()}
    assert all(getattr(biasvar, name).__name__ == name for name in dir(biasvar))


def test_every_error_is_a_biasvar_error():
    errors = [getattr(biasvar, name) for name in biasvar.__all__ if name.endswith("Error")]
    assert all(issubclass(error, biasvar.BiasvarError) for error in errors)


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(biasvar, "decompse")


@pytest.mark.parametrize("arguments", [("-c", "import biasvar"), ("-m", "biasvar", "--help")])
def test_importing_and_help_load_no_heavy_library(arguments):
    loaded = loaded_by(*arguments)
    assert "biasvar" in loaded
    assert not loaded & HEAVY


def test_the_client_loads_neither_numba_nor_scikit_learn():
    loaded = loaded_by("-c", "import biasvar; biasvar.Client().close()")
    assert "httpx" in loaded
    assert not loaded & {"numba", "pandas", "sklearn"}
