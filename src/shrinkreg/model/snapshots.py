"""A result reads its rows long after the fit, by when the user may have changed them in place."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.data import Design
from shrinkreg.data.columns import is_a
from shrinkreg.inference.imprint import ChangedError

COPIED = 300_000  # values: a copy of more would cost a fit its lead in time and memory
WATCHED = 256  # rows
WATCHED_VALUES = 30_000  # fewer rows are watched if they would hold more than this


def snapshot(data: Any) -> Any:
    """A small table, copied: marginal effects go back to its variables."""
    if is_a(data, "pandas", "DataFrame", "Series"):
        return data.copy(deep=data.size <= COPIED)
    if isinstance(data, Mapping) and sum(getattr(c, "size", 0) for c in data.values()) <= COPIED:
        return {name: snapshot(column) for name, column in data.items()}
    return data.copy(order="K") if isinstance(data, np.ndarray) and data.size <= COPIED else data


def guarded(design: Design) -> Design:
    """With its own copy of small rows, whatever they came from, or a watch on large ones."""
    rows = design.rows
    if not isinstance(rows, Rows):
        return design
    if len(rows) * (1 + rows.width) <= COPIED:
        return replace(design, rows=_copied(rows[:]))
    step = math.ceil(len(rows) / min(WATCHED, max(WATCHED_VALUES // (1 + rows.width), 2)))
    return replace(design, rows=replace(rows, x=Watched(rows, step, _copied(rows[::step]))))


def can_change(rows: RowSource) -> bool:
    """Whether these are the user's own large arrays, files or collections."""
    return not isinstance(rows, Rows) or isinstance(rows.x, Watched)


@dataclass(frozen=True)
class Watched:
    """Predictors that refuse to be read once a sampled row, in any column, is not as it was."""

    rows: Rows
    step: int
    sample: Rows

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows.x.shape

    def __getitem__(self, which: slice) -> Array:
        block, (start, stop, stride) = self.rows[which], which.indices(len(self.rows))
        if stride == 1:
            first, last = math.ceil(start / self.step), math.ceil(stop / self.step)
            for now, then in zip(_arrays(block), _arrays(self.sample), strict=True):
                _require_same(now[first * self.step - start :: self.step], then[first:last])
        return block.x[:]


def _require_same(now: Array, then: Array) -> None:
    if now.tobytes() == then.tobytes():
        return
    # A transformed column is computed anew at each reading, and need not round alike.
    if not np.allclose(now, then, rtol=1e-14, atol=0, equal_nan=True):
        raise ChangedError


def _arrays(rows: Rows) -> list[Array]:
    return [rows.x[:], *rows.arrays]


def _copied(rows: Rows) -> Rows:
    return rows.map_arrays(np.copy, np.copy(rows.x[:]))
