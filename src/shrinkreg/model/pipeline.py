"""Rows to coefficients. One fit, a bootstrap and a simulation all run through these two steps."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.bases.glm import GeneralisedLinear
from shrinkreg.core.arrays import Array
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import RowSource
from shrinkreg.core.status import Status
from shrinkreg.model import holdout, penalised
from shrinkreg.model.method import Method
from shrinkreg.model.restrictions import fit_base
from shrinkreg.shrinkage.adaptive import Posterior, posterior
from shrinkreg.shrinkage.catalogue import ADAPTIVE
from shrinkreg.shrinkage.rules import Loss, Task
from shrinkreg.shrinkage.tuning import Tuned, tune


@dataclass(frozen=True)
class Prepared:
    """A base fit in canonical form. Any number of filters can share it."""

    rows: RowSource
    base: Base
    coordinates: Coordinates
    base_fit: BaseFit

    @cached_property
    def problem(self) -> Canonical:
        fit = self.base_fit
        return canonical(fit.information, self.coordinates, fit.spread, self.base.known_dispersion)

    @cached_property
    def posterior(self) -> Posterior:
        if not self.base.known_dispersion:
            return posterior(self.problem)
        counted = replace(self.problem, n=penalised.observations(self))
        return replace(posterior(counted), problem=self.problem)

    @property
    def status(self) -> Array:
        return self.problem.status | self.base_fit.status

    def leave_one_out(self, task: Task) -> Loss:
        return holdout.leave_one_out(self, task)

    def cross_validation(self, task: Task) -> Loss:
        return holdout.cross_validation(self, task)

    def on(self, rows: RowSource) -> Prepared:
        """The same base and coordinates, fitted to other rows."""
        return prepare(rows, self.base, self.coordinates)


@dataclass(frozen=True)
class Linearised(Prepared):
    """Where the base has no estimate, its likelihood's quadratic about the penalised one."""

    replaced: Array  # (...) the members of which that is so
    estimate: penalised.Penalised

    @cached_property
    def posterior(self) -> Posterior:
        others = Prepared(self.rows, self.base, self.coordinates, self.base_fit).posterior
        return penalised.either(self.replaced, self.estimate.posterior(self.problem), others)


@dataclass(frozen=True)
class Solution:
    prepared: Prepared
    tuned: Tuned
    coef: Array  # (..., 1 + p) in data units; meaningless where `status` is not 0
    status: Array  # (...)
    penalised: Array | bool = False  # (...) `coef` is the penalised likelihood's, not the filter's

    @property
    def problem(self) -> Canonical:
        return self.prepared.problem

    @property
    def fallback(self) -> Array:
        """(...) whether there is an estimate although the base has none."""
        return (self.status == 0) & (np.asarray(self.prepared.base_fit.status) != 0)


def prepare(rows: RowSource, base: Base, coordinates: Coordinates) -> Prepared:
    return Prepared(rows, base, coordinates, fit_base(rows, base, coordinates))


def shrink(prepared: Prepared, method: Method, *, relinearise: bool = False) -> Solution:
    """Tune and apply the method's filter. Its base and coordinates are those of `prepared`.

    With `relinearise`, each penalised member's problem is the quadratic about its own estimate, as
    a separated one's always is.
    """
    tuned = tune(Task(prepared, method.estimator, method.target_fraction), method.settings)
    status = prepared.status | tuned.status
    factors = np.nan_to_num(tuned.factors, posinf=0, neginf=0) if status.any() else tuned.factors
    coef = prepared.problem.coef(factors)
    solution = Solution(prepared, tuned, coef, np.broadcast_to(status, coef.shape[:-1]))
    if method.estimator is ADAPTIVE and not method.target_fraction:
        solution = _penalised(solution, relinearise)
    if (factors == 1).all() and not (prepared.coordinates.stochastic or np.any(solution.penalised)):
        return solution
    fit = prepared.base_fit
    if np.any(
        solution.penalised
    ):  # these have free coefficients to settle, whatever the base's fate
        fit = replace(fit, status=solution.status)
    coef = prepared.base.settle(prepared.rows, fit, prepared.coordinates, solution.coef)
    return solution if coef is solution.coef else replace(solution, coef=coef)


def _penalised(solution: Solution, relinearise: bool) -> Solution:
    """The default's solution, by penalised likelihood for the members that need it."""
    prepared, base = solution.prepared, solution.prepared.base
    if (
        not isinstance(base, GeneralisedLinear)
        or not (wanted := penalised.wanted(prepared, base)).any()
    ):
        return solution
    rows, fit, coordinates = prepared.rows, prepared.base_fit, prepared.coordinates
    surface = base.whole_surface(rows, fit, coordinates)
    expanded = np.asarray(fit.status == Status.SEPARATED) | relinearise
    estimate = penalised.penalise(prepared, surface, wanted, expanded)
    found = estimate.found
    if (replaced := found & expanded).any():
        working = penalised.working_problem(prepared, surface, estimate.mean, replaced)
        fit = replace(fit, information=working)
        prepared = Linearised(rows, base, coordinates, fit, replaced, estimate)
    factors = estimate.factors(prepared.problem)
    return Solution(
        prepared,
        replace(
            solution.tuned, factors=np.where(found[..., None], factors, solution.tuned.factors)
        ),
        np.where(found[..., None], estimate.coef, solution.coef),
        np.where(found, 0, solution.status),
        found,
    )
