"""The scales against which a robust fit measures its residuals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.regression import Residuals
from shrinkreg.bases.robust.median import middle
from shrinkreg.core.arrays import Array, dot

QUARTILE = 0.6745  # the median of a standard normal's size, to the customary four digits
BREAKDOWN_C = 1.54764  # the bisquare whose mean loss, under normal errors, is half of its greatest
LEAST_LIMIT = 1e-140  # stands for a scale of zero, and can still be squared and divided by


class Scale(NamedTuple):
    value: Array
    middle: tuple[Array, Array] | None = None  # the absolute residuals that it follows, if any

    def take(self, members: Array) -> "Scale":
        middle = self.middle and (self.middle[0][members], self.middle[1][members])
        return Scale(self.value[members], middle)


# From the residuals, the members' positions in the batch and their last scales, if they have any.
ScaleRule = Callable[[Residuals, Array, Array | None], Scale]


def median_scale(count: Array) -> ScaleRule:
    def rule(residuals: Residuals, members: Array, last: Array | None) -> Scale:
        low, high = middle(residuals, count[members], None if last is None else last * QUARTILE)
        return Scale((low + high) / (2 * QUARTILE), (low, high))

    return rule


def fixed_scale(scale: Array) -> ScaleRule:
    return lambda residuals, members, last: Scale(scale[members])


def s_scale(count: Array, rank: Array, tolerance: float = 1e-7) -> ScaleRule:
    """The scale at which the bisquare losses, each at most 1, sum to half of ν."""

    def rule(residuals: Residuals, members: Array, last: Array | None) -> Scale:
        scale = median_scale(count)(residuals, members, None).value if last is None else last
        limit = np.maximum(BREAKDOWN_C * scale, LEAST_LIMIT)
        sizes, copies = residuals.sizes()
        copies = np.ones(sizes.shape[-1]) if copies is None else copies
        wanted = (count + np.minimum(rank, count - 1))[members] / 2  # the sum of 1 - loss
        for _ in range(100):
            growth = _newton_growth(sizes, copies, limit, wanted)
            limit = np.maximum(limit / np.sqrt(np.maximum(1 + growth, 1 / 16)), LEAST_LIMIT)
            vanished = (limit == LEAST_LIMIT) & (growth > 0)
            if ((np.abs(growth) < tolerance) | vanished).all():
                break
        return Scale(np.where(limit > LEAST_LIMIT, limit / BREAKDOWN_C, 0))

    return rule


def _newton_growth(sizes: Array, copies: Array, limit: Array, wanted: Array) -> Array:
    """Newton's step in 1 / limit², as a share of it. The sum of the losses is concave in that, so
    the steps need no bracket."""
    share = np.minimum(sizes, limit[:, None])
    share /= limit[:, None]
    share *= share
    rest = 1 - share  # its cube is 1 - loss
    weight = rest * rest
    weight *= copies
    slope = 3 * dot(weight, share) + 1e-300 + 1e-12 * wanted
    return (dot(weight, rest) - wanted) / slope
