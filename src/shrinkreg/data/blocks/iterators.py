"""An iterator of frames, which can be read only once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from shrinkreg.data.blocks.passes import (
    BlockTask,
    InOrder,
    RowBlock,
    Spool,
    located,
    require_same_columns,
    stacked,
)
from shrinkreg.data.columns import is_a, natural_order
from shrinkreg.data.frames import column_names
from shrinkreg.errors import DataError

GATHERED_VALUES = 1_000_000  # small frames are joined up to this: each block has a fixed cost


def open_frames(frames: Iterable[Any]) -> tuple[RowBlock, InOrder | None]:
    """The first block, and the source of them all unless that is the only one."""
    blocks = gathered(frames)
    first = next(blocks)
    if first.progress == 1:
        return replace(first, where=""), None
    return first, _Frames(first, blocks)


class _Frames(InOrder):
    """Each block is spooled as it is first read."""

    def __init__(self, first: RowBlock, rest: Iterator[RowBlock]) -> None:
        super().__init__(first, rest)
        self._spool, self._intact = Spool(), True

    def read(self, task: BlockTask[Any]) -> Iterator[RowBlock]:
        columns = set(task.columns)
        if not self._intact:  # a generator that has raised would seem merely to have ended
            raise DataError("Reading the iterator was cut short. Fit again with a new one.")
        yield from self._spool
        while True:
            self._intact = False
            block = next(self._unread, None)
            if block is not None:
                used = [name in columns for name in column_names(block.data)]
                block = block if all(used) else replace(block, data=block.data.loc[:, used])
                self._spool.append(block)
            self._intact = True
            if block is None:
                return
            yield block


def gathered(frames: Iterable[Any]) -> Iterator[RowBlock]:
    """At least one block, of pandas frames."""

    def block(progress: float | None) -> RowBlock:
        start = number - len(held) + 1
        where = f"frames {start} to {number}" if start < number else f"frame {number}"
        return RowBlock(stacked(held), where, progress=progress)

    held: list[Any] = []
    columns, values = None, 0
    for number, given in enumerate(frames, 1):
        with located(f"frame {number}"):
            held.append(_own_copy(given))
        del given
        columns = held[0].columns if columns is None else columns
        if not columns.equals(held[-1].columns):
            require_same_columns(columns, held[-1].columns, f"frame {number}")
        values += held[-1].size
        if values >= GATHERED_VALUES:
            yield block(None)
            held, values = [], 0
    if columns is None:
        raise DataError("The iterator gave no frames. If it has been used already, make a new one.")
    if held:
        yield block(1.0)


def _own_copy(frame: Any) -> Any:
    """As pandas, and copied: the iterator may refill its buffer while we compute."""
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        return frame.copy()
    if is_a(frame, "polars", "DataFrame") or is_a(frame, "pyarrow", "Table", "RecordBatch"):
        copy = frame.to_pandas()
        for name, kind in copy.dtypes.items():  # such levels are listed as they were met
            if kind == "category" and not kind.ordered:
                levels = sorted(kind.categories, key=lambda level: natural_order(str(level)))
                copy[name] = copy[name].cat.reorder_categories(levels)
        return copy
    if not isinstance(frame, Mapping):
        raise DataError(f"An iterator must give frames, but this gave a {type(frame).__name__}.")
    try:
        return pd.DataFrame(dict(frame))
    except ValueError:
        raise DataError("A dict must hold columns of equal length.") from None
