"""Who computes the batches: this machine's cores, or the user's executor or Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol, runtime_checkable

import cloudpickle

from shrinkreg import checks
from shrinkreg.core.threads import cores
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.study import pickling
from shrinkreg.study.jobs import BatchRunner, Job, Parcel

MOST_BYTES_TO_SEND = 5_000_000  # a job goes with every parcel, so one with a large X stays here


@runtime_checkable
class DaskClient(Protocol):
    """A `distributed.Client`."""

    def get_executor(self, **options: Any) -> Executor: ...

    def nthreads(self) -> Mapping[str, int]: ...


class Workers:
    """The user's executor, which is left as it was found."""

    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self.count = executor, count
        self._pickle = lru_cache(maxsize=1)(self.pickled)  # a job's parcels are sent in a row

    def submit(self, runner: BatchRunner, batches: range) -> Future[Parcel]:
        if isinstance(self.executor, ThreadPoolExecutor):
            return self.executor.submit(runner.run, batches)
        return self.executor.submit(_compute_remotely, self._pickle(runner.job), batches)

    @staticmethod
    def pickled(job: Job) -> bytes:
        try:
            return cloudpickle.dumps(job)  # unlike pickle, it carries lambdas
        except Exception as error:  # an object's own __reduce__ may raise anything
            raise SpecificationError(
                f"One of the study's functions cannot be sent to another process ({error}). Make "
                "what it needs inside it, or run without executor=."
            ) from None

    def result(self, future: Future[Parcel]) -> Parcel:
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

    def stop(self, running: Iterable[Future[Parcel]]) -> None:
        for future in running:
            future.cancel()


class Threads(Workers):
    """They start at once, but take turns wherever NumPy is not at work."""

    def __init__(self, count: int) -> None:
        super().__init__(ThreadPoolExecutor(count, "shrinkreg-study"), count)

    def stop(self, running: Iterable[Future[Parcel]]) -> None:
        self.executor.shutdown(wait=False, cancel_futures=True)


class Processes(Workers):
    """loky's, which do not run the user's script again, so that it needs no main guard."""

    def __init__(self, count: int) -> None:
        import loky

        self.lifeline = multiprocessing.Pipe(duplex=False)
        self.pool = loky.ProcessPoolExecutor(
            count,
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            initializer=_follow_parent,
            initargs=self.lifeline[:1],
        )
        super().__init__(self.pool, count)

    @staticmethod
    def pickled(job: Job) -> bytes:
        return pickling.self_contained(job)

    def stop(self, running: Iterable[Future[Parcel]]) -> None:
        self.pool.shutdown(kill_workers=True)


def _follow_parent(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends: that closes the pipe."""

    def watch() -> None:
        wait([lifeline])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def on_executor(executor: Executor | DaskClient, count: int | None) -> Workers:
    if isinstance(executor, Executor):
        return Workers(executor, count or getattr(executor, "_max_workers", 64))
    if isinstance(executor, DaskClient):
        count = count or max(sum(executor.nthreads().values()), cores())
        return Workers(executor.get_executor(pure=False), count)
    raise SpecificationError(
        "executor must be a concurrent.futures executor or a Dask client, not "
        f"{checks.brief(executor)}."
    )


def on_this_machine(count: int, jobs: Sequence[Job], long: bool) -> Workers:
    """Processes for a long study that they can run just as this one would, and else threads."""
    if long and _can_be_sent(jobs) and not multiprocessing.current_process().daemon:
        with suppress(OSError, NotImplementedError):  # some sandboxes allow no semaphores
            return Processes(count)
    return Threads(count)


def _can_be_sent(jobs: Sequence[Job]) -> bool:
    # One job of each kind holds all of the user's functions.
    kinds = {(id(job.cell.design), id(job.cell.errors), id(job.cell.base)): job for job in jobs}
    try:
        size = len(pickling.self_contained(list(kinds.values())))
    except Exception:  # an object's own __reduce__ may raise anything
        return False
    # A new process imports shrinkreg afresh, and would run any edits made since.
    return size <= MOST_BYTES_TO_SEND and pickling.package_digest() == pickling.IMPORTED_PACKAGE


def _compute_remotely(job: bytes, batches: range) -> Parcel:
    return _runner_of(job).run(batches)


@lru_cache(maxsize=2)
def _runner_of(job: bytes) -> BatchRunner:
    return BatchRunner(pickle.loads(job))
