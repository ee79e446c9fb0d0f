"""Whether rows that come in blocks are in order of time, found during the first pass over them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shrinkreg.data.blocks.passes import BlockSource, BlockTask, RowBlock
from shrinkreg.data.chronology import Chronology, ticks_in
from shrinkreg.data.clock import Clock
from shrinkreg.data.frames import as_frame

LONGEST_HOLIDAY = 3  # working days


class Span(NamedTuple):
    """The ticks of consecutive blocks: their two ends, and the extremes of their steps."""

    first: float
    last: float
    shortest: float
    longest: float

    def then(self, later: Span) -> Span:
        steps = later.first - self.last, self.shortest, self.longest, later.shortest, later.longest
        return Span(self.first, later.last, min(steps), max(steps))


class OrderWatch:
    """A source of blocks that follows the column which was in order in the `first` block."""

    def __init__(self, source: BlockSource, first: Chronology) -> None:
        self._source: BlockSource | None = source
        self.chronology = first

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_source": None}

    def __call__(self, task: BlockTask[Any]) -> Any:
        assert self._source is not None
        first, times = self.chronology, self.chronology.times
        if times is None or task.number > 1:
            return self._source(task)
        result, span = self._source(
            replace(
                task,
                apply=partial(_apply, task.apply, times.columns, times.clock),
                merge=partial(_merge, task.merge),
                columns=[*task.columns, *times.columns.values()],
            )
        )
        allowed = (1.5 + LONGEST_HOLIDAY * times.clock.calendar.isdigit()) * times.clock.step
        if times.last is not None:
            last = float(span.last) if span.longest < 1.5 * times.clock.step else None
            self.chronology = first = replace(first, times=times._replace(last=last))
        if span.shortest < 0:
            problem = f"{times.title} goes back in time after the first block. {times.remedy}"
            self.chronology = Chronology(disorder=problem)
        elif span.longest > allowed and first.doubt is None:
            self.chronology = replace(first, doubt=f"{times.title} skips periods. {times.remedy}")
        return result


def _apply(
    function: Callable[[RowBlock], Any], columns: Mapping[str, str], clock: Clock, block: RowBlock
) -> tuple[Any, Span | None]:
    span, ticks = None, ticks_in(as_frame(block.data), columns, clock)
    if ticks is not None and len(ticks := ticks[np.isfinite(ticks)]):
        steps = np.diff(ticks)
        span = Span(ticks[0], ticks[-1], steps.min(initial=0), steps.max(initial=0))
    return function(block), span


def _merge(merge: Callable[[Any, Any], Any], a: tuple, b: tuple) -> tuple[Any, Span | None]:
    return merge(a[0], b[0]), a[1].then(b[1]) if a[1] and b[1] else a[1] or b[1]
