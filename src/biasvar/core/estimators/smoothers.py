"""Linear maps from targets to outputs, held in forms that never take memory in n²."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.core.arrays import Index, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Factors:
    """What the smoothers S = L diag(gain) Rᵀ of one grid have in common."""

    left: Matrix
    """L, (outputs, rank)."""
    right: Matrix
    """R, (trainable, rank), with orthonormal columns."""

    @cached_property
    def left_squared(self) -> Matrix:
        return self.left**2


@dataclass(frozen=True, eq=False)
class FactoredSmoother:
    """S = L diag(gain) Rᵀ, where only `gain`, of shape (rank,), depends on the grid point."""

    factors: Factors
    gain: Vector

    def apply(self, y: Vector) -> Vector:
        return self.factors.left @ (self.gain * (y @ self.factors.right))

    def variance(self, noise_variance: Vector) -> Vector:
        if noise_variance.min() == noise_variance.max():
            # RᵀR = I, so the components of even noise are independent.
            even: Vector = self.factors.left_squared @ (noise_variance[0] * self.gain**2)
            return even
        used = np.flatnonzero(self.gain)
        left, right = self.factors.left[:, used], self.factors.right[:, used] * self.gain[used]
        covariance = right.T @ (noise_variance[:, None] * right)
        uneven: Vector = np.einsum("ij,ij->i", left @ covariance, left)
        return uneven

    def leverage(self) -> Vector:
        left, right = self.factors.left, self.factors.right
        diagonal: Vector = np.einsum("ij,ij,j->i", left[: len(right)], right, self.gain)
        return diagonal


@dataclass(frozen=True, eq=False)
class SparseSmoother:
    """Output j is Σₖ weights[j, k] · y[rows[j, k]]. No output lists a row twice."""

    rows: Index
    """(outputs, k). It may be a view of a wider array that a grid shares."""
    weights: Matrix
    """(outputs, k). `np.broadcast_to(1 / k, rows.shape)` gives equal ones in no memory."""
    trainable: int

    def apply(self, y: Vector) -> Vector:
        outputs: Vector = np.einsum("jk,jk->j", self.weights, y[self.rows])
        return outputs

    def variance(self, noise_variance: Vector) -> Vector:
        weights = self.weights
        variance: Vector = np.einsum("jk,jk,jk->j", weights, weights, noise_variance[self.rows])
        return variance

    def leverage(self) -> Vector:
        is_own = self.rows[: self.trainable] == np.arange(self.trainable)[:, None]
        diagonal: Vector = np.einsum("jk,jk->j", self.weights[: self.trainable], is_own)
        return diagonal
