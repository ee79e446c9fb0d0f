"""The CR2 covariance for clustered rows, with Satterthwaite's degrees of freedom.

Each cluster's residuals are multiplied by the inverse root of the covariance that they would have
under a working model, which is I - U K Uᵀ for a few columns U. So a cluster can be reduced to as
many rows as U has columns, and no matrix grows with the square of the rows or of the clusters.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from shrinkreg.bases.result import Scores
from shrinkreg.core.arrays import Array, dot, weighted_gram
from shrinkreg.core.caching import cached_property
from shrinkreg.core.rows import Rows
from shrinkreg.core.sizes import BLOCK_VALUES
from shrinkreg.inference.normal import Directions, Normal

UNSEEN = 1e-6  # the share of an error's variance that is left in a residual fitted exactly
LEAST_CURVATURE = 1e-12  # of the greatest: a row without any still has a score
PLENTY = 5000  # degrees of freedom, beyond which the correlation between clusters changes nothing


@dataclass(frozen=True)
class Clusters:
    """The clusters' reduced rows, rotated so that their residuals are uncorrelated."""

    columns: Array  # (m, k) U, whose last r columns weigh the errors in the estimate
    kernel: Array  # (k, k) K
    adjustment: Array  # (m,) 1 over each residual's standard deviation
    starts: Array  # (G,) each cluster's first row

    def influence(self, loadings: Array) -> Array:
        """(..., m): the weight of each row's error in these combinations (..., r)."""
        return loadings @ self.columns[:, len(self.kernel) - loadings.shape[-1] :].T

    def totals(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1)

    def weighted_totals(self, weights: Array) -> Array:
        """(G, k): the sums of the columns."""
        from scipy.sparse import csr_array

        m = len(weights)
        return csr_array((weights, np.arange(m), np.r_[self.starts, m])) @ self.columns

    def dof(self, loadings: Array) -> float:
        """Of the Wishart distribution that has the mean and the total variance of the estimated
        covariance of these q combinations. For one combination they are Satterthwaite's."""
        influence, q = self.influence(loadings), len(loadings)
        values, vectors = np.linalg.eigh(influence @ influence.T)
        if not values[0] > 0:
            return np.nan
        influence = (vectors / np.sqrt(values)).T @ influence  # so that the mean is the identity
        within = self._within(influence)
        if within * PLENTY < q * (q + 1):
            return q * (q + 1) / within
        return q * (q + 1) / (within + self._between(influence))

    def _within(self, influence: Array) -> float:
        """The part of the total variance that each cluster adds alone."""
        squares = sum(np.square(self.totals(each * influence)).sum() for each in influence)
        return float(squares + np.square(self.totals(dot(influence.T, influence.T))).sum())

    def _between(self, influence: Array) -> float:
        """The part that is due to the correlation of different clusters' residuals."""
        sums = [self.weighted_totals(each * self.adjustment) for each in influence]
        mixed, found = [each @ self.kernel for each in sums], 0.0
        for s, t in combinations_with_replacement(range(len(sums)), 2):
            a, b, ka, kb = sums[s], sums[t], mixed[s], mixed[t]
            if len(a) < a.shape[1]:  # the same sum, through the smaller matrices
                across = a @ kb.T
                pairs = (across * across.T + (a @ ka.T) * (b @ kb.T)).sum()
            else:
                across = ka.T @ kb
                pairs = (a.T @ b * (across + across.T)).sum()
            same_cluster = (dot(a, kb) ** 2 + dot(a, ka) * dot(b, kb)).sum()
            found += (pairs - same_cluster) * (1 if s == t else 2)
        return found


@dataclass(frozen=True)
class Satterthwaite:
    """Exact degrees of freedom for each of k combinations, which need the clusters at hand."""

    loadings: Array  # (k, r)
    clusters: Clusters

    def of(self, combinations: Array) -> Satterthwaite:
        return replace(self, loadings=combinations @ self.loadings)

    def each(self, wanted: Array) -> Array:
        return np.array([self.clusters.dof(row[None]) for row in self.loadings[wanted]])

    def joint(self) -> float:
        return self.clusters.dof(self.loadings)

    @cached_property
    def portable(self) -> Directions:
        """A row of leverage h stands for (1 - h) / h degrees of freedom. That is exact for the
        mean of balanced clusters, and otherwise too few."""
        influence = self.clusters.influence(np.eye(self.loadings.shape[1]))
        values, vectors = np.linalg.eigh(influence @ influence.T)
        sizes = np.sqrt(np.maximum(values, UNSEEN))
        odds = np.maximum(self.clusters.adjustment**2 - 1, 0)
        noise, axes = np.linalg.eigh(weighted_gram(influence.T @ (vectors / sizes), odds))
        return Directions(self.loadings @ (vectors * sizes) @ axes, 1 / noise.clip(1 / PLENTY, 1))


def clustered(
    estimate: Array, rows: Rows, scores: Scores, groups: Array, basis: Array, inverse: Array | None
) -> Normal:
    """`scores` are in the coordinates of `basis`, where the bread has this `inverse`.

    The working model has independent errors, whose variances do not depend on relative weights.
    """
    if scores.rest is not None and (used := np.asarray(scores.rest.any(axis=1))).any():
        # What is left of a row's gradient enters as another row, in the same cluster.
        ones, columns = np.ones(used.sum()), np.r_[scores.columns, scores.rest[used]]
        scores = Scores(columns, np.r_[scores.score, ones], np.r_[scores.curvature, ones])
        rows, groups = rows.followed_by(rows.select(used)), np.r_[groups, groups[used]]
    copies = np.ones(len(rows)) if rows.copies is None else rows.copies
    curvature = np.maximum(scores.curvature, LEAST_CURVATURE * scores.curvature.max())
    values, vectors = np.linalg.eigh(weighted_gram(scores.columns, curvature * copies))
    values = np.maximum(values, 1e-14 * values.max())  # an unbounded coefficient has no scores
    unit, r = vectors / np.sqrt(values), len(values)
    columns = scores.columns @ unit * np.sqrt(curvature * copies)[:, None]  # orthonormal
    errors, kernel = scores.score * np.sqrt(copies / curvature), np.eye(r)
    sigma = np.sqrt(copies @ scores.score**2 / (copies @ curvature) / (1 - r / copies.sum()))
    if (weights := rows.relative_weights) is not None:
        size = np.sqrt(weights / weights.mean())
        weighted = columns * size[:, None]
        kernel = np.block([[-weighted.T @ weighted, kernel], [kernel, 0 * kernel]])
        columns, errors = np.c_[columns / size[:, None], weighted], errors / size

    reduced, residuals, variances, owners = _rotated(columns, errors, kernel, groups)
    seen = variances > UNSEEN
    starts = np.flatnonzero(np.diff(owners[seen], prepend=-1))
    clusters = Clusters(reduced[seen], kernel, variances[seen] ** -0.5, starts)
    sums = clusters.weighted_totals(residuals[seen] * clusters.adjustment)[:, -r:]

    loadings = (basis if inverse is None else basis @ inverse) @ (vectors * np.sqrt(values))
    blind = sigma * basis @ unit @ np.linalg.qr(reduced[~seen, :r].T)[0]
    return Normal(
        estimate,
        np.c_[loadings @ _triangle(sums).T, blind],
        np.asarray(float(groups.max())),
        Satterthwaite(loadings, clusters),
        blind if blind.size else None,
    )


def _rotated(columns: Array, errors: Array, kernel: Array, groups: Array) -> Iterator[Array]:
    """The rows of `Clusters`: their columns, residuals, residuals' variances and clusters."""
    k, parts = len(kernel), []
    for members in _alike_in_size(groups, k):
        block = np.concatenate([columns[members], errors[members, None]], axis=-1)
        if members.shape[1] > k:
            block = _triangle(block)[:, :k]
        leverages, axes = np.linalg.eigh(block[..., :k] @ kernel @ block[..., :k].mT)
        block = (axes.mT @ block).reshape(-1, k + 1)
        owners = groups[members[:, 0]].repeat(leverages.shape[1])
        parts.append((block[:, :k], block[:, k], 1 - leverages.ravel(), owners))
    return map(np.concatenate, zip(*parts, strict=True))


def _triangle(columns: Array) -> Array:
    """The fewest rows that have the same inner products."""
    return np.asarray(np.linalg.qr(columns, "r"))


def _alike_in_size(groups: Array, width: int) -> Iterator[Array]:
    """(clusters, size) positions of rows, for a cacheful of clusters of one size at a time."""
    sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
    starts = sizes.cumsum() - sizes
    for size in np.unique(sizes[sizes > 0]):
        members = order[starts[sizes == size, None] + np.arange(size)]
        step = max(BLOCK_VALUES // (size * (width + 1)), 1)
        yield from (members[start : start + step] for start in range(0, len(members), step))
