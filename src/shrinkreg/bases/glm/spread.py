"""The columns' sizes under the case weights, without the cost of factorising them."""

from functools import partial

import numpy as np

from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.factor import NotFiniteError, Spread
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.rowwise import add_each

NEAR_ZERO = 30  # standard deviations; a column this near needs no centring before it is squared


def measure(rows: RowSource, origin: Array, rough: Spread) -> tuple[Spread, Array]:
    """Each member's spread, and its count of rows. `rough` is the spread of a sample."""
    centre = origin if (rough.raw > NEAR_ZERO * rough.centred).any() else None

    total, sums, squares, count = rows.reduce(partial(_moments, centre=centre), add_each)
    if not np.isfinite(squares).all():
        raise NotFiniteError
    total = np.asarray(total)
    mean = ratio(sums, total[..., None])
    centred = squares - sums * mean
    centred *= centred > 1e-11 * squares  # a resample can leave a column constant
    mean = mean if centre is None else mean + centre
    return Spread(np.sqrt(centred), np.sqrt(centred + total[..., None] * mean**2), total), count


@np.errstate(invalid="ignore", over="ignore")
def _moments(block: Rows, centre: Array | None) -> tuple:
    x, mass = block.matrix if centre is None else block.x[:] - centre, block.mass
    if mass is None and x.shape[1] > 30:
        mass, squares = np.ones(len(x)), np.einsum("ij,ij->j", x, x)
    else:
        mass = np.ones(len(x)) if mass is None else mass
        squares = mass @ (x * x)
    return mass.sum(axis=-1), mass @ x, squares, block.count
