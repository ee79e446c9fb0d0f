"""Cross-validation for the shrinkers that follow a path, each fold's being followed only once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkreg.core.arrays import Array, add_each, dot, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.factor import (
    Factor,
    factorise,
    merge_each,
    weighted_with_response,
    without_each,
)
from shrinkreg.core.periods import periods_of
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.engine import holdout, sparse
from shrinkreg.engine.cross_validation import FOLDS, Folds
from shrinkreg.engine.prepared import Prepared
from shrinkreg.engine.unseen import indicators_among
from shrinkreg.numerics.batches import times_each
from shrinkreg.numerics.cholesky import pivots
from shrinkreg.shrinkage.rules import Loss, Task
from shrinkreg.shrinkage.shrinker import Values

WIDE = 1.2  # with fewer rows for each column, a fold has no more rows than columns
LEAST_PIVOT = 1e-7  # the share of its squared length that a column must have to itself
JITTER = 1e-14  # of the diagonal, which lets a held-out part be singular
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
    """Least squares on one sample has quicker ways than fitting each fold's rows."""
    rows, coordinates = prepared.rows, prepared.coordinates
    if not (prepared.base.closed_form and prepared.problem.alpha.ndim == 1):
        return holdout.cross_validation(prepared, task)
    if isinstance(rows, Rows) and len(rows) < WIDE * rows.width:
        if task.estimator.selects and not (
            task.fraction or coordinates.exact or coordinates.stochastic
        ):
            return sparse.cross_validation(prepared, task)
        return _by_size(prepared, task, Folds.of(rows, free=coordinates.free).scored)
    # A forecast does not train on all the other folds, so their factors cannot be merged.
    if not isinstance(rows, Rows) or (
        len(rows) * rows.width > MERGED_VALUES and periods_of(rows) is None
    ):
        origin = prepared.base_fit.information.means
        if isinstance(rows, Rows) and indicators_among(rows, coordinates.free) is not None:
            parts = Folds.of(rows, free=coordinates.free)
            held = [factorise(parts.rows.select(test)).about(origin) for test in parts.test]
            return _on_factors(prepared, task, _stacked(without_each(held)), _stacked(held))
        if found := _by_cross_products(rows, origin) or _by_merging(rows, origin):
            return _on_factors(prepared, task, *found)
    return holdout.cross_validation(prepared, task)


def _by_size(prepared: Prepared, task: Task, folds: Folds) -> Loss:
    """Only folds with as many rows share a batch: a wide factor that is padded with rows of zeros
    is singular, and slow to decompose."""
    origin, sizes = prepared.base_fit.information.origin, folds.train.sum(axis=1)
    most = max(holdout.MOST_BATCH_VALUES // folds.values_per_fold, 1)

    def factors(masks: Array) -> Factor:
        return _stacked([factorise(folds.rows.select(mask)).about(origin) for mask in masks])

    losses = []
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for batch in np.split(alike, range(most, len(alike), most)):
            both = factors(folds.train[batch]), factors(folds.test[batch])
            losses.append(_on_factors(prepared, task, *both))
    return Loss.total(losses)


def _on_factors(prepared: Prepared, task: Task, training: Factor, held: Factor) -> Loss:
    """A factor does for scoring a fold as well as for fitting it."""
    problem = prepared.canonical(training)
    predict = task.predictions(problem, held.about(np.zeros_like(held.origin)).root)

    def loss(values: Values) -> Array:
        errors = held.response - predict({n: v[..., None] for n, v in values.items()})
        # A fold without an estimate says nothing about the parameters.
        losses = np.where(problem.status == 0, dot(errors, errors) + held.rss, 0)
        return np.asarray(losses.sum(axis=-1))

    return Loss(loss, held.rss.size * len(held.origin))


def _by_cross_products(rows: RowSource, origin: Array) -> tuple[Factor, Factor] | None:
    """Each fold's training and held-out factors; None if this way would leave too few digits."""

    def of_block(block: Rows) -> tuple[Array, Array]:
        fold, grams = block.extra["fold"], np.zeros((FOLDS, block.width + 2, block.width + 2))
        block = block.select(np.argsort(fold, kind="stable"))
        joint = weighted_with_response(block, origin)
        edges = np.searchsorted(block.extra["fold"], np.arange(FOLDS + 1))
        for gram, start, end in zip(grams, edges, edges[1:], strict=False):
            np.matmul(joint[start:end].T, joint[start:end], out=gram)
        return grams, np.bincount(block.extra["fold"], block.copies, FOLDS)

    def of_part(part: Rows) -> tuple[Array, Array]:
        if not len(part):
            return np.zeros((FOLDS, part.width + 2, part.width + 2)), np.zeros(FOLDS)
        folds = Folds.of(part)
        fold = (np.arange(len(folds), dtype=np.uint8)[:, None] * folds.test).max(axis=0)
        return replace(folds.rows, extra={"fold": fold}).reduce(of_block, add_each)

    grams, counts = rows.reduce_parts(of_part, add_each)
    grams, counts = (
        np.array([grams.sum(axis=0) - grams, grams]),
        np.array([counts.sum() - counts, counts]),
    )
    grams[1] += JITTER * grams.sum(axis=0) * np.eye(grams.shape[-1])
    try:
        roots = np.linalg.cholesky(grams, upper=True)
    except np.linalg.LinAlgError:
        return None
    if (pivots(roots[0]) ** 2 < LEAST_PIVOT * pivots(grams[0] + grams[1])).any():
        return None
    training, held = (
        Factor(root[:, :-1, :-1], root[:, :-1, -1], root[:, -1, -1] ** 2, count, origin)
        for root, count in zip(roots, counts, strict=True)
    )
    return training, held


def _by_merging(rows: RowSource, origin: Array) -> tuple[Factor, Factor] | None:
    """The same by reflections, which keep every digit; None with fewer than two folds."""
    held = [part.about(origin) for part in rows.reduce_parts(_held_out_factors, _merged) if part]
    return (_stacked(without_each(held)), _stacked(held)) if len(held) > 1 else None


def _held_out_factors(rows: Rows) -> list[Factor | None]:
    if not len(rows):
        return [None] * FOLDS
    folds = Folds.of(rows)
    found = [factorise(folds.rows.select(np.flatnonzero(test))) for test in folds.test]
    return [*found, *[None] * (FOLDS - len(found))]


def _merged(first: list[Factor | None], second: list[Factor | None]) -> list[Factor | None]:
    """Each block deals from the first fold on, so small ones would fill only the early folds."""
    return merge_each(first, second if all(second) else [*second[1:], second[0]])


def _stacked(factors: list[Factor]) -> Factor:
    """As one batch, padded with rows of zeros. They share an origin."""
    first, height = factors[0], max(len(factor.response) for factor in factors)
    root = np.zeros((len(factors), height, first.root.shape[-1]))
    response = np.zeros(root.shape[:-1])
    for i, factor in enumerate(factors):
        root[i, : len(factor.root)], response[i, : len(factor.root)] = factor.root, factor.response
    rss, count = np.array([(factor.rss, factor.count) for factor in factors]).T
    return Factor(root, response, rss, count, first.origin)
