"""A joint likelihood over the slopes, on an orthonormal basis, and the auxiliary coefficients.

A position `theta` is the basis's coefficients and then the auxiliary ones. A model without an
intercept still has its columns centred, and keeps the intercept's coordinate at 0.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkreg.bases.glm.surface import BaseSurface, predictor, with_offset
from shrinkreg.bases.joint.likelihood import JointLikelihood, JointTerms
from shrinkreg.core.arrays import Array, add_each, dot, side_by_side
from shrinkreg.core.basis import Basis, BasisColumns, BasisRows
from shrinkreg.core.caching import cached_property
from shrinkreg.core.rows import Rows
from shrinkreg.numerics.newton import Point


@dataclass(frozen=True, kw_only=True)
class JointBasis(Basis):
    """The columns' basis, and then a direction for each auxiliary coefficient."""

    inner: Basis
    means: Array  # (p,) of the columns
    absorbs: Array | None  # (K,), or None in a model that can have an intercept

    @staticmethod
    def around(inner: Basis, likelihood: JointLikelihood) -> JointBasis:
        own, (size, rank) = np.eye(len(likelihood.own_names)), inner.transform.shape
        transform, inverse = _beside(inner.transform, own), _beside(inner.inverse, own)
        origin, means, absorbs = np.r_[inner.origin, np.zeros(len(own))], inner.origin, None
        if not likelihood.has_intercept:
            means = inner.origin + inner.inverse[0, 1:] / inner.inverse[0, 0]
            origin, absorbs = 0 * origin, likelihood.absorbs
            transform[0, 1:] = inverse[0, 1:] = 0
            transform[size:, :rank] = np.outer(absorbs, means @ inner.transform[1:])
            inverse[rank:, 1:size] = -np.outer(absorbs, means)
        return JointBasis(origin, transform, inverse, inner=inner, means=means, absorbs=absorbs)

    def columns(self, block: Rows) -> Array:
        return self.inner.columns(block)

    def split(self, theta: Array) -> tuple[Array, Array]:
        """The coefficients of the columns, and the auxiliary ones."""
        on_columns = theta[..., : self.inner.rank]
        if self.absorbs is not None:
            on_columns = on_columns * (np.arange(self.inner.rank) > 0)
        return on_columns, theta[..., self.inner.rank :]

    def completed(self, coef: Array, own: Array) -> Array:
        """All the coefficients, from the first 1 + p and the auxiliary part of a position."""
        if self.absorbs is None:
            return side_by_side(coef, own)
        slopes = coef[..., 1:]
        own = own + (slopes @ self.means)[..., None] * self.absorbs
        return side_by_side(np.zeros(1), slopes, own)


def _beside(first: Array, second: Array) -> Array:
    """The block-diagonal matrix. SciPy's is slow to call and to import."""
    rows, columns = first.shape
    both = np.zeros((rows + len(second), columns + len(second)))
    both[:rows, :columns], both[rows:, columns:] = first, second
    return both


@dataclass(frozen=True, kw_only=True)
class JointSurface(BaseSurface):
    """A likelihood that is not a sum over the rows overrides `summed` and `cost`."""

    basis: JointBasis
    likelihood: JointLikelihood

    @classmethod
    def over(cls, columns: BasisRows, likelihood: JointLikelihood) -> Self:
        basis = JointBasis.around(columns.basis, likelihood)
        return cls(columns.rows, basis=basis, held=columns.held, likelihood=likelihood)

    @property
    def inner(self) -> BasisRows:
        """The rows on the columns' own basis."""
        return BasisRows(self.rows, self.basis.inner, self.held)

    def guess(self, members: int) -> Array:
        level, own = self.likelihood.start(self.rows)
        constant = self.basis.inner.inverse[:, 0] * self.likelihood.has_intercept
        theta = side_by_side(np.asarray(level)[..., None] * constant, own)
        return np.broadcast_to(theta, (members, self.rank))

    def summed(self, theta: Array) -> Point:
        """Over the real rows. The point's `extra` is their total weight."""
        likelihood, (on_columns, own) = self.likelihood, self.basis.split(theta)

        def of_block(block: Rows, columns: BasisColumns) -> tuple:
            terms = likelihood.terms(block, with_offset(block, columns.times(on_columns)), own)
            return point_of(terms, columns, block)

        return Point(*self.inner.reduce_for_products(of_block, add_each))

    def cost(self, theta: Array) -> Array:
        """(members,) minus the log-likelihood of the real rows, up to a constant."""
        return self._deviances(theta, crossed=False) / 2

    def deviances(self, theta: Array) -> Array:
        return self._deviances(theta, crossed=True)

    def _deviances(self, theta: Array, crossed: bool) -> Array:
        likelihood, (on_columns, own) = self.likelihood, self.basis.split(theta)

        def of_block(block: Rows, columns: Array) -> Array:
            eta, weights = predictor(block, columns, on_columns), block.weights_or_ones
            each = likelihood.held_out_loss(block, eta, own[..., None, :], np.ones(()))
            return each @ np.atleast_2d(weights).T if crossed else dot(each, weights)

        return self.reduce(of_block, np.add)

    def directions(self, axes: Array) -> Array:
        """Each moves only the centred linear predictor, and the auxiliary ones come first."""
        on_columns = self.inner.theta(axes.T)
        own = np.eye(self.rank)[self.basis.inner.rank :]
        return np.r_[own, side_by_side(on_columns, np.zeros(len(own)))].T

    def gains(self, block: Rows, columns: Array, directions: Array) -> Array:
        margins = self._margins(block, columns, directions)
        least = margins.min(axis=0)
        return np.where(least < -1e-9, least, margins.max(axis=0))

    def limits(self, block: Rows, columns: Array) -> Array:
        return self._margins(block, columns, np.eye(self.rank)).mT

    def _margins(self, block: Rows, columns: Array, directions: Array) -> Array:
        on_columns, own = self.basis.split(directions)
        return self.likelihood.margins(block, on_columns @ columns.T, own)

    def take(self, members: Any) -> Self:
        taken = super().take(members)
        if "_pseudo" in vars(self) and self._pseudo is None:  # which spares a pass
            vars(taken)["_pseudo"] = None
        return taken

    @cached_property
    def _pseudo(self) -> Rows | None:
        return self.likelihood.pseudo_rows(self.rows)

    def _at(self, theta: Array, expected: bool) -> Point:
        point = self.summed(theta)
        if (pseudo := self._pseudo) is not None:
            on_columns, own = self.basis.split(theta)
            centre = self.basis.columns(Rows(self.basis.means[None], np.zeros(1)))
            columns = centre.repeat(len(pseudo), axis=0)
            terms = self.likelihood.terms(pseudo, predictor(pseudo, columns, on_columns), own)
            point = Point(*add_each(point, point_of(terms, BasisColumns(columns), pseudo)))
        if self.likelihood.has_intercept:
            return point
        # A quadratic of its own holds the intercept at 0. Its curvature stays the sum of the
        # working weights, as in any other model.
        cost, score, curvature, extra = point
        stiffness = np.maximum(curvature[:, 0, 0], 1e-10 * extra)
        curvature[:, 0], curvature[:, :, 0] = 0, 0
        curvature[:, 0, 0], score[:, 0] = stiffness, -stiffness * theta[:, 0]
        return Point(cost + stiffness * theta[:, 0] ** 2 / 2, score, curvature, extra)

    def on(self, rows: Rows) -> Self:
        """The same basis for other rows."""
        return replace(self, rows=rows, held=self.basis.columns(rows))


def point_of(terms: JointTerms, columns: BasisColumns, rows: Rows) -> Point:
    """The sums over rows whose basis is `columns`."""
    on_columns = columns.project(terms.score)
    (members, k, n), r = terms.cross.shape, on_columns.shape[1]
    curvature = np.empty((members, r + k, r + k))
    curvature[:, :r, :r] = columns.gram(terms.curvature)
    curvature[:, r:, :r] = columns.project(terms.cross.reshape(-1, n)).reshape(members, k, r)
    curvature[:, :r, r:] = curvature[:, r:, :r].mT
    curvature[:, r:, r:] = terms.own_curvature
    score = np.concatenate([on_columns, terms.own_score.sum(axis=-1)], axis=-1)
    weight = n if rows.total_weights is None else rows.total_weights.sum(axis=-1)
    return Point(terms.cost.sum(axis=-1), score, curvature, np.full(members, 1.0) * weight)
