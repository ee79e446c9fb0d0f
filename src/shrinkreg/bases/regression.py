"""A linear regression on an orthonormal basis, for the bases that reweight its residuals.

Coefficients `theta` always have one leading axis, of members, even for a single fit. Case weights
are inverse variances, so a residual is multiplied by the root of its weight; copies are counts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot, times, weighted_gram
from shrinkreg.core.basis import Basis
from shrinkreg.core.batches import members_of
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.rowwise import add_each, less_offset

T = TypeVar("T")
Sums = tuple[Array, ...]

HELD = 400_000  # values; up to here the basis's columns are computed once and kept
PAIRS = 2_000_000  # values in the columns' pairwise products, past which members go one by one
CANCELLATION = 1e4  # the most by which uncentred columns may exceed the basis made of them
RIDGE = 1e-12  # of the basis's unit information: holds still what a member's rows do not determine


@dataclass(frozen=True)
class Block:
    """Some rows. The basis's columns are `[1, columns] @ transform`, or without one `columns`."""

    columns: Array
    transform: Array | None
    y: Array  # (..., n) less the offset
    root: Array | None  # (..., n) of the case weights
    copies: Array | None  # (..., n), and 0 where the weight is

    @staticmethod
    def of(rows: Rows, columns: Array, transform: Array | None = None) -> Block:
        copies = rows.copies
        if rows.weights is not None and not rows.weights.all():
            copies = (rows.weights > 0) * (1.0 if copies is None else copies)
        root = None if rows.weights is None else np.sqrt(rows.weights)
        return Block(columns, transform, less_offset(rows), root, copies)

    @property
    def basis_columns(self) -> Array:
        if self.transform is None:
            return self.columns
        columns = self.columns @ self.transform[1:]
        return np.add(columns, self.transform[0], out=columns)

    def take(self, members: Array) -> Block:
        root, copies = _take(self.root, members), _take(self.copies, members)
        return Block(self.columns, self.transform, _take(self.y, members), root, copies)

    def fitted(self, theta: Array) -> Array:
        if self.transform is None:
            return theta @ self.columns.T
        coef = theta @ self.transform.T
        fitted = coef[:, 1:] @ self.columns.T
        return np.add(fitted, coef[:, :1], out=fitted)

    def residuals(self, theta: Array) -> Array:
        fitted = self.fitted(theta)
        residuals = np.subtract(self.y, fitted, out=fitted)
        return residuals if self.root is None else residuals * self.root

    def total(self, values: Array) -> Array:
        """Σ v over the rows, each as often as it counts."""
        if self.copies is None:
            return values @ np.ones(values.shape[-1])
        return dot(values, self.copies)

    def project(self, values: Array) -> Array:
        """Σ v q, for the weighted rows q of the basis."""
        for factor in (self.root, self.copies):
            values = values if factor is None else values * factor
        sums = values @ self.columns
        if self.transform is None:
            return sums
        return sums @ self.transform[1:] + values.sum(axis=-1, keepdims=True) * self.transform[0]

    def gram(self, weights: Array) -> Array:
        """Σ w q qᵀ."""
        for factor in (self.root, self.root, self.copies):
            weights = weights if factor is None else weights * factor
        columns = self.basis_columns
        if columns.size * columns.shape[1] > PAIRS:
            return np.stack([weighted_gram(columns, member) for member in weights])
        return weighted_gram(columns, weights)


class Regression(NamedTuple):
    """The rows of some members: one block if they are few, and otherwise read for each sum."""

    data: Block | RowSource
    basis: Basis
    orthonormal: bool  # under every member's own weights and copies
    lengths: Array  # (1 + p,) the columns' lengths about zero, which set the rounding of a fit
    grain: Array  # (...) the least response that is not 0: it sets the rounding of a fit near 0

    @staticmethod
    def of(rows: RowSource, intercept: bool, factor: Factor) -> Regression:
        """`factor` is that of the rows, and gives the basis if all the members share it."""
        orthonormal = factor.root.ndim == 2
        if not orthonormal:
            rows = rows.in_memory("A batch")
            mass = None if rows.mass is None else np.atleast_2d(rows.mass).mean(axis=0)
            factor = factorise(Rows(rows.x, np.zeros(len(rows)), mass))
        elif factor.response.ndim > 1:
            factor = replace(factor, response=factor.response[0], rss=factor.rss[0])
        basis, spread = Basis.of(factor, intercept), factor.spread
        data: Block | RowSource = rows
        if isinstance(rows, Rows) and len(rows) * rows.width <= HELD:
            data = Block.of(rows, basis.columns(rows))
        lengths = np.r_[np.sqrt(spread.total), spread.raw]
        grain = rows.reduce_parts(_smallest_response, lambda a, b: np.minimum(a, b))
        return Regression(data, basis, orthonormal, lengths, np.where(grain < np.inf, grain, 0))

    @property
    def width(self) -> int:
        return self.basis.transform.shape[1]

    def on(self, rows: Rows) -> Regression:
        """The same basis, for the same rows under other weights."""
        data = Block.of(rows, self.data.columns) if isinstance(self.data, Block) else rows
        return self._replace(data=data, orthonormal=False)

    def take(self, members: Array) -> Regression:
        data = self.data
        data = data.take(members) if isinstance(data, Block) else members_of(data, members)
        grain = self.grain[members] if self.grain.ndim else self.grain
        return Regression(data, self.basis, self.orthonormal, self.lengths, grain)

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        if isinstance(self.data, Block):
            return function(self.data)
        origin, transform = self.basis.origin, self.basis.transform
        # Subtracting the origin costs more than the sums do, so leave it where digits are to spare.
        if in_place := (self.lengths @ np.abs(transform)).max(initial=0) < CANCELLATION:
            transform = self.basis.coef(np.eye(self.width)).T

        def of_rows(rows: Rows) -> T:
            columns = rows.matrix if in_place else rows.x[:] - origin
            return function(Block.of(rows, columns, transform))

        return self.data.reduce(of_rows, merge)

    def at(self, theta: Array) -> Residuals:
        held = self.data.residuals(theta) if isinstance(self.data, Block) else None
        return Residuals(self, theta, held)

    def least_squares(self, factor: Factor) -> tuple[Array, Array]:
        """Each member's estimate and rank, from its own factor."""
        root = self._about_origin(factor).root @ self.basis.transform
        projected = np.atleast_2d(times(root.mT, factor.response))
        if self.orthonormal:
            return projected, np.full(len(projected), self.width)
        gram = root.mT @ root
        return solve(gram, projected), (np.linalg.eigvalsh(gram) > RIDGE).sum(axis=-1)

    def rounding(self, theta: Array) -> Array:
        """The length of the error that rounding puts into the fitted values."""
        size = np.abs(self.basis.coef(theta)) @ self.lengths + self.grain * self.lengths[0]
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

    def reduce(self, function: Callable[[Block, Array], T], merge: Callable[[T, T], T]) -> T:
        theta, held = self.theta, self.held  # what is sent to a cluster must not hold the source

        def of_block(block: Block) -> T:
            return function(block, block.residuals(theta) if held is None else held)

        return self.regression.reduce(of_block, merge)

    def sums(self, function: Callable[[Block, Array], Sums]) -> Sums:
        """Add up the arrays that `function` makes of each block and its residuals."""
        return self.reduce(function, add_each)

    def sizes(self) -> tuple[Array, Array | None]:
        """The absolute residuals of rows in memory, and their copies."""
        if self.held is not None and isinstance(block := self.regression.data, Block):
            return np.abs(self.held), block.copies

        def of_block(block: Block, e: Array) -> list[Sums]:
            copies = np.ones(e.shape[-1], bool) if block.copies is None else block.copies
            return [(np.abs(e), copies)]

        pieces = zip(*self.reduce(of_block, list.__add__), strict=True)
        sizes, copies = (np.concatenate(piece, axis=-1) for piece in pieces)
        return sizes, None if (copies == 1).all() else copies


def solve(gram: Array, vectors: Array) -> Array:
    """gram⁻¹ vectors for each member, where `vectors` is (m, r) or (m, r, k)."""
    ridge = RIDGE * np.eye(gram.shape[-1])
    gram = gram * (1 + ridge) + ridge
    if vectors.ndim == 2:
        return np.linalg.solve(gram, vectors[..., None])[..., 0]
    return np.linalg.solve(gram, vectors)


def _smallest_response(rows: Rows) -> Array:
    sizes = np.abs(less_offset(rows))
    return (sizes if sizes.all() else np.where(sizes > 0, sizes, np.inf)).min(axis=-1)


def _take(values: T, members: Array) -> T:
    return values[members] if np.ndim(values) > 1 else values  # type: ignore[index, arg-type]
