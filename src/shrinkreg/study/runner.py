"""`sr.simulate`: hands a study's batches to workers, and saves each cell as it finishes."""

from __future__ import annotations

import os
import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import nullcontext
from typing import Any

from shrinkreg.errors import SpecificationError
from shrinkreg.study.checkpoint import Checkpoint
from shrinkreg.study.jobs import Contest, Job
from shrinkreg.study.records import Record, Recorder
from shrinkreg.study.results import Simulation
from shrinkreg.study.specification import Study
from shrinkreg.study.workers import Workers, workers_of

PARCEL = 0.05  # seconds of work sent at once: enough to hide the sending, and quick to stop
AHEAD = 3  # parcels in hand for each worker


def simulate(
    study: Study | str | os.PathLike[str],
    *,
    workers: int | None = None,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Simulation:
    """Run a study. Its numbers depend on its settings and seed, and on none of these options.

    Args:
        study: an `sr.Study`, or the path of a study file.
        workers: how many to keep busy; by default, one for each core.
        executor: a `concurrent.futures` executor or a Dask client, which is left open.
        checkpoint: a file in which finished cells are saved, and from which they are reused.
        progress: called with the replications done so far and the number to do.
    """
    if isinstance(study, str | os.PathLike):
        study = Study.load(study)
    if not isinstance(study, Study):
        raise SpecificationError("simulate takes an sr.Study, or the path of a study file.")
    if progress is not None and not callable(progress):
        raise SpecificationError("progress must be a function, such as lambda done, total: ...")
    with (
        workers_of(executor, workers) as pool,
        nullcontext() if checkpoint is None else Checkpoint(checkpoint) as saved,
    ):
        records = saved.reusable(study.jobs) if saved else {}
        reused, left = len(records), [job for job in study.jobs if job not in records]
        for job, record in _run(left, pool, progress or (lambda done, total: None)):
            records[job] = record
            if saved:
                saved.store(job, record)
    return Simulation(study, tuple(records[job] for job in study.jobs), reused)


def _run(
    jobs: list[Job], pool: Workers, progress: Callable[[int, int], object]
) -> Iterator[tuple[Job, Record]]:
    """Each cell as it finishes. Only a few parcels exist at a time, so memory stays flat."""
    done, total = 0, sum(job.reps * job.draws for job in jobs)
    pace = Pace()
    parcels = _parcels(jobs, pace)
    running: dict[Future, tuple[Recorder, range]] = {}
    finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
    early = 0
    progress(done, total)
    try:
        while True:
            while len(running) + early < AHEAD * pool.count and (parcel := next(parcels, None)):
                future = pool.submit(parcel[0].contest, parcel[1])
                running[future] = parcel
                future.add_done_callback(finished.put)
            if not running:
                return
            recorder, batches = running.pop(future := _next(finished))
            outcomes, pace.seconds[recorder.contest.job] = pool.result(future)
            early -= len(recorder.early)
            recorder.add(batches.start, outcomes)
            early += len(recorder.early)
            if recorder.finished:
                yield recorder.contest.job, recorder.record()
            done += sum(len(recorder.contest.reps_of(batch)) for batch in batches)
            progress(done, total)
    finally:
        for future in running:
            future.cancel()


class Pace:
    """How many batches make a parcel. That decides who computes a batch, never its numbers."""

    def __init__(self) -> None:
        self.seconds: dict[Job, float] = {}  # for one batch

    def batches(self, job: Job) -> int:
        return max(1, int(PARCEL / max(self.seconds.get(job, PARCEL), 1e-3)))


def _parcels(jobs: Iterable[Job], pace: Pace) -> Iterator[tuple[Recorder, range]]:
    for job in jobs:
        recorder, first = Recorder(Contest(job)), 0
        while (left := len(recorder.contest) - first) > 0:
            size = min(pace.batches(job), -(-left // 4))  # the last are small, so none runs alone
            yield recorder, range(first, first + size)
            first += size


def _next(finished: queue.SimpleQueue[Future]) -> Future:
    while True:
        try:
            return finished.get(timeout=0.2)  # on Windows, Ctrl-C cannot end an endless wait
        except queue.Empty:
            continue
