"""The example specs that ship in the package, and the one table that they use."""

from functools import cache
from importlib.resources import files

from biasvar.core.spec import Spec
from biasvar.core.spec_parsing import parse_spec
from biasvar.core.table import Column, Table

_DIABETES = "sklearn:diabetes"


@cache
def example_specs() -> dict[str, Spec]:
    """By the stem of each file's name."""
    entries = sorted(files("biasvar_examples").iterdir(), key=lambda entry: entry.name)
    return {
        entry.name.removesuffix(".json"): parse_spec(entry.read_bytes())
        for entry in entries
        if entry.name.endswith(".json")
    }


def example_table(dataset_id: str) -> Table | None:
    """The bundled table with this id, if there is one."""
    return _diabetes() if dataset_id == _DIABETES else None


@cache
def _diabetes() -> Table:
    """From Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn bundles it."""
    from sklearn.datasets import load_diabetes

    data = load_diabetes(scaled=False)
    named = {**dict(zip(data.feature_names, data.data.T, strict=True)), "progression": data.target}
    return Table(tuple(Column(name, "number", values.copy()) for name, values in named.items()))
