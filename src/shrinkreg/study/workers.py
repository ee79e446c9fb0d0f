"""Who computes the batches: this machine's cores, or the user's executor or Dask cluster."""

from __future__ import annotations

import pickle
import signal
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import numpy as np

from shrinkreg.core.threads import cores
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.study import checks
from shrinkreg.study.fingerprint import fingerprint
from shrinkreg.study.jobs import Contest, Job, Outcome

Timed = tuple[list[Outcome], float]  # with the seconds that one batch took

LONG = 1.5  # seconds of work left that repay starting processes
LIGHT = 5_000_000  # bytes in a job that is cheap to send with every parcel


class Workers:
    """The user's executor, which is left as it was found."""

    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self.count = executor, count
        self._packed: tuple[Contest, bytes] | None = None

    def submit(self, contest: Contest, batches: range) -> Future:
        if isinstance(self.executor, ThreadPoolExecutor):
            return self.executor.submit(_timed, contest, batches)
        if self._packed is None or self._packed[0] is not contest:
            self._packed = contest, _pack(contest.job)
        return self.executor.submit(_remotely, self._packed[1], batches)

    def result(self, future: Future) -> Timed:
        try:
            return future.result()
        except Exception as error:
            # Dask gives up on a task only after several workers have died of it.
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
                raise
            raise EstimationError(
                "A worker process died, perhaps for lack of memory. Try fewer workers; with a "
                "checkpoint, a new run keeps the cells that were finished."
            ) from error

    def expect(self, seconds: float) -> None:
        """Told how much longer the study seems to need."""

    def stop(self, running: Iterable[Future]) -> None:
        for future in running:
            future.cancel()


class Cores(Workers):
    """Threads, which start at once, and for a long study processes, which share no interpreter.

    The threads work on until the processes are ready, and to the end if those do not arrive at the
    very same definitions, as when a module was edited after it was imported here.
    """

    def __init__(self, count: int, jobs: Sequence[Job]) -> None:
        self.threads = ThreadPoolExecutor(count, "shrinkreg-study")
        super().__init__(self.threads, count)
        self.jobs = jobs
        self.processes: Any = None
        self.tried = count == 1

    def expect(self, seconds: float) -> None:
        if seconds > LONG and not self.tried:
            self.tried = True
            self._start_processes()

    def _start_processes(self) -> None:
        import loky

        # One job for each design and law of errors holds all of the user's functions.
        kinds = {(id(job.cell.design), id(job.cell.errors)): job for job in self.jobs}
        try:
            packed = _pack(jobs := list(kinds.values()))
        except SpecificationError:
            return
        if len(packed) > LIGHT or (ours := fingerprint(jobs)) is None:
            return

        def switch(theirs: Future) -> None:
            if not theirs.exception() and theirs.result() == ours:
                self.executor = self.processes

        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        try:
            with _deaf_to_interrupts():
                self.processes = loky.ProcessPoolExecutor(self.count, timeout=30, env=one_thread)
                self.processes.submit(_fingerprint_there, packed).add_done_callback(switch)
        except (OSError, NotImplementedError, AssertionError):  # no processes may start from here
            return

    def stop(self, running: Iterable[Future]) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        if self.processes:
            self.processes.shutdown(kill_workers=True)


def workers_of(executor: Any, count: int | None, jobs: Sequence[Job]) -> Workers:
    count = None if count is None else checks.whole("workers", count)
    if executor is None:
        return Cores(min(count or cores(), 4 * cores()), jobs)
    if isinstance(executor, Executor):
        return Workers(executor, count or getattr(executor, "_max_workers", 64))
    if hasattr(executor, "get_executor") and hasattr(executor, "nthreads"):
        size = count or max(sum(executor.nthreads().values()), cores())
        return Workers(executor.get_executor(pure=False), size)
    raise SpecificationError(
        "executor must be a concurrent.futures executor or a Dask client, not "
        f"{checks.brief(executor)}."
    )


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Processes started here inherit that, so Ctrl-C gets one answer and no tracebacks."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # which would lift the block if it started later
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@cache
def _retain_memory() -> None:
    """Freeing one large block, never touched, makes glibc keep freed memory up to twice its size.

    Otherwise each batch's arrays go back to the system and fault in again: a third of the time.
    """
    np.empty(30_000_000, np.uint8)


def _timed(contest: Contest, batches: range) -> Timed:
    _retain_memory()
    start = time.perf_counter()
    return contest.run(batches), (time.perf_counter() - start) / len(batches)


def _pack(work: object) -> bytes:
    import cloudpickle  # unlike pickle, it carries lambdas and a notebook's functions

    try:
        return cloudpickle.dumps(work)
    except Exception as error:  # an object's own __reduce__ may raise anything
        raise SpecificationError(
            f"One of the study's functions cannot be sent to another process ({error}). Make what "
            "it needs inside it, or run without executor=."
        ) from None


@lru_cache(maxsize=2)
def _unpack(job: bytes) -> Contest:
    return Contest(pickle.loads(job))


def _remotely(job: bytes, batches: range) -> Timed:
    return _timed(_unpack(job), batches)


def _fingerprint_there(jobs: bytes) -> str | None:
    return fingerprint(pickle.loads(jobs))
