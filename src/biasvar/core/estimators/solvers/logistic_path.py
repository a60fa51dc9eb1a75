"""Penalised logistic regression along a path of penalties, by proximal quasi-Newton steps.

Each fit starts from the quadratic model that the one before left. A Hessian costs several
gradients, so it is carried along by BFGS updates for as long as those converge quickly.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from biasvar.core.arrays import Floats, Index, Mask, Matrix, Vector
from biasvar.core.estimators.scaling import blocks
from biasvar.core.estimators.solvers.active_set import solve_gram
from biasvar.core.jit import vector_kernel

# Steps are measured by the root mean square change in the scores of the rows still in doubt.
_TOLERANCE = 1e-5
_MAX_STEPS = 200
# exp of more than this overflows when squared.
_LARGEST_SCORE = 300.0


class Evaluation(NamedTuple):
    loss: float
    gradient: Vector
    curvature: float
    """Σ w·p(1 − p): the Hessian's size, were the inputs of unit size."""
    state: Floats
    """What the Hessian is computed from."""


class BinaryLoss:
    """Σ w·log(1 + exp(∓xᵀθ)), for `inputs` of shape (terms, rows), which it overwrites."""

    outputs = 1

    def __init__(self, inputs: Matrix, labels: Index, weights: Vector) -> None:
        inputs *= 1.0 - 2.0 * labels
        self.inputs, self.weights = inputs, weights

    def evaluate(self, theta: Vector) -> Evaluation:
        scores = theta.dot(self.inputs)
        odds = np.exp(np.minimum(scores, _LARGEST_SCORE, out=scores), out=scores)
        residuals, bends = np.log1p(odds), odds
        loss, curvature = _binary_terms(self.weights, residuals, bends)
        return Evaluation(loss, self.inputs.dot(residuals), curvature, bends)

    def hessian(self, at: Evaluation) -> Matrix:
        return _weighted_gram(self.inputs, at.state)


class MultinomialLoss:
    """Σ w·(log Σₖ exp xᵀθₖ − xᵀθ of the label), where θ is (terms, classes), flattened."""

    def __init__(self, inputs: Matrix, labels: Index, weights: Vector) -> None:
        self.inputs, self.weights, self.outputs = inputs, weights, int(labels.max()) + 1
        self.own = labels * len(labels) + np.arange(len(labels))

    def evaluate(self, theta: Vector) -> Evaluation:
        scores = theta.reshape(-1, self.outputs).T @ self.inputs
        # Against the label's own score, so that a well-fitted row keeps its small loss exactly.
        odds = np.exp(np.minimum(scores - scores.take(self.own), _LARGEST_SCORE))
        odds.put(self.own, 0.0)
        against = odds.sum(axis=0)
        right = 1 / (1 + against)
        probabilities = odds * right
        residuals = probabilities * self.weights
        wrong = self.weights * against * right
        residuals.put(self.own, -wrong)
        probabilities.put(self.own, right)
        gradient = (self.inputs @ residuals.T).ravel()
        return Evaluation(self.weights @ np.log1p(against), gradient, wrong @ right, probabilities)

    def hessian(self, at: Evaluation) -> Matrix:
        """A sum over the pairs of classes, which has no cancellation."""
        terms, probabilities = len(self.inputs), at.state
        hessian = np.zeros((terms, self.outputs) * 2)
        for j in range(self.outputs):
            for k in range(j):
                pair = _weighted_gram(
                    self.inputs, self.weights * probabilities[j] * probabilities[k]
                )
                hessian[:, j, :, k] = hessian[:, k, :, j] = -pair
                hessian[:, j, :, j] += pair
                hessian[:, k, :, k] += pair
        return hessian.reshape(terms * self.outputs, -1)


def logistic_path(
    loss: BinaryLoss | MultinomialLoss, l1: Vector, l2: Vector, intercepts: Vector
) -> tuple[Matrix, Mask]:
    """θ for each pair of penalties in turn, (G, terms × outputs), and where it did not converge.

    θ starts with `intercepts`, which bear no penalty.
    """
    search = _Search(loss, intercepts)
    solutions, unfinished = zip(*map(search.minimise, l1, l2), strict=True)
    return np.array(solutions), np.array(unfinished)


class _Search:
    """The latest θ at which the loss was evaluated, and a quadratic model of the loss there."""

    def __init__(self, loss: BinaryLoss | MultinomialLoss, intercepts: Vector) -> None:
        self.loss, self.free = loss, len(intercepts)
        self.theta = np.zeros(len(loss.inputs) * loss.outputs)
        self.theta[: self.free] = intercepts
        # A step longer than this share of the one before calls for a new Hessian. A larger
        # Hessian costs more gradients, so it is kept for longer.
        self.slow = min(max(len(self.theta) / 250, 0.1), 0.4)
        self.at = loss.evaluate(self.theta)
        self._renew_hessian()

    def minimise(self, l1: float, l2: float) -> tuple[Vector, bool]:
        last = np.inf
        for _ in range(_MAX_STEPS):
            step, decrease = self._step(l1, l2)
            length = math.sqrt(max(decrease, 0.0) / self.at.curvature)
            if length < _TOLERANCE:
                return self.theta + step, False
            if length > self.slow * last and not self.is_fresh:
                self._renew_hessian()
            elif self._advance(step, decrease, l1, l2):
                last = length
            elif self.is_fresh:
                break
            else:
                self._renew_hessian()
        return self.theta, True

    def _step(self, l1: float, l2: float) -> tuple[Vector, float]:
        """The step to the model's minimum, and its squared length under the model's Hessian."""
        system, descent = _penalised_model(
            self.hessian, self.at.gradient, self.theta, l2, self.free
        )
        if l1:
            linear, penalty = descent + system @ self.theta, np.array([l1])
            target, _ = solve_gram(system, linear, penalty, np.zeros(1), self.theta, self.free)
            step = target[0] - self.theta
            return step, step @ system @ step
        _, step, failed = dposv(system.T, descent, lower=1, overwrite_a=1)
        if failed and self.is_fresh:
            raise np.linalg.LinAlgError("the features are too nearly collinear; use a lower C")
        if failed:
            self._renew_hessian()
            return self._step(l1, l2)
        return step, step.dot(descent)

    def _advance(self, step: Vector, decrease: float, l1: float, l2: float) -> bool:
        """Takes as much of `step` as lowers the objective, and says whether any did."""
        before = self.at.loss + _penalty(self.theta, l1, l2, self.free)
        for _ in range(40):
            theta = self.theta + step
            at = self.loss.evaluate(theta)
            after = at.loss + _penalty(theta, l1, l2, self.free)
            if after <= before * (1 + 1e-12) - 1e-4 * decrease:
                growth, least = at.curvature / self.at.curvature, _TOLERANCE**2 * at.curvature
                _update_hessian(self.hessian, growth, step, at.gradient - self.at.gradient, least)
                self.theta, self.at, self.is_fresh = theta, at, False
                return True
            step, decrease = step / 2, decrease / 2
        return False

    def _renew_hessian(self) -> None:
        self.hessian, self.is_fresh = self.loss.hessian(self.at), True
        if self.free > 1:
            # Adding one number to every intercept changes nothing, so hold their sum in place.
            self.hessian[: self.free, : self.free] += self.at.curvature


@vector_kernel
def _binary_terms(weights: Vector, losses: Vector, odds: Vector) -> tuple[float, float]:
    """The weighted sums of the rows' `losses` and of their second derivatives by the score.

    Overwrites `losses` with the weighted first derivatives, and `odds` with the second.
    """
    loss = curvature = 0.0
    for i in range(len(weights)):
        right = 1 / (1 + odds[i])
        loss += weights[i] * losses[i]
        losses[i] = weights[i] * odds[i] * right
        odds[i] = losses[i] * right
        curvature += odds[i]
    return loss, curvature


@vector_kernel
def _penalty(theta: Vector, l1: float, l2: float, free: int) -> float:
    total = 0.0
    for j in range(free, len(theta)):
        total += l1 * abs(theta[j]) + l2 * theta[j] * theta[j] / 2
    return total


@vector_kernel
def _penalised_model(
    hessian: Matrix, gradient: Vector, theta: Vector, l2: float, free: int
) -> tuple[Matrix, Vector]:
    """The Hessian and the negative gradient of the loss with its L2 penalty."""
    system, descent = hessian.copy(), np.empty(len(theta))
    for j in range(len(theta)):
        ridge = l2 if j >= free else 0.0
        # The damping keeps a system of collinear columns definite, and does not move the minimum.
        system[j, j] = system[j, j] * (1 + 1e-12) + ridge
        descent[j] = -gradient[j] - ridge * theta[j]
    return system, descent


@vector_kernel
def _update_hessian(
    hessian: Matrix, growth: float, step: Vector, observed: Vector, least: float
) -> None:
    """Most of a Hessian's change is its `growth` in size. BFGS then corrects it along the step,
    by the `observed` change in the gradient, where the curvature there is over `least`."""
    size = len(step)
    expected, modelled, measured = np.empty(size), 0.0, 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += hessian[i, j] * step[j]
        expected[i] = growth * total
        modelled, measured = modelled + expected[i] * step[i], measured + observed[i] * step[i]
    is_curved = min(modelled, measured) > least
    for i in range(size):
        lost, gained = (expected[i] / modelled, observed[i] / measured) if is_curved else (0.0, 0.0)
        for j in range(size):
            hessian[i, j] = growth * hessian[i, j] - lost * expected[j] + gained * observed[j]


def _weighted_gram(inputs: Matrix, weights: Vector) -> Matrix:
    roots, gram = np.sqrt(weights), np.zeros((len(inputs),) * 2)
    for block in blocks(len(weights), len(inputs)):
        part = inputs[:, block] * roots[block]
        gram += part @ part.T
    return gram
