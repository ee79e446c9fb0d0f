"""An orthonormal basis of the columns, in which iterative bases are well conditioned."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, product, side_by_side, times, weighted_gram
from shrinkreg.core.caching import cached_property
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, Spread, shifted
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import Rows, RowSource, members_of
from shrinkreg.core.sizes import HELD_VALUES

T = TypeVar("T")

# The most by which a column's part in the basis may exceed the basis itself, which it does if the
# columns are nearly dependent or far from zero. This leaves nine digits in their cross-products.
CANCELLATION = 1e3
INDEPENDENT = 1e6  # up to this much of it, no column is anywhere near aliased


class BasisColumns(NamedTuple):
    """Some rows of the basis: `[1, values] @ transform`, or without a transform `values`.

    Transforming the sums, and not the rows, saves a matrix product for every row.
    """

    values: Array
    transform: Array | None = None

    def formed(self) -> Array:
        """(n, rank)."""
        if self.transform is None:
            return self.values
        columns = self.values @ self.transform[1:]
        return np.add(columns, self.transform[0], out=columns)

    def times(self, theta: Array) -> Array:
        """(members, n): the fitted values of coefficients (members, rank)."""
        if self.transform is None:
            return theta @ self.values.T
        coef = theta @ self.transform.T
        fitted = coef[:, 1:] @ self.values.T
        return np.add(fitted, coef[:, :1], out=fitted)

    def project(self, weights: Array) -> Array:
        """Σ w q over the rows q, for weights (members, n)."""
        sums = weights @ self.values
        if self.transform is None:
            return sums
        return sums @ self.transform[1:] + weights.sum(axis=-1, keepdims=True) * self.transform[0]

    def cross_products(self, weights: Array) -> Array:
        """Σ w v vᵀ over the rows v as they are before any transform."""
        inner = weighted_gram(self.values, weights)
        if self.transform is None:
            return inner
        border = side_by_side(weights.sum(axis=-1, keepdims=True), weights @ self.values)
        whole = np.empty((*border.shape, border.shape[1]))
        whole[:, 0], whole[:, :, 0], whole[:, 1:, 1:] = border, border, inner
        return whole

    def gram(self, weights: Array) -> Array:
        """Σ w q qᵀ over the rows q."""
        sums = self.cross_products(weights)
        return sums if self.transform is None else self.transform.T @ sums @ self.transform


@dataclass(frozen=True)
class Basis:
    """[1, x - origin] @ transform has orthonormal columns, one for each unit of rank."""

    origin: Array  # (p,)
    transform: Array  # (1 + p, rank)
    inverse: Array  # (rank, 1 + p): the columns in terms of the basis
    near_zero: bool = False  # the origin need not be subtracted, which costs more than sums do
    well_conditioned: bool = False  # cross-products may be summed first, and then transformed

    @staticmethod
    def of(factor: Factor, intercept: bool) -> Basis:
        """From the factor of one set of rows. The intercept, if any, is the first direction."""
        spread = factor.spread
        if intercept and (transform := _inverse_if_safe(factor.root, spread)) is not None:
            inverse = factor.root
        else:
            transform, inverse = _by_directions(factor, intercept)
        gains = column_norms(transform[1:].T)
        near_zero = (gains * spread.raw).max(initial=0) < CANCELLATION
        about_origin = spread.centred if intercept else spread.raw
        well_conditioned = (gains * about_origin).max(initial=0) < CANCELLATION
        origin = factor.origin if intercept else np.zeros_like(factor.origin)
        return Basis(origin, transform, inverse, near_zero, well_conditioned)

    @property
    def rank(self) -> int:
        return self.transform.shape[1]

    @property
    def wide(self) -> bool:
        """Whether the basis is much smaller than the columns, and so cheaper to work with."""
        return len(self.origin) > 2 * self.rank

    @cached_property
    def block_transform(self) -> Array:
        """The transform of `unformed_columns`."""
        return self.coef(np.eye(self.rank)).T if self.near_zero else self.transform

    def scaled(self, length: float) -> Basis:
        """The same with columns of this length."""
        return replace(self, transform=self.transform * length, inverse=self.inverse / length)

    def columns(self, block: Rows) -> Array:
        """(n, rank)."""
        return shifted(block, self.origin) @ self.transform

    def unformed_columns(self, block: Rows) -> BasisColumns:
        values = block.matrix if self.near_zero else block.x[:] - self.origin
        return BasisColumns(values, self.block_transform)

    def coef(self, theta: Array) -> Array:
        """(..., 1 + p) in data units, from coefficients (..., rank) on the basis."""
        coef = times(self.transform, theta)
        coef[..., 0] -= coef[..., 1:] @ self.origin
        return coef

    def factor(self, root: Array, theta: Array, rss: Array, count: Array) -> Factor:
        """The factor for an estimate `theta` whose information has the upper triangular `root`."""
        return Factor(product(root, self.inverse), times(root, theta), rss, count, self.origin)


def _inverse_if_safe(root: Array, spread: Spread) -> Array | None:
    """Columns that are plainly independent need no decomposition to find their rank."""
    if root.shape[0] != root.shape[1] or not spread.raw.all():
        return None
    try:
        inverse = np.linalg.inv(root)
    except np.linalg.LinAlgError:
        return None
    largest = (np.abs(inverse[1:]).max(axis=1) * spread.raw).max(initial=0)
    return inverse if largest < INDEPENDENT else None


def _by_directions(factor: Factor, intercept: bool) -> tuple[Array, Array]:
    """A basis's `transform` and `inverse`, along the directions that the data determine."""
    problem = canonical(factor, Coordinates(intercept="free" if intercept else "none"))
    if not intercept:
        factor = factor.about(np.zeros_like(factor.origin))
    kept = np.r_[np.ones(problem.n_free, bool), problem.lam > 0]
    transform = problem.covariance_root(1.0)[:, kept]
    if intercept:  # measured from the origin, without the cancellation of undoing the shift
        transform[0, 1:] = -factor.root[0, 1:] @ transform[1:, 1:] / factor.root[0, 0]
    inverse = (factor.root @ transform).T @ factor.root
    inverse[int(intercept) :, 0] = 0
    return transform, inverse


@dataclass(frozen=True)
class BasisRows:
    """Rows with a basis, whose columns are either held or made from each block as it is read.

    What is given to `reduce` may be sent to a cluster, so it must not refer to this object.
    """

    rows: RowSource
    basis: Basis
    held: Array | None = None  # (n, rank)

    @property
    def rank(self) -> int:
        return self.basis.rank

    def theta(self, coef: Array) -> Array:
        """The position that has the same linear predictor as `coef` (..., 1 + p)."""
        level = coef[..., :1] + coef[..., 1:] @ self.basis.origin[:, None]
        return times(self.basis.inverse, np.concatenate([level, coef[..., 1:]], axis=-1))

    def hold(self, always: bool = False) -> Self:
        """With the columns held, if the rows are in memory and that takes little more of it."""
        rows = self.rows
        if not isinstance(rows, Rows):
            return self
        small = len(rows) * rows.width <= HELD_VALUES or self.basis.wide
        return replace(self, held=self.basis.columns(rows)) if small or always else self

    def take(self, members: Array | slice | int) -> Self:
        return replace(self, rows=members_of(self.rows, members))

    def reduce(self, function: Callable[[Rows, Array], T], merge: Callable[..., T]) -> T:
        """Apply `function` to each block with its columns (n, rank)."""
        if self.held is not None:
            return function(self.rows.in_memory(""), self.held)
        basis = self.basis
        return self.rows.reduce(lambda block: function(block, basis.columns(block)), merge)

    def reduce_unformed(
        self, function: Callable[[Rows, BasisColumns], T], merge: Callable[..., T]
    ) -> T:
        """The same, but the columns are not formed unless they are held."""
        if self.held is not None:
            return function(self.rows.in_memory(""), BasisColumns(self.held))
        basis = self.basis
        return self.rows.reduce(lambda block: function(block, basis.unformed_columns(block)), merge)

    @property
    def sums_first(self) -> bool:
        """Whether cross-products are best summed over the columns as they are, and then
        transformed to the basis."""
        return self.held is None and self.basis.well_conditioned and not self.basis.wide

    def reduce_for_products(
        self, function: Callable[[Rows, BasisColumns], T], merge: Callable[..., T]
    ) -> T:
        """The same, with the columns formed only if their cross-products need it."""
        if self.sums_first:
            return self.reduce_unformed(function, merge)
        return self.reduce(lambda block, columns: function(block, BasisColumns(columns)), merge)
