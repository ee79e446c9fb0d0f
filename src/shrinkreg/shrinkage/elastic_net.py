"""The elastic net: the least RSS + k (l1 Σ|γ| + (1 - l1) Σγ²), for scaled coefficients γ.

Up to a constant, RSS is |z - R γ|² with R = √λ Vᵀ and z = √λ α, so the rows are not needed. Once
the signs of γ are known, the problem is a linear system. An active-set method finds them (Lawson
and Hanson's, with a sign for each coefficient), which gives exact zeros and full accuracy.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot, ratio, side_by_side, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.sizes import BLOCK_VALUES
from shrinkreg.errors import SpecificationError
from shrinkreg.numerics.search import Axis
from shrinkreg.shrinkage.shrinker import Shrinker, Values
from shrinkreg.shrinkage.shrunk import Solved

DAMPING = 1e-13  # of the diagonal, so that a system of dependent columns can be solved too
FEWEST_ENTERING = 4  # coefficients that may join even an empty active set in one step
LARGEST_K = 1e100  # stands in for an infinite one


class ElasticNet(Shrinker):
    """The lasso at l1 = 1, and ridge at l1 = 0."""

    name = "elastic_net"
    title = "elastic net"
    source = "Zou and Hastie 2005"
    formula = "least RSS + k (l1 Σ|γ| + (1 - l1) Σγ²)"
    defaults = {"k": "auto", "l1": 0.5}  # noqa: RUF012
    domains = {"l1": (0.0, 1.0)}  # noqa: RUF012

    pools_restrictions = True  # their misfit is part of RSS

    def solve(self, problem: Canonical, values: Values) -> Solved:
        if problem.n_exact:
            raise SpecificationError(
                "'elastic_net' cannot keep to exact restrictions. Give each a standard deviation, "
                'as in "x1 + x2 = 1 +/- 0.01", or use "ridge" or the default estimator.'
            )
        k, l1 = np.minimum(values["k"], LARGEST_K), values["l1"]
        if (k < 0).any() or (l1 < 0).any() or (l1 > 1).any():
            raise SpecificationError("'elastic_net' needs a k of at least 0, and l1 from 0 to 1.")
        valid = (k > 0) | problem.complete  # without a penalty, the minimum may not be unique
        threshold, ridge = np.where(valid, k * l1 / 2, np.nan), k * (1 - l1)
        scaled = _each_chunk(_Problems.minimise, problem, threshold, ridge)

        def differentiate() -> Array:
            return _each_chunk(_Problems.jacobian, problem, threshold, ridge, scaled)

        return Solved(problem, scaled, differentiate)

    def needs_unique_base(self, values: Values) -> Array:
        return values["k"] == 0

    def axis(self, problem: Canonical, name: str, leading: int) -> Axis:
        """k is on the eigenvalues' scale for the squares, and on Xᵀy's for the absolute values."""
        correlations = np.abs(times(problem.vectors, problem.lam * problem.alpha))
        scales = side_by_side(problem.lam, correlations.max(axis=-1, keepdims=True))
        return Axis(self.domain(name), scales, leading, smooth=False)


class _Iterate(NamedTuple):
    gamma: Array  # (members, shrunk)
    signs: Array  # 0 outside the active set. A coefficient that has just entered is still 0
    may_grow: Array  # (members, 1) whether gamma is the minimum within the active set

    def take(self, members: Array) -> _Iterate:
        return _Iterate(*(values[members] for values in self))


class _Problems(NamedTuple):
    """Each member minimises ½|z - R γ|² + threshold Σ|γ| + ½ ridge Σγ²."""

    columns: Array  # (members, shrunk, m) Rᵀ
    lam: Array  # (members, m)
    z: Array  # (members, m)
    threshold: Array  # (members, 1)
    ridge: Array  # (members, 1)

    def take(self, members: Array) -> _Problems:
        return _Problems(*(values[members] for values in self))

    def minimise(self) -> Array:
        """(members, shrunk); NaN for a member that is not valid or does not converge."""
        found = np.full(self.columns.shape[:2], np.nan)
        members = np.flatnonzero(np.isfinite(self.threshold[:, 0] + self.z.sum(axis=1)))
        left = self.take(members)
        gamma = left.start()
        iterate = _Iterate(gamma, np.sign(gamma), ~np.any(gamma, axis=1, keepdims=True))
        for _ in range(100 + 20 * gamma.shape[1]):
            if not len(members):
                break
            iterate, done = left.improve(iterate)
            if done.any():
                found[members[done]] = iterate.gamma[done]
                members, left, iterate = members[~done], left.take(~done), iterate.take(~done)
        return found

    def improve(self, iterate: _Iterate) -> tuple[_Iterate, Array]:
        """One step, and the members that were optimal before it. Theirs refines the last digits."""
        gamma, signs, may_grow = iterate
        descent, rounding = self.steepest_descent(gamma)
        excess = np.abs(descent) - self.threshold
        wanted = (signs == 0) & (excess > rounding)
        unbalanced = (signs != 0) & (np.abs(descent - self.threshold * signs) > rounding)
        optimal = ~(wanted | unbalanced).any(axis=1)

        entering = _strongest(wanted & may_grow, excess, np.count_nonzero(signs, axis=1))
        signs = np.where(entering, np.sign(descent), signs)
        step = self.newton(signs != 0, descent - self.threshold * signs)
        gamma, dropped = self.advance(gamma, signs, step)
        return _Iterate(gamma, signs * ~dropped, ~np.any(dropped, axis=1, keepdims=True)), optimal

    def start(self) -> Array:
        """Ridge's estimate if that beats zero, since a small threshold seldom changes its signs."""
        gamma = times(self.columns, ratio(self.z, self.lam + self.ridge))
        better = self.objective(gamma) < dot(self.z, self.z) / 2
        if gamma.shape[1] > self.z.shape[1]:  # on wide data, most would have to leave one by one
            better &= self.threshold[:, 0] == 0
        return np.where(better[:, None], gamma, 0)

    def objective(self, gamma: Array) -> Array:
        residual = self.z - times(self.columns.mT, gamma)
        penalty = self.threshold * np.abs(gamma) + self.ridge * gamma**2 / 2
        return dot(residual, residual) / 2 + penalty.sum(axis=1)

    def steepest_descent(self, gamma: Array) -> tuple[Array, Array]:
        """Minus the gradient of the smooth terms, and a bound on its rounding error."""
        residual = self.z - times(self.columns.mT, gamma)
        lengths = np.sqrt(dot(self.columns, self.columns))
        size = np.sqrt(dot(self.z, self.z)) + dot(lengths, np.abs(gamma))
        rounding = 32 * EPS * lengths * size[:, None]
        return times(self.columns, residual) - self.ridge * gamma, rounding

    def newton(self, active: Array, descent: Array) -> Array:
        """Solve (RᵀR + ridge I) step = descent in the `active` coefficients."""
        chosen, columns = self._active_columns(active)
        (width, m), right = columns.shape[1:], (descent * active)[chosen][..., None]
        diagonal = np.where(active[chosen], self.ridge + DAMPING * dot(columns, columns), 1)
        diagonal = diagonal[..., None]
        if width <= m:
            solution = np.linalg.solve(columns @ columns.mT + diagonal * np.eye(width), right)
        else:  # Woodbury's identity needs a system only as large as the rank
            weighted = columns / diagonal
            inner = np.linalg.solve(columns.mT @ weighted + np.eye(m), weighted.mT @ right)
            solution = right / diagonal - weighted @ inner
        step = np.zeros(descent.shape)
        step[chosen] = solution[..., 0]
        return step

    def advance(self, gamma: Array, signs: Array, step: Array) -> tuple[Array, Array]:
        """Move along `step` without a change of sign. Gives γ, and the coefficients that hit 0."""
        whole = gamma + step
        crosses = signs * whole < 0
        room = np.where(crosses, ratio(gamma, -step), 1)
        length = room.min(axis=1, keepdims=True)
        first = crosses & (room <= length)
        stopped = np.where(first, 0, gamma + length * step)
        # Stopping at the first zero always descends. Zeroing all that cross often does better.
        clipped = np.where(crosses, 0, whole)
        better = (self.objective(clipped) < self.objective(stopped))[:, None]
        return np.where(better, clipped, stopped), np.where(better, crosses, first)

    def jacobian(self, gamma: Array) -> Array:
        """(members, shrunk, m). The signs stay as they are, so it is ridge's on the active set."""
        active = np.abs(gamma) > 0
        chosen, columns = self._active_columns(active)
        u, s, vt = np.linalg.svd(columns, full_matrices=False)
        s = s * (s > EPS * gamma.shape[1] * s[:, :1])
        by_z = np.zeros(self.columns.shape)
        by_z[chosen] = (u * ratio(s, s**2 + self.ridge)[:, None, :]) @ vt
        by_alpha = by_z * active[..., None] * np.sqrt(self.lam)[:, None, :]
        return np.where(np.isnan(gamma)[..., None], np.nan, by_alpha)

    def _active_columns(self, active: Array) -> tuple[tuple[Array, Array], Array]:
        """Their index and their values. Members with fewer are padded with columns of zeros."""
        width = active.sum(axis=1).max()
        chosen = np.arange(len(active))[:, None], np.argsort(~active, kind="stable")[:, :width]
        return chosen, self.columns[chosen] * active[chosen][..., None]


def _strongest(wanted: Array, excess: Array, active: Array) -> Array:
    """Those `wanted` with the greatest `excess`, as many as let the active set grow by a half."""
    rank = np.argsort(np.where(wanted, -excess, np.inf), kind="stable").argsort()
    return wanted & (rank < FEWEST_ENTERING + active[:, None] // 2)


def _each_chunk(
    work: Callable[..., Array], problem: Canonical, threshold: Array, ridge: Array, *extra: Array
) -> Array:
    """Apply `work` to every candidate of every member, as flat batches of bounded size."""
    singular = np.sqrt(problem.lam)
    columns, z = problem.vectors * singular[..., None, :], singular * problem.alpha
    shape = np.broadcast_shapes(z.shape[:-1], threshold.shape)
    count, (shrunk, m) = int(np.prod(shape)), columns.shape[-2:]

    def part(values: Array, own_axes: int, index: tuple[Array, ...]) -> Array:
        return np.broadcast_to(values, (1, *shape, *values.shape[-own_axes:]))[index]

    results, size = [], max(1, BLOCK_VALUES // (shrunk * m))
    for first in range(0, count, size):
        index = np.unravel_index(np.arange(first, min(first + size, count)), (1, *shape))
        vectors = (problem.lam, z, threshold[..., None], ridge[..., None])
        chunk = _Problems(part(columns, 2, index), *(part(v, 1, index) for v in vectors))
        results.append(work(chunk, *(part(values, 1, index) for values in extra)))
    return np.concatenate(results).reshape(*shape, *results[0].shape[1:])
