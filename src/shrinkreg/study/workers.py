"""Who computes the batches: threads here, or the user's executor or Dask cluster."""

from __future__ import annotations

import pickle
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache

from shrinkreg.core.threads import cores, single_threaded_blas
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.study import checks
from shrinkreg.study.jobs import Contest, Outcome

Timed = tuple[list[Outcome], float]  # with the seconds that one batch took


class Workers:
    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self.count = executor, count
        self._packed: tuple[Contest, bytes] | None = None

    def submit(self, contest: Contest, batches: range) -> Future:
        if isinstance(self.executor, ThreadPoolExecutor):
            return self.executor.submit(_timed, contest, batches)
        if self._packed is None or self._packed[0] is not contest:
            self._packed = contest, _pack(contest)
        return self.executor.submit(_remotely, self._packed[1], batches)

    def result(self, future: Future) -> Timed:
        try:
            return future.result()
        except BrokenExecutor as error:
            raise EstimationError(
                f"The executor lost a worker and cannot go on ({error}). With checkpoint=, a new "
                "run keeps the cells that were finished."
            ) from error


@contextmanager
def workers_of(executor: object, count: int | None) -> Iterator[Workers]:
    count = None if count is None else checks.whole("workers", count)
    if executor is None:
        threads = ThreadPoolExecutor(min(count or cores(), 1024), "shrinkreg-study")
        try:
            with single_threaded_blas():
                yield Workers(threads, count or cores())
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    elif isinstance(executor, Executor):
        yield Workers(executor, count or getattr(executor, "_max_workers", 64))
    elif hasattr(executor, "get_executor") and hasattr(executor, "nthreads"):
        size = count or max(sum(executor.nthreads().values()), cores())
        yield Workers(executor.get_executor(pure=False), size)
    else:
        raise SpecificationError(
            "executor must be a concurrent.futures executor or a Dask client, not "
            f"{checks.brief(executor)}."
        )


def _timed(contest: Contest, batches: range) -> Timed:
    start = time.perf_counter()
    return contest.run(batches), (time.perf_counter() - start) / len(batches)


def _pack(contest: Contest) -> bytes:
    import cloudpickle  # unlike pickle, it carries lambdas and a notebook's functions

    try:
        return cloudpickle.dumps(contest.job)
    except (pickle.PicklingError, TypeError) as error:
        raise SpecificationError(
            f"One of the study's functions cannot be sent to another process ({error}). Make what "
            "it needs inside it, or run without executor=."
        ) from None


@lru_cache(maxsize=2)
def _unpack(job: bytes) -> Contest:
    return Contest(pickle.loads(job))


def _remotely(job: bytes, batches: range) -> Timed:
    return _timed(_unpack(job), batches)
