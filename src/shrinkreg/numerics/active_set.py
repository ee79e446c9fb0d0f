"""The least of a smooth convex cost + Σ threshold ‖γ‖ + ½ Σ ridge γ², for each member of a batch.

The norms are of groups of coefficients, most often of single ones. Once it is known which groups
are zero the rest is smooth, so Newton's method runs on an active set (Lawson and Hanson's, with a
direction for each group). That gives exact zeros and full accuracy.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from shrinkreg.core.arrays import EPS, Array, dot, ratio

DAMPING = 1e-13  # of the diagonal, so that a system of dependent columns can be solved too
WIDE_DAMPING = 1e-8  # Woodbury's identity divides by it
STIFFEST = 1e6  # times the curvature: what keeps a group that has just entered to its direction
FEWEST_ENTERING = 4  # coefficients that may join even an empty active set in one step
SCREENED = 100  # with more coefficients, the steps work on those that are likely to matter
HALVINGS = 40


class Slope(NamedTuple):
    cost: Array  # (members,)
    cost_error: Array  # (members,) a bound on its rounding
    descent: Array  # (members, p) minus the gradient
    descent_error: Array  # (members, p)
    weights: Array | None = None  # whatever `Smooth.curvature` needs to know of the point


class Smooth(Protocol):
    def at(self, gamma: Array) -> Slope: ...

    def root(self, slope: Slope, chosen: Array) -> Array:
        """(members, a, k): L with L Lᵀ the Hessian in the `chosen` (members, a) coefficients."""

    def curvature(self, slope: Slope, chosen: Array) -> Array:
        """(members, a, a): that Hessian, or one near it."""

    def take(self, members: Array) -> Smooth: ...

    def only(self, columns: Array) -> Smooth:
        """With every other coefficient held at 0."""

    @property
    def height(self) -> int:
        """The k of `root`."""


class Groups(NamedTuple):
    """The coefficients that share a norm with others."""

    labels: Array  # (p,) equal within a group
    shared: Array  # (g,) their positions
    together: Array  # (g, g) 1 where two of those are in one group

    @staticmethod
    def of(size: int, groups: Sequence[Sequence[int]] = ()) -> Groups:
        labels = np.arange(size)
        for group in groups:
            labels[group] = group[0]
        return Groups.labelled(labels)

    @staticmethod
    def labelled(labels: Array) -> Groups:
        shared = np.flatnonzero(np.bincount(labels)[labels] > 1)
        return Groups(labels, shared, 1.0 * (labels[shared, None] == labels[shared]))

    def sums(self, values: Array) -> Array:
        """(..., p): for each coefficient, the sum over its group."""
        if not self.shared.size:
            return values
        sums = values.copy()
        sums[..., self.shared] = values[..., self.shared] @ self.together
        return sums

    def norms(self, values: Array) -> Array:
        return np.sqrt(self.sums(values**2)) if self.shared.size else np.abs(values)


class Penalty(NamedTuple):
    threshold: Array  # (members, p), equal within a group
    ridge: Array  # (members, p)
    groups: Groups
    signs: Array | None = None  # (p,) the only sign that each may leave zero with; 0 for either

    def pull(self, descent: Array) -> Array:
        """How hard the cost draws each group away from zero, where it may go."""
        pull = self.groups.norms(descent)
        return pull if self.signs is None else pull * (descent * self.signs >= 0)

    def of(self, gamma: Array) -> Array:
        signs = ratio(gamma, self.groups.norms(gamma))
        return dot(self.threshold * signs + self.ridge * gamma / 2, gamma)

    def take(self, members: Array) -> Penalty:
        return self._replace(threshold=self.threshold[members], ridge=self.ridge[members])

    def only(self, columns: Array) -> Penalty:
        groups = Groups.labelled(self.groups.labels[columns])
        signs = None if self.signs is None else self.signs[columns]
        return Penalty(self.threshold[:, columns], self.ridge[:, columns], groups, signs)


@np.errstate(all="ignore")  # a step that overflows is halved
def minimise(smooth: Smooth, penalty: Penalty, start: Array, tolerance: float = 0.0) -> Array:
    """(members, p); NaN for a member that does not converge.

    The optimality conditions hold to rounding, or to a `tolerance` times the penalty's slope.
    """
    if start.shape[1] <= SCREENED:
        return _descend(smooth, penalty, start, tolerance)
    gamma, working = start + 0 * penalty.threshold, np.zeros(start.shape[1], bool)  # NaN stays so
    while True:
        slope, active = smooth.at(gamma), (gamma != 0) | (penalty.threshold == 0)
        excess = penalty.pull(slope.descent) - penalty.threshold * (1 + tolerance)
        wanted = (excess > penalty.groups.norms(slope.descent_error)) & ~active & ~working
        if working.any() and not wanted.any():
            return gamma
        needed = active | _strongest(wanted, excess, 2 * FEWEST_ENTERING + active.sum(axis=1))
        working |= penalty.groups.sums(1.0 * needed.any(axis=0)) > 0
        if not (columns := np.flatnonzero(working)).size:
            return gamma
        gamma = gamma.copy()
        fewer = smooth.only(columns), penalty.only(columns)
        gamma[:, columns] = _descend(*fewer, gamma[:, columns], tolerance)


def _descend(smooth: Smooth, penalty: Penalty, gamma: Array, tolerance: float) -> Array:
    found, members = np.full(gamma.shape, np.nan), np.arange(len(gamma))
    groups, slope = penalty.groups, smooth.at(gamma)
    least = slope.cost + penalty.of(gamma)
    done, may_grow = ~np.isfinite(least), np.ones((len(gamma), 1), bool)
    signs = ratio(gamma, groups.norms(gamma))  # a group that has just entered has one, and is 0
    for _ in range(200 + 20 * gamma.shape[1]):
        threshold, ridged = penalty.threshold, penalty.ridge * gamma
        descent, active = slope.descent - ridged, (groups.norms(signs) > 0) | (threshold == 0)
        pull, gap = penalty.pull(descent), descent - threshold * signs
        allowed = groups.norms(slope.descent_error + tolerance * np.abs(ridged))
        allowed += tolerance * np.where(threshold > 0, threshold, threshold.max(axis=1)[:, None])
        wanted = ~active & (pull - threshold > allowed)
        optimal = ~done & ~(wanted | (active & (np.abs(gap) > allowed))).any(axis=1)
        found[members[optimal]] = gamma[optimal]
        if tolerance and (done | optimal).all():
            break

        if (wanted := wanted & may_grow).any():
            most = FEWEST_ENTERING + active.sum(axis=1) // 2
            entering = groups.sums(1.0 * _strongest(wanted, pull - threshold, most)) > 0
            signs, active = np.where(entering, descent / pull, signs), active | entering
            gap = descent - threshold * signs
        active &= ~done[:, None]
        step = newton(smooth, slope, penalty, gamma, signs, active, gap[..., None])[..., 0]
        gamma, turned, slope, least = _advance(smooth, penalty, gamma, signs, step, least)
        may_grow = ~((groups.norms(signs) > 0) & (groups.norms(turned) == 0)).any(axis=1)[:, None]
        signs = turned
        if not tolerance:  # that step refined the last digits
            found[members[optimal]] = gamma[optimal]
        done |= optimal | ~np.isfinite(least)
        if done.all():
            break
        if 2 * done.sum() >= len(done):
            left = np.flatnonzero(~done)
            smooth, penalty = smooth.take(left), penalty.take(left)
            slope = Slope(*(each if each is None else each[left] for each in slope))  # type: ignore[arg-type]
            members, gamma, signs, least, may_grow, done = (
                each[left] for each in (members, gamma, signs, least, may_grow, done)
            )
    return found


def _strongest(wanted: Array, excess: Array, most: Array) -> Array:
    """The `most` (members,) of those `wanted` that have the greatest `excess`, and their equals."""
    excess = np.where(wanted, excess, -np.inf)
    place = np.maximum(excess.shape[1] - most, 0)
    return wanted & (excess >= np.sort(excess)[np.arange(len(place)), place, None])


def newton(
    smooth: Smooth,
    slope: Slope,
    penalty: Penalty,
    gamma: Array,
    signs: Array,
    active: Array,
    right: Array,
) -> Array:
    """The whole Hessian's inverse in the `active` coefficients, times `right` (members, p, k)."""
    width = int(active.sum(axis=1).max())
    chosen = np.argsort(~active, kind="stable")[:, :width]  # padded with some that are not active
    at, diagonal = (np.arange(len(active))[:, None], chosen), np.arange(width)
    kept, ridge = active[at], penalty.ridge[at]
    right = np.where(kept[..., None], right[at], 0)
    if width > 2 * smooth.height and not penalty.groups.shared.size:
        root = smooth.root(slope, chosen) * kept[..., None]  # Woodbury's identity
        ridge = np.maximum(ridge, WIDE_DAMPING * dot(root, root))
        ridge = np.where(ridge > 0, ridge, 1)[..., None]
        weighted = root / ridge
        inner = root.mT @ weighted + np.eye(smooth.height)
        solution = right / ridge - weighted @ np.linalg.solve(inner, weighted.mT @ right)
    else:
        hessian = np.where(kept[:, None] & kept[..., None], smooth.curvature(slope, chosen), 0)
        own = hessian[:, diagonal, diagonal]
        if penalty.groups.shared.size:
            hessian += _bending(
                penalty, gamma, signs, at, kept * own.max(axis=1, initial=0)[:, None]
            )
        # A stiff group's rounding must not swallow the damping.
        damping = np.maximum(DAMPING * own, 64 * EPS * hessian[:, diagonal, diagonal])
        hessian[:, diagonal, diagonal] += np.where(own > 0, ridge + damping, 1)
        solution = np.linalg.solve(hessian, right)
    whole = np.zeros((*active.shape, right.shape[-1]))
    whole[at] = solution
    return whole


def _bending(
    penalty: Penalty, gamma: Array, signs: Array, at: tuple[Array, Array], curvature: Array
) -> Array:
    """The Hessian of the groups' norms, which resist a turn by threshold over length."""
    labels, unit = penalty.groups.labels[at[1]], signs[at]
    stiffness = np.fmin((penalty.threshold / penalty.groups.norms(gamma))[at], STIFFEST * curvature)
    stiffness *= penalty.threshold[at] > 0
    across = np.eye(unit.shape[1]) - unit[:, None] * unit[..., None]
    return (labels[:, None] == labels[..., None]) * across * stiffness[..., None]


def _advance(
    smooth: Smooth, penalty: Penalty, gamma: Array, signs: Array, step: Array, least: Array
) -> tuple[Array, Array, Slope, Array]:
    """Along `step`, with each group stopping at zero: the new γ, signs, slope and objective.

    Zeroing all that cross often descends. Stopping at the first zero, or short of it, always does.
    """
    groups, plain = penalty.groups, penalty.threshold == 0
    radius, outward = groups.norms(gamma), groups.sums(signs * step)
    room = np.where((outward < 0) & ~plain, radius / -outward, np.inf)
    turn = ratio(step - outward * signs, radius)
    length = np.ones((len(gamma), 1))
    for _ in range(HALVINGS):
        turned = (signs + length * turn) * (room > length)
        if groups.shared.size:
            turned = ratio(turned, groups.norms(turned))
        moved = np.where(plain, gamma + length * step, (radius + length * outward) * turned + 0.0)
        slope = smooth.at(moved)
        objective = slope.cost + penalty.of(moved)
        worse = ~(objective <= least + slope.cost_error) & np.isfinite(least)
        if not worse.any():
            break
        first = room.min(axis=1, keepdims=True)
        length = np.where(worse[:, None], np.where(first < length, first, length / 2), length)
    return moved, turned * ~plain, slope, np.where(worse, np.nan, objective)
