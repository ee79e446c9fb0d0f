"""A linear regression on an orthonormal basis, for the bases that reweight its residuals.

Coefficients `theta` always have one leading axis, of members, even for a single fit. Case weights
are inverse variances, so a residual is multiplied by the root of its weight; copies are counts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from shrinkreg.core.arrays import EPS, Array, add_each, dot, times, weighted_gram
from shrinkreg.core.basis import Basis, BasisColumns, BasisRows
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.core.rows import Rows, RowSource, less_offset, members_of
from shrinkreg.numerics import cholesky

T = TypeVar("T")
Sums = tuple[Array, ...]

RIDGE = 1e-12  # of the basis's unit information: holds still what a member's rows do not determine


class WeightedBlock:
    """Some rows and their columns on the basis, with sums that allow for weights and copies."""

    def __init__(self, rows: Rows, columns: BasisColumns) -> None:
        self.rows, self.columns = rows, columns
        self.root = None if rows.weights is None else np.sqrt(rows.weights)
        self.copies = rows.copies  # and 0 where the weight is
        if rows.weights is not None and not rows.weights.all():
            self.copies = (rows.weights > 0) * (1.0 if rows.copies is None else rows.copies)

    def residuals(self, theta: Array) -> Array:
        fitted = self.columns.times(theta)
        residuals = np.subtract(less_offset(self.rows), fitted, out=fitted)
        return residuals if self.root is None else residuals * self.root

    def total(self, values: Array) -> Array:
        """Σ v over the rows, each as often as it counts."""
        if self.copies is None:
            return values.astype(float, copy=False) @ np.ones(values.shape[-1])
        return dot(values, self.copies)

    def squares(self, values: Array) -> Array:
        """Σ v², likewise."""
        return dot(values, values if self.copies is None else values * self.copies)

    def project(self, values: Array) -> Array:
        """Σ v q, for the weighted rows q of the basis."""
        for factor in (self.root, self.copies):
            values = values if factor is None else values * factor
        return self.columns.project(values)

    def gram(self, weights: Array) -> Array:
        """Σ w q qᵀ."""
        own = self.rows.total_weights
        return weighted_gram(self.columns.formed(), weights if own is None else weights * own)


@dataclass(frozen=True, kw_only=True)
class Regression(BasisRows):
    """The rows of some members, with what is needed to tell their residuals from rounding."""

    orthonormal: bool  # under every member's own weights and copies
    lengths: Array  # (1 + p,) the columns' lengths about zero, which set the rounding of a fit
    least_response: Array  # (...) the least that is not 0, which sets the rounding of a fit near 0

    @staticmethod
    def of(rows: RowSource, intercept: bool, factor: Factor) -> Regression:
        """`factor` is that of the rows, and gives the basis if all the members share it."""
        orthonormal = factor.root.ndim == 2
        if not orthonormal:
            rows = rows.in_memory("A batch")
            factor = factorise(Rows(rows.x, np.zeros(len(rows)), rows.shared_weights))
        elif factor.response.ndim > 1:
            factor = replace(factor, response=factor.response[0], rss=factor.rss[0])
        spread = factor.spread
        least = rows.reduce_parts(_least_response, lambda a, b: np.minimum(a, b))
        return Regression(
            rows,
            Basis.of(factor, intercept),
            orthonormal=orthonormal,
            lengths=np.r_[np.sqrt(spread.total), spread.raw],
            least_response=np.where(least < np.inf, least, 0),
        ).hold()

    def on(self, rows: Rows) -> Regression:
        """The same basis for other rows. Held columns stay, so the predictors must be the same."""
        return replace(self, rows=rows, orthonormal=False)

    def take(self, members: Any) -> Self:
        least = self.least_response[members] if self.least_response.ndim else self.least_response
        return replace(self, rows=members_of(self.rows, members), least_response=least)

    def at(self, theta: Array) -> Residuals:
        if self.held is None:
            return Residuals(self, theta, None)
        block = WeightedBlock(self.rows.in_memory(""), BasisColumns(self.held))
        return Residuals(self, theta, block.residuals(theta))

    def least_squares(self, factor: Factor) -> tuple[Array, Array]:
        """Each member's estimate and rank, from its own factor."""
        root = self._about_origin(factor).root @ self.basis.transform
        projected = np.atleast_2d(times(root.mT, factor.response))
        if self.orthonormal:
            return projected, np.full(len(projected), self.rank)
        gram = root.mT @ root
        return solve(gram, projected), (np.linalg.eigvalsh(gram) > RIDGE).sum(axis=-1)

    def rounding(self, theta: Array) -> Array:
        """The length of the error that rounding puts into the fitted values."""
        size = np.abs(self.basis.coef(theta)) @ self.lengths + self.least_response * self.lengths[0]
        return 8 * EPS * size

    def centred_on(self, factor: Factor, theta: Array, rss: Array) -> Factor:
        """The information of `factor`, with the estimate `theta` in place of its own."""
        factor, shape = self._about_origin(factor), factor.response.shape
        response = times(factor.root @ self.basis.transform, theta)
        return replace(factor, response=response.reshape(shape), rss=rss.reshape(shape[:-1]))

    def informed(self, factor: Factor, gram: Array) -> Factor:
        """The rows' `factor`, changed to have the information `gram` on the basis.

        It is multiplied by a well-conditioned triangle, which keeps its rank and its digits.
        """
        factor = self._about_origin(factor)
        root = factor.root @ self.basis.transform
        inverse = root.mT if self.orthonormal else np.linalg.pinv(root, rtol=np.sqrt(RIDGE))
        change = inverse.mT @ gram @ inverse + (np.eye(root.shape[-2]) - root @ inverse)
        change = change.reshape(*factor.response.shape, -1)
        return replace(factor, root=np.linalg.cholesky(change, upper=True) @ factor.root)

    def _about_origin(self, factor: Factor) -> Factor:
        same = factor.origin is self.basis.origin
        return factor if same else factor.about(self.basis.origin)


@dataclass(frozen=True)
class Residuals:
    """A regression's residuals at `theta`: kept if its rows are, and otherwise found on demand."""

    regression: Regression
    theta: Array
    held: Array | None

    def take(self, members: Array) -> Residuals:
        held = None if self.held is None else self.held[members]
        return Residuals(self.regression.take(members), self.theta[members], held)

    def reduce(
        self, function: Callable[[WeightedBlock, Array], T], merge: Callable[[T, T], T]
    ) -> T:
        """Apply `function` to each block and its residuals."""
        theta, held = self.theta, self.held  # what is sent to a cluster must not hold the source

        def of_block(rows: Rows, columns: BasisColumns) -> T:
            block = WeightedBlock(rows, columns)
            return function(block, block.residuals(theta) if held is None else held)

        return self.regression.reduce_unformed(of_block, merge)

    def sums(self, function: Callable[[WeightedBlock, Array], Sums]) -> Sums:
        """Add up the arrays that `function` makes of each block and its residuals."""
        return self.reduce(function, add_each)

    def sizes(self) -> tuple[Array, Array | None]:
        """The absolute residuals of rows in memory, and their copies."""
        if self.held is not None:
            return self.reduce(lambda block, e: (np.abs(e), block.copies), add_each)

        def of_block(block: WeightedBlock, e: Array) -> list[Sums]:
            copies = np.ones(e.shape[-1], bool) if block.copies is None else block.copies
            return [(np.abs(e), copies)]

        pieces = zip(*self.reduce(of_block, list.__add__), strict=True)
        sizes, copies = (np.concatenate(piece, axis=-1) for piece in pieces)
        return sizes, None if (copies == 1).all() else copies


def solve(gram: Array, vectors: Array) -> Array:
    """gram⁻¹ vectors for each member, where `vectors` is (m, r) or (m, r, k)."""
    return cholesky.solve_with_ridge(gram, vectors, RIDGE)


def _least_response(rows: Rows) -> Array:
    sizes = np.abs(less_offset(rows))
    return (sizes if sizes.all() else np.where(sizes > 0, sizes, np.inf)).min(axis=-1)
