"""A neural network, trained as scikit-learn's MLP is but on a standardised target."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, JsonValue

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.estimators.backpropagation import ACTIVATIONS, Settings, Trainer, activate
from biasvar.core.estimators.base import Cost, Point, Prediction, Shape
from biasvar.core.estimators.learner import (
    Count,
    Learner,
    Sample,
    as_values,
    positions_by,
    predictions_from,
    score_count,
)
from biasvar.core.estimators.parameter import Parameter
from biasvar.core.estimators.scaling import Scaling, blocks, learn_scaling

_AUTO_BATCH = 200
_DIVERGED = "the weights overflowed; standardise the features, or lower learning_rate_init"


def _hidden(sizes: Any) -> list[int]:
    return [sizes] if isinstance(sizes, int) else list(sizes)


def _units(point: Point, features: int, classes: int) -> list[int]:
    return [features, *_hidden(point["hidden_layer_sizes"]), score_count(classes)]


def _batch_size(point: Point, rows: int) -> int:
    return min(_AUTO_BATCH if point["batch_size"] == "auto" else int(point["batch_size"]), rows)


@dataclass(frozen=True, eq=False)
class _Snapshot:
    """The network as it stands when `max_iter` ends its training."""

    max_iter: int
    converged: bool
    layers: list[Matrix]
    """Each is (outputs, inputs + 1), and ends with the intercepts."""
    activation: int
    inputs: Scaling
    target: Scaling

    def scores(self, x: Matrix) -> Matrix:
        """(scores, rows)"""
        scores = np.empty((len(self.layers[-1]), len(x)))
        for block in blocks(len(x), max(map(len, self.layers))):
            signals = self.inputs.apply(x[block]).T
            for depth, layer in enumerate(self.layers):
                if depth:
                    activate(signals.reshape(-1), self.activation)
                signals = layer[:, :-1] @ signals
                signals += layer[:, -1:]
            scores[:, block] = signals * self.target.scale + self.target.mean
        return scores


def _scaling(columns: Matrix, sample: Sample, wanted: bool) -> Scaling:
    return learn_scaling(columns, sample.counts) if wanted else Scaling(np.zeros(1), np.ones(1))


class Network(Learner[_Snapshot]):
    name = "mlp"
    description = "A fully connected neural network, trained with Adam."
    parameters = {
        "hidden_layer_sizes": Parameter(
            Annotated[list[Count], Field(max_length=100)] | Count,
            [100],
            "The units in each hidden layer. A number means one layer.",
            simpler="lower",
            scale="log",
            bounds=(0, math.inf),
            size=lambda sizes: sum(_hidden(sizes)),
        ),
        "alpha": Parameter(
            Annotated[float, Field(ge=0)],
            1e-4,
            "The L2 penalty on the weights.",
            simpler="higher",
            scale="log",
            bounds=(0, math.inf),
        ),
        "max_iter": Parameter(
            Count,
            200,
            "The most passes over the training rows.",
            simpler="lower",
            scale="log",
            bounds=(1, math.inf),
        ),
        "activation": Parameter(
            Literal["identity", "logistic", "tanh", "relu"],
            "relu",
            "The function that hidden units apply.",
            scale="category",
        ),
        "learning_rate_init": Parameter(
            Annotated[float, Field(gt=0)], 1e-3, "Adam's step size.", scale="log"
        ),
        "batch_size": Parameter(
            Count | Literal["auto"],
            "auto",
            f"The rows in each step. auto is {_AUTO_BATCH}.",
            scale="log",
            bounds=(1, math.inf),
        ),
        "tol": Parameter(
            Annotated[float, Field(ge=0)],
            1e-4,
            "A pass that lowers the training loss by less than this has not improved it.",
            simpler="higher",
            scale="log",
            bounds=(0, math.inf),
        ),
        "n_iter_no_change": Parameter(
            Count,
            10,
            "Training stops once more passes in a row than this have not improved the loss.",
            simpler="lower",
            bounds=(1, math.inf),
        ),
    }
    nested = frozenset({"max_iter"})
    standardizes = True

    def default_grid(self, shape: Shape, x: Matrix, y: Vector) -> dict[str, list[JsonValue]]:
        # A pass is a single step on few rows and thousands on many, so passes are set by steps.
        steps = math.ceil(shape.rows / _AUTO_BATCH)
        passes = next((n for n in (1000, 500, 200, 100, 50, 20, 10) if n * steps <= 2500), 5)
        return {"alpha": [0.001, 0.01, 0.1, 1.0, 10.0, 100.0], "max_iter": [passes]}

    def cost(self, shape: Shape, test_rows: int, points: Sequence[Point]) -> Cost:
        seconds = memory = 0.0
        for run in self.runs(points):
            units = _units(run[0], shape.features, shape.classes)
            weights = sum((inputs + 1) * outputs for inputs, outputs in pairwise(units))
            batch = _batch_size(run[0], shape.rows)
            step = 3e-6 + 1e-9 * weights + batch * (3e-11 * weights + 6e-10 * sum(units) + 1e-8)
            epoch = 1e-5 + math.ceil(shape.rows / batch) * step
            reading = len(run) * (5e-5 + test_rows * (5e-11 * weights + 1e-9 * sum(units)))
            epochs = max(point["max_iter"] for point in run)
            if run[0]["tol"] >= 1e-4:  # Training then seldom goes on improving for longer.
                epochs = min(epochs, 300 + run[0]["n_iter_no_change"])
            seconds += 5e-4 + epochs * epoch + reading
            memory = max(memory, 48 * weights + 8 * max(units) * (len(units) * batch + 1024))
        outputs = len(points) * max(shape.classes, 1)
        tables = shape.rows * (20 * shape.features + 48) + 8 * test_rows * (
            shape.features + 3 * outputs
        )
        return Cost(seconds, memory + tables)

    def train(self, sample: Sample, points: Sequence[Point]) -> Iterator[_Snapshot]:
        point, order = points[0], sample.copies.copy()
        inputs = _scaling(sample.x, sample, sample.standardize)
        target = _scaling(sample.y[:, None], sample, not sample.classes)
        with np.errstate(over="ignore"):
            x = inputs.apply(sample.x).astype(np.float32)
        y = target.apply(sample.y).astype(np.float32)
        activation = ACTIVATIONS.index(point["activation"])
        settings = Settings(
            activation,
            sample.classes > 0,
            float(point["alpha"]),
            float(point["learning_rate_init"]),
            _batch_size(point, len(order)),
        )
        random = np.random.RandomState(sample.seed)
        trainer = Trainer(_units(point, x.shape[1], sample.classes), settings, random)
        epochs, best, stalled, stopped = 0, math.inf, 0, False
        if y.min() == y.max():  # There is nothing to learn, and the target's mean is exact.
            target, stopped = target._replace(scale=np.zeros(1)), True
        for max_iter in sorted(positions_by(points, "max_iter")):
            while epochs < max_iter and not stopped:
                random.shuffle(order)
                loss = trainer.run_epoch(x, y, order)
                stalled = 0 if loss <= best - point["tol"] else stalled + 1
                epochs, best = epochs + 1, min(best, loss)
                stopped = stalled > point["n_iter_no_change"]
            yield _Snapshot(max_iter, stopped, trainer.layers(), activation, inputs, target)

    def read(
        self, parts: Iterable[_Snapshot], x: Matrix, points: Sequence[Point], classes: int
    ) -> Prediction:
        wanted = positions_by(points, "max_iter")
        values = np.zeros((len(x), len(points), max(classes, 1)))
        norms, not_converged = np.empty(len(points)), np.empty(len(points), np.bool_)
        for network in parts:
            at = wanted[network.max_iter]
            norms[at] = sum(np.square(layer[:, :-1]).sum() for layer in network.layers)
            not_converged[at] = not network.converged
            if np.isfinite(norms[at]).all():
                values[:, at] = predictions_from(network.scores(x), classes).T[:, None]
        failures = {int(at): _DIVERGED for at in np.flatnonzero(~np.isfinite(norms))}
        return Prediction(
            as_values(values, classes), failures, not_converged, {"coef_norm2": norms}
        )
