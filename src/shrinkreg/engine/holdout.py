"""The losses behind the `cv` and `loo` rules, which need the rows and not only the problem."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.bases import LeastSquares
from shrinkreg.core.arrays import Array, dot, ratio, times
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import with_ones
from shrinkreg.engine.folds import folds
from shrinkreg.errors import LimitError
from shrinkreg.shrinkage.rules import Loss, Task
from shrinkreg.shrinkage.rules.directions import compiled
from shrinkreg.shrinkage.shrinker import Values

if TYPE_CHECKING:
    from shrinkreg.engine.prepared import Prepared

MOST_REFITTED = 200_000_000  # rows² × columns, for leave-one-out without a shortcut
CHUNK = 2_000_000  # values in the folds that are fitted as one batch


def cross_validation(prepared: Prepared, task: Task) -> Loss:
    rows = prepared.rows.in_memory("The rule 'cv'")
    return _refitted(prepared, task, rows, *folds(rows, prepared.base.ordered), rescale=True)


def leave_one_out(prepared: Prepared, task: Task) -> Loss:
    rows = prepared.rows.in_memory("The rule 'loo'")
    plain = isinstance(prepared.base, LeastSquares) and not prepared.coordinates.stochastic
    if plain and task.estimator.mixture:
        return _by_leverage(task, rows, task.estimator.mixture)
    if len(rows) ** 2 * (rows.width + 1) > MOST_REFITTED:
        raise LimitError(
            f"The rule 'loo' would refit '{task.estimator.name}' on '{prepared.base.name}' once "
            f"for each of {len(rows):,} rows. Use 'cv' or 'gcv', which come to much the same."
        )
    if prepared.base.ordered:
        return _refitted(prepared, task, rows, *folds(rows, True, len(rows)), rescale=False)
    held_out = np.eye(len(rows), dtype=bool)
    return _refitted(prepared, task, rows, ~held_out, held_out, rescale=False)


def _by_leverage(task: Task, rows: Rows, mixture: tuple[str, str]) -> Loss:
    """e / (1 - h) is exact for least squares and for ridge, and so for any mixture of the two."""
    problem = task.problem
    root = np.ones(len(rows)) if rows.weights is None else np.sqrt(rows.weights)
    ones_and_x = with_ones(rows.matrix) * root[..., None]
    basis = ones_and_x @ problem.covariance_root(1.0)
    slack = 1 - dot(basis, basis)
    slack = slack * (slack > 1e-10)  # a row that is fitted exactly has no residual either
    residual = root * (rows.y - rows.linear_predictor(problem.coef(1.0))) * (slack > 0)
    u = basis[..., problem.n_free :]
    u2, z = u**2, np.sqrt(problem.lam) * problem.alpha
    copies = 1.0 if rows.copies is None else rows.copies

    def left_out(k: Array) -> Array:
        lost = 1 / (1 + problem.lam / np.maximum(k, 1e-100)[..., None])
        return ratio(residual + times(u, lost * z), slack + times(u2, lost))

    unshrunk = left_out(np.asarray(0.0))

    def press(values: Values) -> Array:
        share, k = (np.asarray(compiled(text)(**values)) for text in mixture)
        share = (task.fraction + (1 - task.fraction) * share)[..., None]
        errors = share * unshrunk + (1 - share) * left_out(k)
        return dot(errors * copies, errors)

    return Loss(press, unshrunk.size, quadratic=True)


def _refitted(
    prepared: Prepared, task: Task, rows: Rows, train: Array, test: Array, rescale: bool
) -> Loss:
    """Fit the base to every fold once; a candidate then costs only its filter and predictions."""
    batch = task.problem.alpha.shape[:-1]
    members = int(np.prod(batch))
    step = max(1, CHUNK // (members * len(rows) * (rows.width + 1)))
    losses = [
        _on_folds(prepared, task, rows, train[i : i + step], test[i : i + step], rescale)
        for i in range(0, len(train), step)
    ]
    return Loss(
        lambda values: sum((loss.function(values) for loss in losses), np.zeros(batch)),
        losses[0].size,
        losses[0].quadratic,
    )


def _on_folds(
    prepared: Prepared, task: Task, rows: Rows, train: Array, test: Array, rescale: bool
) -> Loss:
    """Some folds of every member, as one batch in which the fold varies fastest."""
    batch, count = task.problem.alpha.shape[:-1], len(train)

    def flat(by_fold: Array) -> Array:
        """From (..., folds or 1, k) to (members × folds, k)."""
        width = by_fold.shape[-1]
        return np.broadcast_to(by_fold, (*batch, count, width)).reshape(-1, width)

    def repeated(values: Any) -> Any:
        """A member's own values, for each of its folds. Shared ones stay shared."""
        return values if values is None or values.ndim == 1 else flat(values[..., None, :])

    every = Rows(rows.x, *map(repeated, (rows.y, rows.weights, rows.offset, rows.copies)))
    train, test = flat(np.moveaxis(train, 0, -2)), flat(np.moveaxis(test, 0, -2))
    copies = train * (1.0 if every.copies is None else every.copies)
    fold = prepared.on(replace(every, copies=copies))
    if not rescale:  # leave-one-out keeps the scaling of all the rows, as its shortcut does
        whole = prepared.base_fit.case_spread
        centred, raw = flat(whole.centred[..., None, :]), flat(whole.raw[..., None, :])
        spread = whole._replace(
            centred=centred, raw=raw, total=flat(whole.total[..., None, None])[:, 0]
        )
        fold = replace(fold, base_fit=replace(fold.base_fit, spread=spread))
    problem = fold.problem

    # The held-out rows, padded to one length with rows that get no weight.
    held = np.argsort(~test, axis=-1, kind="stable")[:, : test.sum(axis=-1).max()]

    def at_held(values: Array | float) -> Array:
        return np.take_along_axis(np.broadcast_to(values, test.shape), held, axis=-1)

    # A fold in which the base has no estimate says nothing about the parameter.
    weights = at_held(test * (1.0 if every.mass is None else every.mass))
    weights = weights * (np.asarray(fold.status) == 0)[..., None]
    weights = weights if weights.any() else weights * np.nan
    x, y = with_ones(rows.matrix[held]), at_held(every.y)
    start = times(x, problem.anchor) + (0 if every.offset is None else at_held(every.offset))
    slopes = x @ problem.directions * problem.alpha[..., None, :]
    scale = flat(np.sqrt(task.problem.sigma2)[..., None, None])
    if every.weights is not None:  # which are inverse variances
        scale = scale / np.sqrt(np.maximum(at_held(every.weights), 1e-300))

    def loss(values: Values) -> Array:
        shape = np.broadcast_shapes(batch, *(value.shape for value in values.values()))
        candidates = shape[: len(shape) - len(batch)]
        by_fold = {
            name: np.broadcast_to(value[..., None], (*shape, count)).reshape(*candidates, -1)
            for name, value in values.items()
        }
        eta = start + times(slopes, task.factors(by_fold, problem.lam))
        return dot(weights, prepared.base.loss(y, eta, scale)).reshape(*shape, count).sum(axis=-1)

    quadratic = isinstance(prepared.base, LeastSquares)
    return Loss(loss, max(start.size, problem.alpha.size), quadratic)
