"""What rounding can do to each column, against which rank is judged.

No single tolerance can stand in for it: a timestamp and a pair of nearly equal gauges need
different ones.
"""

import numpy as np

from shrinkreg.core.arrays import EPS, Array, ratio, side_by_side, times
from shrinkreg.core.coordinates import ROUNDING
from shrinkreg.core.factor import Spread


def column_errors(spread: Spread, count: Array, centred: bool) -> Array:
    """(..., 1 + p): the error of a column's stored values, which follows its size before
    centring, plus that of the factorisation."""
    growth = EPS * (spread.raw.shape[-1] + np.sqrt(count))[..., None]
    errors = ROUNDING * spread.raw + growth * (spread.centred if centred else spread.raw)
    return side_by_side(ROUNDING * np.sqrt(spread.total)[..., None] * (not centred), errors)


def free_inverse(triangle: Array, error: Array) -> tuple[Array, Array | np.bool]:
    """The inverse of the free columns' factor, and whether they are dependent up to rounding."""
    if triangle.shape[-1] <= 1:
        singular = np.abs(triangle) <= error[..., None]
        return ratio(1, triangle), singular.any(axis=(-2, -1))
    zero = triangle.diagonal(axis1=-2, axis2=-1) == 0
    inverse = np.linalg.inv(triangle + zero[..., None] * np.eye(triangle.shape[-1]))
    return inverse, (zero | (times(np.abs(inverse).mT, error) >= 1)).any(axis=-1)
