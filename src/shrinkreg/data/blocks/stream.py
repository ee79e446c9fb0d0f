"""A source of blocks as a row source: each block takes the steps that a frame in memory does."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.data import limits
from shrinkreg.data.blocks.passes import BlockSource, BlockTask, InOrder, RowBlock, located
from shrinkreg.data.cleaning import RowSample, RowTally
from shrinkreg.data.frames import Frame, as_frame
from shrinkreg.data.learning import learn
from shrinkreg.data.plan import Plan
from shrinkreg.data.record import Record
from shrinkreg.errors import DataError

T = TypeVar("T")
# What some blocks gave: one result, or none if no row was usable, and the tally of their rows.
Tallied = tuple[list[T], RowTally]

CHANGED = (
    "The data changed from one pass over them to the next. Fit again, and call .persist() first on "
    "a Dask collection whose values can vary."
)


class Stream(RowSource):
    """The design's rows and also their origin, since only a pass can say what was dropped."""

    def __init__(self, source: BlockSource, plan: Plan, first: Frame) -> None:
        if "groups" in plan.roles:
            self.in_memory("Grouping the rows")
        self._source: BlockSource | None = source
        self._text = frozenset(name for name in plan.used if first[name].labelled)
        self._record = Record.of(first, plan.encoded)
        self._columns = [name for name in plan.used if name in first.position]
        self._tally, self._passes = RowTally(), 0
        self._checksum: Array | None = None
        self.plan = plan  # enough for the passes that complete it
        self.plan = learn(plan, first, partial(self._pass, again=True))
        limits.check_block_width(self.width)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled fit, or a function on its way to a worker, leaves the data behind."""
        return vars(self) | {"_source": None}

    @property
    def width(self) -> int:
        return len(self.plan.recipe.layout.names)

    @property
    def has_trials(self) -> bool:
        return self.plan.has_trials

    @property
    def has_counts(self) -> bool:
        return "counts" in self.plan.roles

    @property
    def tally(self) -> RowTally:
        """Asked for before any pass, it makes one."""
        if not self._tally.rows:
            self._pass(len, operator.add, again=True)
        return self._tally

    def sample(self, job: str) -> Any:
        return self.in_memory(job)  # which refuses

    def reduce_parts(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        try:
            if isinstance(self._source, InOrder):  # which keeps its rows, or watches its files
                return self._pass(partial(self._on_rows, function), merge)
            on_rows = partial(self._on_rows, partial(_with_checksum, function))
            result, checksum = self._pass(on_rows, partial(_merge_checked, merge))
        except NotFiniteError as error:
            # Its callers would read the data again to check them, which has been done, and
            # which would give them only what is left of an iterator.
            raise DataError(str(error)) from None
        if self._checksum is None:
            self._checksum = checksum
        if (checksum != self._checksum).any():
            raise DataError(CHANGED)
        return result

    def _pass(
        self, function: Callable[[RowSample], T], merge: Callable[[T, T], T], again: bool = False
    ) -> T:
        if self._source is None:
            raise DataError(
                "A pickled fit does not carry data that were read in blocks. Fit again."
            )
        self._passes += 1
        on_block, on_pair = partial(self._on_block, function), partial(_merge, merge)
        task = BlockTask(on_block, on_pair, self._columns, self._passes, again)
        results, tally = self._source(task)
        tally.require_rows()
        if not self._tally.rows:
            self._tally = tally
        elif tally.used != self._tally.used:
            raise DataError(CHANGED)
        return results[0]

    def _on_block(self, function: Callable[[RowSample], T], block: RowBlock) -> Tallied[T]:
        with located(block.where):
            frame = as_frame(block.data)
            self.plan.attach(frame, block.vectors)
            for name in self._record.formats:
                self._record.apply_codebook(frame, name)
            self.plan.require_usable(frame, self._text)
            for name in self.plan.encoded:
                self._record.require_alike(frame, name, "the first block")
            sample = self.plan.clean(frame)
            return [function(sample)] if len(sample) else [], sample.tally

    def _on_rows(self, function: Callable[[Rows], T], sample: RowSample) -> T:
        return function(self.plan.encode(sample))


def _with_checksum(function: Callable[[Rows], T], rows: Rows) -> tuple[T, Array]:
    return function(rows), rows.reduce(_checksum, operator.add)


def _checksum(rows: Rows) -> Array:
    """For each column, a sum of its bits that wraps around. An edit to any one cell changes it, and
    the order of the rows does not."""
    x, others = (
        np.asarray(values, dtype=float).byteswap().view(np.uint64)  # so that signs do not cancel
        for values in (rows.x[:], rows.arrays)
    )
    keys = others[0] << 1 | 1  # odd, so that multiplying loses nothing
    return np.r_[np.einsum("i,ij->j", keys, x), others @ keys]


def _merge_checked(
    merge: Callable[[T, T], T], a: tuple[T, Array], b: tuple[T, Array]
) -> tuple[T, Array]:
    return merge(a[0], b[0]), a[1] + b[1]


def _merge(merge: Callable[[T, T], T], a: Tallied[T], b: Tallied[T]) -> Tallied[T]:
    results = a[0] + b[0]
    return [merge(*results)] if len(results) == 2 else results, a[1] + b[1]
