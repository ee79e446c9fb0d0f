"""A source of blocks as a row source: each block takes the steps that a frame in memory does."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.data import limits
from shrinkreg.data.blocks.passes import BlockSource, BlockTask, RowBlock, located
from shrinkreg.data.cleaning import RowSample, RowTally
from shrinkreg.data.frames import Frame, as_frame
from shrinkreg.data.learning import learn
from shrinkreg.data.plan import Plan
from shrinkreg.errors import DataError

T = TypeVar("T")
# What some blocks gave: one result, or none if no row was usable, and the tally of their rows.
Tallied = tuple[list[T], RowTally]


class Stream(RowSource):
    """The design's rows and also their origin, since only a pass can say what was dropped."""

    def __init__(self, source: BlockSource, plan: Plan, first: Frame) -> None:
        if "groups" in plan.roles:
            self.in_memory("Grouping the rows")
        self._source: BlockSource | None = source
        self._text = frozenset(name for name in plan.used if first[name].labelled)
        self._dates = frozenset(filter(first.has_dates, plan.used))
        self._columns = [name for name in plan.used if name in first.position]
        self._tally, self._passes = RowTally(), 0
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
    def tally(self) -> RowTally:
        """Asked for before any pass, it makes one."""
        if not self._tally.rows:
            self._pass(len, operator.add, again=True)
        return self._tally

    def sample(self, job: str) -> Any:
        return self.in_memory(job)  # which refuses

    def reduce_parts(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        try:
            return self._pass(partial(self._on_rows, function), merge)
        except NotFiniteError as error:
            # Its callers would read the data again to check them, which has been done, and
            # which would give them only what is left of an iterator.
            raise DataError(str(error)) from None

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
            raise DataError("The data changed from one pass over them to the next. Fit again.")
        return results[0]

    def _on_block(self, function: Callable[[RowSample], T], block: RowBlock) -> Tallied[T]:
        with located(block.where):
            frame = as_frame(block.data)
            self.plan.attach(frame, block.vectors)
            self.plan.require_usable(frame, self._text)
            for name in self.plan.used:
                changed = frame.has_dates(name) != (name in self._dates)
                if changed and not frame[name].missing().all():
                    raise DataError(f"Column '{name}' holds dates in only some blocks. Convert it.")
            sample = self.plan.clean(frame)
            return [function(sample)] if len(sample) else [], sample.tally

    def _on_rows(self, function: Callable[[Rows], T], sample: RowSample) -> T:
        return function(self.plan.encode(sample))


def _merge(merge: Callable[[T, T], T], a: Tallied[T], b: Tallied[T]) -> Tallied[T]:
    results = a[0] + b[0]
    return [merge(*results)] if len(results) == 2 else results, a[1] + b[1]
