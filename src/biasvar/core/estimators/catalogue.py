"""Describes the installed estimators."""

from functools import cache

from biasvar.core.estimators.base import Estimator
from biasvar.core.estimators.registry import estimator_names, find_estimator
from biasvar.core.resources import EstimatorInfo, ParameterInfo
from biasvar.core.spec import LossName


def losses_of(estimator: Estimator) -> list[LossName]:
    losses: list[LossName] = ["squared"] if estimator.regresses else []
    if estimator.classifies:
        losses += ["brier", "log", "zero_one"] if estimator.gives_probabilities else ["zero_one"]
    return losses


@cache
def describe_estimators() -> list[EstimatorInfo]:
    return [_describe(name, find_estimator(name)) for name in estimator_names()]


def _describe(name: str, estimator: Estimator) -> EstimatorInfo:
    return EstimatorInfo(
        name=name,
        description=estimator.description,
        params={
            key: ParameterInfo(
                description=parameter.description,
                default=parameter.default,
                simpler=parameter.simpler,
                values=parameter.adapter.json_schema(),
            )
            for key, parameter in estimator.parameters.items()
        },
        losses=losses_of(estimator),
        data=["normal"] if estimator.estimand else ["synthetic", "dataset"],
        standardize=estimator.standardizes,
        exact=estimator.linear_in_y,
    )
