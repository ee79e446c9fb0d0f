"""The log-likelihood of some rows, as a function of coefficients on a well-conditioned basis."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shrinkreg.bases.glm.likelihood import Likelihood, total
from shrinkreg.core.arrays import Array, column_norms, dot, side_by_side, times, weighted_gram
from shrinkreg.core.basis import Basis
from shrinkreg.core.batches import batch_shape, members_of
from shrinkreg.core.factor import Factor
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.rowwise import add_each
from shrinkreg.numerics.newton import TOLERANCE, Point

T = TypeVar("T")

HELD = 100_000  # values; up to this many, the basis's columns are computed once and kept
CACHED = 24_000  # values in each array of a batch's rows, so that several stay in the cache
MILD = 1e3  # columns this nearly dependent still leave nine digits in their cross-products


class RawColumns(NamedTuple):
    """[1, x - shift] @ transform is the basis. Summing first saves a product for every row."""

    shift: Array | None
    transform: Array

    def x(self, block: Rows) -> Array:
        return block.matrix if self.shift is None else block.x[:] - self.shift

    def predictor(self, block: Rows, x: Array, coef: Array) -> Array:
        eta = predictor(block, x, coef[:, 1:])
        eta += coef[:, :1]
        return eta


@dataclass(frozen=True)
class Surface:
    """Coefficients `theta` are (members, rank). The basis's columns have mean square 1."""

    rows: RowSource
    likelihood: Likelihood
    basis: Basis
    held: Array | None = None  # (n, rank) the basis's columns
    raw: RawColumns | None = None  # where sums over the columns as they are keep enough digits
    tolerance: float = TOLERANCE

    @staticmethod
    def of(rows: RowSource, likelihood: Likelihood, factor: Factor, intercept: bool) -> Surface:
        """`factor` is that of the rows, or of a sample with the same rank."""
        basis, spread = Basis.of(factor, intercept), factor.spread
        size = np.sqrt(spread.total) or 1.0
        basis = Basis(basis.origin, basis.transform * size, basis.inverse / size)
        wide = rows.width > 2 * basis.transform.shape[1]  # the basis is much the smaller
        if isinstance(rows, Rows) and (batch_shape(rows) or wide or len(rows) * rows.width <= HELD):
            return Surface(rows, likelihood, basis, basis.columns(rows))
        if wide:
            return Surface(rows, likelihood, basis)
        gains = column_norms(basis.transform[1:].T) / size
        raw = None
        if (gains * spread.raw).max(initial=0) < MILD:
            raw = RawColumns(None, basis.coef(np.eye(basis.transform.shape[1])).T)
        elif intercept and (gains * spread.centred).max() < MILD:
            raw = RawColumns(basis.origin, basis.transform)
        return Surface(rows, likelihood, basis, raw=raw)

    @property
    def rank(self) -> int:
        return self.basis.transform.shape[1]

    def theta(self, coef: Array) -> Array:
        """The position that has the same linear predictor as `coef` (..., 1 + p)."""
        level = coef[..., :1] + coef[..., 1:] @ self.basis.origin[:, None]
        return times(self.basis.inverse, np.concatenate([level, coef[..., 1:]], axis=-1))

    def reduce(self, function: Callable[[Rows, Array], T], merge: Callable[..., Any]) -> T:
        """Apply `function` to each block with its columns on the basis."""
        if self.held is not None:
            return function(self.rows.in_memory(""), self.held)
        basis = self.basis
        return self.rows.reduce(lambda block: function(block, basis.columns(block)), merge)

    def sums(self, function: Callable[[Rows, Array], tuple], theta: Array) -> tuple:
        """Add up what `function` makes of each block and its linear predictor."""
        if self.held is not None or (raw := self.raw) is None:
            return self.reduce(
                lambda block, q: function(block, predictor(block, q, theta)), add_each
            )
        coef = theta @ raw.transform.T
        return self.rows.reduce(lambda b: function(b, raw.predictor(b, raw.x(b), coef)), add_each)

    def at(self, theta: Array, expected: bool = False) -> Point:
        """With the observed curvature, or the `expected` one, which is the information."""
        likelihood, raw = self.likelihood, self.raw
        if self.held is not None:
            return self._held_at(self.held, theta, expected)
        if raw is None:
            return Point(*self.reduce(partial(_point, likelihood, theta, expected), add_each))
        transform = raw.transform
        coef = theta @ transform.T

        def of_block(block: Rows) -> tuple:
            x = raw.x(block)
            eta = raw.predictor(block, x, coef)
            cost, score, weight, pearson = _weighted(likelihood, block, eta, expected)
            firsts = np.stack([score, weight])
            return cost, firsts.sum(axis=-1), firsts @ x, gram(x, weight), pearson

        cost, levels, slopes, inner, pearson = self.rows.reduce(of_block, add_each)
        score, border = side_by_side(levels[..., None], slopes)
        curvature = np.empty((*border.shape, border.shape[1]))
        curvature[:, 0], curvature[:, :, 0], curvature[:, 1:, 1:] = border, border, inner
        return Point(cost, score @ transform, transform.T @ curvature @ transform, pearson)

    def _held_at(self, columns: Array, theta: Array, expected: bool) -> Point:
        rows, size = self.rows.in_memory(""), max(CACHED // max(len(columns), 1), 2 * self.rank)
        if len(theta) <= 1.5 * size:
            return _point(self.likelihood, theta, expected, rows, columns)
        parts = (slice(first, first + size) for first in range(0, len(theta), size))
        points = [
            _point(self.likelihood.take(m), theta[m], expected, members_of(rows, m), columns)
            for m in parts
        ]
        return Point(*map(np.concatenate, zip(*points, strict=True)))

    def take(self, members: Any) -> Surface:
        rows = members_of(self.rows, members)
        return replace(self, rows=rows, likelihood=self.likelihood.take(members))


def _point(likelihood: Likelihood, theta: Array, expected: bool, block: Rows, q: Array) -> Point:
    eta = predictor(block, q, theta)
    cost, score, weight, pearson = _weighted(likelihood, block, eta, expected)
    return Point(cost, score @ q, gram(q, weight), pearson)


def _weighted(likelihood: Likelihood, block: Rows, eta: Array, expected: bool) -> tuple:
    """The cost, each row's score and curvature times its weight, and χ². It overwrites `eta`."""
    (score, weight, cost), mass = likelihood.terms(block.y, eta), block.mass
    if expected:
        weight = likelihood.information(eta)
    standardised = np.divide(score, np.add(weight, 1e-100, out=eta), out=eta)
    if mass is not None:
        score *= mass
        weight *= mass
    return total(cost, mass), score, weight, dot(score, standardised)


def predictor(block: Rows, columns: Array, theta: Array) -> Array:
    eta = theta @ columns.T
    if block.offset is not None:
        eta += block.offset
    return eta


def gram(columns: Array, weights: Array) -> Array:
    """(members, r, r) for weights (members, n) that are not negative."""
    if len(weights) > 1:
        return weighted_gram(columns, weights)
    scaled = columns * np.sqrt(weights).T
    return (scaled.T @ scaled)[None]  # BLAS sees the symmetry, and does half the work
