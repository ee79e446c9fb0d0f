"""The scales against which a robust fit measures its residuals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.regression import Residuals
from shrinkreg.bases.robust.median import middle
from shrinkreg.core.arrays import Array, dot

QUARTILE = 0.6745  # the median of a standard normal's size, to the customary four digits
BREAKDOWN_C = 1.54764  # the bisquare whose mean loss, under normal errors, is half of its greatest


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
        limit = np.maximum(BREAKDOWN_C * scale, 1e-140)
        sizes, copies = residuals.sizes()
        counted = np.ones(sizes.shape[-1]) if copies is None else copies
        rest = (count + np.minimum(rank, count - 1))[members] / 2
        for _ in range(100):
            # Newton's method on 1 / limit², in which the sum of the losses is concave.
            t = np.minimum(sizes, limit[:, None])
            t /= limit[:, None]
            t *= t
            left = 1 - t
            weight = left * left
            weight *= counted
            change = (dot(weight, left) - rest) / (3 * dot(weight, t) + 1e-300 + 1e-12 * rest)
            limit = np.maximum(limit / np.sqrt(np.maximum(1 + change, 1 / 16)), 1e-140)
            if ((np.abs(change) < tolerance) | ((limit == 1e-140) & (change > 0))).all():
                break
        return Scale(limit * (limit > 1e-140) / BREAKDOWN_C)

    return rule
