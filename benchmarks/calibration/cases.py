"""What the benchmark runs: models at rigid and flexible settings, on worlds, at sizes."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.calibration.worlds import HELD_OUT, TUNING, WORLDS, Sample, World
from biasvar.core.estimators.registry import find_estimator
from biasvar.core.limits import Limits
from biasvar.core.plan import Plan, make_plan
from biasvar.core.spec_parsing import parse_spec
from biasvar.core.table import Column, Table


@dataclass(frozen=True)
class Model:
    estimator: str
    grid: dict[str, list[Any]]
    params: dict[str, Any] = field(default_factory=dict)
    most_features: int = 50
    truth_fits: int = 1000
    """Over all of a case's datasets. A rigid model needs many, as each fit says little."""

    def suits(self, world: World) -> bool:
        estimator = find_estimator(self.estimator)
        able = estimator.classifies if world.classes else estimator.regresses
        return able and world.features <= self.most_features


QUICK = {
    "ridge": Model("ridge", {"alpha": [1e-3, 30, 1000]}, truth_fits=3000),
    "logistic": Model("logistic", {"C": [0.01, 0.3, 100]}, truth_fits=2000),
    "knn": Model("knn", {"n_neighbors": [1, 3, 10, 30]}, truth_fits=500),
    "tree": Model("tree", {"max_depth": [2, 4, 7, None]}),
}
OTHERS = {
    "constant": Model("constant", {}, truth_fits=5000),
    "linear": Model("linear", {}, truth_fits=3000),
    "polynomial": Model("polynomial", {"degree": [1, 3, 6]}, most_features=2, truth_fits=3000),
    "quadratic ridge": Model("ridge", {"alpha": [0.1, 30]}, {"degree": 2}, most_features=10),
    "lasso": Model("lasso", {"alpha": [0.01, 0.2]}, truth_fits=3000),
    "elastic net": Model("elastic_net", {"alpha": [0.01, 0.3]}, truth_fits=3000),
    "spline": Model("smoothing_spline", {"df": [3, 8, 25]}, most_features=1),
    "random features": Model("random_features", {"n_features": [10, 60]}, {"alpha": 0.1}),
    "leafy tree": Model("tree", {"min_samples_leaf": [5, 20]}),
}
SLOW = {
    "bagging": Model("bagging", {"n_estimators": [3, 10]}, truth_fits=200),
    "forest": Model(
        "random_forest",
        {"max_depth": [3, None]},
        {"n_estimators": 20, "max_features": 0.5},
        truth_fits=300,
    ),
    "boosting": Model(
        "gradient_boosting", {"n_estimators": [8, 40]}, {"learning_rate": 0.2}, truth_fits=300
    ),
    "kernel ridge": Model("kernel_ridge", {"alpha": [0.03, 3]}, truth_fits=300),
    "svm": Model("svm", {"C": [0.3, 3]}, truth_fits=200),
    "network": Model(
        "mlp", {"alpha": [1e-3, 3]}, {"hidden_layer_sizes": [16], "max_iter": 40}, truth_fits=200
    ),
}
MODELS = QUICK | OTHERS | SLOW


@dataclass(frozen=True)
class Case:
    world_name: str
    model_name: str
    rows: int
    loss: str | None = None
    """The default where None."""
    datasets: int = 10

    @property
    def world(self) -> World:
        return WORLDS[self.world_name]

    @property
    def model(self) -> Model:
        return MODELS[self.model_name]

    def rng(self, *purpose: object) -> np.random.Generator:
        key = repr((self.world_name, self.model_name, self.rows, *purpose))
        return np.random.default_rng(zlib.crc32(key.encode()))

    def dataset(self, number: int) -> Sample:
        return self.world.draw(self.rng("dataset", number), self.rows)

    def plan(self, number: int, method: str = "auto", **spec: Any) -> Plan:
        """The plan for one dataset. It is given the rows, and nothing else of the world."""
        x, y, _ = self.dataset(number)
        columns = [Column(f"x{j}", "number", values.copy()) for j, values in enumerate(x.T)]
        labels = tuple("abc"[: self.world.classes])
        classes = Column("y", "category", y.astype(np.int32), labels)
        table = Table((*columns, classes if labels else Column("y", "number", y)))
        document = {
            "data": {"kind": "dataset", "id": "rows", "target": "y"},
            "estimator": {"name": self.model.estimator, "params": self.model.params},
            "grid": self.model.grid,
            "loss": self.loss,
            "method": method,
            "seed": number,
        }
        return make_plan(parse_spec(document | spec), lambda _: table, Limits())


def cases_of(models: dict[str, Model], worlds: list[World], rows: int) -> Iterator[Case]:
    for name, model in models.items():
        yield from (Case(world.name, name, rows) for world in worlds if model.suits(world))


def other_losses(worlds: list[World]) -> Iterator[Case]:
    for case in cases_of(QUICK, [world for world in worlds if world.classes], 400):
        yield from (
            Case(case.world_name, case.model_name, 400, loss) for loss in ("zero_one", "log")
        )


def _taking_turns(models: dict[str, Model], worlds: list[World], each: int) -> Iterator[Case]:
    """Each model on `each` of the worlds that suit it, at a size that slow ones can afford."""
    for turn, (name, model) in enumerate(models.items()):
        suited = list(cases_of({name: model}, worlds, 300))
        yield from dict.fromkeys(suited[(turn * each + k) % len(suited)] for k in range(each))


def all_cases() -> Iterator[Case]:
    for worlds, each in ((list(HELD_OUT), 2), (list(TUNING), 1)):
        yield from cases_of(QUICK, worlds[::2], 100)
        yield from cases_of(QUICK, worlds, 400)
        yield from cases_of(QUICK, worlds if worlds[0].held_out else worlds[:4], 1000)
        yield from cases_of(QUICK, worlds[2:3], 3000)
        yield from other_losses(worlds)
        yield from _taking_turns(OTHERS, worlds, each)
        yield from _taking_turns(SLOW, worlds, each)
