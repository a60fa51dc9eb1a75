"""Finds estimators by name: the built-in ones, installed plug-ins, and scikit-learn's."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from biasvar.core.errors import SpecError, suggestion
from biasvar.core.estimators.base import Estimator

PLUGIN_GROUP = "biasvar.estimators"

# Loaded by name, so that a process imports only the families that it runs.
_BUILT_IN = {
    "constant": "constant:Constant",
    "linear": "least_squares:Linear",
    "polynomial": "least_squares:Polynomial",
    "ridge": "ridge:Ridge",
    "lasso": "elastic_net:Lasso",
    "elastic_net": "elastic_net:ElasticNet",
    "logistic": "logistic:Logistic",
    "smoothing_spline": "smoothing_spline:SmoothingSpline",
    "kernel_ridge": "kernel_ridge:KernelRidge",
    "random_features": "random_features:RandomFeatures",
    "knn": "knn:NearestNeighbours",
    "tree": "tree:Tree",
    "bagging": "forest:Bagging",
    "random_forest": "forest:RandomForest",
    "gradient_boosting": "gradient_boosting:GradientBoosting",
    "mlp": "mlp:Network",
    "svm": "svm:SupportVectorMachine",
    "sample_variance": "normal:SampleVariance",
    "normal_mean": "normal:NormalMean",
}


@cache
def _entry_points() -> dict[str, EntryPoint]:
    found = {
        name: EntryPoint(name, f"biasvar.core.estimators.{target}", PLUGIN_GROUP)
        for name, target in _BUILT_IN.items()
    }
    for plugin in entry_points(group=PLUGIN_GROUP):
        found.setdefault(plugin.name, plugin)
    return found


def estimator_names() -> list[str]:
    """Every name but those of the form `sklearn.<ClassName>`."""
    return list(_entry_points())


@cache
def find_estimator(name: str) -> Estimator:
    if name.startswith("sklearn."):
        from biasvar.core.estimators.sklearn_adapter import by_class_name

        return by_class_name(name)
    if name not in _entry_points():
        hint = suggestion(name, estimator_names())
        raise SpecError.at("/estimator/name", f"unknown estimator {name!r}; {hint}")
    estimator: Estimator = _entry_points()[name].load()()
    return estimator
