"""Trains a fully connected network with Adam, in single precision.

A layer's weights are (outputs, inputs + 1) and end with the intercepts. Its signals are
(units + 1, batch) and end with a row of ones. So each step is one product, along the batch.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from biasvar.core.arrays import Array, Index, Singles
from biasvar.core.jit import kernel, vector_kernel

ACTIVATIONS = ("identity", "logistic", "tanh", "relu")

_IDENTITY, _LOGISTIC, _TANH, _RELU = range(4)
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_NEGLIGIBLE = 1e-18
"""Anything smaller becomes 0, since subnormal numbers are many times slower to compute with."""


class Settings(NamedTuple):
    activation: int
    """Its position in `ACTIVATIONS`."""
    classifies: bool
    alpha: float
    learning_rate: float
    batch_size: int


class Trainer:
    """A network with layers of `units`, from the inputs to the outputs, and its optimiser."""

    def __init__(self, units: list[int], settings: Settings, random: np.random.RandomState) -> None:
        # Random numbers are drawn in scikit-learn's order, so that a seed gives its network.
        layers = []
        for inputs, outputs in pairwise(units):
            bound = math.sqrt((2 if settings.activation == _LOGISTIC else 6) / (inputs + outputs))
            layers.append(random.uniform(-bound, bound, (inputs + 1, outputs)).T.ravel())
        self._units, self._settings, self._steps = np.array(units), settings, 0
        self._starts = np.cumsum([0, *map(len, layers)])
        self._state = np.zeros((4, self._starts[-1]), np.float32)
        self._state[0] = np.concatenate(layers)
        self._signals = np.empty(
            (2, len(units), (max(units) + 1) * settings.batch_size), np.float32
        )

    def run_epoch(self, x: Singles, targets: Singles, order: Index) -> float:
        """Pass once over the rows `order`, and return their mean penalised loss."""
        loss, self._steps = _epoch(
            x,
            targets,
            order,
            self._units,
            self._starts,
            self._settings,
            self._state,
            self._signals,
            self._steps,
        )
        return loss

    def layers(self) -> list[Array]:
        """A copy of each layer's weights, in double precision."""
        flat = np.split(self._state[0].astype(float), self._starts[1:-1])
        return [
            layer.reshape(outputs, -1) for layer, outputs in zip(flat, self._units[1:], strict=True)
        ]


@vector_kernel
def activate(signals: Array, activation: int) -> None:
    """Apply the activation to a flat array, in place."""
    single = np.float32
    if activation == _RELU:
        for at in range(len(signals)):
            signals[at] = max(signals[at], single(0))
    elif activation != _IDENTITY:
        # logistic(z) = ½ + ½ tanh(z/2). Lambert's continued fraction for tanh, cut off after 17,
        # is within 1e-5 and, unlike the library's tanh, runs in SIMD.
        scale = single(0.5 if activation == _LOGISTIC else 1)
        for at in range(len(signals)):
            z = min(max(signals[at] * scale, single(-7)), single(7))
            s = z * z
            above = (((s + single(990)) * s + single(135135)) * s + single(4729725)) * s
            below = ((single(45) * s + single(13860)) * s + single(945945)) * s + single(16216200)
            tanh = z * (above + single(34459425)) / (below * s + single(34459425))
            signals[at] = min(max(tanh, single(-1)), single(1)) * scale + (single(1) - scale)


@vector_kernel
def _chain(deltas: Singles, signals: Singles, activation: int) -> None:
    """Multiply by the activation's slope, which follows from its output."""
    one = np.float32(1)
    if activation == _RELU:
        for at in range(len(deltas)):
            deltas[at] *= np.float32(signals[at] > 0)
    elif activation != _IDENTITY:
        lowest = np.float32(-1 if activation == _TANH else 0)
        for at in range(len(deltas)):
            deltas[at] *= (one - signals[at]) * (signals[at] - lowest)


@kernel
def _output_deltas(
    scores: Singles, targets: Singles, batch: Index, classifies: bool, deltas: Singles
) -> float:
    """Set `deltas` to prediction − target, and return the batch's summed loss."""
    loss = 0.0
    for at in range(len(batch)):
        target = targets[batch[at]]
        if not classifies:
            deltas[0, at] = scores[0, at] - target
            loss += deltas[0, at] ** 2 / 2
        elif len(scores) == 1:
            score = scores[0, at]
            odds = np.exp(-min(abs(score), np.float32(40)))
            deltas[0, at] = (1 if score > 0 else odds) / (1 + odds) - target
            loss += np.log(np.float32(1) + odds) + max(score, 0) - score * target
        else:
            largest, total = scores[0, at], np.float32(0)
            for label in range(len(scores)):
                largest = max(largest, scores[label, at])
            for label in range(len(scores)):
                deltas[label, at] = np.exp(max(scores[label, at] - largest, np.float32(-40)))
                total += deltas[label, at]
            for label in range(len(scores)):
                deltas[label, at] = deltas[label, at] / total - (label == target)
            loss += np.log(total) + largest - scores[int(target), at]
    return loss


@vector_kernel
def _penalise(weights: Singles, gradient: Singles, alpha: float) -> float:
    """Add the gradient of the penalty α‖W‖²/2, which spares the intercepts, and return it."""
    square, factor = np.float32(0), np.float32(alpha)
    for unit in range(len(weights)):
        for source in range(weights.shape[1] - 1):
            square += weights[unit, source] ** 2
            gradient[unit, source] += factor * weights[unit, source]
    return float(alpha * square / 2)


@vector_kernel
def _adam_step(state: Singles, rows: int, learning_rate: float, step: int) -> None:
    single = np.float32
    weights, gradients, means, squares = state[0], state[1], state[2], state[3]
    rate = single(learning_rate * math.sqrt(1 - _BETA_2**step) / (1 - _BETA_1**step))
    tiny, share = single(_NEGLIGIBLE), single(1 / rows)
    for at in range(len(weights)):
        gradient = gradients[at] * share
        gradient *= single(abs(gradient) > tiny)
        mean = single(_BETA_1) * means[at] + single(1 - _BETA_1) * gradient
        square = single(_BETA_2) * squares[at] + single(1 - _BETA_2) * (
            gradient**2 + tiny * single(1e-12)
        )
        weight = weights[at] - rate * mean / (np.sqrt(square) + single(_EPSILON))
        weights[at] = weight * single(abs(weight) > tiny)
        means[at], squares[at] = mean * single(abs(mean) > tiny), square


@kernel
def _matrix(flat: Singles, start: int, rows: int, columns: int) -> Singles:
    return flat[start : start + rows * columns].reshape((rows, columns))


@kernel
def _epoch(
    x: Singles,
    targets: Singles,
    order: Index,
    units: Index,
    starts: Index,
    settings: Settings,
    state: Singles,
    buffers: Singles,
    step: int,
) -> tuple[float, int]:
    """`state` holds the weights, their gradient and Adam's two moments, each layer after layer."""
    signals, deltas, loss, last = buffers[0], buffers[1], 0.0, len(units) - 1
    for first in range(0, len(order), settings.batch_size):
        batch = order[first : first + settings.batch_size]
        rows = len(batch)
        # The inputs alone are held row by row, which is how they are quickest to gather.
        inputs = _matrix(signals[0], 0, rows, units[0] + 1)
        for at in range(rows):
            row = batch[at]
            for feature in range(units[0]):
                inputs[at, feature] = x[row, feature]
            inputs[at, units[0]] = 1

        for layer in range(last):
            fan_in, fan_out = units[layer], units[layer + 1]
            weights = _matrix(state[0], starts[layer], fan_out, fan_in + 1)
            outputs = _matrix(signals[layer + 1], 0, fan_out, rows)
            below = _matrix(signals[layer], 0, fan_in + 1, rows)
            if not layer:
                np.dot(weights, inputs.T, outputs)
            elif fan_out == 1:  # BLAS is several times faster when told that it has a vector.
                np.dot(weights[0], below, outputs[0])
            else:
                np.dot(weights, below, outputs)
            if layer + 1 < last:
                activate(signals[layer + 1, : fan_out * rows], settings.activation)
                for at in range(fan_out * rows, (fan_out + 1) * rows):
                    signals[layer + 1, at] = 1

        scores = _matrix(signals[last], 0, units[last], rows)
        delta = _matrix(deltas[last], 0, units[last], rows)
        loss += _output_deltas(scores, targets, batch, settings.classifies, delta)

        for layer in range(last - 1, -1, -1):
            fan_in, fan_out = units[layer], units[layer + 1]
            delta = _matrix(deltas[layer + 1], 0, fan_out, rows)
            weights = _matrix(state[0], starts[layer], fan_out, fan_in + 1)
            gradient = _matrix(state[1], starts[layer], fan_out, fan_in + 1)
            below = _matrix(signals[layer], 0, fan_in + 1, rows)
            if not layer:
                np.dot(delta, inputs, gradient)
            elif fan_out == 1:
                np.dot(below, delta[0], gradient[0])
            else:
                np.dot(delta, below.T, gradient)
            loss += _penalise(weights, gradient, settings.alpha)
            if layer:
                np.dot(weights.T, delta, _matrix(deltas[layer], 0, fan_in + 1, rows))
                _chain(deltas[layer, : fan_in * rows], signals[layer], settings.activation)
        step += 1
        _adam_step(state, rows, settings.learning_rate, step)
    return loss / len(order), step
