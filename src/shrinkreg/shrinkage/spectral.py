"""The posterior mean under the spectral prior.

On a quadratic, `posterior` gives it in closed form. On a likelihood itself, each component
of the prior gets its own penalised fit, and Laplace's approximation weighs them. The prior is then
laid out on the information of the model without slopes, which always exists.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, ratio, side_by_side, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, Point, maximise
from shrinkreg.shrinkage.posterior import SHAPES, Components, Posterior, posterior, prior
from shrinkreg.shrinkage.shrinker import LikelihoodProblem, Shared, Shrinker, Values
from shrinkreg.shrinkage.shrunk import Filtered, Shrunk

LAST_LOG_SIGNAL = 12.0  # log(t p / n) where the lattice ends: a linear predictor of several hundred
PLAUSIBLE_SD = 5.0  # of the linear predictor, past which errors count as relative
LOG_WEIGHT_CUTOFF = 4.0  # a walk along t ends once the log posterior is this far below the best,
LOOKAHEAD = 3.0  # and would still be so after rising as it does for this much more of log t
LEAST_STEP = 0.5  # in log t
LEAST_GAIN = 0.1  # a component's fit is done when Newton's step promises less than half of this


class Spectral(Shrinker):
    """Its factors depend on the response. Its df and covariance hold them fixed."""

    name = "spectral"
    title = "spectral shrinkage"
    source = "this package"
    formula = "posterior mean of t u / (1 + t u)"

    has_factors = True
    tunes_itself = True
    pools_restrictions = True  # a posterior must weigh what a restriction tells
    penalises_likelihood = True

    def solve(self, problem: Canonical, values: Values) -> Filtered:
        return Filtered(problem, posterior(problem).factors * (problem.lam > 0))

    def solve_shared(self, shared: Shared, values: Values) -> Filtered:
        return Filtered(shared.problem, shared.posterior.factors * (shared.problem.lam > 0))

    def penalise(self, likelihood: LikelihoodProblem, values: Values) -> PenalisedMixture:
        return penalised_mixture(likelihood)

    def needs_unique_base(self, values: Values) -> Array:
        return np.asarray(False)


class PenalisedMixture(NamedTuple):
    """The components' fits, averaged. Arrays have the shape of the batch."""

    coef: Array
    centre: Array  # the posterior mean, which under separation lies further out than `coef`
    likelihood: LikelihoodProblem
    prior: Components
    weights: Array  # (..., G) posterior probabilities
    shares: Array  # (..., G) of the components in `coef`

    def shrunk(self, problem: Canonical, others: Shrunk) -> Filtered:
        """The filter on `problem` that comes nearest to the estimate."""
        assert others.factors is not None
        factors = replace(self.posterior(problem), weights=self.shares).factors
        return Filtered(
            problem, np.where(self.likelihood.chosen[..., None], factors, others.factors)
        )

    def posterior(self, problem: Canonical) -> Posterior:
        """The same mixture, with each prior's variances carried to the directions of `problem`."""
        null = self.likelihood.null
        overlap = (null.vectors.mT @ problem.vectors) ** 2
        dispersion = self.likelihood.dispersion[..., None]
        variances = ratio(self.prior.signal, (null.lam * dispersion)[..., None, :]) @ overlap
        signal, unseen = variances * problem.lam[..., None, :], self.prior.unseen / dispersion
        scatter = dispersion * np.maximum(problem.nu + problem.p, 1)[..., None]
        scatter = np.broadcast_to(scatter, self.weights.shape)
        return Posterior(problem, self.prior.log_weights, signal, unseen, self.weights, scatter)


def penalised_mixture(likelihood: LikelihoodProblem) -> PenalisedMixture:
    null, chosen = likelihood.null, likelihood.chosen
    rows_per_direction = np.maximum(null.n, 1) / np.maximum(null.p, 1)
    components = prior(null, LAST_LOG_SIGNAL + np.log(rows_per_direction))

    # Under separation only the prior's tail bounds the posterior, and a half-Cauchy has no mean.
    # So the estimate minimises an error that becomes relative for implausibly large effects.
    eta_variance = ratio(components.signal.sum(axis=-1), likelihood.total_weight[..., None])
    discount = 1 / (1 + eta_variance / PLAUSIBLE_SD**2)
    # Discounting before the walk ends it sooner, but loses the tail that intervals need.
    discount_first = np.where(likelihood.for_intervals[..., None], 1, discount)
    log_weights = components.log_weights + np.log(discount_first)

    weights = np.ones((*chosen.shape, log_weights.shape[-1]))
    modes = np.zeros((*weights.shape, likelihood.axes.shape[-1]))
    lattice = Components(
        likelihood.of_chosen(log_weights, 1),
        likelihood.of_chosen(components.signal, 2),
        likelihood.of_chosen(components.unseen, 1),
    )
    z2 = likelihood.of_chosen(null.z2, 1)
    weights[chosen], modes[chosen] = _walk(likelihood.objective, lattice, z2, null.n_free)

    def averaged(weights: Array) -> tuple[Array, Array]:
        weights = weights / weights.sum(axis=-1, keepdims=True)
        return likelihood.anchor + times(likelihood.axes, times(modes.mT, weights)), weights

    coef, shares = averaged(weights * (discount / discount_first))
    mean, weights = averaged(weights)
    return PenalisedMixture(coef, mean, likelihood, components, weights, shares)


@dataclass(frozen=True)
class _UnderPrior:
    """In coordinates where the prior is standard normal, after the free ones, where it is flat."""

    plain: Objective
    scales: Array  # (members, k) of each coordinate, in the units of `plain`
    free: int
    tolerance = 0.0

    def at(self, theta: Array) -> Point:
        cost, score, curvature, extra = self.plain.at(theta * self.scales)
        shrunk = 1.0 * (np.arange(theta.shape[1]) >= self.free)
        curvature = curvature * self.scales[:, None, :] * self.scales[..., None] + np.diag(shrunk)
        cost = cost + theta**2 @ shrunk / 2
        return Point(cost, score * self.scales - theta * shrunk, curvature, extra)

    def take(self, members: Array) -> _UnderPrior:
        return _UnderPrior(self.plain.take(members), self.scales[members], self.free)


class _Walkers(NamedTuple):
    """Each goes up or down the lattice in t, for one member and one shape of the prior."""

    member: Array
    shape: Array
    t: Array  # the position of its next fit
    step: Array

    def take(self, kept: Array) -> _Walkers:
        return _Walkers(*(values[kept] for values in self))


class _Fits(NamedTuple):
    """Each walker's latest fit, in the coordinates of its `_UnderPrior`."""

    mode: Array
    scales: Array
    data_share: Array  # of each coordinate's posterior precision; the rest is the prior's
    log_weight: Array

    def take(self, kept: Array) -> _Fits:
        return _Fits(*(values[kept] for values in self))

    def mode_under(self, scales: Array) -> Array:
        """Where a quadratic likelihood would put the mode under a prior with other scales."""
        growth = ratio(scales, self.scales)
        precision = 1 + self.data_share * (growth**2 - 1)
        return self.mode * growth / precision


def _walk(objective: Objective, lattice: Components, z2: Array, free: int) -> tuple[Array, Array]:
    """Unnormalised weights (members, G), and the components' modes (members, G, k).

    Few components matter, so walkers fit only those near the best, each from the one before.
    """
    (members, size), k = lattice.log_weights.shape, free + z2.shape[-1]
    length = size // len(SHAPES.exponents)
    spacing = np.log(lattice.unseen[:, 1] / lattice.unseen[:, 0])
    log_weights, best = np.full((members, size), -np.inf), np.full(members, -np.inf)
    modes = np.zeros((members, size, k))

    walkers = _first_walkers(lattice, z2, spacing)
    zeros = np.zeros((len(walkers.t), k))
    last = _Fits(zeros, zeros + 1, zeros, np.full(len(zeros), -np.inf))
    going = np.ones(len(zeros), bool)
    while True:
        component = walkers.shape * length + np.clip(walkers.t, 0, length - 1)
        going &= (walkers.t >= 0) & (walkers.t < length)
        going &= np.isfinite(lattice.log_weights[walkers.member, component])
        if not going.any():
            return np.exp(log_weights - best[:, None]), modes
        walkers, last = walkers.take(going), last.take(going)
        member = walkers.member
        at = member, component[going]

        scales = side_by_side(np.ones(free), np.sqrt(lattice.signal[at]))
        under_prior = _UnderPrior(objective.take(member), scales, free)
        fits = _laplace(under_prior, last.mode_under(scales), lattice.log_weights[at])
        log_weights[at], modes[at] = fits.log_weight, fits.mode * scales
        np.maximum.at(best, member, fits.log_weight)

        rise = np.maximum(fits.log_weight - last.log_weight, 0)
        slope = rise / (np.abs(walkers.step) * spacing[member])
        going = fits.log_weight + slope * LOOKAHEAD > best[member] - LOG_WEIGHT_CUTOFF
        walkers, last = walkers._replace(t=walkers.t + walkers.step), fits


def _first_walkers(lattice: Components, z2: Array, spacing: Array) -> _Walkers:
    """For each member and shape, one going up and one down from where the score test points."""
    members, variance = len(z2), 1 + lattice.signal
    rough = lattice.log_weights - (np.log(variance) + z2[:, None] / variance).sum(axis=-1) / 2
    first = rough.reshape(members, len(SHAPES.exponents), -1).argmax(axis=-1)
    stride = np.maximum(2, np.ceil(LEAST_STEP / spacing - 1e-6)).astype(int)
    member, shape, down = np.indices((members, len(SHAPES.exponents), 2)).reshape(3, -1)
    step = np.where(down, -1, 1) * stride[member]
    return _Walkers(member, shape, first[member, shape] + step * down, step)


def _laplace(objective: _UnderPrior, start: Array, log_prior: Array) -> _Fits:
    """Find each mode, and weigh it by its height and the determinant of its curvature."""
    optimum = maximise(objective, start, gain=LEAST_GAIN)
    pivots = np.maximum(cholesky.pivots(optimum.root), 1e-100)
    log_weight = log_prior - optimum.cost - np.log(pivots).sum(axis=-1)
    return _Fits(optimum.theta, objective.scales, np.maximum(1 - pivots**-2, 0), log_weight)
