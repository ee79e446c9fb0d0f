"""A time series reduced, in one pass, to sums from which ρ and its GLS fit follow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.regression import RIDGE, solve
from shrinkreg.bases.result import on_basis
from shrinkreg.core.arrays import Array, dot, ratio, side_by_side, times, weighted_gram
from shrinkreg.core.basis import BasisRows
from shrinkreg.core.periods import FIRST, is_even
from shrinkreg.core.rows import Rows, RowSource, less_offset
from shrinkreg.numerics.roots import Secants, find_root

EDGE = 1 - 1e-7  # of the stationary range
TOLERANCE = 1e-11
LONGEST_MOVE = 20  # times the plain step, so as not to jump over the nearest estimate
GRID = np.tanh(np.linspace(-4, 4, 25))  # on which the likelihood's highest peak is told from others
NODES = np.linspace(-4, 6, 15)  # standard errors of atanh ρ from its estimate, which errs low
WIDEST = 0.6  # of those standard errors


@dataclass(frozen=True)
class Series:
    """Cross-products of the rows z = [basis, residual], kept apart by the lag to the row before.

    For each lag they are of z, of the row z′ before it, and of z − z′. With φ = ρ^lag,
    (z − φ z′)² = (1 − φ) z² − φ (1 − φ) z′² + φ (z − z′)², which keeps its digits as ρ nears 1.
    """

    lags: Array  # (L,) FIRST, 1 and any others, in order
    products: Array  # (members, L, 3, r + 1, r + 1)
    counts: Array  # (members, L)

    @staticmethod
    def of(source: BasisRows, theta: Array, lags: Array | None) -> Series:
        """About the estimate `theta`. `lags` has one for each row, or is None if all are 1."""

        def points(block: Rows, columns: Array) -> _Points:
            residuals = less_offset(block) - theta @ columns.T
            return _Points.of(block, columns, residuals)

        source = replace(source, rows=_with_lags(source.rows, lags))
        return Series._summed(source.reduce, points, lags)

    @staticmethod
    def about(rows: RowSource, coef: Array, basis: Array, lags: Array | None) -> Series:
        """The same in any `basis` (..., 1 + p, r) of the coefficients, about the estimate."""

        def points(block: Rows) -> _Points:
            block = replace(block, x=block.matrix)
            residuals = np.atleast_2d(block.y - block.linear_predictor(coef))
            return _Points.of(block, on_basis(block, basis), residuals)

        return Series._summed(_with_lags(rows, lags).reduce, points, lags)

    @staticmethod
    def _summed(reduce: Callable, points: Callable[..., _Points], lags: Array | None) -> Series:
        distinct = np.union1d([FIRST, 1], [] if lags is None else lags)
        whole = reduce(lambda *block: _Stretch.of(points(*block), distinct), _Stretch.merge)
        first = whole.first._replace(lags=np.array([FIRST]))
        products, counts = map(np.add, whole.sums, _sums(first, first, distinct))
        return Series(distinct, products, counts)

    def take(self, members: Array) -> Series:
        return Series(self.lags, self.products[members], self.counts[members])

    @property
    def mostly_adjacent(self) -> bool:
        """Whether the rows that are one period apart show enough of ρ by themselves."""
        counts = self.counts.sum(axis=0)
        return is_even(self.lags) and 2 * counts[1] >= counts[1:].sum()

    @property
    def signed(self) -> bool:
        """Whether ρ may be negative: only odd lags show its sign, and fractions forbid it."""
        return is_even(self.lags) and self.counts[:, self.lags % 2 == 1].sum(axis=1).min() > 1

    def multipliers(self, rho: Array) -> Array:
        """(members, L, 3) of the products in the whitened sum."""
        phi, precision = carried(rho[:, None], self.lags)
        kept = precision * (1 - phi)
        return np.stack([kept, -phi * kept, phi * precision], axis=-1)

    def log_determinant(self, rho: Array) -> Array:
        """Of Ω⁻¹."""
        return dot(self.counts, np.log(carried(rho[:, None], self.lags)[1]))

    def fit(self, rho: Array) -> tuple[Array, Array, Array]:
        """The information, the change in `theta`, and the residuals' own sums (members, L, 3)."""
        size, r = len(rho), self.products.shape[-1] - 1
        flat = self.products.reshape(size, -1, (r + 1) ** 2)
        whitened = (self.multipliers(rho).reshape(size, 1, -1) @ flat).reshape(size, r + 1, -1)
        change = solve(whitened[:, :r, :r], whitened[:, :r, r])
        residual = side_by_side(-change, np.ones(1))
        half = (self.products.reshape(size, -1, r + 1) @ residual[..., None]).reshape(
            size, -1, r + 1
        )
        squares = times(half, residual)
        return whitened[:, :r, :r], change, np.maximum(squares, 0).reshape(size, -1, 3)


def _with_lags(rows: RowSource, lags: Array | None) -> RowSource:
    return rows if lags is None else replace(rows.in_memory(""), extra={"lag": lags})


def carried(rho: Array | float, lags: Array) -> tuple[Array, Array]:
    """The share of an error that is left after each lag, and the precision of what is new since."""
    sign = np.where(np.asarray(rho).real < 0, -1, 1)  # kept apart, as a lag need not be whole
    phi = (sign * rho) ** lags * np.where(lags % 2 == 1, sign, 1) * (lags != FIRST)
    return phi, (1 - rho**2) / (1 - phi**2)


class _Points(NamedTuple):
    """Weighted rows."""

    q: Array  # (n, r), or (members, n, r) if the members' weights differ
    e: Array  # (members, n)
    copies: Array  # (..., n)
    lags: Array  # (n,)

    @staticmethod
    def of(rows: Rows, q: Array, e: Array) -> _Points:
        copies = np.ones(len(rows)) if rows.copies is None else 1.0 * rows.copies
        if rows.weights is not None:
            root = np.sqrt(rows.weights)
            q, e = q * root[..., None], e * root
            copies = copies if root.all() else copies * (root > 0)
        return _Points(q, e, copies, rows.extra.get("lag", np.ones(len(rows))))

    def at(self, rows: slice | Array) -> _Points:
        return _Points(
            self.q[..., rows, :], self.e[:, rows], self.copies[..., rows], self.lags[rows]
        )


class _Stretch(NamedTuple):
    """The sums over consecutive rows, and the two ends, which pair with their neighbours'."""

    sums: tuple[Array, Array]
    first: _Points
    last: _Points
    distinct: Array

    @staticmethod
    def of(points: _Points, distinct: Array) -> _Stretch:
        sums = _sums(points.at(slice(1, None)), points.at(slice(-1)), distinct)
        return _Stretch(sums, points.at(np.array([0])), points.at(np.array([-1])), distinct)

    def merge(self, later: _Stretch) -> _Stretch:
        joint = _sums(later.first, self.last, self.distinct)
        products, counts = (a + b + c for a, b, c in zip(self.sums, joint, later.sums, strict=True))
        return _Stretch((products, counts), self.first, later.last, self.distinct)


def _sums(now: _Points, before: _Points, distinct: Array) -> tuple[Array, Array]:
    size, r = len(now.e), now.q.shape[-1]
    products = np.zeros((size, len(distinct), 3, r + 1, r + 1))
    counts = np.zeros((size, len(distinct)))
    for i in np.searchsorted(distinct, np.unique(now.lags)):
        rows = now.lags == distinct[i]
        a, b = (now, before) if rows.all() else (now.at(rows), before.at(rows))
        counts[:, i] = a.copies.sum(axis=-1)
        for j, (q, e) in enumerate([(a.q, a.e), (b.q, b.e), (a.q - b.q, a.e - b.e)]):
            block, counted = products[:, i, j], e * a.copies
            if q.ndim == 2 and not a.copies.all():
                block[:, :r, :r] = weighted_gram(q, a.copies)
            else:
                block[:, :r, :r] = (q.mT if q.ndim == 2 else q.mT * a.copies[..., None, :]) @ q
            block[:, :r, r] = block[:, r, :r] = times(q.mT, counted)
            block[:, r, r] = dot(counted, e)
    return products, counts


def prais_winsten(series: Series, iterations: int) -> tuple[Array, Array]:
    """The ρ that equals the slope of its own residuals on their lag, and whether it was reached.
    Where there is no such ρ between −1 and 1, this ends at the EDGE."""

    def step(series: Series, rho: Array) -> Array:
        now, before, difference = series.fit(rho)[2][:, 1].T
        return ratio(now + before - difference, 2 * before) - rho

    zero = np.zeros(len(series.counts))
    return _fixed_point(series, step, zero, zero - EDGE, zero + EDGE, iterations)


def maximum_likelihood(series: Series, iterations: int) -> tuple[Array, Array]:
    def score(series: Series, rho: Array) -> Array:
        # The coefficients are optimal, so only ρ's direct effect counts; a complex step finds it.
        slope = _log_likelihood(series, rho + 1e-20j, series.fit(rho)[2]).imag / 1e-20
        return slope * (1 - rho**2) / series.counts.sum(axis=-1)

    def height(rho: Array | float) -> Array:
        rho = np.broadcast_to(rho, len(series.counts))
        return _log_likelihood(series, rho, series.fit(rho)[2])

    signed = series.signed
    edges = np.r_[-EDGE, GRID, EDGE] if signed else np.r_[1 - EDGE, GRID[GRID > 0.01], EDGE]
    best = np.argmax([height(rho) for rho in edges[1:-1]], axis=0)
    rho, found = _fixed_point(
        series, score, edges[best + 1], edges[best], edges[best + 2], iterations
    )
    return (rho if signed else rho * (height(rho) > height(0.0))), found


def mean_squared_error(series: Series, rho: Array, nu: Array) -> Array:
    """(members, r, r): of the estimate at `rho`, which the series is about, over its σ².

    It is the mean over ρ's restricted likelihood, which unlike the estimate is not pulled toward 0
    by the fit. `nu` is the residuals' degrees of freedom.
    """

    def at(rho: Array) -> tuple[Array, Array, Array]:
        gram, change, squares = series.fit(rho)
        rss = np.maximum((series.multipliers(rho) * squares).sum(axis=(-2, -1)), 1e-300)
        return gram, change, rss

    gram, _, least = at(rho)
    aliased = np.eye(gram.shape[-1]) * (np.diagonal(gram, 0, 1, 2) == 0)[..., None]
    spread = np.minimum(1 / np.sqrt(nu * (1 - rho**2)), WIDEST)
    total, mass = np.zeros_like(gram), np.full(len(rho), -np.inf)
    for node in NODES:
        near = np.tanh(np.arctanh(rho) + node * spread).clip(-EDGE * series.signed, EDGE)
        gram, change, rss = at(near)
        gram, scale = gram + aliased + RIDGE * np.eye(len(gram.T)), rss / least
        height = series.log_determinant(near) - np.linalg.slogdet(gram)[1] - nu * np.log(scale)
        height = height / 2 + np.log1p(-(near**2))  # ρ's prior is flat, and the nodes are not
        error = np.linalg.inv(gram) * scale[:, None, None]
        error += change[:, None] * change[..., None] * (nu / least)[:, None, None]
        mass = np.logaddexp(mass, height)
        total += np.exp(height - mass)[:, None, None] * (error - total)
    return total


def _log_likelihood(series: Series, rho: Array, squares: Array) -> Array:
    rss = (series.multipliers(rho) * squares).sum(axis=(-2, -1))
    rss = np.where(rss.real > 1e-300, rss, 1e-300)
    return (series.log_determinant(rho) - series.counts.sum(axis=-1) * np.log(rss)) / 2


def _fixed_point(
    series: Series,
    step: Callable[[Series, Array], Array],
    rho: Array,
    low: Array,
    high: Array,
    iterations: int,
) -> tuple[Array, Array]:
    """The ρ at which `step`, a move toward the estimate, is zero. Secants hasten the moves."""
    secants = Secants(rho, np.full_like(rho, np.nan))

    def overshoot(rho: Array, members: Array) -> tuple[Array, Array]:
        some = series if len(members) == len(series.counts) else series.take(members)
        value = -step(some, rho)
        slope = secants.slope(rho, value, members)
        return value, np.where(slope > 0, np.maximum(slope, 1 / LONGEST_MOVE), 1)

    return find_root(overshoot, rho, low, high, tolerance=TOLERANCE, iterations=iterations)
