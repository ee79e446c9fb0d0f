"""The losses behind the `cv` and `loo` rules, which need the rows and not only the problem."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio, times, with_ones
from shrinkreg.core.rows import Rows
from shrinkreg.engine.cross_validation import Folds, added_cost, held_out_loss
from shrinkreg.engine.penalised import quadratic_for
from shrinkreg.engine.prepared import Prepared
from shrinkreg.errors import LimitError
from shrinkreg.shrinkage.rules import Loss, Task
from shrinkreg.shrinkage.rules.directions import compiled
from shrinkreg.shrinkage.shrinker import Values
from shrinkreg.shrinkage.whole_terms import response_of

MOST_REFITTED_VALUES = 200_000_000  # rows² × columns, for leave-one-out without a shortcut
MOST_BATCH_VALUES = 2_000_000  # in the folds that are fitted as one batch, to bound the memory


def cross_validation(prepared: Prepared, task: Task) -> Loss:
    rows = prepared.rows.in_memory("The rule 'cv'")
    folds = Folds.of(rows, ordered=prepared.base.ordered, free=prepared.coordinates.free)
    return _refitted(prepared, task, folds.scored, rescale=True)


def leave_one_out(prepared: Prepared, task: Task) -> Loss:
    rows = prepared.rows.in_memory("The rule 'loo'")
    plain = prepared.base.closed_form and not prepared.coordinates.stochastic
    if plain and task.estimator.mixture:
        return _by_leverage(task, rows, task.estimator.mixture)
    n = math.ceil(rows.count.max()) if rows.has_counts else len(rows)
    if n**2 * (rows.width + 1) > MOST_REFITTED_VALUES:
        raise LimitError(
            f"The rule 'loo' would refit '{task.estimator.name}' on '{prepared.base.name}' once "
            f"for each of {n:,} rows. Use 'cv' or 'gcv', which come to much the same."
        )
    # Every fold keeps the scaling of all the rows, as it does in the shortcut.
    folds = Folds.one_by_one(rows, n, prepared.base.ordered)
    return _refitted(prepared, task, folds, rescale=False)


def _by_leverage(task: Task, rows: Rows, mixture: tuple[str, str]) -> Loss:
    """e / (1 - h) is exact for least squares and for ridge, and so for any mixture of the two."""
    problem = task.problem
    root = np.ones(len(rows)) if rows.weights is None else np.sqrt(rows.weights)
    ones_and_x = with_ones(rows.matrix) * root[..., None]
    basis = ones_and_x @ problem.covariance_root(1.0)
    copies = 1.0 if rows.copies is None else rows.copies
    # One copy is left out at a time, or what there is of one.
    left = np.minimum(copies, 1) if rows.has_counts else np.ones(())
    one_less_leverage = 1 - left * dot(basis, basis)
    inexact = one_less_leverage > 1e-10  # a row that is fitted exactly has no residual either
    one_less_leverage *= inexact
    residual = root * (rows.y - rows.linear_predictor(problem.coef(1.0))) * inexact
    u = basis[..., problem.n_free :]
    u2, z = left[..., None] * u**2, response_of(problem)

    def left_out(k: Array) -> Array:
        lost = 1 / (1 + problem.lam / np.maximum(k, 1e-100)[..., None])
        return ratio(residual + times(u, lost * z), one_less_leverage + times(u2, lost))

    unshrunk = left_out(np.asarray(0.0))

    def press(values: Values) -> Array:
        share, k = (np.asarray(compiled(text)(**values)) for text in mixture)
        share = (task.fraction + (1 - task.fraction) * share)[..., None]
        errors = share * unshrunk + (1 - share) * left_out(k)
        return dot(errors * copies, errors)

    return Loss(press, unshrunk.size, quadratic=True)


def _refitted(prepared: Prepared, task: Task, folds: Folds, rescale: bool) -> Loss:
    """Fit the base to every fold once; a candidate then costs only shrinking and predicting."""
    members = math.prod(folds.batch)
    parts = folds.split(MOST_BATCH_VALUES // (members * folds.values_per_fold))
    losses = [_on_folds(prepared, task, part, rescale) for part in parts]
    return Loss.total(losses, quadratic=prepared.base.closed_form)


def _on_folds(prepared: Prepared, task: Task, folds: Folds, rescale: bool) -> Loss:
    """The loss over some folds of every member, which are fitted as one batch."""
    fitted = prepared.on(folds.training_rows())
    if not rescale:
        fitted = _scaled_as(prepared, fitted, folds)
    base, (fitted, status) = prepared.base, quadratic_for(task, fitted)
    held, weights = _held_out_rows(folds, status, base.coupled)
    count = held.y.shape[-1]
    predict = task.predictions(fitted.problem, _combinations(held.x[:], fitted.problem.anchor))
    sigma = folds.for_each_fold(np.sqrt(task.problem.sigma2)[..., None])
    added = added_cost(base, held, weights > 0) if base.coupled else None

    def loss(values: Values) -> Array:
        shape, by_fold = _values_for_each_fold(values, folds)
        predicted = predict(by_fold)
        eta, auxiliary = predicted[..., :count], predicted[..., None, count:]
        eta = eta if held.offset is None else eta + held.offset
        if added:  # NaN weights say that no fold has an estimate
            losses = 2 * added(eta) + 0 * weights[:, 0]
        else:
            losses = dot(weights, held_out_loss(base, sigma, held, eta, auxiliary))
        return losses.reshape(*shape, len(folds)).sum(axis=-1)

    return Loss(loss, max(weights.size, fitted.problem.alpha.size))


def _scaled_as(whole: Prepared, fitted: Prepared, folds: Folds) -> Prepared:
    """The folds' fits, with their columns scaled by the lengths in all the rows."""
    spread = whole.base_fit.case_spread
    spread = spread._replace(
        centred=folds.for_each_fold(spread.centred),
        raw=folds.for_each_fold(spread.raw),
        total=folds.for_each_fold(spread.total[..., None])[:, 0],
    )
    return replace(fitted, base_fit=replace(fitted.base_fit, spread=spread))


def _held_out_rows(folds: Folds, status: Array, with_others: bool) -> tuple[Rows, Array]:
    """Each fold's held-out rows, with predictors (folds, held, p), and their weights in the loss.
    Rows of weight 0 pad the folds to one length, or bring all the other rows along."""
    test = folds.as_batch(folds.test)
    count = None if with_others else test.sum(axis=-1).max()
    positions = np.argsort(~test, axis=-1, kind="stable")[:, :count]

    def at_positions(values: Array) -> Array:
        return np.take_along_axis(folds.for_each_fold(values), positions, axis=-1)

    held = folds.rows.map_arrays(at_positions, folds.rows.matrix[positions])
    # A fold in which the base has no estimate says nothing about the parameter.
    scored = np.take_along_axis(test, positions, axis=-1) & (np.asarray(status) == 0)[..., None]
    weights = scored * (1.0 if held.total_weights is None else held.total_weights)
    return held, weights if weights.any() else weights * np.nan


def _combinations(x: Array, coef: Array) -> Array:
    """What multiplies `coef` to give each row's linear predictor, and then each auxiliary
    coefficient. Both are linear in it, so one product gives them."""
    folds, count, width = x.shape
    size = coef.shape[-1]
    combinations = np.zeros((folds, count + size - 1 - width, size))
    combinations[:, :count, : 1 + width] = with_ones(x)
    combinations[:, count:] = np.eye(size)[1 + width :]
    return combinations


def _values_for_each_fold(values: Values, folds: Folds) -> tuple[tuple[int, ...], Values]:
    """Parameters (candidates..., members) repeated along the batch of folds, and that shape."""
    shape = np.broadcast_shapes(folds.batch, *(value.shape for value in values.values()))
    candidates = shape[: len(shape) - len(folds.batch)]
    return shape, {
        name: np.broadcast_to(value[..., None], (*shape, len(folds))).reshape(*candidates, -1)
        for name, value in values.items()
    }
