"""The log-likelihood of some rows, as a function of coefficients on a well-conditioned basis."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkreg.bases.glm.likelihood import Likelihood, total
from shrinkreg.core.arrays import Array, add_each, dot, ratio
from shrinkreg.core.basis import BasisColumns, BasisRows
from shrinkreg.core.rows import Rows
from shrinkreg.core.sizes import BLOCK_VALUES
from shrinkreg.numerics.newton import TOLERANCE, Objective, Optimum, Point, maximise_along


@dataclass(frozen=True, kw_only=True)
class BaseSurface(BasisRows, ABC):
    """Coefficients `theta` are (members, rank). The basis's columns have mean square 1, so the
    length of a step is the root mean square change in the linear predictor."""

    tolerance: float = TOLERANCE

    def at(self, theta: Array, expected: bool = False) -> Point:
        """With the observed curvature, or the `expected` one, which is the information.
        The point's `extra` is Pearson's χ²."""
        chunks = self.chunks(len(theta), fewest=2 * self.rank)
        if len(chunks) == 1:
            return self._at(theta, expected)
        points = [self.take(chunk)._at(theta[chunk], expected) for chunk in chunks]
        return Point(*map(np.concatenate, zip(*points, strict=True)))

    def chunks(self, members: int, fewest: int, values: int = BLOCK_VALUES) -> list[slice]:
        """Equal parts of a batch, whose arrays stay in the cache if `fewest` members allow it."""
        if self.held is None:  # the blocks of rows are small already
            return [slice(None)]
        size = max(values // max(len(self.held), 1), fewest, 1)
        count = max(round(members / size), 1)
        return [slice(members * i // count, members * (i + 1) // count) for i in range(count)]

    @property
    def bare(self) -> Self:
        """Without the rows, so that its methods can be sent to a cluster."""
        return replace(self, rows=Rows(np.empty((0, 0)), np.empty(0)), held=None)

    @property
    def steadied(self) -> Self:
        """With a curvature that can stand for the likelihood far from its maximum."""
        return self

    def best_along(
        self, objective: Objective, start: Array, directions: Array, iterations: int
    ) -> Optimum:
        """The maximum of an objective on this surface, which some find in a way of their own."""
        return maximise_along(objective, start, directions, iterations)

    @property
    def curvature_is_expected(self) -> bool:
        """Whether `at` gives the same point for either kind of curvature."""
        return True

    @property
    def doubt(self) -> Array:
        """(members or 1,) how many times its variance the maximum may be off, in a small sample."""
        return np.ones(1)

    @property
    def own_weights(self) -> Array | None:
        """(members, n) where those may leave columns aliased that are not so in the basis."""
        weights = self.rows.in_memory("").total_weights
        return weights if weights is not None and weights.ndim > 1 else None

    @abstractmethod
    def _at(self, theta: Array, expected: bool) -> Point: ...

    @abstractmethod
    def guess(self, members: int) -> Array:
        """A position from which Newton's method can start."""

    def guess_without_slopes(self, members: int) -> Array:
        """The same for a fit of the intercept alone. No extreme row can throw it far out."""
        return self.guess(members)

    @abstractmethod
    def deviances(self, theta: Array) -> Array:
        """(positions, members): at each position, under each member's weights."""

    def directions(self, axes: Array) -> Array:
        """(rank, K + k): those of any auxiliary coefficients, and of changes (1 + p, k)."""
        return self.theta(axes.T).T

    @abstractmethod
    def gains(self, block: Rows, columns: Array, directions: Array) -> Array:
        """(..., n): how far each direction (..., rank) moves each row toward its own response.
        It is negative if the row's likelihood falls in the end."""

    @abstractmethod
    def limits(self, block: Rows, columns: Array) -> Array:
        """(m, n, rank): vectors a such that a direction d that separates a row has a·d ≥ 0."""


@dataclass(frozen=True, kw_only=True)
class Surface(BaseSurface):
    """That of a generalised linear model."""

    likelihood: Likelihood
    sampled: bool = False  # the basis may be orthonormal on only a sample of the rows

    @property
    def curvature_is_expected(self) -> bool:
        return self.likelihood.canonical

    def guess(self, members: int) -> Array:
        """Least squares on the likelihood's guess of each row's linear predictor."""
        likelihood = self.likelihood

        def of_block(block: Rows, columns: BasisColumns) -> tuple:
            guess, weights = likelihood.guess(block.y), block.shared_weights
            guess = guess if block.offset is None else guess - block.offset
            if weights is None:
                return columns.project(guess), len(block)
            return columns.project(guess * weights), weights.sum()

        projection, size = self.reduce_unformed(of_block, add_each)
        theta = projection / (size or 1)
        if self.sampled:  # an extreme row that the sample missed can make that far worse than none
            both = np.stack([theta, theta * (self.basis.inverse[:, 0] != 0)])
            theta = both[np.nan_to_num(self.deviances(both)[:, 0], nan=np.inf).argmin()]
        return np.broadcast_to(theta, (members, self.rank))

    def guess_without_slopes(self, members: int) -> Array:
        """The link of the mean response, which without an offset is the intercept's maximum."""
        rows, likelihood = self.rows, self.likelihood
        if isinstance(rows, Rows) and rows.offset is None:
            weights = rows.total_weights
            mean = ratio(total(rows.y, weights), total(np.ones(len(rows)), weights))
            low, high = likelihood.distribution.support.means
            with np.errstate(all="ignore"):
                level = likelihood.link.predictor(mean.reshape(-1, 1))
            # On the boundary there is no maximum, which Newton's method has to see for itself.
            if (np.minimum(mean - low, high - mean) > 1e-10).all() and np.isfinite(level).all():
                return np.broadcast_to(level * self.basis.inverse[:, 0], (members, self.rank))
        return self.guess(members) * (self.basis.inverse[:, 0] != 0)

    def deviances(self, theta: Array) -> Array:
        likelihood = self.likelihood

        def of_block(block: Rows, eta: Array) -> tuple:
            return (likelihood.deviance(block.y, eta) @ np.atleast_2d(block.weights_or_ones).T,)

        return self.sums(of_block, theta)[0]

    def gains(self, block: Rows, columns: Array, directions: Array) -> Array:
        side, change = self.likelihood.distribution.support.side(block.y), directions @ columns.T
        return np.where(side == 0, -np.abs(change), side * change)

    def limits(self, block: Rows, columns: Array) -> Array:
        side = self.likelihood.distribution.support.side(block.y)[:, None]
        return np.stack([columns * (side >= 0), -columns * (side <= 0)])

    def take(self, members: Any) -> Self:
        return replace(super().take(members), likelihood=self.likelihood.take(members))

    def sums(self, function: Callable[[Rows, Array], tuple], theta: Array) -> tuple:
        """Add up what `function` makes of each block and its linear predictor."""
        return self._sums(lambda block, columns, eta: function(block, eta), theta)

    def rough_score(self, theta: Array) -> Array:
        """The gradient alone, with each row's share in single precision."""
        likelihood = self.likelihood

        def of_block(block: Rows, columns: BasisColumns) -> tuple:
            with np.errstate(all="ignore"):
                eta = with_offset(block, columns.times(theta))
                score = likelihood.slopes(block.y, eta.astype(np.float32))[0]
                weights = block.total_weights
                return (columns.project(score if weights is None else score * weights),)

        return self.reduce_unformed(of_block, add_each)[0]

    def _at(self, theta: Array, expected: bool) -> Point:
        likelihood = self.likelihood

        def of_block(block: Rows, columns: BasisColumns, eta: Array) -> tuple:
            cost, score, curvature, pearson = _weighted_terms(likelihood, block, eta, expected)
            return cost, columns.project(score), columns.cross_products(curvature), pearson

        cost, score, curvature, pearson = self._sums(of_block, theta)
        if self.sums_first:
            transform = self.basis.block_transform
            curvature = transform.T @ curvature @ transform
        return Point(cost, score, curvature, pearson)

    def _sums(self, function: Callable[[Rows, BasisColumns, Array], tuple], theta: Array) -> tuple:
        def of_block(block: Rows, columns: BasisColumns) -> tuple:
            return function(block, columns, with_offset(block, columns.times(theta)))

        return self.reduce_for_products(of_block, add_each)


def predictor(block: Rows, columns: Array, theta: Array) -> Array:
    """The linear predictor (members, n), from the block's columns on the basis."""
    return with_offset(block, theta @ columns.T)


def with_offset(block: Rows, eta: Array) -> Array:
    return eta if block.offset is None else np.add(eta, block.offset, out=eta)


def _weighted_terms(likelihood: Likelihood, block: Rows, eta: Array, expected: bool) -> tuple:
    """The cost, each row's score and curvature times its weight, and χ². It overwrites `eta`."""
    score, curvature, cost = likelihood.terms(block.y, eta)
    if expected:
        curvature = likelihood.information(eta)
    working_residual = np.divide(score, np.add(curvature, 1e-100, out=eta), out=eta)
    if (weights := block.total_weights) is not None:
        score *= weights
        curvature *= weights
    return total(cost, weights), score, curvature, dot(score, working_residual)
