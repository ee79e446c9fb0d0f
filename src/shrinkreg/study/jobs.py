"""A job: all the replications of one cell, in batches that are drawn, fitted, scored and summed."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.threads import single_threaded_blas
from shrinkreg.engine import BaseCache, shrink
from shrinkreg.errors import ShrinkregError, SpecificationError
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.rules import Criterion, Written
from shrinkreg.study.grid import Cell
from shrinkreg.study.lineup import Lineup, target_of
from shrinkreg.study.outcomes import Outcome, of_learner, of_solution, total_of
from shrinkreg.study.samples import Population, Replications, block_of, has_statistics
from shrinkreg.study.scoring import Scorer, Scoring
from shrinkreg.study.tally import Tally

# A batch is large enough that threads seldom wait for the interpreter, and small enough to stop
# promptly.
BATCH_COEFFICIENTS = 1_000_000  # of all the estimators together
BATCH_RESPONSES = 500_000  # values of y, where those are drawn
BATCH_FOR_LEARNERS = 32  # replications, which are fitted one at a time
PROBE_REPS = 8
HELD_OUT_RULES = {"cv", "loo"}


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that decides a cell's results. Its batches are numbered draw by draw."""

    cell: Cell
    lineup: Lineup
    scoring: Scoring
    reps: int
    draws: int
    keep: bool
    batch_size: int  # replications

    @property
    def batches_per_draw(self) -> int:
        return math.ceil(self.reps / self.batch_size)

    @property
    def batches(self) -> int:
        return self.batches_per_draw * self.draws

    def reps_of(self, batch: int) -> range:
        start = batch % self.batches_per_draw * self.batch_size
        return range(start, min(start + self.batch_size, self.reps))


def jobs_of(
    cells: Iterable[Cell], lineup: Lineup, scoring: Scoring, reps: int, draws: int, keep: bool
) -> tuple[Job, ...]:
    """Refuses at once any estimator that would otherwise fail in some cell, perhaps the last."""
    checked: dict[object, list[Method]] = {}
    jobs = []
    for cell in cells:
        _require_meaningful(cell, scoring)
        kind = (cell.base, cell.scale, cell.intercept, cell.p)
        if kind not in checked:
            checked[kind] = _checked_methods(lineup, cell)
        size = _batch_size(
            cell, checked[kind], scoring.interval if scoring.needs_intervals else None
        )
        if any(entry.learner for entry in lineup.entries):
            size = min(size, BATCH_FOR_LEARNERS)
        jobs.append(Job(cell, lineup, scoring, reps, draws, keep, size))
    return tuple(jobs)


def methods_of(lineup: Lineup, cell: Cell) -> list[Method]:
    shared = {"base": cell.base, "scale": cell.scale, "intercept": cell.intercept}
    return [entry.method(shared) for entry in lineup.entries]


def coordinates_of(method: Method, cell: Cell, beta: Array) -> Coordinates:
    """A study's target may be written in terms of the true slopes."""
    if isinstance(method.target, str):
        method = replace(method, target=target_of(method.target, beta))
    return method.coordinates(cell.names)


def _checked_methods(lineup: Lineup, cell: Cell) -> list[Method]:
    methods = methods_of(lineup, cell)
    for entry, method in zip(lineup.entries, methods, strict=True):
        try:
            coordinates_of(method, cell, np.ones(cell.p))
            if not cell.generator:
                _require_suitable_response(method, cell)
        except ShrinkregError as error:
            raise entry.named_in(error) from None
    return methods


def _require_meaningful(cell: Cell, scoring: Scoring) -> None:
    base = cell.base
    base.check_intercept(cell.intercept)
    if scoring.counted.start == 0 and not base.has_intercept:
        raise SpecificationError(f"There is no intercept in {base.title}: drop score_intercept.")
    if cell.beta0 and base.censored:
        raise SpecificationError(f"There is no intercept in {base.title}: drop beta0.")
    if cell.outliers and (base.distribution.support.ranked or base.censored):
        raise SpecificationError(
            f"Only the order of the responses matters to {base.title}, so none can be made an "
            "outlier. Use leverage, or a generator."
        )
    support = base.distribution.support
    if cell.outliers and not (support.binary or support.contains(np.array([10.0])).all()):
        raise SpecificationError(
            f"A {support.name} cannot take the large value that makes an outlier. Use leverage, "
            "or a generator."
        )


def _require_suitable_response(method: Method, cell: Cell) -> None:
    if method.base.additive:
        return
    needed, drawn = method.base.distribution.support, cell.base.distribution.support
    takes_binary = needed.contains(np.array([0.0, 1.0])).all()
    if drawn.name == needed.name and needed.ranked:
        sample = cell.base.draw(np.linspace(-3, 3, 200), 0.25, np.random.default_rng(0), 5)
        _require_in_support(method.base, sample["y"], f"'{cell.base.label}'")
    if drawn.name != needed.name and not (drawn.binary and takes_binary):
        raise SpecificationError(
            f"'{method.base.label}' needs a {needed.name} response, and the study's base, "
            f"'{cell.base.label}', draws a {drawn.name} one. Give the study "
            f'base="{method.base.label}".'
        )


def _batch_size(cell: Cell, methods: Sequence[Method], intervals: str | None) -> int:
    """From the study's settings alone, so that no sum depends on the workers.

    Slower replications get smaller batches, so that all batches take a roughly similar time.
    """
    criteria = {
        rule.name
        for method in methods
        for setting in method.settings.values()
        for rule in (setting.parts.values() if isinstance(setting, Written) else [setting])
        if isinstance(rule, Criterion)
    }
    holds_out = bool(criteria & HELD_OUT_RULES)
    searches = bool(criteria) or any(method.estimator.tunes_itself for method in methods)
    bases = {method.base for method in methods}
    closed_form = all(base.closed_form for base in bases)
    has_glm = not all(base.additive for base in bases)

    most = _most_by_coefficients(len(methods), cell.p)
    needs_rows = holds_out or intervals == "default" or not has_statistics(cell) or not closed_form
    if not needs_rows:
        return max(most // 8, 1) if searches or intervals else most

    if intervals and any(base.has_own_intervals for base in bases):
        slowness = 128  # those are found one replication at a time
    elif holds_out or cell.generator or any(base.one_at_a_time for base in bases):
        slowness = 16
    elif (has_glm and searches) or not all(base.quick for base in bases):
        slowness = 4
    else:
        slowness = 1
    values_per_rep = cell.n + cell.p**2 // 4  # the response, and a share for the information
    if intervals == "default" and slowness == 1 and not closed_form:
        values_per_rep *= 1 + cell.p // 8  # each replication's scores have their own columns
    return min(most, block_of(BATCH_RESPONSES // slowness, values_per_rep))


def _most_by_coefficients(methods: int, p: int) -> int:
    """Many estimators may take four times the usual memory, to keep 512 replications together."""
    per_rep = max(methods, 4) * (p + 1)
    usual = block_of(BATCH_COEFFICIENTS, per_rep)
    return max(usual, min(block_of(4 * BATCH_COEFFICIENTS, per_rep), 512))


class Parcel(NamedTuple):
    """Consecutive batches of a job, computed by one worker."""

    tallies: list[Tally]
    seconds_per_batch: float


class BatchRunner:
    """Computes any of a job's batches, in any order and from any thread."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.methods = methods_of(job.lineup, job.cell)
        self._latest_draw: tuple[Population, list[Coordinates]] | None = None

    def run(self, batches: range) -> Parcel:
        _retain_memory()
        start = time.perf_counter()
        with single_threaded_blas():
            tallies = [self._run(batch) for batch in batches]
        return Parcel(tallies, (time.perf_counter() - start) / len(batches))

    def _draw(self, draw: int) -> tuple[Population, list[Coordinates]]:
        """The draw's X and beta, and each method's coordinates, which its next batch can reuse."""
        latest, cell = self._latest_draw, self.job.cell
        if latest is None or latest[0].draw != draw:
            population = Population(cell, draw)
            coordinates = [coordinates_of(m, cell, population.truth.beta) for m in self.methods]
            self._latest_draw = latest = population, coordinates
        return latest

    def _outcomes(
        self, samples: Replications, coordinates: Sequence[Coordinates], scorer: Scorer
    ) -> Iterator[Outcome]:
        cell, bases = self.job.cell, {method.base for method in self.methods}
        if cell.generator:
            for base in bases:
                _require_in_support(base, samples.rows.y)
        known = {
            base: BaseFit(samples.population.least_squares(samples.reps))
            for base in bases
            if base.closed_form and has_statistics(cell)
        }
        # Least squares alone may never need the responses, which are then not drawn.
        fits = BaseCache(samples if known.keys() == bases else samples.rows, known)
        entries = self.job.lineup.entries
        for entry, method, where in zip(entries, self.methods, coordinates, strict=True):
            if entry.learner:
                yield of_learner(entry.learner, method, scorer, samples)
            else:
                solution = shrink(fits.prepare(method.base, where), method)
                yield of_solution(solution, method, scorer, first=samples.reps.start == 0)

    def _run(self, batch: int) -> Tally:
        job, reps = self.job, self.job.reps_of(batch)
        population, coordinates = self._draw(batch // job.batches_per_draw)
        if batch == 0:
            population.require_repeatable()
        scorer = Scorer(job.scoring, population)
        outcomes = list(self._outcomes(Replications(population, reps), coordinates, scorer))

        # Replications run along the last axis, where sums over them are quickest.
        coef = np.empty((len(outcomes), job.cell.p + 1, len(reps)))
        status = np.empty((len(outcomes), len(reps)), np.uint16)
        for i, outcome in enumerate(outcomes):
            coef[i], status[i] = outcome.coef.T, outcome.status
        kept = [_kept(coef, status, [outcome.tuning for outcome in outcomes])] if job.keep else []
        if status.any():  # a failure is given the true coefficients, and so adds nothing to a sum
            np.copyto(coef, population.coef[:, None], where=status[:, None] != 0)
        errors, scores = scorer.errors(coef)
        scores |= {name: np.empty(status.shape) for name in job.scoring.of_intervals}
        scores |= {name: np.empty(status.shape) for name in job.scoring.measures}
        for i, outcome in enumerate(outcomes):
            for name, values in (outcome.scores | scorer.own(outcome.coef, status[i] == 0)).items():
                scores[name][i] = values

        tally, first = Tally.of(errors, scores, status, job.lineup.index), reps.start == 0
        sums = {
            "each/fallbacks": [outcome.fallbacks for outcome in outcomes],
            "each/mse_exact": [outcome.exact_mse if first else 0.0 for outcome in outcomes],
            "each/mse_zero": [first * (scorer.truth @ scorer.truth)] * len(outcomes),
            "mean/clipped": [outcome.clipped for outcome in outcomes],
        }
        for name in job.lineup.parameters:
            sums[f"mean/mean_{name}"] = [total_of(outcome, name) for outcome in outcomes]
        return replace(
            tally, sums=tally.sums | {k: np.array(v) for k, v in sums.items()}, kept=kept
        )


def probe(job: Job) -> bytes:
    """The results of a few replications, which show a change in what a function reads."""
    few = replace(job, reps=min(job.reps, PROBE_REPS), keep=True, batch_size=PROBE_REPS)
    tally = BatchRunner(few).run(range(1)).tallies[0]
    return b"".join(array.tobytes() for array in (tally.total, *tally.kept[0].values()))


def _require_in_support(base: Base, y: Array, source: str = "the generator") -> None:
    support = base.distribution.support
    if (outside := y[~base.can_fit(y)]).size:
        raise SpecificationError(
            f"'{base.label}' needs a {support.name} response, and {source} gave {outside[0]:g}."
        )


def _kept(coef: Array, status: Array, tuning: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    failed = status != 0
    kept = {"status": status, "coef": np.where(failed[..., None], np.nan, coef.mT)}
    for i, values in enumerate(tuning):
        for name, value in values.items():
            used = kept.setdefault(f"{name}_used", np.full(status.shape, np.nan))
            used[i] = np.where(failed[i], np.nan, value)
    return kept


@cache
def _retain_memory() -> None:
    """Freeing one large block, never touched, makes glibc keep freed memory up to twice its size.

    Otherwise each batch's arrays go back to the system and fault in again: a third of the time.
    """
    np.empty(30_000_000, np.uint8)
