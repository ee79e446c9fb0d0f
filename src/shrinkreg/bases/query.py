"""What is asked of a base whose predictions need more than the linear predictor."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows

STEP = 2.0**-17  # of a central difference; a power of 2 is added without rounding

# From the linear predictors (n,) and the auxiliary coefficients (1, K), to a value for each row.
Quantity = Callable[[Array, Array], Array]
# From combinations (n, p) of the slopes, and the size (n,) of a further error in each, to their
# lower and upper limits (2, n), less their estimates.
Reach = Callable[[Array, Array], Array]


def slopes_of(quantity: Quantity, eta: Array, auxiliary: Array) -> Array:
    """(1 + K, ..., n): in the linear predictor, and in each auxiliary coefficient."""

    def at(step: Array) -> Array:
        return quantity(eta + step[0], auxiliary + step[1:])

    steps = STEP * np.eye(1 + auxiliary.shape[-1])
    return np.array([at(step) - at(-step) for step in steps]) / (2 * STEP)


class Labelled(NamedTuple):
    """A column of ordered labels, as codes with -1 where it is missing."""

    codes: Array
    labels: Sequence[str]


class Query(NamedTuple):
    """New rows, and what a fit or a saved fit knows. An incomplete row has NaN for its `eta`.

    `limits` gives the lower and upper confidence limits of any quantity, by the delta method. So
    ask for it on a scale that has no bounds, and transform the limits.
    """

    rows: Rows  # whose `y` means nothing
    eta: Array  # (n,)
    auxiliary: Array  # (1, K)
    record: Mapping[str, Array]  # see `BaseFit.record`
    scale: str
    interval: str | None
    level: float
    limits: Callable[[Quantity], tuple[Array, Array]]
    reach: Reach
    times: Array | None  # at which survival is wanted
