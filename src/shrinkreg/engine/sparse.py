"""The lasso and the elastic net on a GLM, where the deviance takes the place of RSS.

They need no maximum of the likelihood, so no fold has its base fitted, and separation is no bar.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import cast

import numpy as np

from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.maximum import linearised
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.rows import batch_shape
from shrinkreg.core.status import Status
from shrinkreg.engine import holdout
from shrinkreg.engine.cross_validation import Folds
from shrinkreg.engine.deviance import LEAST_SQUARES, Model, Partialled
from shrinkreg.engine.joint import JointModel
from shrinkreg.engine.penalised import null_fit
from shrinkreg.engine.prepared import Prepared
from shrinkreg.engine.solution import Solution
from shrinkreg.errors import LimitError
from shrinkreg.numerics.active_set import Groups
from shrinkreg.numerics.homotopy import Homotopy
from shrinkreg.shrinkage.elastic_net import ROUGHLY, ElasticNet, Solver
from shrinkreg.shrinkage.rules import Loss, Rule, Task
from shrinkreg.shrinkage.shrinker import Shrinker, Values
from shrinkreg.shrinkage.tuning import Tuned, parameters, status_of
from shrinkreg.shrinkage.whole_terms import WholeTerms

JOB = "On a GLM, the lasso or elastic net"
ALIKE = 25  # rows for each column, from which the folds' Hessians differ little
WITHOUT_BASE = ("cv", "loo", "balanced")  # the rules that ask nothing of the base's estimate


def applies(prepared: Prepared, shrinker: Shrinker, target_fraction: float) -> bool:
    """Firth's base has a penalty already, and restrictions and an estimated target are stated on
    the quadratic."""
    coordinates = prepared.coordinates
    stated = target_fraction or coordinates.exact or coordinates.stochastic
    if not isinstance(shrinker, ElasticNet) or stated or "separation" in prepared.base.allows_for:
        return False
    has_likelihood = prepared.base_fit.surface_over(prepared.rows, coordinates) is not None
    return has_likelihood and bool(prepared.problem.lam.size)


def needs_base(settings: Mapping[str, Rule | Array]) -> bool:
    return any(isinstance(s, Rule) and s.name not in WITHOUT_BASE for s in settings.values())


def about_null(prepared: Prepared) -> tuple[Prepared, Array]:
    """The likelihood's quadratic where every shrunk coefficient is at its target, which is where a
    path starts; and whether the free ones have a maximum there."""
    fit, problem = prepared.base_fit, prepared.problem
    surface = fit.surface_over(prepared.rows, prepared.coordinates)
    assert surface is not None
    anchor, exists = null_fit(prepared, surface)
    null = replace(
        fit, information=linearised(surface.steadied, surface.theta(anchor), fit), status=0
    )
    return replace(prepared, base_fit=null), exists.reshape(problem.anchor.shape[:-1])


def shrink(
    prepared: Prepared, for_inference: Prepared, task: Task, settings: Mapping[str, Rule | Array]
) -> Solution:
    """`for_inference` has a quadratic even for members whose base has no estimate."""
    net, rows = task.estimator, prepared.rows.in_memory(JOB)
    assert isinstance(net, ElasticNet)
    null, exists = about_null(prepared)
    on_base = needs_base(settings)
    stepwise = copy(net)
    stepwise.has_homotopy = False
    task = replace(task, source=prepared if on_base else null, estimator=stepwise)
    model: Model | JointModel
    if prepared.base.joint:
        model = JointModel.of(rows, prepared)
        plain = model.plain
    else:
        model = plain = Model.of(rows, _likelihood(prepared), prepared.coordinates)
    with np.errstate(all="ignore"):  # what is not finite becomes a status
        values, unclipped = parameters(task, settings)
        gamma = _solver(net, model, batch_shape(rows), 0.0)(values)
        coef = model.coef(gamma.reshape(-1, *model.start.shape)).reshape(*gamma.shape[:-1], -1)

    status = null.problem.status | status_of(task, settings, values)
    status = status | prepared.base_fit.status * (on_base | (values["k"] == 0))
    status = status | Status.SEPARATED.where(~exists)
    status = np.where(status | np.isfinite(coef).all(axis=-1) == 0, Status.NOT_FINITE, status)
    problem = for_inference.problem
    coef = np.where(np.isfinite(coef), coef, problem.anchor)
    theta = gamma[..., : len(plain.shrunk)]
    shrunk = net.selected(problem, _terms_of(plain, problem.inverse_lengths), theta, values)
    tuned = Tuned(shrunk, values, unclipped, status)
    return Solution(for_inference, tuned, coef, status, penalised=True)


def _likelihood(prepared: Prepared) -> Likelihood:
    """With any parameter of its own at the base's estimate."""
    surface = prepared.base_fit.surface_over(prepared.rows, prepared.coordinates)
    return LEAST_SQUARES if surface is None else cast(Surface, surface).likelihood


def _solver(
    net: ElasticNet, model: Model | JointModel, batch: tuple[int, ...], tolerance: float
) -> Solver:
    plain, size = model if isinstance(model, Model) else model.plain, model.deviance.scale.shape[1]
    groups, penalised = Groups.of(size, plain.terms.groups), np.arange(size) < len(plain.shrunk)
    return Solver(net, model.deviance, groups, 1.0 * penalised, batch, model.start, tolerance)


def _terms_of(model: Model, inverse_lengths: Array) -> WholeTerms:
    """The model's columns, in terms of those of a problem with this scale."""
    basis, lengths = model.terms
    if basis is None:
        return model.terms
    scale = model.deviance.scale[:, : len(model.shrunk)]
    scale = scale.reshape(-1) if len(scale) == 1 else scale
    rescaled = basis.lengths * ratio(inverse_lengths, model.shared_scale)
    return WholeTerms(basis._replace(lengths=rescaled), lengths * scale)


def cross_validation(prepared: Prepared, task: Task) -> Loss:
    folds = Folds.of(prepared.rows.in_memory(JOB), free=prepared.coordinates.free)
    return _held_out(prepared, task, folds.scored)


def leave_one_out(prepared: Prepared, task: Task) -> Loss:
    rows = prepared.rows.in_memory(JOB)
    n = math.ceil(rows.count.max()) if rows.has_counts else len(rows)
    if n**2 * (rows.width + 1) > holdout.MOST_REFITTED_VALUES / 10:
        raise LimitError(
            f"The rule 'loo' would refit '{task.estimator.name}' once for each of {n:,} "
            "rows. Use 'cv', which comes to much the same."
        )
    return _held_out(prepared, task, Folds.one_by_one(rows, n))


def _held_out(prepared: Prepared, task: Task, folds: Folds) -> Loss:
    members = math.prod(folds.batch)
    parts = folds.split(holdout.MOST_BATCH_VALUES // (members * len(folds.rows)))
    on_folds = _jointly_on_folds if prepared.base.joint else _on_folds
    losses = [on_folds(prepared, task, part) for part in parts]
    return Loss.total(losses)


def _jointly_on_folds(prepared: Prepared, task: Task, folds: Folds) -> Loss:
    assert isinstance(task.estimator, ElasticNet)
    model, rows = JointModel.of(folds.training_rows(), prepared), folds.rows
    solver = _solver(task.estimator, model, (*folds.batch, len(folds)), ROUGHLY)
    copies = np.ones(len(rows)) if rows.copies is None else rows.copies
    held = folds.for_each_fold(copies) * folds.as_batch(folds.test)

    def loss(values: Values) -> Array:
        gamma = solver({name: value[..., None] for name, value in values.items()})
        losses = model.held_out(held, gamma.reshape(-1, *model.start.shape))
        return np.asarray(losses.reshape(gamma.shape[:-1]).sum(axis=-1))

    return Loss(loss, held.size)


def _on_folds(prepared: Prepared, task: Task, folds: Folds) -> Loss:
    """The deviance of the rows held out, over some folds of every member."""
    rows, net = folds.rows, task.estimator
    assert isinstance(net, ElasticNet)
    owners = np.arange(math.prod(folds.batch)).repeat(len(folds))
    likelihood = _likelihood(prepared)
    model = Model.of(folds.training_rows(), likelihood.take(owners), prepared.coordinates)
    plain = folds.kind == "plain" and not (folds.batch or np.any(prepared.base_fit.status))
    if plain and len(rows) > ALIKE * rows.width:
        model = model._replace(deviance=replace(model.deviance, alike=True))
    solver, deviance = _solver(net, model, (*folds.batch, len(folds)), ROUGHLY), model.deviance
    columns = None
    if likelihood is LEAST_SQUARES and net.has_homotopy and not solver.groups.shared.size:
        columns = Partialled.of(deviance, len(model.shrunk))
        solver.make_homotopy = lambda: Homotopy(columns, columns.z, columns.rank)
    held = folds.for_each_fold(rows.weights_or_ones) * folds.as_batch(folds.test)
    positions = np.argsort(held <= 0, axis=-1, kind="stable")[:, : (held > 0).sum(axis=-1).max()]
    y, held = (np.take_along_axis(a, positions, axis=-1) for a in (deviance.y, held))

    def loss(values: Values) -> Array:
        gamma = solver({name: value[..., None] for name, value in values.items()})
        eta = deviance.predictor(gamma.reshape(-1, *deviance.scale.shape))
        if columns:  # the homotopy leaves the free coefficients at 0
            eta += columns.free_part(deviance.y - eta)
        eta = np.take_along_axis(eta, positions[None], axis=-1)
        losses = dot(held, prepared.base.loss(y, eta, np.ones(())))
        return np.asarray(losses.reshape(gamma.shape[:-1]).sum(axis=-1))

    return Loss(loss, deviance.weights.size)
