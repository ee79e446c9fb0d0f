"""The root of a function of one variable, for every member of a batch at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array

FREE_STEPS = 6  # after these, steps that do not shrink may be going round in a cycle

# From some members' points and their positions in the batch, the values and slopes there.
Function = Callable[[Array, Array], tuple[Array, Array]]


class Root(NamedTuple):
    x: Array
    converged: Array


def find_root(
    function: Function,
    start: Array,
    low: Array | float,
    high: Array | float,
    *,
    tolerance: float = 0.0,
    value_tolerance: float = 0.0,
    iterations: int = 200,
) -> Root:
    """Newton's method, which bisects whenever a step would leave the bracket or makes no progress.

    Args:
        function: negative below the root and positive above it. Its slopes may be rough, or come
            from `Secants`. Where its value is NaN, the search goes halfway back to `low`.
        start: (members,) within the bracket.
        low, high: the bracket. Its ends are never evaluated, and without a root the search ends at
            one of them. `high` may be infinite if the slopes are positive.
        tolerance: a member stops after a step no longer than this,
        value_tolerance: or after Newton's step from a value no further from zero than this.
        iterations: the most evaluations.
    """
    root = Root(np.array(start, float), np.zeros(len(start), bool))
    members, x = np.arange(len(start)), root.x.copy()
    last_length = length = np.full(len(x), np.inf)
    for iteration in range(iterations if len(x) else 0):
        value, slope = function(x, members)
        low, high = np.where(value < 0, x, low), np.where(value > 0, x, high)
        with np.errstate(all="ignore"):
            newton = np.where(value == 0, x, x - value / slope)
        accepted = (low <= newton) & (newton <= high)
        if iteration >= FREE_STEPS:
            accepted &= (np.abs(newton - x) <= last_length / 2) | np.isinf(high)
        failed = np.isnan(value)
        moved = np.where(accepted, newton, (low + np.where(failed, x, high)) / 2)
        last_length, length, x = length, np.abs(moved - x), moved

        done = (accepted & (np.abs(value) <= value_tolerance)) | (~failed & (length <= tolerance))
        root.x[members], root.converged[members] = x, done
        if done.all():
            break
        if done.any():
            state = (members, x, low, high, length, last_length)
            members, x, low, high, length, last_length = (values[~done] for values in state)
    return root


class Secants:
    """Slopes for a function that has no derivative, from each member's previous point."""

    def __init__(self, x: Array, value: Array) -> None:
        self.x, self.value = np.array(x, float), np.array(value, float)

    def slope(self, x: Array, value: Array, members: Array) -> Array:
        """To this point, which becomes the previous one unless its value is NaN."""
        with np.errstate(all="ignore"):
            slope = (value - self.value[members]) / (x - self.x[members])
        known = ~np.isnan(value)
        self.x[members[known]], self.value[members[known]] = x[known], value[known]
        return slope
