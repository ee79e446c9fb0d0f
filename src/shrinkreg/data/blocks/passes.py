"""A pass over blocks that arrive one after another, and the spool that lets it be repeated."""

from __future__ import annotations

import contextvars
import pickle
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from shrinkreg.core.threads import single_threaded_blas
from shrinkreg.data.blocks.block import BlockTask, RowBlock
from shrinkreg.errors import LimitError

T = TypeVar("T")


class InOrder:
    """A source that computes on each block while the next is read.

    The reading stays in the caller's thread, which a database cursor, for one, insists on.
    """

    def __init__(self, read: Callable[[BlockTask[Any]], Iterable[RowBlock]]) -> None:
        self._read, self._passes, self._lock = read, 0, threading.Lock()

    def run(self, task: BlockTask[T]) -> T:
        def step(block: RowBlock, *before: T) -> T:
            return task.combine(*before, task.apply(block))

        context = contextvars.copy_context()
        running: list[Future[T]] = []
        with self._lock, single_threaded_blas(), ThreadPoolExecutor(1, "shrinkreg") as worker:
            self._passes += 1
            with progress_bar(self._passes) as advance:
                for block in self._read(task):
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
