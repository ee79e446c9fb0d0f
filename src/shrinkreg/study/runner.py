"""`sr.simulate`: hands a study's batches to workers, and saves each cell as it finishes."""

from __future__ import annotations

import os
import queue
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import nullcontext
from itertools import islice
from typing import Any

from shrinkreg.core.threads import single_threaded_blas
from shrinkreg.errors import SpecificationError
from shrinkreg.study.checkpoint import Checkpoint
from shrinkreg.study.jobs import Contest, Job
from shrinkreg.study.records import Record, Recorder
from shrinkreg.study.results import Simulation
from shrinkreg.study.specification import Study
from shrinkreg.study.workers import Workers, workers_of

PARCEL = 0.05  # seconds of work sent at once: enough to hide the sending, and quick to stop
WARM = 0.1  # seconds before the pace says anything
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
    if progress and not callable(progress):
        raise SpecificationError("progress must be a function, such as lambda done, total: ...")
    pool = workers_of(executor, workers, study.jobs)
    with nullcontext() if checkpoint is None else Checkpoint(checkpoint) as saved:
        records = saved.reusable(study.jobs) if saved else {}

        def finish(job: Job, record: Record) -> None:
            records[job] = record
            if saved:
                saved.store(job, record)

        reused, left = len(records), [job for job in study.jobs if job not in records]
        with single_threaded_blas():
            _run(left, pool, finish, progress or (lambda done, total: None))
    return Simulation(study, tuple(records[job] for job in study.jobs), reused)


def _run(
    jobs: list[Job],
    pool: Workers,
    finish: Callable[[Job, Record], None],
    progress: Callable[[int, int], object],
) -> None:
    """Only a few parcels of batches exist at a time, so memory stays flat."""
    done, total, start = 0, sum(job.reps * job.draws for job in jobs), time.perf_counter()
    pace: dict[Job, float] = {}  # seconds for one batch
    parcels = _parcels(jobs, pace, pool.count)
    running: dict[Future, tuple[Recorder, range]] = {}
    finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
    early = 0  # parcels that wait for an earlier one
    try:
        progress(done, total)
        while done < total:
            for recorder, batches in islice(parcels, AHEAD * pool.count - len(running) - early):
                future = pool.submit(recorder.contest, batches)
                running[future] = recorder, batches
                future.add_done_callback(finished.put)
            recorder, batches = running.pop(future := _next(finished))
            contest = recorder.contest
            outcomes, pace[contest.job] = pool.result(future)
            early -= len(recorder.early)
            recorder.add(batches.start, outcomes)
            early += len(recorder.early)
            if recorder.finished:
                finish(contest.job, recorder.record())
            done += sum(len(contest.reps_of(batch)) for batch in batches)
            progress(done, total)
            if (spent := time.perf_counter() - start) > WARM:
                pool.expect(spent * (total - done) / done)
    finally:
        pool.stop(running)


def _parcels(
    jobs: Iterable[Job], pace: dict[Job, float], workers: int
) -> Iterator[tuple[Recorder, range]]:
    """Timings decide who computes a batch, and never its numbers."""
    for job in jobs:
        recorder, first = Recorder(Contest(job)), 0
        while (left := len(recorder.contest) - first) > 0:
            size = int(PARCEL / max(pace.get(job, PARCEL), 1e-3))
            size = max(1, min(size, left // workers))  # the last are small, so none runs alone
            yield recorder, range(first, first + size)
            first += size


def _next(finished: queue.SimpleQueue[Future]) -> Future:
    while True:
        try:
            return finished.get(timeout=0.2)  # on Windows, Ctrl-C cannot end an endless wait
        except queue.Empty:
            continue
