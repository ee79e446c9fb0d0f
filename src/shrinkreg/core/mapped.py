"""Rows that are computed from other rows as they are read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from shrinkreg.core.rows import Rows, RowSource

T = TypeVar("T")


def mapped(source: RowSource, change: Callable[[Rows], Rows], width: int) -> RowSource:
    """`change` applied to each part, giving `width` predictors. Rows in memory stay so."""
    return change(source) if isinstance(source, Rows) else _Mapped(source, change, width)


@dataclass(frozen=True)
class _Mapped(RowSource):
    source: RowSource
    change: Callable[[Rows], Rows]
    columns: int

    @property
    def width(self) -> int:
        return self.columns

    def reduce_parts(self, function: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        change = self.change
        return self.source.reduce_parts(lambda part: function(change(part)), merge)

    def in_memory(self, job: str) -> Rows:
        return self.change(self.source.in_memory(job))
