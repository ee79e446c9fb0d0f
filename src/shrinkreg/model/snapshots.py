"""A result reads its rows long after the fit, by when the user may have changed them in place."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkreg.core.arrays import EPS, Array
from shrinkreg.core.rows import Matrix, Rows
from shrinkreg.data import Design
from shrinkreg.data.columns import is_a
from shrinkreg.errors import DataError

COPIED = 300_000  # values: a copy of more would cost a fit its lead in time and memory
SAMPLED = 30_000  # values, from which the columns' sizes are judged
CHANGED = (
    "The data were changed in place after the fit, and were too large for it to keep a copy. "
    "Fit again, or pass a copy of the data."
)


def snapshot(data: Any) -> Any:
    """A small table, copied: marginal effects go back to its variables."""
    if is_a(data, "pandas", "DataFrame", "Series"):
        return data.copy(deep=data.size <= COPIED)
    if isinstance(data, Mapping) and sum(getattr(c, "size", 0) for c in data.values()) <= COPIED:
        return {name: snapshot(column) for name, column in data.items()}
    return data.copy(order="K") if isinstance(data, np.ndarray) and data.size <= COPIED else data


@contextmanager
def guarded(design: Design) -> Iterator[Design]:
    """With its own copy of small rows, whatever they came from, or a watch on large predictors.
    The watch starts when the block ends, since the user can change nothing before then."""
    design = _with_own_rows(design)
    yield design
    if isinstance(design.rows, Rows) and isinstance(design.rows.x, Watched):
        design.rows.x.started = True


def _with_own_rows(design: Design) -> Design:
    rows = design.rows
    if not isinstance(rows, Rows):
        return design
    frame = design.origin.sample("A copy").frame
    if frame.table is not None:  # nobody else has the columns that were read from a file
        return design
    table = () if frame.matrix is None else frame.matrix
    built = isinstance(rows.x, np.ndarray) and not np.may_share_memory(rows.x, table)
    if len(rows) * (1 + rows.width) > COPIED and not built:
        # One allocation for them all takes a twentieth of the time of several.
        sums, *copies = np.array([np.broadcast_to(np.nan, len(rows)), *rows.arrays])
        watched = Watched(rows.x, _mix(rows.x), sums)
        own = rows.map_arrays(lambda old: copies.pop(0).astype(old.dtype, copy=False), watched)
        return replace(design, rows=own)
    if isinstance(frame.source, list) or frame.length * len(frame.names) > COPIED:
        for name in design.recipe.variables:  # of a table that `snapshot` has not copied
            frame[name] = frame[name]._replace(values=np.copy(frame[name].values[:]))
    return replace(design, rows=rows.map_arrays(np.copy, rows.x if built else np.copy(rows.x[:])))


@dataclass
class Watched:
    """Predictors that refuse to give a row that is not as it was when it was first read.

    Each row is known by one irregular mix of its cells. That is taken while the fit has the row in
    the cache, so it needs no pass of its own.
    """

    x: Matrix
    mix: Array  # (p,) about one over each column's size
    sums: Array  # (n,) x @ mix, and NaN until the row is read
    started: bool = False  # until then rows are noted, but not checked

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.shape

    def __getitem__(self, rows: slice) -> Array:
        block, then = self.x[rows], self.sums[rows]
        if self.started or (rows.step is None and np.isnan(then).any()):
            self._compare(block, then, note=rows.step is None)
        return block

    @np.errstate(all="ignore")
    def _compare(self, block: Array, then: Array, note: bool) -> None:
        now, unread = block @ self.mix, np.isnan(then)
        if not unread.all():
            moved = np.flatnonzero((now != then) & np.isfinite(then))
            # A sum is rounded in another way when its row has another place in the block.
            rounding = 64 * EPS * (np.abs(block[moved]) @ np.abs(self.mix))
            if not (np.abs(now[moved] - then[moved]) < rounding).all():
                raise DataError(CHANGED)
        if note:  # not a sample of the rows, which would leave no block wholly unread
            np.copyto(then, now, where=unread)


@np.errstate(all="ignore")
def _mix(x: Matrix) -> Array:
    n, p = x.shape
    sample = np.asarray(x[:: math.ceil(n / min(256, max(SAMPLED // (1 + p), 2)))], dtype=float)
    sizes, turns = np.abs(sample).max(axis=0), np.arange(p)
    return (1 - 2 * (turns % 2)) * (1.5 + np.sin(turns)) / np.where(sizes > 1e-300, sizes, 1)
