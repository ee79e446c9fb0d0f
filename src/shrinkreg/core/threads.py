"""One pool of worker threads, with BLAS held to a single thread while they run."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def cores() -> int:
    """The processors that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _BlasLimit:
    """BLAS's thread count is global, so the first user lowers it and the last restores it."""

    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self.controller = ThreadpoolController()  # costs milliseconds, hence the one instance
        self.users = 0
        self.limiter: Any = None

    def change(self, users: int) -> None:
        if self.users == 0:
            self.limiter = self.controller.limit(limits=1, user_api="blas")
        self.users += users
        if self.users == 0:
            self.limiter.restore_original_limits()
        # Once a thread has set a limit, threadpoolctl silently ignores all other threads until
        # that one leaves a `with` block. This one changes nothing.
        with self.controller.limit(limits=None):
            pass


_blas_limit = cache(_BlasLimit)
_lock = threading.Lock()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    with _lock:
        _blas_limit().change(+1)
    try:
        yield
    finally:
        with _lock:
            _blas_limit().change(-1)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a fork inherits the pool but not its threads."""
    return ThreadPoolExecutor(cores(), "shrinkreg", lambda: setattr(_thread, "in_pool", True))


def map_reduce(
    function: Callable[[Item], Result],
    merge: Callable[[Result, Result], Result],
    items: Sequence[Item],
) -> Result:
    """Apply `function` in threads and merge in order, so that the cores never affect the result."""
    if len(items) == 1 or getattr(_thread, "in_pool", False):
        return reduce(merge, map(function, items))
    with single_threaded_blas():
        # An exception or Ctrl-C here closes the iterator, which cancels the work not yet begun.
        return reduce(merge, _pool(os.getpid()).map(function, items))
