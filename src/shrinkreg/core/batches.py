"""The members of a batch of rows."""

from typing import Any, TypeVar, cast

import numpy as np

from shrinkreg.core.rows import Rows, RowSource

Source = TypeVar("Source", bound=RowSource)


def batch_shape(rows: RowSource) -> tuple[int, ...]:
    """(members,), or () for a single data set."""
    if not isinstance(rows, Rows):
        return ()
    per_row = (rows.y, rows.weights, rows.offset, rows.copies)
    return max((a.shape[:-1] for a in per_row if a is not None), default=())


def members_of(rows: Source, members: Any) -> Source:
    """Some members of a batch, or one. What they all share stays as it is."""
    if not isinstance(rows, Rows):
        return rows
    y, *rest = (
        a if a is None or a.ndim == 1 else a[members if len(a) > 1 else 0]
        for a in (rows.y, rows.weights, rows.offset, rows.copies)
    )
    return cast(Source, Rows(rows.x, np.asarray(y), *rest))
