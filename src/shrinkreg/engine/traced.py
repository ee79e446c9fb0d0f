"""Cross-validation for the shrinkers that follow a path, each fold's being followed only once."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from shrinkreg.core.arrays import Array, dot, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.core.rows import Rows
from shrinkreg.engine import holdout
from shrinkreg.engine.cross_validation import FOLDS, Folds
from shrinkreg.engine.prepared import Prepared
from shrinkreg.numerics.batches import times_each
from shrinkreg.shrinkage.rules import Loss, Task
from shrinkreg.shrinkage.shrinker import Values

MERGED_VALUES = 20_000  # rows × columns, from which the folds are quicker to merge than to refit


class TracedTask(Task):
    def predictions(self, problem: Canonical, x: Array) -> Callable[[Values], Array]:
        if self.fraction:
            return super().predictions(problem, x)
        axes, trace = problem.axes, self.estimator.tracer(problem)
        about_origin = x - x[..., :1] * np.r_[0, axes.origin]
        moved = about_origin[..., axes.shrunk] + about_origin[..., axes.free] @ axes.follow
        start, by_scaled = times(x, problem.anchor), moved * axes.scale[..., None, :]
        return lambda values: start + times_each(by_scaled, trace(values))


def cross_validation(prepared: Prepared, task: Task) -> Loss:
    """On least squares one pass gives every fold's factor, which does for scoring it too."""
    rows, one_sample = prepared.rows, prepared.problem.alpha.ndim == 1
    small = isinstance(rows, Rows) and len(rows) < max(MERGED_VALUES / rows.width, 2 * rows.width)
    if small or not (prepared.base.closed_form and one_sample):
        return holdout.cross_validation(prepared, task)
    parts = rows.reduce_parts(_held_out_factors, _merged)
    held = [part.about(prepared.problem.axes.origin) for part in parts if part]
    if len(held) < 2:
        return holdout.cross_validation(prepared, task)
    problem = prepared.canonical(_without_each(held))
    scored = _stacked(held)
    predict = task.predictions(problem, scored.about(np.zeros(rows.width)).root)
    counted = (problem.status == 0) * (1.0 if (problem.status == 0).any() else np.nan)

    def loss(values: Values) -> Array:
        errors = scored.response - predict({n: value[..., None] for n, value in values.items()})
        return np.asarray(dot(dot(errors, errors) + scored.rss, counted))

    return Loss(loss, len(held) * rows.width)


def _held_out_factors(rows: Rows) -> list[Factor | None]:
    if not len(rows):
        return [None] * FOLDS
    folds = Folds.of(rows)
    found = [factorise(folds.rows.select(np.flatnonzero(test))) for test in folds.test]
    return [*found, *[None] * (FOLDS - len(found))]


def _merged(first: list[Factor | None], second: list[Factor | None]) -> list[Factor | None]:
    """Each block deals from the first fold on, so small ones would fill only the early folds."""
    second = second if all(second) else [*second[1:], second[0]]
    return [a.merge(b) if a and b else a or b for a, b in zip(first, second, strict=True)]


def _stacked(factors: list[Factor]) -> Factor:
    """As one batch, padded with rows of zeros. They share an origin."""
    first, height = factors[0], max(len(factor.response) for factor in factors)
    root = np.zeros((len(factors), height, first.root.shape[-1]))
    response = np.zeros(root.shape[:-1])
    for i, factor in enumerate(factors):
        root[i, : len(factor.root)], response[i, : len(factor.root)] = factor.root, factor.response
    rss, count = np.array([(factor.rss, factor.count) for factor in factors]).T
    return Factor(root, response, rss, count, first.origin)


def _without_each(factors: list[Factor]) -> Factor:
    """For each factor, the merger of all the others."""
    up_to = list(accumulate(factors[:-1], Factor.merge))
    onward = list(accumulate(factors[:0:-1], Factor.merge))[::-1]
    inner = [before.merge(after) for before, after in zip(up_to, onward[1:], strict=False)]
    return _stacked([onward[0], *inner, up_to[-1]])
