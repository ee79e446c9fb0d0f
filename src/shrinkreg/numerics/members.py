"""Running a function that was written for one sample on every member of a batch.

Such a function may sum over everything, index or branch, so it must never see the batch axes. It is
first offered `Stacked` arrays, which hide those axes and do its arithmetic for all members at once.
If it asks for anything that they cannot do, it is called once for each member.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError
from shrinkreg.numerics.stacked import NotStackable, Stacked

# Gives one member's copy of an array, told how many axes that array has after any of the batch.
Take = Callable[[Any, int], Any]

FEWEST_STACKED = 4  # members; fewer are as quick one by one


def is_ours(function: object) -> bool:
    """Whether it is the package's own, and so was written for batches."""
    return str(getattr(function, "__module__", "")).startswith("shrinkreg.")


@np.errstate(all="ignore")
def for_each_member(call: Callable[[Take], Any], batch: tuple[int, ...], what: str) -> Array:
    """(*batch, ...): what `call` gives for each member. `what` names its function in a refusal."""

    def alone(index: tuple[int, ...]) -> Array:
        result = call(partial(_member, index))
        try:
            return np.asarray(result).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise SpecificationError(f"{what} must give numbers, not {result!r:.60}.") from None

    if math.prod(batch) >= FEWEST_STACKED:
        first = alone((0,) * len(batch))
        with suppress(Exception, NotStackable):  # a real error will come again, member by member
            stacked = Stacked.of(call(partial(_stacked, len(batch))), len(batch))
            together = np.broadcast_to(stacked.padded(first.ndim), (*batch, *first.shape))
            # A function that asks for its arguments' types may have taken another branch.
            if np.allclose(together[(0,) * len(batch)], first, rtol=1e-9, atol=0, equal_nan=True):
                return together.astype(float)
    results = [alone(index) for index in np.ndindex(batch)]
    shape = max((result.shape for result in results), key=math.prod)
    each = [r if r.shape == shape else np.broadcast_to(r, shape) for r in results]
    return np.reshape(each, (*batch, *shape))


def _member(index: tuple[int, ...], array: Any, own_axes: int) -> Any:
    array = np.asarray(array)
    lead = array.shape[: array.ndim - own_axes]
    at = tuple(i % size for i, size in zip(index[len(index) - len(lead) :], lead, strict=True))
    return array[at].copy()  # which the function is free to write to


def _stacked(lead: int, array: Any, own_axes: int) -> Any:
    array = np.asarray(array)
    if math.prod(array.shape[: array.ndim - own_axes]) == 1:  # the members share it
        return _member((0,) * lead, array, own_axes)
    return Stacked(array[(None,) * (lead + own_axes - array.ndim)], lead)
