"""The log-likelihood of some rows, as a function of coefficients on a well-conditioned basis."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from shrinkreg.bases.glm.likelihood import Likelihood, total
from shrinkreg.bases.glm.newton import TOLERANCE, Point
from shrinkreg.core.arrays import Array, column_norms, times, weighted_gram
from shrinkreg.core.basis import Basis
from shrinkreg.core.factor import Factor, shifted
from shrinkreg.core.rows import Rows, RowSource

T = TypeVar("T")

HELD = 100_000  # values; up to this many, the basis's columns are computed once and kept
CACHED = 16_000  # values in each array of a batch's rows, so that several stay in the cache
MILD = 1e3  # columns this nearly dependent still leave nine digits in their cross-products


@dataclass(frozen=True)
class Surface:
    """Coefficients `theta` are (members, rank). The basis's columns have mean square 1."""

    rows: RowSource
    likelihood: Likelihood
    basis: Basis
    held: Array | None = None  # (n, rank) the basis's columns
    mild: bool = False  # sums may be taken over the columns as they are, and transformed after
    tolerance: float = TOLERANCE

    @staticmethod
    def of(rows: RowSource, likelihood: Likelihood, factor: Factor, intercept: bool) -> Surface:
        """`factor` is that of the rows, or of a sample with the same rank."""
        basis, spread = Basis.of(factor, intercept), factor.spread
        size = np.sqrt(spread.total) or 1.0
        basis = Basis(basis.origin, basis.transform * size, basis.inverse / size)
        if isinstance(rows, Rows) and (batch_shape(rows) or len(rows) * rows.width <= HELD):
            return Surface(rows, likelihood, basis, basis.columns(rows))
        lengths = spread.centred if intercept else spread.raw
        inflation = column_norms(basis.transform[1:].T) * lengths / size
        return Surface(rows, likelihood, basis, mild=bool(inflation.max(initial=0) < MILD))

    @property
    def rank(self) -> int:
        return self.basis.transform.shape[1]

    def theta(self, coef: Array) -> Array:
        """The position that has the same linear predictor as `coef` (..., 1 + p)."""
        level = coef[..., :1] + coef[..., 1:] @ self.basis.origin[:, None]
        return times(self.basis.inverse, np.concatenate([level, coef[..., 1:]], axis=-1))

    def reduce(self, function: Callable[[Rows, Array], T], merge: Callable[[T, T], T]) -> T:
        """Apply `function` to each block with its columns on the basis."""
        if self.held is not None:
            return function(self.rows.in_memory(""), self.held)
        basis = self.basis
        return self.rows.reduce(lambda block: function(block, basis.columns(block)), merge)

    def sums(self, function: Callable[[Rows, Array], tuple], theta: Array) -> tuple:
        """Add up what `function` makes of each block and its linear predictor."""
        if self.held is not None:
            rows = self.rows.in_memory("")
            return function(rows, predictor(rows, self.held, theta))
        origin, coef = self.basis.origin, theta @ self.basis.transform.T
        return self.rows.reduce(lambda b: function(b, predictor(b, shifted(b, origin), coef)), add)

    def at(self, theta: Array, expected: bool = False) -> Point:
        """With the observed curvature, or the `expected` one, which is the information."""
        size = len(theta) if self.held is None else max(CACHED // max(len(self.held), 1), 64)
        if len(theta) > 1.5 * size:
            parts = (slice(first, first + size) for first in range(0, len(theta), size))
            points = [self.take(part).at(theta[part], expected) for part in parts]
            return Point(*map(np.concatenate, zip(*points, strict=True)))
        likelihood, origin, transform = self.likelihood, self.basis.origin, self.basis.transform
        spare, coef = self.held is None, theta @ transform.T if self.mild else theta

        def of_block(block: Rows, columns: Array) -> tuple:
            eta, mass = predictor(block, columns, coef), block.mass
            score, weight, cost = likelihood.terms(block.y, eta)
            if expected:
                weight = likelihood.information(eta)
            cost = total(cost, mass)
            standardised = np.divide(score, np.maximum(weight, 1e-100, out=eta), out=eta)
            if mass is not None:
                score *= mass
                weight *= mass
            gradient, pearson = score @ columns, np.einsum("mi,mi->m", score, standardised)
            return cost, gradient, gram(columns, weight, spare), pearson

        if not self.mild:
            return Point(*self.reduce(of_block, add))
        cost, score, curvature, pearson = self.rows.reduce(
            lambda block: of_block(block, shifted(block, origin)), add
        )
        return Point(cost, score @ transform, transform.T @ curvature @ transform, pearson)

    def take(self, members: Any) -> Surface:
        rows = members_of(self.rows, members)
        return replace(self, rows=rows, likelihood=self.likelihood.take(members))


def predictor(block: Rows, columns: Array, theta: Array) -> Array:
    eta = theta @ columns.T
    if block.offset is not None:
        eta += block.offset
    return eta


def gram(columns: Array, weights: Array, overwrite: bool = False) -> Array:
    """(members, r, r) for weights (members, n) that are not negative."""
    if len(weights) > 1:
        return weighted_gram(columns, weights)
    scaled = np.multiply(columns, np.sqrt(weights).T, out=columns if overwrite else None)
    return (scaled.T @ scaled)[None]  # BLAS sees the symmetry, and does half the work


def add(first: tuple, second: tuple) -> tuple:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def batch_shape(rows: RowSource) -> tuple[int, ...]:
    """(members,), or () for a single data set."""
    if not isinstance(rows, Rows):
        return ()
    per_row = (rows.y, rows.weights, rows.offset, rows.copies)
    return max((a.shape[:-1] for a in per_row if a is not None), default=())


def members_of(rows: RowSource, members: Any) -> RowSource:
    """Some members of a batch, or one. What they all share stays as it is."""
    if not isinstance(rows, Rows):
        return rows
    y, *rest = (
        a if a is None or a.ndim == 1 else a[members if len(a) > 1 else 0]
        for a in (rows.y, rows.weights, rows.offset, rows.copies)
    )
    return Rows(rows.x, np.asarray(y), *rest)
