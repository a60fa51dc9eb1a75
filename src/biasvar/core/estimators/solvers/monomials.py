"""Monomials with interactions, in the order of `PolynomialFeatures`, without the constant."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement, groupby

import numpy as np

from biasvar.core.arrays import Floats, Index, Matrix
from biasvar.core.estimators.scaling import blocks


def monomial_count(features: int, degree: int) -> int:
    return math.comb(features + degree, degree) - 1


@lru_cache(maxsize=64)
def monomial_names(names: tuple[str, ...], degree: int) -> tuple[str, ...]:
    """Such as `a`, `a^2` and `a*b`. Those of a lower degree are a prefix."""
    return tuple(
        "*".join(
            names[feature] if (power := len(list(run))) == 1 else f"{names[feature]}^{power}"
            for feature, run in groupby(factors)
        )
        for factors in _factor_lists(len(names), degree)
    )


def monomials(x: Matrix, degree: int) -> Matrix:
    """(rows, at least `monomial_count`): `x` itself below degree 2. An overflow gives infinity."""
    if degree <= 1:
        return x
    terms = term_table(x.shape[1], degree)
    expanded = np.empty((len(x), len(terms.exponents) - 1))
    with np.errstate(over="ignore", invalid="ignore"):
        for block in blocks(*expanded.shape):
            powers = np.ones((x.shape[1], degree + 1, block.stop - block.start))
            for power in range(degree):
                np.multiply(powers[:, power], x[block].T, out=powers[:, power + 1])
            expanded[block] = terms.products(powers)[1:].T
    return expanded


@dataclass(frozen=True, eq=False)
class TermTable:
    """The constant and then each monomial, as a product of a few powers of single features."""

    exponents: Index
    """(terms, features)"""
    features: Index
    """(factors, terms): distinct for each term, and including all that it has."""
    powers: Index
    """(factors, terms): the exponent of each of `features`."""

    def products(self, values: Floats) -> Matrix:
        """(terms, rows), where `values[j, k]`, of shape (rows,), stands for xⱼᵏ."""
        product: Matrix = values[self.features[0], self.powers[0]]
        for features, powers in zip(self.features[1:], self.powers[1:], strict=True):
            product *= values[features, powers]
        return product

    def expansions(self, coefficients: Floats) -> Matrix:
        """(terms, terms): column t holds the monomial coefficients of row t of `products`.

        `values[j, k]` is here the polynomial Σᵢ `coefficients[j, k, i]` xⱼⁱ.
        """
        expansion = np.ones((len(self.exponents),) * 2)
        unmatched = self.exponents.sum(axis=1, keepdims=True)
        for features, powers in zip(self.features, self.powers, strict=True):
            exponents = self.exponents[:, features]
            expansion *= coefficients[features, powers, exponents]
            unmatched = unmatched - exponents
        # A monomial in a feature that the product lacks has no part in it.
        return np.where(unmatched == 0, expansion, 0.0)


@lru_cache(maxsize=16)
def term_table(features: int, degree: int) -> TermTable:
    exponents = np.zeros((monomial_count(features, degree) + 1, features), dtype=np.int64)
    for row, factors in zip(exponents[1:], _factor_lists(features, degree), strict=True):
        row += np.bincount(factors, minlength=features)
    present = np.argsort(-exponents, axis=1)[:, : max(min(features, degree), 1)]
    return TermTable(exponents, present.T, np.take_along_axis(exponents, present, axis=1).T)


def _factor_lists(features: int, degree: int) -> list[tuple[int, ...]]:
    return [
        factors
        for size in range(1, degree + 1)
        for factors in combinations_with_replacement(range(features), size)
    ]
