"""Newton's method with step halving, for every member of a batch at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from shrinkreg.core.arrays import Array, dot, product, times
from shrinkreg.numerics import cholesky

# The objective's coordinates should be scaled so that a step of length 1 is a large one.
# The last step is still taken, so the estimate's error is about the square of this.
TOLERANCE = 1e-6
ITERATIONS = 100
LONGEST = 5.0  # a step goes at most this far, plus the distance already come
PATIENCE = 3  # iterations before asking whether a member has a maximum at all


class Point(NamedTuple):
    cost: Array  # (members,) minus the objective
    score: Array  # (members, r) the objective's gradient
    curvature: Array  # (members, r, r) minus its Hessian
    extra: Array  # (members,) any by-product of the evaluation, which is passed on to the optimum

    def take(self, members: Array) -> Point:
        return Point(*(values[members] for values in self))


class Objective(Protocol):
    @property
    def tolerance(self) -> float: ...

    def at(self, theta: Array) -> Point: ...

    def take(self, members: Array) -> Objective: ...


class Optimum(NamedTuple):
    """Where each member stopped. `root` and `extra` are from just before the last step."""

    theta: Array
    root: Array  # of the curvature
    cost: Array
    extra: Array
    converged: Array
    unbounded: Array


def maximise(
    objective: Objective,
    start: Array,
    unbounded: Callable[[Array, Array, Array], Array] | None = None,
    iterations: int = ITERATIONS,
    gain: float = 0.0,
) -> Optimum:
    """`unbounded(members, theta, step)` may prove that some have no maximum, and so stop them.

    A member also stops once its step promises to raise the objective by less than half of `gain`.
    """
    members, r = start.shape
    active, found = np.arange(members), None
    here, step, least = start, np.zeros((members, r)), np.full(members, np.inf)
    for iteration in range(iterations):
        trial = here + step
        point = objective.at(trial)
        root, newton = cholesky.solve(point.curvature, point.score)
        length = np.sqrt(dot(newton, newton))
        better = point.cost <= least + 1e-11 * (np.abs(least) + 1)
        promise = dot(newton, point.score)
        converged = better & ((length <= objective.tolerance) | (np.abs(promise) < gain))
        if length.max() > LONGEST:
            longest = LONGEST + np.sqrt(dot(trial, trial))
            newton = newton * (longest / np.maximum(length, longest))[:, None]
        if better.all():
            here, step, least = trial, newton, point.cost
        else:
            here = np.where(better[:, None], trial, here)
            least = np.where(better, point.cost, least)
            step = np.where(better[:, None], newton, step / 2)
        hopeless = np.zeros(len(active), bool)
        if unbounded and iteration >= PATIENCE and (length > 1e-3).any():
            hopeless = unbounded(active, here, step) & ~converged
        done = converged | hopeless
        if found is None or done.any() or iteration == iterations - 1:
            cost = least - np.where(converged, promise / 2, 0)
            theta = here + step * converged[:, None]
            now = Optimum(theta, root, cost, point.extra, converged, hopeless)
            found = now if found is None else patched(found, active, now)
        if done.all():
            break
        if done.any():
            left = np.flatnonzero(~done)
            active, here, step, least = active[left], here[left], step[left], least[left]
            objective = objective.take(left)
    assert found is not None
    return found


def patched(optimum: Optimum, members: Array, newer: Optimum) -> Optimum:
    """With some members' results replaced."""
    copy = Optimum(*map(np.array, optimum))
    for whole, part in zip(copy, newer, strict=True):
        whole[members] = part
    return copy


@dataclass(frozen=True)
class Restricted:
    """An objective along some directions only, which should be orthonormal."""

    whole: Objective
    anchor: Array  # (members, r)
    directions: Array  # (members, r, k)

    @property
    def tolerance(self) -> float:
        return self.whole.tolerance

    def position(self, phi: Array) -> Array:
        return self.anchor + times(self.directions, phi)

    def at(self, theta: Array) -> Point:
        return self.restricted(self.whole.at(self.position(theta)))

    def restricted(self, point: Point) -> Point:
        along = self.directions
        curvature = product(product(along.mT, point.curvature), along)
        return point._replace(score=times(along.mT, point.score), curvature=curvature)

    def take(self, members: Array) -> Restricted:
        return Restricted(self.whole.take(members), self.anchor[members], self.directions[members])


def maximise_along(
    objective: Objective, anchor: Array, directions: Array, iterations: int = ITERATIONS
) -> Optimum:
    """From `anchor`, moving only in `directions`. The optimum's `theta` is in the whole space."""
    directions = np.broadcast_to(directions, (len(anchor), *directions.shape[-2:]))
    restricted = Restricted(objective, anchor, directions)
    start = np.zeros((len(anchor), directions.shape[-1]))
    optimum = maximise(restricted, start, iterations=iterations)
    return optimum._replace(theta=restricted.position(optimum.theta))
