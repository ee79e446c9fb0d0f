"""A zero-inflated likelihood as Newton's method needs it, and the search for its highest maximum.

The auxiliary coefficients often have no finite maximum: there are no extra zeros, or θ is infinite,
or the zeros' predictors separate. The others still have a limit. A faint ridge on the auxiliary
ones stops them where the likelihood is level, and leaves that limit good to six digits or so.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from shrinkreg.bases.glm.maximum import maximum_from
from shrinkreg.bases.glm.poisson import POISSON
from shrinkreg.bases.glm.surface import Surface, predictor, with_offset
from shrinkreg.bases.inflated import counts
from shrinkreg.bases.inflated.mixture import Mixture, log_counts
from shrinkreg.bases.joint.surface import JointBasis, JointSurface, point_of
from shrinkreg.core.arrays import Array, add_each, dot, ratio, side_by_side, times
from shrinkreg.core.basis import BasisColumns, BasisRows
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows, RowSource, mapped
from shrinkreg.core.status import Status
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, Optimum, Point, Restricted, maximise, patched

RIDGE = 1e-7  # as from a normal prior whose standard deviation is about 3,000 log odds
RIDGE_PER_ROW = 1e-11  # which keeps it above the rounding of the other curvatures
LEVEL = 1e3  # a direction with less than this many times the ridge's curvature is unbounded
DEPENDENT = 1e-7  # the share of a column's spread that the earlier ones leave, if it is aliased
GAIN = 1e-13  # in twice the log-likelihood, below which a step is the last
ITERATIONS = 200  # an unbounded coefficient moves by about 1 in each
VAGUE = 0.2  # the variance of ζ in some direction, from which other maxima are sought
DISTINCT = 0.01  # in the log-likelihood, between two maxima


class Whitened(NamedTuple):
    """The zeros' columns [1, z - origin] are orthonormal ones times an upper `triangle`."""

    origin: Array
    triangle: Array  # which can be inverted even if some are `aliased`
    aliased: Array

    @staticmethod
    def of(rows: RowSource, mixture: Mixture) -> Whitened:
        if not mixture.columns:
            return Whitened(np.zeros(0), np.eye(1), np.zeros(0, bool))

        def alone(part: Rows) -> Rows:
            return Rows(mixture.predictors(part), np.zeros(len(part)), part.shared_weights)

        factor = factorise(mapped(rows, alone, len(mixture.columns)))
        centred, raw, total = factor.spread
        least = DEPENDENT * np.where(raw > 0, np.maximum(centred, DEPENDENT * raw), 1)
        triangle = np.linalg.qr(np.r_[factor.root, np.diag(np.r_[0, least])]).R
        pivots = triangle.diagonal()
        triangle = triangle * np.sign(pivots)[:, None] / np.sqrt(total)
        return Whitened(factor.origin, triangle, np.abs(pivots[1:]) < 10 * least)


@dataclass(frozen=True, kw_only=True)
class InflatedBasis(JointBasis):
    """The zeros' columns have an orthonormal basis too."""

    def completed(self, coef: Array, own: Array) -> Array:
        k = own.shape[-1]
        return side_by_side(coef, times(self.transform[-k:, -k:], own))


@dataclass(frozen=True, kw_only=True)
class InflatedSurface(JointSurface):
    likelihood: Mixture
    mends: bool = True  # an indefinite curvature, so that Newton's step leads uphill
    steady: bool = False  # its curvature is that of `steady_terms`

    @classmethod
    def over(cls, columns: BasisRows, likelihood: Mixture) -> Self:  # type: ignore[override]
        basis = JointBasis.around(columns.basis, likelihood)
        origin, triangle, _ = Whitened.of(columns.rows, likelihood)
        axes, shift = np.linalg.inv(triangle), np.eye(len(triangle))
        shift[0, 1:] = origin
        size, rank = columns.basis.transform.shape
        named, own = slice(size, size + len(axes)), slice(rank, rank + len(axes))
        basis.transform[named, own] = np.linalg.inv(shift) @ axes
        basis.inverse[own, named] = triangle @ shift
        likelihood = replace(likelihood, origin=origin, axes=axes)
        basis = InflatedBasis(**vars(basis))
        return cls(columns.rows, basis=basis, held=columns.held, likelihood=likelihood)

    @property
    def own(self) -> slice:
        return slice(self.basis.inner.rank, None)

    @property
    def steadied(self) -> Self:
        return replace(self, steady=True)

    def best_along(
        self, objective: Objective, start: Array, directions: Array, iterations: int
    ) -> Optimum:
        return climb(self, start, directions)

    def first_look(self, members: int) -> tuple[Array, Array]:
        """Least squares on the logs of the positive counts, and whether that is unique."""

        def of_block(block: Rows, columns: BasisColumns) -> tuple:
            weights = np.atleast_2d((block.y > 0) * block.weights_or_ones)
            return columns.gram(weights), columns.project(weights * log_counts(block))

        gram, sums = self.inner.reduce_for_products(of_block, add_each)
        gram = np.broadcast_to(gram, (len(sums), *gram.shape[1:]))
        unique = cholesky.pivots(cholesky.solve(gram, sums)[0]).all(axis=-1)
        theta, slopes = np.array(self.guess(members)), slice(self.basis.inner.rank)
        left = sums - times(gram, theta[:, slopes])
        theta[:, slopes] += cholesky.solve_with_ridge(gram, left, 1e-2)
        return theta, np.broadcast_to(unique, members)

    def _at(self, theta: Array, expected: bool) -> Point:
        cost, score, curvature, weight = self.summed(theta)
        curvature = self._steady(theta, curvature) if self.steady else curvature
        own, ridge = theta[:, self.own], ridge_for(weight)[:, None]
        score[:, self.own] -= ridge * own
        np.einsum("mii->mi", curvature)[:, self.own] += ridge
        point = Point(cost + dot(ridge * own, own) / 2, score, curvature, weight)
        return _mended(point, self.own.start) if self.mends else point

    def _steady(self, theta: Array, observed: Array) -> Array:
        likelihood, (on_columns, own) = self.likelihood, self.basis.split(theta)

        def of_block(block: Rows, columns: Array) -> Array:
            terms = likelihood.steady_terms(block, predictor(block, columns, on_columns), own)
            return point_of(terms, BasisColumns(columns), block).curvature

        curvature = self.reduce(of_block, np.add)
        # Near a boundary the expected curvature vanishes first, and a step on it would overshoot.
        values, vectors = np.linalg.eigh(np.nan_to_num(observed - curvature)[:, self.own, self.own])
        curvature[:, self.own, self.own] += (vectors * values.clip(0)[:, None]) @ vectors.mT
        return curvature

    def pearson(self, theta: Array) -> tuple[Array, Array]:
        """χ² for the positive counts, as Poisson counts that are not 0; and their weight."""
        on_columns = self.basis.split(theta)[0]

        def of_block(block: Rows, columns: BasisColumns) -> tuple:
            rate = counts.exp(with_offset(block, columns.times(on_columns)))
            mean, weights = rate / -np.expm1(-rate), (block.y > 0) * block.weights_or_ones
            variance = mean * np.maximum(1 - mean * np.exp(-rate), np.minimum(rate, 1) / 4)
            return dot((block.y - mean) ** 2 / variance, weights), weights.sum(axis=-1)

        return self.inner.reduce_for_products(of_block, add_each)


def ridge_for(weight: Array) -> Array:
    return RIDGE + RIDGE_PER_ROW * weight


def _mended(point: Point, first_own: int) -> Point:
    """With any negative curvature turned positive. That of huge counts is scaled down meanwhile."""
    sizes = np.ones(point.score.shape)
    largest = cholesky.pivots(point.curvature)[:, :first_own].max(axis=1, initial=0)
    sizes[:, :first_own] = np.sqrt(np.maximum(ratio(largest, point.extra), 1))[:, None]
    scale = sizes[:, None] * sizes[..., None]
    root = cholesky.solve(point.curvature / scale, point.score)[0]
    if (bad := ~cholesky.pivots(root).all(axis=-1) & np.isfinite(point.cost)).any():
        values, vectors = np.linalg.eigh(point.curvature[bad] / scale[bad])
        point.curvature[bad] = (vectors * np.abs(values)[:, None]) @ vectors.mT * scale[bad]
    return point


@dataclass(frozen=True)
class _Uphill:
    """Mended last, since a likelihood can be concave along some directions and not in all."""

    inner: InflatedSurface | Restricted
    first_own: int
    tolerance = 1e-12  # so the gain decides, except where huge counts round it

    def at(self, theta: Array) -> Point:
        return _mended(self.inner.at(theta), self.first_own)

    def take(self, members: Array) -> _Uphill:
        return _Uphill(self.inner.take(members), self.first_own)


def climb(surface: InflatedSurface, start: Array, directions: Array | None = None) -> Optimum:
    """To a local maximum. Any `directions` (rank, k) must end with the auxiliary ones."""
    surface, count = replace(surface, mends=False), len(surface.likelihood.own_names)

    def along(members: Array, anchor: Array, axes: Array) -> Optimum:
        axes = np.broadcast_to(axes, (len(anchor), *axes.shape[-2:]))
        part, origin = Restricted(surface.take(members), anchor, axes), 0 * axes[:, 0]
        optimum = maximise(
            _Uphill(part, axes.shape[-1] - count), origin, iterations=ITERATIONS, gain=GAIN
        )
        return optimum._replace(theta=part.position(optimum.theta))

    if directions is None:
        directions = np.eye(surface.rank)
        found = maximise(
            _Uphill(surface, surface.own.start), start, iterations=ITERATIONS, gain=GAIN
        )
    else:
        found = along(np.arange(len(start)), start, directions)
    # Beside the curvature of huge counts, the others' is lost in rounding until they are stretched.
    for _ in range(3):
        pivots = cholesky.pivots(found.root)
        if not (lost := np.flatnonzero(~pivots[:, -count:].all(axis=-1))).size:
            break
        stretch = np.ones((len(lost), 1, pivots.shape[1]))
        largest = ratio(pivots[lost].max(axis=-1), np.sqrt(found.extra[lost]))
        stretch[..., -count:] = np.maximum(largest, 1)[:, None, None]
        again = along(lost, found.theta[lost], directions * stretch)
        found = patched(found, lost, again._replace(root=again.root / stretch))
    return found


class Summit(NamedTuple):
    optimum: Optimum
    status: Array
    runner_up: Array  # how much lower the next maximum that was found lies; or infinity


def highest(surface: InflatedSurface, members: int, sample: Rows | None = None) -> Summit:
    """The fit to a `sample` of many rows saves most of the passes over them."""
    guess, unique = surface.first_look(members)
    status = np.zeros(members, int)
    if (doubtful := np.flatnonzero(~unique)).size:  # positive counts alone rule out separation
        part = surface.take(doubtful)
        plain = Surface(part.rows, part.basis.inner, held=part.held, likelihood=POISSON)
        status[doubtful] = maximum_from(plain, plain.guess(len(doubtful)))[1] & Status.SEPARATED
    theta = guess
    if (
        sample is not None
        and (rough := highest(surface.on(sample), members)).optimum.converged.all()
    ):
        theta = rough.optimum.theta
    optimum, runner_up = _freed(surface, climb(surface, theta)), np.full(members, np.inf)
    unsure = ~optimum.converged | (_vagueness(surface, optimum) > VAGUE)
    if (vague := np.flatnonzero(unsure & (status == 0))).size:
        starts = _other_starts(surface, guess[vague], optimum.theta[vague], members == 1)
        if starts.size:
            owners = np.tile(vague, len(starts))
            rivals = climb(surface.take(owners), starts.reshape(-1, surface.rank))
            costs = np.vstack([_height(optimum)[vague], _height(rivals).reshape(-1, len(vague))])
            behind = costs - costs.min(axis=0)
            runner_up[vague] = np.where(behind > DISTINCT, behind, np.inf).min(axis=0)
            best = (behind < 1e-6).argmax(axis=0)
            better = np.flatnonzero(best)
            picked = operator.itemgetter((best[better] - 1) * len(vague) + better)
            optimum = patched(optimum, vague[better], Optimum(*map(picked, rivals)))
    status |= Status.NOT_CONVERGED.where(~optimum.converged & (status == 0))
    return Summit(optimum, status, runner_up)


def _freed(surface: InflatedSurface, optimum: Optimum) -> Optimum:
    """A far-out row's vast mean can hide every other curvature, and so strand a member below even
    the guess without slopes. It then starts again from there."""
    if (sound := optimum.converged & cholesky.pivots(optimum.root).all(axis=-1)).all():
        return optimum
    guess = surface.guess(len(optimum.cost))
    stranded = np.flatnonzero(~sound & ~(optimum.cost < surface.at(guess).cost))
    if not stranded.size:
        return optimum
    return patched(optimum, stranded, climb(surface.take(stranded), guess[stranded]))


def _height(optimum: Optimum) -> Array:
    return np.where(optimum.converged, optimum.cost, 1e300)


def _other_starts(surface: InflatedSurface, guess: Array, found: Array, alone: bool) -> Array:
    """(starts, members, rank): extra zeros toward either end of each of their predictors. Without
    any, the spread is put down to θ, and then to the extra zeros. Those two starts so seldom end
    higher that they are tried only for a data set that is fitted `alone`."""
    first, width = surface.basis.inner.rank, surface.likelihood.width
    tilts = np.zeros((width - 1, surface.rank))
    tilts[:, first + 1 : first + width] = 2 * np.eye(width - 1)
    if alone and width == 1 and surface.likelihood.theta is None:
        tilts = np.r_[np.zeros(first), 3, 2][None]
    anchor = found.copy()
    anchor[:, first:] = guess[:, first:]
    anchor[:, first] -= 2
    return anchor + np.r_[tilts, -tilts][:, None]


def _own_curvatures(surface: InflatedSurface, optimum: Optimum) -> tuple[Array, Array]:
    """The eigenvalues and vectors of the auxiliary coefficients' curvature, with the rest free."""
    corner = optimum.root[:, surface.own, surface.own]
    return np.linalg.eigh(np.nan_to_num(corner.mT @ corner))


def _vagueness(surface: InflatedSurface, optimum: Optimum) -> Array:
    """The greatest variance of ζ along any direction of length 1."""
    values, vectors = _own_curvatures(surface, optimum)
    errors = vectors[:, : surface.likelihood.width] / np.sqrt(np.maximum(values, RIDGE))[:, None]
    return np.linalg.eigvalsh(errors @ errors.mT)[:, -1]


def unbounded_directions(surface: InflatedSurface, optimum: Optimum) -> tuple[Array, Array]:
    """For one data set: a standard error of the auxiliary coefficients (K, b) along each level
    direction, and whether those make up most of each one's variance."""
    (values,), (vectors,) = _own_curvatures(surface, optimum)
    level = values < LEVEL * ridge_for(optimum.extra)
    axes = surface.basis.transform[-len(values) :, surface.own]
    errors = axes @ vectors / np.sqrt(np.maximum(values, RIDGE))
    return errors[:, level], errors**2 @ level > errors**2 @ ~level
