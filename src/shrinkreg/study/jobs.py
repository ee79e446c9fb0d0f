"""A job: all the replications of one cell, in batches that any worker can compute alone."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases import Base, BaseFit, LeastSquares
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.status import Status
from shrinkreg.core.threads import single_threaded_blas
from shrinkreg.engine import Prepared, Solution, prepare, shrink
from shrinkreg.errors import ShrinkregError, SpecificationError
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.catalogue import ADAPTIVE
from shrinkreg.shrinkage.rules import Criterion
from shrinkreg.study import checks
from shrinkreg.study.cells import Cell
from shrinkreg.study.exact import Exact
from shrinkreg.study.field import Entry, Field, target_of
from shrinkreg.study.responses import DISTRIBUTIONS, KINDS
from shrinkreg.study.samples import Population, Replications, block_of, has_statistics
from shrinkreg.study.scoring import Scoring
from shrinkreg.study.tally import Measures, Tally

# A batch is large enough to hide Python's overhead, and small enough to stop promptly.
ESTIMATES = 400_000  # coefficients of all the estimators; more, if that leaves few replications
RESPONSES = 500_000  # values of y, where the rows are drawn
QUICK_BASES = {"ols", "huber", "bisquare", "logistic", "poisson", "gamma"}
REFITS = {"cv", "loo"}


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that decides a cell's results, and nothing else."""

    cell: Cell
    field: Field
    scoring: Scoring
    reps: int
    draws: int
    keep: bool


class Outcome(NamedTuple):
    """Of one batch."""

    tally: Tally
    fixed: Measures  # (M,) what needs no replications; from a draw's first batch only
    kept: dict[str, Array]  # (M, R, ...)


class Contest:
    """A job made ready to run. Its batches are numbered draw by draw."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.methods = methods_of(job)
        self.size = self._batch_size()
        self.per_draw = -(-job.reps // self.size)
        self._latest: tuple[Population, list[tuple[bytes, Coordinates]]] | None = None

    def __len__(self) -> int:
        return self.per_draw * self.job.draws

    def _batch_size(self) -> int:
        """From the job alone, so that no sum depends on the workers."""
        cell, methods = self.job.cell, self.methods
        rules = {r.name for m in methods for r in m.settings.values() if isinstance(r, Criterion)}
        bases = {method.base.name for method in methods}
        searches = bool(rules) or any(method.estimator is ADAPTIVE for method in methods)
        width = max(len(methods), 8) * (cell.p + 1)
        size = max(block_of(ESTIMATES, width), min(block_of(10 * ESTIMATES, width), 512))
        if bases == {"ols"} and has_statistics(cell) and not rules & REFITS:
            return max(size // 4, 1) if searches or self.job.scoring.level else size
        level, iterated = self.job.scoring.level, bases & DISTRIBUTIONS.keys()
        slow = rules & REFITS or bases - QUICK_BASES or cell.generator or (searches and iterated)
        values = RESPONSES // (128 if level and iterated else 16 if slow else 1)
        return min(size, block_of(values, cell.n + cell.p**2 // 4))

    def reps_of(self, batch: int) -> range:
        start = batch % self.per_draw * self.size
        return range(start, min(start + self.size, self.job.reps))

    def run(self, batches: range) -> list[Outcome]:
        with single_threaded_blas():
            return [self._run(batch) for batch in batches]

    def _draw(self, draw: int) -> tuple[Population, list[tuple[bytes, Coordinates]]]:
        """The draw's population, and each method's coordinates with a key that equal ones share."""
        if (latest := self._latest) is None or latest[0].draw != draw:
            population = Population(self.job.cell, draw)
            beta, names = population.truth.beta, self.job.cell.names
            found = [_aimed(method, beta).coordinates(names) for method in self.methods]
            self._latest = latest = population, [(pickle.dumps(vars(c)), c) for c in found]
        return latest

    def _solutions(
        self, samples: Replications, coordinates: list[tuple[bytes, Coordinates]]
    ) -> Iterator[Solution]:
        """Each base is fitted once, and put in canonical form once for each set of coordinates."""
        fitted: dict[object, Prepared] = {}
        ready: dict[object, Prepared] = {}
        for method, (key, where) in zip(self.methods, coordinates, strict=True):
            base, model = method.base, (method.base, where.intercept == "none")
            if (base, key) not in ready:
                if model in fitted:
                    prepared = Prepared(fitted[model].rows, base, where, fitted[model].base_fit)
                elif isinstance(base, LeastSquares) and has_statistics(self.job.cell):
                    factor = samples.population.least_squares(samples.reps)
                    prepared = Prepared(samples, base, where, BaseFit(factor))
                else:
                    if self.job.cell.generator:
                        _require_suited(base, samples.rows.y)
                    prepared = prepare(samples.rows, base, where)
                ready[base, key] = fitted[model] = prepared
            yield shrink(ready[base, key], method)

    def _run(self, batch: int) -> Outcome:
        job, reps = self.job, self.reps_of(batch)
        population, coordinates = self._draw(batch // self.per_draw)
        if batch == 0:
            population.require_repeatable()
        shape = (len(self.methods), len(reps))
        coef = np.empty((shape[0], job.cell.p + 1, shape[1]))  # sums run along the last axis
        status, fallback = np.empty(shape, np.uint16), np.zeros(shape, bool)
        exact = Exact(population, job.scoring.first) if reps.start == 0 else None
        coverage, others, tuning = job.scoring.coverage(population), [], []
        for i, solution in enumerate(self._solutions(Replications(population, reps), coordinates)):
            coef[i], status[i] = solution.coef.T, solution.status
            if not np.isfinite(coef[i].sum()):
                status[i, (status[i] == 0) & ~np.isfinite(coef[i]).all(axis=0)] = Status.NOT_FINITE
            ok = status[i] == 0
            fallback[i] = ok & (solution.fallback | ~solution.problem.complete)
            covered = coverage.scores(solution, ok) if coverage else {}
            others.append(covered | job.scoring.own(solution, ok, population))
            tuning.append(solution.tuned.values)
            if exact:
                exact.add(solution, bool(ok.any()))

        kept = _kept(coef, status, tuning) if job.keep else {}
        if status.any():  # an error of zero adds nothing to any sum
            np.copyto(coef, population.coef[:, None], where=status[:, None] != 0)
        errors, scores = job.scoring.errors(coef, population)
        scores |= {name: np.array([other[name] for other in others]) for name in others[0]}
        tally = Tally.of(errors, scores, status, job.field.index)
        tally.sums["fallbacks"] = fallback.sum(axis=-1) if fallback.any() else 0 * tally.count
        return Outcome(tally, exact.measures() if exact else {}, kept)


def _require_suited(base: Base, y: Array) -> None:
    if (needs := DISTRIBUTIONS.get(base.name)) and not KINDS[needs.kind](y).all():
        raise SpecificationError(
            f"'{base.name}' needs a {needs.kind} response, and the generator gave "
            f"{y[~KINDS[needs.kind](y)][0]:g}."
        )


def _kept(coef: Array, status: Array, tuning: list) -> dict[str, Array]:
    failed = status != 0
    kept = {"status": status, "coef": np.where(failed[..., None], np.nan, coef.mT)}
    for i, values in enumerate(tuning):
        for name, value in values.items():
            used = kept.setdefault(f"{name}_used", np.full(status.shape, np.nan))
            used[i] = np.where(failed[i], np.nan, value)
    return kept


def _aimed(method: Method, beta: Array) -> Method:
    if not isinstance(method.target, str):
        return method
    return replace(method, target=target_of(method.target, beta))


def methods_of(job: Job) -> list[Method]:
    shared = {"base": job.cell.base, "scale": job.cell.scale, "intercept": job.cell.intercept}
    return [entry.method(shared) for entry in job.field.entries]


def check_estimators(jobs: Iterable[Job]) -> None:
    """Refuse now what would otherwise fail in some cell, perhaps the last."""
    kinds = {(j.cell.base, j.cell.scale, j.cell.intercept, j.cell.p): j for j in jobs}
    for job in kinds.values():
        for entry, method in zip(job.field.entries, methods_of(job), strict=True):
            _check(entry, method, job.cell)


def _check(entry: Entry, method: Method, cell: Cell) -> None:
    try:
        _aimed(method, np.ones(cell.p)).coordinates(cell.names)
        needs, drawn = DISTRIBUTIONS.get(method.base.name), cell.distribution
        if needs and not cell.generator:
            kind = drawn.kind if drawn else "measured"
            if kind != needs.kind and (kind, needs.kind) != ("binary", "count"):
                raise SpecificationError(
                    f"'{method.base.name}' needs a {needs.kind} response, and the study's base, "
                    f"'{cell.base.name}', draws a {kind} one. Give the study "
                    f'base="{method.base.name}".'
                )
    except ShrinkregError as error:
        raise type(error)(f"In the estimator {checks.brief(entry.label)}: {error}") from None
