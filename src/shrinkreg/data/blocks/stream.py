"""A source of blocks as a row source: each block takes the steps that a frame in memory does."""

from __future__ import annotations

import operator
from collections.abc import Callable, Set
from functools import partial
from typing import Any, NamedTuple, TypeVar

from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.data import limits
from shrinkreg.data.blocks.block import BlockSource, BlockTask, RowBlock, located
from shrinkreg.data.cleaning import RowSample, RowTally, clean
from shrinkreg.data.design import encode
from shrinkreg.data.frames import Frame, as_frame
from shrinkreg.data.learning import Learnt, learn
from shrinkreg.data.plan import Plan
from shrinkreg.errors import DataError
from shrinkreg.notice import Notice

T = TypeVar("T")


class _PassResult(NamedTuple):
    results: tuple[Any, ...]  # one, or none while no row has been usable
    tally: RowTally
    notices: tuple[Notice, ...]


class Stream(RowSource):
    """The design's rows and also their origin, since only a pass can say what was dropped."""

    def __init__(self, source: BlockSource, plan: Plan, first: Frame) -> None:
        if "groups" in plan.roles:
            self.in_memory("Grouping the rows")
        self._source: BlockSource | None = source
        self._plan = plan
        self._text = frozenset(name for name in plan.used if first[name].labelled)
        self._dates = frozenset(filter(first.has_dates, plan.used))
        self._columns = [name for name in plan.used if name in first.position]
        self._seen = _PassResult((), RowTally(), first.notices)
        self.learnt = learn(plan, first, partial(self._pass, again=True))
        limits.check_block_width(self.width)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled fit, or a function on its way to a worker, leaves the data behind."""
        return vars(self) | {"_source": None}

    @property
    def width(self) -> int:
        return len(self.learnt.recipe.layout.names)

    @property
    def tally(self) -> RowTally:
        """Asked for before any pass, it makes one."""
        if not self._seen.tally.rows:
            self._pass(len, operator.add, again=True)
        return self._seen.tally

    @property
    def notices(self) -> tuple[Notice, ...]:
        dropped = self.tally  # asked for first, since its pass also gathers the files' notices
        return (*self._seen.notices, *self._plan.notices, *dropped.notices, *self.learnt.notices)

    def sample(self, job: str) -> Any:
        return self.in_memory(job)  # which refuses

    def reduce_parts(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        try:
            return self._pass(partial(_on_rows, function, self._plan, self.learnt), merge)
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
        on_block = partial(_on_block, function, self._plan, self._text, self._dates)
        outcome = self._source.run(
            BlockTask(on_block, partial(_merge, merge), self._columns, again)
        )
        outcome.tally.require_rows()
        if not self._seen.tally.rows:
            self._seen = outcome._replace(results=())
        elif outcome.tally.used != self.tally.used:
            raise DataError("The data changed from one pass over them to the next. Fit again.")
        return outcome.results[0]


def _on_block(
    function: Callable[[RowSample], Any],
    plan: Plan,
    text: Set[str],
    dates: Set[str],
    block: RowBlock,
) -> _PassResult:
    with located(block.where):
        frame = as_frame(block.data)
        plan.attach(frame, block.vectors)
        plan.require_usable(frame, text)
        for name in plan.used:
            if frame.has_dates(name) != (name in dates) and not frame[name].missing().all():
                raise DataError(f"Column '{name}' holds dates in only some blocks. Convert it.")
        sample = clean(frame, plan)
        return _PassResult((function(sample),) if len(sample) else (), sample.tally, frame.notices)


def _on_rows(function: Callable[[Rows], T], plan: Plan, learnt: Learnt, sample: RowSample) -> T:
    return function(encode(sample, plan, learnt))


def _merge(merge: Callable[[Any, Any], Any], a: _PassResult, b: _PassResult) -> _PassResult:
    results = a.results + b.results
    notices = tuple(dict.fromkeys(a.notices + b.notices))
    return _PassResult((merge(*results),) if results[1:] else results, a.tally + b.tally, notices)
