"""Held-out rows that no fit could predict, since they have a control's level to themselves."""

from collections.abc import Sequence

import numpy as np

from shrinkreg.core.arrays import Array, with_ones
from shrinkreg.core.rows import Rows

ROUNDING = 1e-7  # the cross-products of indicators are whole numbers, so 0 is easy to tell


def indicators_among(rows: Rows, free: Sequence[int]) -> Array | None:
    """(n, 1 + k): ones, and those of the `free` coefficients' columns that hold only 0 and 1."""
    if not free or len(rows.x.shape) > 2:
        return None
    columns = rows.matrix[:, [j - 1 for j in free if 0 < j <= rows.width]]
    columns = columns[:, ((columns == 0) | (columns == 1)).all(axis=0)]
    return with_ones(columns) if columns.size else None


def unseen(rows: Rows, indicators: Array, train: Array, test: Array) -> Array:
    """(..., n): whether a row's indicators lie outside the span of those that its fold trains on.
    The masks are (folds, ..., n)."""
    used = np.ones(len(rows), bool) if rows.copies is None else rows.copies > 0
    found = np.zeros(np.broadcast_shapes(used.shape, test.shape[1:]), bool)
    for member in np.ndindex(found.shape[:-1]):
        here = used[member[: used.ndim - 1]]
        whole, own = indicators[here].T @ indicators[here], member[: test.ndim - 2]
        for trained, tested in zip(train, test, strict=True):
            others, held = indicators[here & ~trained[own]], here & tested[own]
            sizes, directions = np.linalg.eigh(whole - others.T @ others)
            outside = indicators[held] @ directions[:, sizes < ROUNDING]
            found[member][held] = (outside**2).sum(axis=1) > ROUNDING
    return found
