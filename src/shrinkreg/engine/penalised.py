"""Offering the likelihood to a shrinker, where a quadratic about its maximum will not do."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.glm.maximum import (
    FREE_ITERATIONS,
    along_free,
    quadratic_at,
    total_weight,
)
from shrinkreg.bases.glm.surface import BaseSurface
from shrinkreg.core.arrays import Array, side_by_side
from shrinkreg.core.caching import cached_property
from shrinkreg.core.factor import Factor
from shrinkreg.core.rows import Rows, batch_shape, mapped
from shrinkreg.core.status import Status
from shrinkreg.engine.prepared import Prepared
from shrinkreg.engine.solution import Solution
from shrinkreg.numerics.newton import Restricted, maximise
from shrinkreg.shrinkage.catalogue import SPECTRAL
from shrinkreg.shrinkage.pls import PartialLeastSquares
from shrinkreg.shrinkage.posterior import Posterior
from shrinkreg.shrinkage.rules import Task
from shrinkreg.shrinkage.shrinker import LikelihoodProblem, PenalisedFit, Shrinker

EXACT_FIT = 1e-8  # a share of the variation that is left only because the iterations ended
LEAST_CURVATURE = 1e-9  # as a share of the greatest


@dataclass(frozen=True)
class Linearised(Prepared):
    """Where the base has no estimate, its likelihood's quadratic about the penalised one."""

    replaced: Array  # (...) the members of which that is so
    estimate: PenalisedFit

    @cached_property
    def posterior(self) -> Posterior:
        others = Prepared(self.rows, self.base, self.coordinates, self.base_fit).posterior
        return _either(self.replaced, self.estimate.posterior(self.problem), others)


def wanted(prepared: Prepared) -> Array:
    """The members whose base estimate does not exist, or is too far out to expand about."""
    if prepared.coordinates.stochastic or not prepared.problem.lam.size:
        return np.asarray(False)
    return prepared.base_fit.needs_likelihood(prepared.rows.width)


class Offer(NamedTuple):
    """The likelihood of the members that need it."""

    likelihood: LikelihoodProblem
    surface: BaseSurface

    def taken_by(self, shrinker: Shrinker, solution: Solution) -> Solution:
        """The solution on the quadratic, replaced by the penalised one for those members."""
        estimate = shrinker.penalise(self.likelihood, solution.tuned.values)
        prepared, chosen = self.about(estimate, solution.prepared), self.likelihood.chosen
        return Solution(
            prepared,
            replace(solution.tuned, shrunk=estimate.shrunk(prepared.problem, solution.shrunk)),
            coef=np.where(chosen[..., None], estimate.coef, solution.coef),
            status=np.where(chosen, 0, solution.status),
            penalised=chosen,
        )

    def about(self, estimate: PenalisedFit, prepared: Prepared) -> Prepared:
        """With the quadratic about this estimate, for the members whose intervals need one."""
        if not (replaced := self.likelihood.chosen & self.likelihood.for_intervals).any():
            return prepared
        information = _working_problem(prepared, self.surface, estimate.centre, replaced)
        fit = replace(prepared.base_fit, information=information)
        rows, base, coordinates = prepared.rows, prepared.base, prepared.coordinates
        return Linearised(rows, base, coordinates, fit, replaced, estimate)


def quadratic_for(task: Task, prepared: Prepared) -> tuple[Prepared, Array]:
    """The problem that the task's shrinker acts on, and each member's status.

    PLS needs a working response and weights, but no maximum. So under separation it takes those of
    the `spectral` fit, as Fort and Lambert-Lacroix's takes those of a ridge fit.
    """
    separated = np.asarray(prepared.base_fit.status == Status.SEPARATED)
    suited = isinstance(task.estimator, PartialLeastSquares) and not task.fraction
    if not (suited and separated.any() and (found := offer(prepared))):
        return prepared, prepared.status
    likelihood = found.likelihood.for_intervals_only
    if not likelihood.chosen.any():
        return prepared, prepared.status
    expanded = found.about(SPECTRAL.penalise(likelihood, {}), prepared)
    return expanded, np.where(likelihood.chosen, expanded.problem.status, prepared.status)


def offer(prepared: Prepared, relinearise: bool = False) -> Offer | None:
    """With `relinearise`, each member that is penalised gets the quadratic about its own estimate
    for its problem, as a separated one always does."""
    if not (members := wanted(prepared)).any():
        return None
    surface = prepared.base_fit.surface_over(prepared.rows, prepared.coordinates)
    assert surface is not None
    expanded = np.asarray((prepared.base_fit.status == Status.SEPARATED) | relinearise)
    likelihood = likelihood_problem(prepared, surface, members, expanded)
    return Offer(likelihood, surface) if likelihood.chosen.any() else None


def likelihood_problem(
    prepared: Prepared, surface: BaseSurface, members: Array, for_intervals: Array
) -> LikelihoodProblem:
    """For the `members` marked, except any that its free columns alone separate."""
    shape, fit = batch_shape(surface.rows), prepared.base_fit
    anchor, exists = null_fit(prepared, surface)
    theta = surface.theta(anchor)

    dispersion = _dispersion(prepared, surface, theta)
    if (dispersion != 1).any():
        surface = _divided(surface, dispersion)
    surface = surface.steadied
    point = surface.at(theta, expected=True)
    factor = quadratic_at(surface, theta, point, fit)
    null = prepared.canonical(factor)
    n = np.broadcast_to(prepared.observations, null.p.shape)
    null = replace(null, n=n, known_dispersion=True)
    chosen = np.asarray(members & (null.status == 0) & exists.reshape(shape))

    axes = null.covariance_root(1.0)
    by_member = np.broadcast_to(axes, (len(theta), *axes.shape[-2:]))
    objective = Restricted(surface, theta, surface.theta(by_member.mT).mT)
    point = point if surface.curvature_is_expected else surface.at(theta)
    positions = np.flatnonzero(chosen)
    doubt = np.broadcast_to(surface.doubt, len(theta)).reshape(shape)
    return LikelihoodProblem(
        replace(prepared.problem, inflation=prepared.problem.inflation * doubt),
        prepared.overdispersion is not None,
        null,
        anchor.reshape(*shape, -1),
        axes,
        total_weight(surface, factor),
        chosen,
        for_intervals,
        objective.take(positions),
        objective.restricted(point).take(positions),
        np.broadcast_to(dispersion, chosen.shape),
    )


def null_fit(prepared: Prepared, surface: BaseSurface) -> tuple[Array, Array]:
    """(members, coefficients) with every shrunk one at its target, and whether the free ones have
    a maximum there."""
    free, anchor = prepared.problem.axes.free, prepared.problem.anchor
    anchor = anchor.reshape(-1, anchor.shape[-1]).copy()
    anchor[:, free] = 0
    moving = [j for j in free if j or prepared.base.has_intercept]
    return along_free(surface, surface, anchor, moving, afresh=True)


def _dispersion(prepared: Prepared, surface: BaseSurface, null: Array) -> Array:
    """What the log-likelihood must be divided by before a prior is weighed against it: the design
    effect, or Pearson's dispersion. That is taken at the supremum, or else without the slopes."""
    problem = prepared.problem
    if problem.known_dispersion:
        return np.asarray(prepared.base_fit.inflation)
    total = surface.at(null).extra / np.maximum(problem.n - problem.n_free, 1)
    nu = problem.n - surface.rank
    left = maximise(surface, null, iterations=FREE_ITERATIONS).extra / np.maximum(nu, 1)
    found = np.where((nu > 0) & (left > EXACT_FIT * total), left, total)
    return np.where(found > 0, found, 1).reshape(batch_shape(surface.rows))


def _divided(surface: BaseSurface, dispersion: Array) -> BaseSurface:
    def lighter(part: Rows) -> Rows:
        weights = np.ones(len(part)) if part.weights is None else part.weights
        return replace(part, weights=weights / dispersion[..., None])

    return replace(surface, rows=mapped(surface.rows, lighter, surface.rows.width))


def _working_problem(
    prepared: Prepared, surface: BaseSurface, coef: Array, members: Array
) -> Factor:
    """The base's information, but for `members` the likelihood's quadratic about `coef`."""
    old = prepared.base_fit.information
    surface, theta = surface.steadied, surface.theta(coef.reshape(-1, coef.shape[-1]))
    point = surface.at(theta, expected=True)
    # Rows that are predicted perfectly weigh nothing, and their columns would pass for aliased.
    floor = LEAST_CURVATURE * point.curvature.max(axis=(1, 2), keepdims=True) * np.eye(surface.rank)
    point = point._replace(curvature=point.curvature + floor)
    new = quadratic_at(surface, theta, point, prepared.base_fit)
    if members.all():
        return new
    old = old.about(new.origin)
    missing = np.zeros(new.response.shape[-1] - old.response.shape[-1])  # exact restrictions
    return replace(
        new,
        root=np.where(members[:, None, None], new.root, side_by_side(old.root.mT, missing).mT),
        response=np.where(members[:, None], new.response, side_by_side(old.response, missing)),
        rss=np.where(members, new.rss, old.rss),
    )


def _either(members: Array, theirs: Posterior, others: Posterior) -> Posterior:
    """One mixture with the components of both, of which each member uses its own."""
    if members.all():
        return theirs
    both, mine = (theirs, others), members[:, None]
    return Posterior(
        theirs.problem,
        side_by_side(
            np.where(mine, theirs.log_prior, -np.inf), np.where(mine, -np.inf, others.log_prior)
        ),
        side_by_side(*(each.signal.mT for each in both)).mT,
        side_by_side(*(each.unseen for each in both)),
        side_by_side(theirs.weights * mine, others.weights * ~mine),
        side_by_side(*(each.scatter for each in both)),
    )
