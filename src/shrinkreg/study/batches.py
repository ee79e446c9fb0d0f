"""One batch of replications: drawn, fitted by every estimator, scored and summed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.status import Status
from shrinkreg.core.threads import single_threaded_blas
from shrinkreg.engine import BaseCache, Solution, shrink
from shrinkreg.errors import SpecificationError
from shrinkreg.study.jobs import Job, coordinates_of, methods_of
from shrinkreg.study.samples import Population, Replications, has_statistics
from shrinkreg.study.scoring import ExactErrors
from shrinkreg.study.tally import Measures, Tally


class BatchResult(NamedTuple):
    """For M methods and R replications."""

    tally: Tally
    exact: Measures  # (M,) what needs no replications; from a draw's first batch only
    kept: dict[str, Array]  # (M, R, ...)


class BatchRunner:
    """Computes any of a job's batches, in any order and from any thread."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.methods = methods_of(job.lineup, job.cell)
        self._latest_draw: tuple[Population, list[Coordinates]] | None = None

    def run(self, batches: range) -> list[BatchResult]:
        with single_threaded_blas():
            return [self._run(batch) for batch in batches]

    def _draw(self, draw: int) -> tuple[Population, list[Coordinates]]:
        """The draw's X and beta, and each method's coordinates, which its next batch can reuse."""
        latest, cell = self._latest_draw, self.job.cell
        if latest is None or latest[0].draw != draw:
            population = Population(cell, draw)
            coordinates = [coordinates_of(m, cell, population.truth.beta) for m in self.methods]
            self._latest_draw = latest = population, coordinates
        return latest

    def _solutions(
        self, samples: Replications, coordinates: Sequence[Coordinates]
    ) -> Iterator[Solution]:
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
        cache = BaseCache(samples if known.keys() == bases else samples.rows, known)
        for method, where in zip(self.methods, coordinates, strict=True):
            yield shrink(cache.prepare(method.base, where), method)

    def _run(self, batch: int) -> BatchResult:
        job, scoring, reps = self.job, self.job.scoring, self.job.reps_of(batch)
        population, coordinates = self._draw(batch // job.batches_per_draw)
        if batch == 0:
            population.require_repeatable()
        exact = ExactErrors(population, scoring.first) if reps.start == 0 else None
        coverage = scoring.coverage(population)

        # Replications run along the last axis, where sums over them are quickest.
        coef = np.empty((len(self.methods), job.cell.p + 1, len(reps)))
        status = np.empty((len(self.methods), len(reps)), np.uint16)
        fallbacks = np.zeros(len(self.methods), int)
        other_scores, tuning = [], []
        for i, solution in enumerate(self._solutions(Replications(population, reps), coordinates)):
            coef[i], status[i] = solution.coef.T, solution.status
            if not np.isfinite(coef[i].sum()):
                status[i, (status[i] == 0) & ~np.isfinite(coef[i]).all(axis=0)] = Status.NOT_FINITE
            ok = status[i] == 0
            fallbacks[i] = np.count_nonzero(ok & (solution.fallback | ~solution.problem.complete))
            covered = coverage.scores(solution, ok) if coverage else {}
            other_scores.append(covered | scoring.own(solution, ok, population))
            tuning.append(solution.tuned.values)
            if exact:
                exact.add(self.methods[i], solution, exists=bool(ok.any()))

        kept = _kept(coef, status, tuning) if job.keep else {}
        if status.any():  # a failure is given the true coefficients, and so adds nothing to a sum
            np.copyto(coef, population.coef[:, None], where=status[:, None] != 0)
        errors, scores = scoring.errors(coef, population)
        for name in other_scores[0]:
            scores[name] = np.array([of_method[name] for of_method in other_scores])
        tally = Tally.of(errors, scores, status, job.lineup.index)
        tally.sums["fallbacks"] = fallbacks
        return BatchResult(tally, exact.measures() if exact else {}, kept)


def _require_in_support(base: Base, y: Array) -> None:
    support = base.distribution.support
    if (outside := y[~support.contains(y)]).size:
        raise SpecificationError(
            f"'{base.label}' needs a {support.name} response, and the generator gave "
            f"{outside[0]:g}."
        )


def _kept(coef: Array, status: Array, tuning: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    failed = status != 0
    kept = {"status": status, "coef": np.where(failed[..., None], np.nan, coef.mT)}
    for i, values in enumerate(tuning):
        for name, value in values.items():
            used = kept.setdefault(f"{name}_used", np.full(status.shape, np.nan))
            used[i] = np.where(failed[i], np.nan, value)
    return kept
