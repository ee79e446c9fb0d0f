"""The second step: the filter, tuned and applied."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from shrinkreg.engine import penalised
from shrinkreg.engine.prepared import Prepared
from shrinkreg.engine.solution import Solution
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.catalogue import ADAPTIVE
from shrinkreg.shrinkage.rules import Task
from shrinkreg.shrinkage.tuning import tune


def shrink(prepared: Prepared, method: Method) -> Solution:
    """Tune and apply the method's filter. Its base and coordinates are those of `prepared`."""
    solution = _filtered(prepared, method)
    if method.estimator is ADAPTIVE and not method.target_fraction:
        solution = penalised.where_wanted(solution)
    return _settled(solution)


def penalised_default(prepared: Prepared) -> Solution | None:
    """The default, expanded about itself, where a GLM's maximum is too far out to expand about."""
    if not penalised.wanted(prepared).any():
        return None
    solution = _filtered(prepared, Method.of(ADAPTIVE))
    return _settled(penalised.where_wanted(solution, relinearise=True))


def _filtered(prepared: Prepared, method: Method) -> Solution:
    tuned = tune(Task(prepared, method.estimator, method.target_fraction), method.settings)
    status = prepared.status | tuned.status
    factors = np.nan_to_num(tuned.factors, posinf=0, neginf=0) if status.any() else tuned.factors
    coef = prepared.problem.coef(factors)
    return Solution(prepared, tuned, coef, np.broadcast_to(status, coef.shape[:-1]))


def _settled(solution: Solution) -> Solution:
    """With the free coefficients re-solved by the base, if the others have left its estimate."""
    prepared, fit = solution.prepared, solution.prepared.base_fit
    if np.any(solution.penalised):  # these members have an estimate, even if the base has none
        fit = replace(fit, status=solution.status)
    elif (solution.tuned.factors == 1).all() and not prepared.coordinates.stochastic:
        return solution
    coef = prepared.base.settle(prepared.rows, fit, prepared.coordinates, solution.coef)
    return solution if coef is solution.coef else replace(solution, coef=coef)
