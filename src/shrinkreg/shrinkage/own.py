"""A user's rule or shrinker is shown one sample's problem at a time, as `sr.fit` would show it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Axes, Canonical
from shrinkreg.core.spectrum import Vectors
from shrinkreg.errors import SpecificationError
from shrinkreg.numerics.members import Take, for_each_member, is_ours
from shrinkreg.shrinkage.shrinker import Shrinker, Values
from shrinkreg.shrinkage.shrunk import Filtered, Shrunk, Solved

# The arrays of a problem, with the axes that each has after those of the batch.
OWN_AXES = {
    **dict.fromkeys(("rss", "n", "p", "nu", "status", "inflation", "standard_length"), 0),
    **dict.fromkeys(("lam", "alpha", "anchor", "rounding"), 1),
    **dict.fromkeys(("free_root", "noise"), 2),
}


def apply_rule(function: Callable[..., Any], problem: Canonical, named: Values) -> Array:
    """(..., 1) or (..., m), as the `named` arguments are.

    An eigenvector's sign is arbitrary, so each is turned to make α ≥ 0.
    """
    signs, alpha = np.where(problem.alpha < 0, -1.0, 1.0), np.abs(problem.untied.alpha)
    noise = None if problem.noise is None else problem.noise * signs[..., None]
    turned, m = replace(problem, alpha=alpha, noise=noise), alpha.shape[-1]

    def call(take: Take) -> Any:
        own = {n: take(v, 1) if v.shape[-1] > 1 else take(v[..., 0], 0) for n, v in named.items()}
        return function(_member(turned, take, signs=take(signs, 1)), **own)

    batch = np.broadcast_shapes(_batch(problem), *(value.shape[:-1] for value in named.values()))
    found = for_each_member(call, batch, "A rule")
    if (shape := found.shape[len(batch) :]) not in ((), (1,), (m,)):
        raise SpecificationError(
            f"A rule must give one number, or one for each of {m} directions, not shape {shape}."
        )
    return found.reshape(*batch, -1)


def apply_shrinker(shrinker: Shrinker, problem: Canonical, values: Values) -> Shrunk:
    """`shrinker.solve`, for each member and each candidate among the values."""
    if is_ours(shrinker.solve):
        return shrinker.solve(problem, values)
    batch = np.broadcast_shapes(_batch(problem), *(value.shape for value in values.values()))
    what, (width, m) = f"The shrinker '{shrinker.name}'", problem.vectors.shape[-2:]

    def gathered(part: str, *shape: int) -> Array:
        def call(take: Take) -> Any:
            own = {name: take(value, 0) for name, value in values.items()}
            if not isinstance(shrunk := shrinker.solve(_member(problem, take), own), Shrunk):
                raise SpecificationError(f"{what} must return an sr.Solved from solve.")
            return getattr(shrunk, part)

        found = for_each_member(call, batch, what)
        if (given := found.shape[len(batch) :]) != shape:
            raise SpecificationError(f"{what} must give shape {shape} here, and gave {given}.")
        return found

    if shrinker.has_factors:
        return Filtered(problem, gathered("factors", m))
    return Solved(problem, gathered("scaled", width), lambda: gathered("jacobian", width, m))


def _batch(problem: Canonical) -> tuple[int, ...]:
    return np.broadcast_shapes(problem.alpha.shape[:-1], np.shape(problem.rss))


@dataclass(frozen=True)
class _TurnedAxes(Axes):
    """The members may share their eigenvectors but not their signs, so those are applied late."""

    signs: Array

    @cached_property
    def vectors(self) -> Array:
        return self.factored.multiplied() * self.signs

    def change(self, steps: Array) -> Array:
        return times(self.directions, steps)


def _member(problem: Canonical, take: Take, signs: Array | None = None) -> Canonical:
    def part(array: Array | None, own_axes: int) -> Any:
        return None if array is None else take(array, own_axes)

    whole = problem.axes
    vectors = Vectors(*(part(matrix, 2) for matrix in whole.factored))
    scale, follow = take(whole.scale, 1), take(whole.follow, 2)
    parts = vectors, whole.free, whole.shrunk, scale, follow, whole.origin
    axes = Axes(*parts) if signs is None else _TurnedAxes(*parts, signs)
    arrays = {name: part(getattr(problem, name), own) for name, own in OWN_AXES.items()}
    member = replace(problem, axes=axes, **arrays)
    vars(member)["sigma2"] = take(problem.sigma2, 0)
    return member
