"""Blocks of rows, a pass over them, and the spool that lets a pass be repeated."""

from __future__ import annotations

import contextvars
import pickle
import sys
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np

from shrinkreg.core.threads import single_threaded_blas
from shrinkreg.data.columns import is_a
from shrinkreg.errors import DataError, LimitError, ShrinkregError, listing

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
    number: int  # of the pass, from 1
    again: bool  # another pass is sure to follow

    def combine(self, *results: T) -> T:
        return reduce(self.merge, results)


# A source of blocks is a function that makes a pass over them, and returns the merged result.
BlockSource = Callable[[BlockTask[Any]], Any]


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


class InOrder(ABC):
    """A source that computes on each block while the next is read.

    The reading stays in the caller's thread, which a database cursor, for one, insists on.
    """

    def __init__(self, first: RowBlock, rest: Iterator[RowBlock]) -> None:
        self._unread = chain(iter([first]), rest)  # unlike a list, this lets go of `first`
        self._lock = threading.Lock()

    @abstractmethod
    def read(self, task: BlockTask[Any]) -> Iterable[RowBlock]:
        """The blocks for one pass."""

    def __call__(self, task: BlockTask[T]) -> T:
        def step(block: RowBlock, *before: T) -> T:
            return task.combine(*before, task.apply(block))

        context = contextvars.copy_context()
        running: list[Future[T]] = []
        with (
            self._lock,
            single_threaded_blas(),
            ThreadPoolExecutor(1, "shrinkreg") as worker,
            progress_bar(task.number) as advance,
        ):
            for block in self.read(task):
                done = [future.result() for future in running]
                running = [worker.submit(context.run, step, block, *done)]
                advance(block.progress)
            return running[0].result()


@contextmanager
def progress_bar(number: int) -> Iterator[Callable[[float | None], None]]:
    """Gives a function to call with the share that is done, or with None if that is unknown."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading" if number == 1 else f"Reading, pass {number}", total=None)
        yield lambda share: bar.update(task, completed=share, total=None if share is None else 1)


class Spool:
    """Blocks in a private temporary file, which has no name and goes when the spool does."""

    def __init__(self) -> None:
        with _refusing_without_room():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = [0]

    def append(self, block: RowBlock) -> None:
        with _refusing_without_room(), open(self._file.fileno(), "r+b", closefd=False) as file:
            file.seek(self._ends[-1])
            pickle.dump(block, file, protocol=5)
            end = file.tell()
        self._ends.append(end)

    def __iter__(self) -> Iterator[RowBlock]:
        for start in self._ends[:-1]:
            with open(self._file.fileno(), "rb", closefd=False) as file:
                file.seek(start)
                block = pickle.load(file)
            yield block


@contextmanager
def _refusing_without_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LimitError(
            f"The rows are kept in a temporary file so that they can be read again, and writing "
            f"it failed: {error.strerror}. Set TMPDIR to a folder with more room."
        ) from None
