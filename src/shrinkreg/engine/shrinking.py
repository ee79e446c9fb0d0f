"""The second step: the shrinker, tuned and applied."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.status import Status
from shrinkreg.engine import bounded, holdout, penalised, sparse, traced
from shrinkreg.engine.prepared import Prepared
from shrinkreg.engine.solution import Solution
from shrinkreg.shrinkage.catalogue import NONE, SPECTRAL
from shrinkreg.shrinkage.elastic_net import ElasticNet
from shrinkreg.shrinkage.rules import Rule, Task
from shrinkreg.shrinkage.shrinker import Shrinker
from shrinkreg.shrinkage.tuning import tune


class Shrinkage(Protocol):
    """The part of a method that acts after the base is fitted."""

    @property
    def estimator(self) -> Shrinker: ...

    @property
    def settings(self) -> Mapping[str, Rule | Array]: ...

    @property
    def target_fraction(self) -> float: ...


def task_for(prepared: Prepared, shrinker: Shrinker, target_fraction: float = 0.0) -> Task:
    """The shrinker on this base fit, ready to be tuned or solved at any parameters."""
    if (bounds := prepared.coordinates.bounds) and isinstance(shrinker, ElasticNet):
        shrinker = shrinker.keeping_to(bounds, prepared.problem)
    kind, losses = Task, (holdout.leave_one_out, holdout.cross_validation)
    if sparse.applies(prepared, shrinker, target_fraction):
        losses = sparse.leave_one_out, sparse.cross_validation
    elif shrinker.has_path:
        kind, losses = traced.TracedTask, (holdout.leave_one_out, traced.cross_validation)
    leave_one_out, cross_validation = (partial(loss, prepared) for loss in losses)
    return kind(prepared, shrinker, target_fraction, leave_one_out, cross_validation)


def shrink(prepared: Prepared, method: Shrinkage) -> Solution:
    """Tune and apply the method's shrinker. Its base and coordinates are those of `prepared`."""
    solution = _unbounded(prepared, method)
    if (bounds := prepared.coordinates.bounds) is None:
        return solution
    moved = bounded.within(solution, bounds, method.estimator.shrinks)
    return solution if moved is solution else _settled(moved)


def _unbounded(prepared: Prepared, method: Shrinkage) -> Solution:
    task = task_for(prepared, method.estimator, method.target_fraction)
    if sparse.applies(prepared, method.estimator, method.target_fraction):
        # Under separation the intervals rest on the spectral prior, as they do for the default.
        separated = np.any(prepared.base_fit.status == Status.SEPARATED)
        spectral = penalised_spectral(prepared) if separated else None
        return sparse.shrink(
            prepared, spectral.prepared if spectral else prepared, task, method.settings
        )
    if method.estimator.penalises_likelihood and not method.target_fraction:
        return _penalised(prepared, task, method.settings)
    return _settled(_on_quadratic(prepared, task, method.settings))


def penalised_spectral(prepared: Prepared) -> Solution | None:
    """`spectral`, expanded about itself, where a GLM's maximum is too far out to expand about."""
    if not penalised.wanted(prepared).any():
        return None
    return _penalised(prepared, task_for(prepared, SPECTRAL), {}, relinearise=True)


def _penalised(
    prepared: Prepared, task: Task, settings: Mapping[str, Rule | Array], relinearise: bool = False
) -> Solution:
    """On the likelihood itself for the members that need it, and on the quadratic for the rest."""
    if (offer := penalised.offer(prepared, relinearise)) is None:
        return _settled(_on_quadratic(prepared, task, settings))
    unused = offer.likelihood.chosen.all() and not settings
    solution = _on_quadratic(prepared, task_for(prepared, NONE) if unused else task, settings)
    return _settled(offer.taken_by(task.estimator, solution))


def _on_quadratic(prepared: Prepared, task: Task, settings: Mapping[str, Rule | Array]) -> Solution:
    status = prepared.status
    if not sparse.needs_base(settings):
        prepared, status = penalised.quadratic_for(task, prepared)
        task = task if task.source is prepared else replace(task, source=prepared)
    tuned = tune(task, settings)
    status = status | tuned.status
    if status.any():  # members without an estimate still need numbers that later steps can take
        with np.errstate(all="ignore"):
            coef = np.where(tuned.shrunk.finite[..., None], tuned.shrunk.coef, task.problem.anchor)
    else:
        coef = tuned.shrunk.coef
    return Solution(prepared, tuned, coef, np.broadcast_to(status, coef.shape[:-1]))


def _settled(solution: Solution) -> Solution:
    """With the free coefficients re-solved by the base, if the others have left its estimate."""
    prepared, fit = solution.prepared, solution.prepared.base_fit
    if np.any(solution.penalised | solution.fallback):  # these have an estimate, whatever the base
        fit = replace(fit, status=solution.status)
    elif solution.shrunk.unchanged and not prepared.coordinates.stochastic:
        return solution
    coef = fit.settle(prepared.rows, prepared.coordinates, solution.coef)
    return solution if coef is solution.coef else replace(solution, coef=coef)
