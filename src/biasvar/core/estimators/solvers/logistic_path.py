"""Penalised logistic regression along a path of penalties, by proximal quasi-Newton steps.

Each fit starts from the quadratic model that the one before left. A Hessian costs several
gradients, so it is carried along by BFGS updates for as long as those converge quickly.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dposv

from biasvar.core.arrays import Floats, Index, Mask, Matrix, Vector
from biasvar.core.estimators.scaling import blocks
from biasvar.core.estimators.solvers.active_set import solve_gram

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
        loss = self.weights.dot(np.log1p(odds))
        right = np.reciprocal(odds + 1.0)
        residuals = self.weights * odds * right
        return Evaluation(loss, self.inputs.dot(residuals), residuals.dot(right), right * residuals)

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
        self.penalised = (np.arange(len(self.theta)) >= self.free) * 1.0
        # A step longer than this share of the one before calls for a new Hessian. A larger
        # Hessian costs more gradients, so it is kept for longer.
        self.slow = min(max(len(self.theta) / 250, 0.1), 0.4)
        self.at = loss.evaluate(self.theta)
        self._renew_hessian()

    def minimise(self, l1: float, l2: float) -> tuple[Vector, bool]:
        ridge, last = l2 * self.penalised, np.inf
        for _ in range(_MAX_STEPS):
            step, decrease = self._step(l1, ridge)
            length = math.sqrt(max(decrease, 0.0) / self.at.curvature)
            if length < _TOLERANCE:
                return self.theta + step, False
            if length > self.slow * last and not self.is_fresh:
                self._renew_hessian()
            elif self._advance(step, decrease, l1, ridge):
                last = length
            elif self.is_fresh:
                break
            else:
                self._renew_hessian()
        return self.theta, True

    def _step(self, l1: float, ridge: Vector) -> tuple[Vector, float]:
        """The step to the model's minimum, and its squared length under the model's Hessian."""
        system = self.hessian.copy()
        diagonal = system.ravel()[:: len(system) + 1]
        # The damping keeps a system of collinear columns definite, and does not move the minimum.
        diagonal *= 1 + 1e-12
        diagonal += ridge
        descent = -self.at.gradient - ridge * self.theta
        if l1:
            linear, penalty = descent + system @ self.theta, np.array([l1])
            target, _ = solve_gram(system, linear, penalty, np.zeros(1), self.theta, self.free)
            step = target[0] - self.theta
            return step, step @ system @ step
        _, step, failed = dposv(system.T, descent, overwrite_a=1)
        if failed and self.is_fresh:
            raise np.linalg.LinAlgError("the features are too nearly collinear; use a lower C")
        if failed:
            self._renew_hessian()
            return self._step(l1, ridge)
        return step, step.dot(descent)

    def _advance(self, step: Vector, decrease: float, l1: float, ridge: Vector) -> bool:
        """Takes as much of `step` as lowers the objective, and says whether any did."""

        def objective(theta: Vector, at: Evaluation) -> float:
            sparse = l1 * np.abs(theta[self.free :]).sum() if l1 else 0.0
            return float(at.loss + theta.dot(ridge * theta) / 2 + sparse)

        before = objective(self.theta, self.at)
        for _ in range(40):
            theta = self.theta + step
            at = self.loss.evaluate(theta)
            if objective(theta, at) <= before * (1 + 1e-12) - 1e-4 * decrease:
                self._update_hessian(step, at)
                self.theta, self.at = theta, at
                return True
            step, decrease = step / 2, decrease / 2
        return False

    def _update_hessian(self, step: Vector, at: Evaluation) -> None:
        """Most of a Hessian's change is in its size. BFGS then corrects it along the step."""
        self.hessian *= at.curvature / self.at.curvature
        expected, observed = self.hessian.dot(step), at.gradient - self.at.gradient
        modelled, measured = expected.dot(step), observed.dot(step)
        if min(modelled, measured) > _TOLERANCE**2 * at.curvature:
            dger(-1 / modelled, expected, expected, a=self.hessian.T, overwrite_a=1)
            dger(1 / measured, observed, observed, a=self.hessian.T, overwrite_a=1)
        self.is_fresh = False

    def _renew_hessian(self) -> None:
        self.hessian, self.is_fresh = self.loss.hessian(self.at), True
        if self.free > 1:
            # Adding one number to every intercept changes nothing, so hold their sum in place.
            self.hessian[: self.free, : self.free] += self.at.curvature


def _weighted_gram(inputs: Matrix, weights: Vector) -> Matrix:
    roots, gram = np.sqrt(weights), np.zeros((len(inputs),) * 2)
    for block in blocks(len(weights), len(inputs)):
        part = inputs[:, block] * roots[block]
        gram += part @ part.T
    return gram
