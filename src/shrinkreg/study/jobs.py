"""A job: all the replications of one cell, and how they are divided into batches."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.errors import ShrinkregError, SpecificationError
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.rules import Criterion
from shrinkreg.study.cells import Cell
from shrinkreg.study.lineup import Lineup, target_of
from shrinkreg.study.samples import block_of, has_statistics
from shrinkreg.study.scoring import Scoring

# A batch is large enough to hide Python's overhead, and small enough to stop promptly.
BATCH_COEFFICIENTS = 400_000  # of all the estimators together
BATCH_RESPONSES = 500_000  # values of y, where those are drawn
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
        kind = (cell.base, cell.scale, cell.intercept, cell.p)
        if kind not in checked:
            checked[kind] = _checked_methods(lineup, cell)
        size = _batch_size(cell, checked[kind], intervals=scoring.level is not None)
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


def _require_suitable_response(method: Method, cell: Cell) -> None:
    if method.base.additive:
        return
    needed, drawn = method.base.distribution.support, cell.base.distribution.support
    takes_binary = needed.contains(np.array([0.0, 1.0])).all()
    if drawn.name != needed.name and not (drawn.binary and takes_binary):
        raise SpecificationError(
            f"'{method.base.label}' needs a {needed.name} response, and the study's base, "
            f"'{cell.base.label}', draws a {drawn.name} one. Give the study "
            f'base="{method.base.label}".'
        )


def _batch_size(cell: Cell, methods: Sequence[Method], intervals: bool) -> int:
    """From the study's settings alone, so that no sum depends on the workers.

    Slower replications get smaller batches, so that all batches take a roughly similar time.
    """
    criteria = {
        rule.name
        for method in methods
        for rule in method.settings.values()
        if isinstance(rule, Criterion)
    }
    holds_out = bool(criteria & HELD_OUT_RULES)
    searches = bool(criteria) or any(method.estimator.tunes_itself for method in methods)
    bases = {method.base for method in methods}
    closed_form = all(base.closed_form for base in bases)
    has_slow_base = not all(base.quick for base in bases)
    has_glm = not all(base.additive for base in bases)

    most = _most_by_coefficients(len(methods), cell.p)
    needs_rows = holds_out or not has_statistics(cell) or not closed_form
    if not needs_rows:
        return max(most // 4, 1) if searches or intervals else most

    if intervals and any(base.has_own_intervals for base in bases):
        slowness = 128  # those are found one replication at a time
    elif holds_out or cell.generator or (has_glm and searches) or has_slow_base:
        slowness = 16
    else:
        slowness = 1
    values_per_rep = cell.n + cell.p**2 // 4  # the response, and a share for the information
    return min(most, block_of(BATCH_RESPONSES // slowness, values_per_rep))


def _most_by_coefficients(methods: int, p: int) -> int:
    """Many estimators may take ten times the usual memory, to keep 512 replications together."""
    per_rep = max(methods, 8) * (p + 1)
    usual = block_of(BATCH_COEFFICIENTS, per_rep)
    return max(usual, min(block_of(10 * BATCH_COEFFICIENTS, per_rep), 512))
