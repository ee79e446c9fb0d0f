"""`sr.simulate`: hands a study's batches to workers, and saves each cell as it finishes."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from itertools import islice
from typing import TypeAlias

from shrinkreg import checks
from shrinkreg.core.threads import cores, single_threaded_blas
from shrinkreg.errors import SpecificationError
from shrinkreg.study import exhibits
from shrinkreg.study.checkpoint import Checkpoint
from shrinkreg.study.jobs import BatchRunner, Job, Parcel
from shrinkreg.study.results import Simulation
from shrinkreg.study.specification import Study
from shrinkreg.study.tally import Record, Recorder
from shrinkreg.study.workers import DaskClient, Workers, on_executor, on_this_machine

Progress: TypeAlias = Callable[[int, int], object]

PARCEL_SECONDS = 0.05  # of work sent at once: enough to hide the sending, and quick to stop
PARCELS_PER_WORKER = 3  # in hand at a time
SECONDS_FOR_PROCESSES = 1.5  # expected on threads, above which it pays to start processes


def simulate(
    study: Study | str | os.PathLike[str],
    *,
    workers: int | None = None,
    executor: Executor | DaskClient | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """Run a study. Its numbers depend on its settings and seed, and on none of these options.

    More `reps` or `draws` extend the same samples. Cells of equal n and p share their random
    numbers, so trends across ρ or σ are smooth, but those cells are not independent.

    A saved cell is reused only if its settings, estimators and X are unchanged, along with the code
    of your functions and every value that they use, shrinkreg's code and NumPy's version. Your
    functions must also give the same results on its first 8 replications. If one uses something
    that cannot be pickled, its cells are not saved, and a warning says so.

    Args:
        study: an `sr.Study`, or the path of a study file.
        workers: how many to keep busy; by default, one for each core. They are threads, or
            processes if the study is expected to take more than a second or two.
        executor: a `concurrent.futures` executor or a Dask client, which is left open.
        checkpoint: a file in which finished cells are saved, and from which they are reused.
        progress: called with the replications done so far and the number to do.

    Returns:
        The measures of each estimator in each cell, with their standard errors.

    Examples:
        >>> study = sr.Study(rho=[0.9, 0.99], beta="top", estimators=["none", "kl"], reps=100)
        >>> sr.simulate(study, checkpoint="cells.checkpoint").wide("mse").shape
        (2, 2)
        >>> sr.simulate(study.replace(rho=[0.8, 0.9]), checkpoint="cells.checkpoint").reused
        1
    """
    if isinstance(study, str | os.PathLike):
        study = Study.load(study)
    if not isinstance(study, Study):
        raise SpecificationError("simulate takes an sr.Study, or the path of a study file.")
    require_progress(progress)
    exhibits.check(study)
    count = None if workers is None else checks.whole("workers", workers)
    pool = None if executor is None else on_executor(executor, count)

    opened = nullcontext() if checkpoint is None else closing(Checkpoint(checkpoint))
    with opened as saved, single_threaded_blas():
        reused = saved.reusable(study.jobs) if saved else {}
        run = _Run([job for job in study.jobs if job not in reused], saved, progress)
        if pool is None:
            count = min(count or cores(), 4 * cores())
            pool = on_this_machine(count, run.jobs, long=run.is_long(count))
        run.finish_on(pool)
    records = reused | run.records
    return Simulation(study, tuple(records[job] for job in study.jobs), len(reused))


def require_progress(progress: object) -> None:
    if progress and not callable(progress):
        raise SpecificationError("progress must be a function, such as lambda done, total: ...")


class _Run:
    """The jobs that are left to do. Timings decide who computes a batch, and never its numbers."""

    def __init__(self, jobs: list[Job], saved: Checkpoint | None, report: Progress | None) -> None:
        self.jobs, self.saved = jobs, saved
        self.report = report or (lambda done, total: None)
        self.records: dict[Job, Record] = {}
        self.recorders: dict[Job, Recorder] = {}  # of the jobs under way
        self.seconds_per_batch: dict[Job, float] = {}
        self.done, self.total = 0, sum(job.reps * job.draws for job in jobs)
        self.report(self.done, self.total)

    def is_long(self, workers: int) -> bool:
        """Whether the work repays starting processes, judged by one trial batch for each worker.

        The trial's results are kept. It may have waited for imports, so a second must confirm it.
        """
        if workers == 1 or sum(job.batches for job in self.jobs) <= 3 * workers:
            return False  # after the trials, too little would be left to gain anything
        work_left = sum(map(_work, self.jobs))
        largest_first = sorted(self.jobs, key=_work, reverse=True)
        batches = ((job, batch) for job in largest_first for batch in range(job.batches))
        for _ in range(2):
            trial = list(islice(batches, workers))
            work = sum(_work_of_batch(job, batch) for job, batch in trial)
            work_left -= work
            if self._seconds_for(trial) * work_left / work < SECONDS_FOR_PROCESSES:
                return False
        return True

    def _seconds_for(self, trial: list[tuple[Job, int]]) -> float:
        """Compute these batches, each in a thread of its own."""
        start = time.perf_counter()
        parcels = [(job, range(batch, batch + 1)) for job, batch in trial]
        with ThreadPoolExecutor(len(trial)) as threads:
            futures = [threads.submit(BatchRunner(job).run, batches) for job, batches in parcels]
        seconds = time.perf_counter() - start
        for (job, batches), future in zip(parcels, futures, strict=True):
            self._take(job, batches, future.result())
        return seconds

    def finish_on(self, pool: Workers) -> None:
        """Only a few parcels of batches exist at a time, so memory stays flat."""
        parcels = self._parcels(pool.count)
        running: dict[Future[Parcel], tuple[Job, range]] = {}
        try:
            while self.done < self.total:
                waiting = sum(len(recorder.early) for recorder in self.recorders.values())
                room = PARCELS_PER_WORKER * pool.count - len(running) - waiting
                for runner, batches in islice(parcels, room):
                    running[pool.submit(runner, batches)] = runner.job, batches
                # On Windows, Ctrl-C cannot end an endless wait.
                wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
                for future in [future for future in running if future.done()]:
                    self._take(*running.pop(future), pool.result(future))
        finally:
            pool.stop(running)

    def _parcels(self, workers: int) -> Iterator[tuple[BatchRunner, range]]:
        for job in self.jobs:
            if job in self.records:
                continue
            runner = BatchRunner(job)
            first = self.recorders[job].merged if job in self.recorders else 0
            while (left := job.batches - first) > 0:
                seconds = max(self.seconds_per_batch.get(job, PARCEL_SECONDS), 1e-3)
                # The last parcels are small, so that none is left running alone.
                size = max(1, min(int(PARCEL_SECONDS / seconds), left // workers))
                yield runner, range(first, first + size)
                first += size

    def _take(self, job: Job, batches: range, parcel: Parcel) -> None:
        recorder = self.recorders.setdefault(job, Recorder(job.batches_per_draw))
        recorder.add(batches.start, parcel.tallies)
        if recorder.merged == job.batches:
            self.records[job] = self.recorders.pop(job).record()
            if self.saved:
                self.saved.store(job, self.records[job])
        self.seconds_per_batch[job] = parcel.seconds_per_batch
        self.done += sum(len(job.reps_of(batch)) for batch in batches)
        self.report(self.done, self.total)


def _work(job: Job) -> float:
    """In full batches, which are sized to take a similar time in every job."""
    last = job.batches_per_draw - 1
    return job.draws * (last + _work_of_batch(job, last))


def _work_of_batch(job: Job, batch: int) -> float:
    """About a tenth of a full batch's time is overhead, which even the smallest batch takes."""
    return 0.1 + 0.9 * len(job.reps_of(batch)) / job.batch_size
