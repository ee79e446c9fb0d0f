"""The default estimator on the likelihood itself, where a quadratic about its maximum will not do.

Each component of the adaptive prior gets its own penalised fit, and Laplace's approximation weighs
them. The prior is laid out on the information of the model without slopes, which always exists.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shrinkreg.bases.glm import GeneralisedLinear, cholesky
from shrinkreg.bases.glm.climb import linearised, total_weight
from shrinkreg.bases.glm.newton import Objective, Point, Restricted, maximise
from shrinkreg.bases.glm.settling import along_free
from shrinkreg.bases.glm.surface import Surface, batch_shape
from shrinkreg.core.arrays import Array, ratio, side_by_side, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.factor import Factor
from shrinkreg.core.reduction import canonical
from shrinkreg.core.status import Status
from shrinkreg.shrinkage.adaptive import SHAPES, Posterior, Prior, prior

if TYPE_CHECKING:
    from shrinkreg.model.pipeline import Prepared

MANY_COLUMNS = 50  # with more, dozens of fits are worth their time only close to separation
REACH = 12.0  # log(t p / n) at which the lattice ends: a linear predictor of several hundred
PLAUSIBLE = 5.0  # the linear predictor's standard deviation, past which errors count as relative
NEGLIGIBLE = 4.0  # a walk along t ends once the log posterior is this far below the best
FORESIGHT = 3.0  # or would still be so after rising as it does for this much more of log t
FINEST = 0.5  # the least step in log t
GAIN = 0.1  # a component's fit is done when Newton's step promises less than half of this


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


def wanted(prepared: Prepared, base: GeneralisedLinear) -> Array:
    """The members whose base estimate does not exist, or is too far out to expand about."""
    fit = prepared.base_fit
    if prepared.coordinates.stochastic:
        return np.asarray(False)
    least = base.scarce / (1 if prepared.rows.width <= MANY_COLUMNS else 10)
    scarce = (fit.details["information"] < least) & (fit.status == Status.OK)
    return (scarce | (fit.status == Status.SEPARATED)) & bool(prepared.problem.lam.size)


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
    null = replace(null, n=np.broadcast_to(observations(prepared), null.p.shape))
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
    weights, moves = (
        np.ones(lattice.log_weights.shape),
        np.zeros((*lattice.signal.shape[:2], axes.shape[2])),
    )
    if chosen.size:
        objective = Restricted(surface, theta, surface.theta(axes.mT).mT).take(chosen)
        lattice = Prior(*(a[chosen] for a in lattice))
        weights[chosen], moves[chosen] = _walk(objective, lattice, z2[chosen])

    def mixed(weights: Array) -> tuple[Array, Array]:
        weights = weights / weights.sum(axis=-1, keepdims=True)
        coef = anchor + times(axes, times(moves.mT, weights))
        return coef.reshape(*shape, -1), weights.reshape(*shape, -1)

    (coef, shares), (mean, weights) = mixed(weights * flat(discount / early, 1)), mixed(weights)
    return Penalised(found, coef, mean, null, components, weights, shares)


def observations(prepared: Prepared) -> Array:
    """Where the dispersion is known, a row of weight 3 tells as much as three rows."""
    spread = prepared.base_fit.spread
    return spread.total if spread and prepared.base.known_dispersion else prepared.problem.n


def working_problem(prepared: Prepared, surface: Surface, coef: Array, members: Array) -> Factor:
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


def either(members: Array, theirs: Posterior, others: Posterior) -> Posterior:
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


@dataclass(frozen=True)
class _UnderPrior:
    """In coordinates where the prior is standard normal, after the free ones, where it is flat."""

    plain: Objective
    scales: Array  # (members, k) of each coordinate, in the units of `plain`
    free: int
    tolerance = 0.0

    def at(self, theta: Array) -> Point:
        cost, score, curvature, pearson = self.plain.at(theta * self.scales)
        shrunk = 1.0 * (np.arange(theta.shape[1]) >= self.free)
        curvature = curvature * self.scales[:, None, :] * self.scales[..., None] + np.diag(shrunk)
        cost = cost + theta**2 @ shrunk / 2
        return Point(cost, score * self.scales - theta * shrunk, curvature, pearson)

    def take(self, members: Array) -> _UnderPrior:
        return _UnderPrior(self.plain.take(members), self.scales[members], self.free)


def _walk(objective: Restricted, lattice: Prior, z2: Array) -> tuple[Array, Array]:
    """Unnormalised weights (members, G), and the components' modes (members, G, k).

    Few components matter. For each shape, one walker goes up in t and one down, from where the
    score test points; each fit starts from the one before.
    """
    (members, size), k = lattice.log_weights.shape, objective.directions.shape[-1]
    length, free = size // len(SHAPES), k - z2.shape[-1]
    spacing = np.log(lattice.unseen[:, 1] / lattice.unseen[:, 0])
    stride = np.maximum(2, np.ceil(FINEST / spacing - 1e-6)).astype(int)
    variance = 1 + lattice.signal
    rough = lattice.log_weights - (np.log(variance) + z2[:, None] / variance).sum(axis=-1) / 2
    first = rough.reshape(members, -1, length).argmax(axis=-1)

    member, shape, down = np.indices((members, len(SHAPES), 2)).reshape(3, -1)
    step = np.where(down, -1, 1) * stride[member]
    t = first[member, shape] + step * down
    before, kept = np.full(len(t), -np.inf), np.zeros((len(t), k))
    mode, old_scales = np.zeros((len(t), k)), np.ones((len(t), k))
    log_weights, best = np.full((members, size), -np.inf), np.full(members, -np.inf)
    going, modes = np.ones(len(t), bool), np.zeros((members, size, k))
    while True:
        g = shape * length + np.clip(t, 0, length - 1)
        going &= (t >= 0) & (t < length) & np.isfinite(lattice.log_weights[member, g])
        if not going.any():
            break
        member, shape, step, t, g = (a[going] for a in (member, shape, step, t, g))
        before, kept, mode, old_scales = (a[going] for a in (before, kept, mode, old_scales))
        scales = side_by_side(np.ones(free), np.sqrt(lattice.signal[member, g]))
        growth = ratio(scales, old_scales)
        start = mode * growth / (1 + kept * (growth**2 - 1))  # as if the likelihood were quadratic
        summit = maximise(_UnderPrior(objective.take(member), scales, free), start, gain=GAIN)
        pivots = np.maximum(cholesky.pivots(summit.root), 1e-100)
        now = lattice.log_weights[member, g] - summit.cost - np.log(pivots).sum(axis=-1)
        log_weights[member, g] = now
        np.maximum.at(best, member, now)
        modes[member, g] = summit.theta * scales
        hope = np.maximum(now - before, 0) * FORESIGHT / (np.abs(step) * spacing[member])
        going = now + hope > best[member] - NEGLIGIBLE
        t, before, mode, old_scales = t + step, now, summit.theta, scales
        kept = np.maximum(1 - pivots**-2, 0)
    return np.exp(log_weights - best[:, None]), modes
