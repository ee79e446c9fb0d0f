"""Negative binomial regression, for counts with variance μ + μ²/θ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles, predictive_counts, x_log_y
from shrinkreg.bases.glm.gamma import GammaAmounts
from shrinkreg.bases.glm.generalised import GeneralisedLinear, GlmFit
from shrinkreg.bases.glm.likelihood import ClosedForm, Likelihood, Terms, total
from shrinkreg.bases.glm.maximum import Setup, maximum_likelihood
from shrinkreg.bases.glm.poisson import POISSON
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.bases.links import Log
from shrinkreg.bases.result import Context
from shrinkreg.bases.support import Counts
from shrinkreg.checks import is_between
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rows import Rows
from shrinkreg.core.status import Status
from shrinkreg.errors import SpecificationError
from shrinkreg.notice import Notice, note
from shrinkreg.numerics.newton import Optimum, maximise, patched

NO_EXCESS = 1e-30  # the 1/θ that stands for Poisson counts
LEAST_EXCESS = 1e-3  # extra variance, as a share of Poisson's, that rounding hides from the search
ROUNDS = 1000  # a few as a rule, but hundreds where θ is vague and the rows are few


class NegativeBinomialCounts(Distribution):
    """Poisson counts whose rates are gamma. The dispersion is the excess, 1/θ."""

    name = "negbin"
    support = Counts()
    dispersed = False
    mean_name = "rate"

    @property
    def has_dispersion(self) -> bool:
        return True

    def variance(self, mean: Array) -> Array:
        return mean + self.dispersion * mean**2

    def deviance(self, y: Array, mean: Array) -> Array:
        excess = self.dispersion
        gap = np.log1p(excess * mean) - np.log1p(excess * y)
        return 2 * (x_log_y(y, y) - x_log_y(y, mean) + (y + 1 / excess) * gap)

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        from scipy.special import betaln

        theta = 1 / self.dispersion
        # log Γ(y + θ) - log Γ(θ) - log y!, in a form that survives a huge θ
        ways = -betaln(theta, y + 1) - np.log(y + theta)
        return weights * (ways + x_log_y(y, mean / theta) - (y + theta) * np.log1p(mean / theta))

    def draw(self, mean: Array, rng: Generator) -> Array:
        return POISSON.distribution.draw(GammaAmounts(self.dispersion).draw(mean, rng), rng)

    def draw_replications(self, mean: Array, rng: Generator, count: int) -> Array:
        """The rates have a stream of their own, or their number would move the counts."""
        rates = GammaAmounts(self.dispersion).draw_replications(mean, rng.spawn(1)[0], count)
        return POISSON.distribution.draw(rates, rng)

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        return predictive_counts(mean, uncertainty, self.dispersion)


class NegativeBinomialLog(ClosedForm):
    def terms(self, y: Array, eta: Array) -> Terms:
        mean, excess = self.mean(eta), self.distribution.dispersion
        extra = excess * mean
        damping = 1 / (1 + extra)
        cost = (y + 1 / excess) * np.log1p(extra) - y * eta
        return Terms((y - mean) * damping, (1 + excess * y) * mean * damping**2, cost)

    def information(self, eta: Array) -> Array:
        mean = self.mean(eta)
        return mean / (1 + self.distribution.dispersion * mean)


def _likelihood(excess: Array | float) -> Likelihood:
    return NegativeBinomialLog(NegativeBinomialCounts(excess), Log())


class NegativeBinomialFit(GlmFit):
    @property
    def theta(self) -> Array:
        """Each member's θ; infinite where the counts are not overdispersed."""
        excess, shape = self.surface.likelihood.distribution.dispersion, np.shape(self.status)
        theta = np.where(excess > NO_EXCESS, 1 / excess, np.inf).reshape(-1)
        return np.broadcast_to(theta, shape or (1,)).reshape(shape)

    def notes(self, context: Context) -> Iterator[Notice]:
        if self.theta == np.inf:
            text = "The counts are not overdispersed: θ = ∞, and this is Poisson's fit."
            yield note("no_overdispersion", text)

    def statistics(self, context: Context) -> dict[str, float]:
        return super().statistics(context) | {"θ": float(self.theta)}


@dataclass(frozen=True)
class NegativeBinomial(GeneralisedLinear):
    """Negative binomial regression with a log link, for counts that vary more than Poisson's.

    A response with fractions is refused.

    Args:
        theta: in the variance μ + μ²/θ. By default it is estimated by maximum likelihood.

    Examples:
        >>> possums = sr.datasets.load("possum_diversity")
        >>> fit = sr.fit("species ~ stags", possums, base=sr.bases.NegativeBinomial(theta=4))
        >>> fit.statistics["θ"]
        4.0
    """

    name = "negbin"
    title = "negative binomial regression"
    source = "Lawless 1987"
    allows_for = frozenset({"overdispersion"})
    remedies = MappingProxyType({"separation": "firth(model=poisson)"})
    result = NegativeBinomialFit

    theta: float | None = None

    def __post_init__(self) -> None:
        if self.theta is not None and not is_between(self.theta, 1e-10, 1e30):
            raise SpecificationError(
                f"theta must be a positive number, or left out to be estimated, not {self.theta!r}."
            )

    @property
    def likelihood(self) -> Likelihood:
        return _likelihood(1 / self.theta if self.theta else NO_EXCESS)

    @property
    def estimated_parameters(self) -> int:
        return int(self.theta is None)

    def estimate(self, setup: Setup) -> tuple[Surface, Optimum, Array]:
        """From Poisson's fit, by turns. The two estimates are nearly independent, so few do."""
        surface = setup.surface
        if self.theta:
            return super().estimate(setup)
        as_poisson = replace(setup, surface=replace(surface, likelihood=POISSON))
        optimum, status = maximum_likelihood(as_poisson)
        excess, active = np.full((len(status), 1), NO_EXCESS), np.arange(len(status))
        for _ in range(ROUNDS):
            if not active.size:
                break
            part = replace(surface.take(active), likelihood=_likelihood(excess[active]))
            better, precision = _better_excess(part, optimum.theta[active], excess[active])
            moved = np.abs(np.log(better / excess[active]))[:, 0]
            excess[active] = better
            part = replace(part, likelihood=_likelihood(better))
            step = maximise(part, optimum.theta[active], gain=1e-16)  # which ends a drift too
            optimum = patched(optimum, active, step)
            unfinished = ~step.converged & (status[active] == 0)
            active = active[(moved > precision) | unfinished]
        status[active[status[active] == 0]] = Status.NOT_CONVERGED
        return replace(surface, likelihood=_likelihood(excess)), optimum, status


def _better_excess(surface: Surface, theta: Array, excess: Array) -> tuple[Array, Array]:
    """One Newton step in log(1/θ); from Poisson, the estimate by moments. And its precision."""
    from scipy.special import digamma

    likelihood, h = surface.likelihood, 0.02
    begun = excess[:, 0] > NO_EXCESS
    # θ, and its value a step h further on in log(1/θ), for the curvature by a difference.
    sizes = 1 / np.where(begun[:, None], excess, 1) * np.exp([0, -h])[:, None, None]

    def of_block(block: Rows, eta: Array) -> tuple:
        y, weights, mean = block.y, block.total_weights, likelihood.mean(eta)
        moments = (total(a, weights) for a in ((y - mean) ** 2 - y, mean**2, mean))
        if not begun.any():  # the scores would not be used
            return *moments, np.zeros((2, 1))
        score = digamma(y + sizes) - digamma(sizes) - np.log1p(mean / sizes)
        return *moments, -sizes[..., 0] * total(score + (mean - y) / (mean + sizes), weights)

    surplus, squares, means, (score, score_ahead) = surface.sums(of_block, theta)
    least = LEAST_EXCESS * ratio(means, squares)
    by_moments = ratio(surplus, squares)
    by_moments = np.where(by_moments > least, by_moments, NO_EXCESS)
    curvature = (score - score_ahead) / h
    step = np.clip(np.where(curvature > 0, ratio(score, curvature), np.sign(score)), -1.5, 1.5)
    by_newton = np.clip(excess[:, 0] * np.exp(step), least, 1e10)
    found = np.where(begun, by_newton, by_moments)
    # Near Poisson, θ is vague and the digamma terms nearly cancel.
    share = np.clip(found * ratio(squares, means), LEAST_EXCESS, 1)
    return found[:, None], np.clip(1e-13 / (found * share**2), 1e-7, 0.1)
