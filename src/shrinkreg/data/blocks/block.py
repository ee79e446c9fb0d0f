"""A block of rows as its source gave it, and what every source of blocks can do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from shrinkreg.data.columns import is_a
from shrinkreg.errors import DataError, ShrinkregError, listing

T = TypeVar("T")


@dataclass(frozen=True)
class RowBlock:
    data: Any  # anything that `as_frame` takes
    where: str = ""  # for messages, where the rows' labels do not say
    vectors: Mapping[str, Any] = field(default_factory=dict)  # y, weights, ... given beside it
    progress: float | None = None  # the share of the source read so far


@dataclass(frozen=True)
class BlockTask(Generic[T]):
    """One pass: a result from each block, merged in order."""

    apply: Callable[[RowBlock], T]
    merge: Callable[[T, T], T]
    columns: Sequence[str]  # all that it needs
    again: bool  # another pass is sure to follow

    def combine(self, *results: T) -> T:
        return reduce(self.merge, results)


class BlockSource(Protocol):
    def run(self, task: BlockTask[T]) -> T: ...


@contextmanager
def located(where: str) -> Iterator[None]:
    """Add the place to any refusal."""
    try:
        yield
    except ShrinkregError as error:
        if where not in str(error):
            error.args = (f"In {where}: {error}",)
        raise


def require_same_columns(first: Iterable[Any], other: Iterable[Any], where: str) -> None:
    if odd := set(first).symmetric_difference(other):
        raise DataError(
            f"The columns of {where} differ from the first one's in "
            f"{listing(sorted(map(str, odd)))}. All parts of the data must have the same columns."
        )


def stacked(parts: list[Any]) -> Any:
    """Arrays, or pandas frames or series, one below another."""
    if len(parts) == 1:
        return parts[0]
    if not is_a(parts[0], "pandas", "DataFrame", "Series"):
        return np.concatenate(parts)
    import pandas as pd

    return pd.concat([part for part in parts if len(part)] or parts[:1])
