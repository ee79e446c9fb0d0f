"""The default estimator on the likelihood itself, where a quadratic about its maximum will not do.

Each component of the adaptive prior gets its own penalised fit, and Laplace's approximation weighs
them. The prior is laid out on the information of the model without slopes, which always exists.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from shrinkreg.bases.glm import GeneralisedLinear
from shrinkreg.bases.glm.maximum import linearised, total_weight
from shrinkreg.bases.glm.settling import along_free
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array, ratio, side_by_side, times
from shrinkreg.core.batches import batch_shape
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.factor import Factor
from shrinkreg.core.reduction import canonical
from shrinkreg.core.status import Status
from shrinkreg.engine.laplace import walk
from shrinkreg.engine.prepared import Prepared
from shrinkreg.engine.solution import Solution
from shrinkreg.numerics.newton import Restricted
from shrinkreg.shrinkage.adaptive import Posterior, Prior, prior
from shrinkreg.shrinkage.shrunk import Filtered

MANY_COLUMNS = 50  # with more, dozens of fits are worth their time only close to separation
REACH = 12.0  # log(t p / n) at which the lattice ends: a linear predictor of several hundred
PLAUSIBLE = 5.0  # the linear predictor's standard deviation, past which errors count as relative


class Penalised(NamedTuple):
    """Arrays have the shape of the batch, and mean nothing for members that are not `found`."""

    found: Array
    coef: Array
    mean: Array  # the posterior's, which under separation lies further out
    null: Canonical  # the problem on which the prior is laid out
    prior: Prior
    weights: Array  # (..., G) posterior probabilities
    shares: Array  # (..., G) of the components in `coef`

    def factors(self, problem: Canonical) -> Array:
        """The filter on `problem` that comes nearest to the estimate."""
        return replace(self.posterior(problem), weights=self.shares).factors

    def posterior(self, problem: Canonical) -> Posterior:
        """The same mixture, with each prior's variances carried to the directions of `problem`."""
        overlap = (self.null.vectors.mT @ problem.vectors) ** 2
        variances = ratio(self.prior.signal, self.null.lam[..., None, :]) @ overlap
        components = self.prior._replace(signal=variances * problem.lam[..., None, :])
        return Posterior(problem, *components, self.weights, np.ones_like(self.weights))


@dataclass(frozen=True)
class Linearised(Prepared):
    """Where the base has no estimate, its likelihood's quadratic about the penalised one."""

    replaced: Array  # (...) the members of which that is so
    estimate: Penalised

    @cached_property
    def posterior(self) -> Posterior:
        others = Prepared(self.rows, self.base, self.coordinates, self.base_fit).posterior
        return _either(self.replaced, self.estimate.posterior(self.problem), others)


def wanted(prepared: Prepared) -> Array:
    """The members whose base estimate does not exist, or is too far out to expand about."""
    base, fit = prepared.base, prepared.base_fit
    if not isinstance(base, GeneralisedLinear) or prepared.coordinates.stochastic:
        return np.asarray(False)
    least = base.scarce / (1 if prepared.rows.width <= MANY_COLUMNS else 10)
    scarce = (fit.details["information"] < least) & (fit.status == Status.OK)
    return (scarce | (fit.status == Status.SEPARATED)) & bool(prepared.problem.lam.size)


def where_wanted(solution: Solution, relinearise: bool = False) -> Solution:
    """The default filter's solution, replaced by the penalised one for the members that need it.

    With `relinearise`, each of those gets the quadratic about its own estimate for its problem, as
    a separated one always does.
    """
    prepared = solution.prepared
    if not (members := wanted(prepared)).any():
        return solution
    rows, fit, coordinates = prepared.rows, prepared.base_fit, prepared.coordinates
    surface = cast(GeneralisedLinear, prepared.base).whole_surface(rows, fit, coordinates)
    expanded = np.asarray(fit.status == Status.SEPARATED) | relinearise
    estimate = penalise(prepared, surface, members, expanded)
    found = estimate.found
    if (replaced := found & expanded).any():
        fit = replace(fit, information=_working_problem(prepared, surface, estimate.mean, replaced))
        prepared = Linearised(rows, prepared.base, coordinates, fit, replaced, estimate)
    factors = np.where(found[..., None], estimate.factors(prepared.problem), solution.tuned.factors)
    coef = np.where(found[..., None], estimate.coef, solution.coef)
    status = np.where(found, 0, solution.status)
    return Solution(
        prepared,
        replace(solution.tuned, shrunk=Filtered(prepared.problem, factors)),
        coef,
        status,
        found,
    )


def penalise(prepared: Prepared, surface: Surface, members: Array, whole: Array) -> Penalised:
    """For the `members` marked. One is not found if its free columns alone separate it.

    Those marked `whole` get the posterior's far tail too, which only intervals need.
    """
    shape, fit, coordinates = batch_shape(surface.rows), prepared.base_fit, prepared.coordinates
    anchor = prepared.problem.anchor.reshape(-1, 1 + surface.rows.width).copy()
    free, _ = coordinates.split(surface.rows.width)
    anchor[:, free] = 0
    anchor, exists = along_free(surface, surface, anchor, free, afresh=True)
    theta = surface.theta(anchor)
    factor = linearised(surface, theta, fit)
    null = canonical(factor, coordinates, fit.spread, True)
    null = replace(null, n=np.broadcast_to(prepared.observations, null.p.shape))
    components = prior(null, REACH + np.log(np.maximum(null.n, 1) / np.maximum(null.p, 1)))
    # Under separation only the prior's tail bounds the posterior, and a half-Cauchy has no mean.
    # So the estimate minimises an error that becomes relative for implausibly large effects.
    information = total_weight(surface, factor)[..., None]
    variance = ratio(components.signal.sum(axis=-1), information)  # of the linear predictor
    discount = 1 / (1 + variance / PLAUSIBLE**2)
    early = np.where(np.asarray(whole)[..., None], 1, discount)
    guide = components._replace(log_weights=components.log_weights + np.log(early))

    def flat(values: Array, axes: int) -> Array:
        own = values.shape[values.ndim - axes :]
        return np.broadcast_to(values, (*shape, *own)).reshape(len(theta), *own)

    found = (flat(members & (null.status == 0), 0) & exists).reshape(shape)
    # Along these, a unit step is one standard error of the fit without slopes.
    axes = flat(null.covariance_root(1.0), 2)
    lattice = Prior(*(flat(a, n) for a, n in zip(guide, (1, 2, 1), strict=True)))
    z2, chosen = flat(null.z2, 1), np.flatnonzero(found)
    weights = np.ones(lattice.log_weights.shape)
    moves = np.zeros((*weights.shape, axes.shape[2]))
    if chosen.size:
        objective = Restricted(surface, theta, surface.theta(axes.mT).mT).take(chosen)
        lattice = Prior(*(a[chosen] for a in lattice))
        weights[chosen], moves[chosen] = walk(objective, lattice, z2[chosen])

    def mixed(weights: Array) -> tuple[Array, Array]:
        weights = weights / weights.sum(axis=-1, keepdims=True)
        coef = anchor + times(axes, times(moves.mT, weights))
        return coef.reshape(*shape, -1), weights.reshape(*shape, -1)

    (coef, shares), (mean, weights) = mixed(weights * flat(discount / early, 1)), mixed(weights)
    return Penalised(found, coef, mean, null, components, weights, shares)


def _working_problem(prepared: Prepared, surface: Surface, coef: Array, members: Array) -> Factor:
    """The base's information, but for `members` the likelihood's quadratic about `coef`."""
    old = prepared.base_fit.information
    new = linearised(surface, surface.theta(coef.reshape(-1, coef.shape[-1])), prepared.base_fit)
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
