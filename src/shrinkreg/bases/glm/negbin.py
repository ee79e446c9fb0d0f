"""Negative binomial regression, for counts with variance μ + μ²/θ."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.likelihood import Likelihood, Terms, total, x_log_x
from shrinkreg.bases.glm.maximum import Setup, maximum_likelihood
from shrinkreg.bases.glm.poisson import PoissonLikelihood
from shrinkreg.bases.glm.surface import Surface
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rows import Rows
from shrinkreg.core.status import Status
from shrinkreg.errors import SpecificationError
from shrinkreg.numerics.newton import Optimum, maximise, patched

POISSON = 1e-30  # the 1/θ that stands for none
FAINT = 1e-3  # extra variance, as a share of Poisson's, that rounding would hide from the search
ROUNDS = 1000  # a few as a rule, but hundreds where θ is vague and the rows are few


@dataclass(frozen=True, eq=False)
class NegativeBinomialLikelihood(Likelihood):
    canonical = False
    excess: Any = POISSON  # 1/θ: a number, or (members, 1)

    def guess(self, y: Array) -> Array:
        return PoissonLikelihood().guess(y)

    def terms(self, y: Array, eta: Array) -> Terms:
        mean = self.mean(eta)
        extra = self.excess * mean
        damping = 1 / (1 + extra)
        cost = (y + 1 / self.excess) * np.log1p(extra) - y * eta
        return Terms((y - mean) * damping, (1 + self.excess * y) * mean * damping**2, cost)

    def information(self, eta: Array) -> Array:
        mean = self.mean(eta)
        return mean / (1 + self.excess * mean)

    def deviance(self, y: Array, eta: Array) -> Array:
        gap = np.log1p(self.excess * self.mean(eta)) - np.log1p(self.excess * y)
        return 2 * (x_log_x(y) - y * eta + (y + 1 / self.excess) * gap)

    def log_density(self, y: Array, eta: Array, weights: Array, dispersion: float) -> Array:
        from scipy.special import betaln

        # log Γ(y + θ) - log Γ(θ) - log y!, in a form that survives a huge θ
        ways = -betaln(1 / self.excess, y + 1) - np.log(y + 1 / self.excess)
        return weights * (ways + y * np.log(self.excess) - self.terms(y, eta).cost)

    def draw(self, eta: Array, rng: np.random.Generator, weights: Array | None = None) -> Array:
        frailty = rng.gamma(1 / self.excess, self.excess, eta.shape)
        return PoissonLikelihood().draw(eta + np.log(np.maximum(frailty, 1e-300)), rng)

    def take(self, members: Any) -> NegativeBinomialLikelihood:
        return replace(self, excess=self.excess[members]) if np.size(self.excess) > 1 else self

    def parameters(self, shape: tuple[int, ...]) -> dict[str, Array]:
        theta = np.where(self.excess > POISSON, 1 / self.excess, np.inf).reshape(-1)
        return {"theta": np.broadcast_to(theta, shape or (1,)).reshape(shape)}


@dataclass(frozen=True)
class NegativeBinomial(GeneralisedLinear):
    """θ is estimated by maximum likelihood unless it is given."""

    name = "negbin"
    title = "negative binomial regression"
    source = "Lawless 1987"

    theta: float | None = None

    def __post_init__(self) -> None:
        given = self.theta
        if given is not None and not (isinstance(given, Real) and 1e-10 < given < 1e30):
            raise SpecificationError(
                f"theta must be a positive number, or left out to be estimated, not {given!r}."
            )

    @property
    def likelihood(self) -> Likelihood:
        return NegativeBinomialLikelihood(1 / self.theta if self.theta else POISSON)

    def estimate(self, setup: Setup) -> tuple[Surface, Optimum, Array]:
        """From Poisson's fit, by turns. The two estimates are nearly independent, so few do."""
        surface = setup.surface
        if self.theta:
            return super().estimate(setup)
        as_poisson = replace(setup, surface=replace(surface, likelihood=PoissonLikelihood()))
        optimum, status = maximum_likelihood(as_poisson)
        excess, active = np.full((len(status), 1), POISSON), np.arange(len(status))
        for _ in range(ROUNDS):
            if not active.size:
                break
            part = replace(
                surface.take(active), likelihood=NegativeBinomialLikelihood(excess[active])
            )
            better, precision = _better_excess(part, optimum.theta[active], excess[active])
            moved = np.abs(np.log(better / excess[active]))[:, 0]
            excess[active] = better
            part = replace(part, likelihood=NegativeBinomialLikelihood(better))
            step = maximise(part, optimum.theta[active], gain=1e-16)  # which ends a drift too
            optimum = patched(optimum, active, step)
            unfinished = ~step.converged & (status[active] == 0)
            active = active[(moved > precision) | unfinished]
        status[active[status[active] == 0]] = Status.NOT_CONVERGED
        return replace(surface, likelihood=NegativeBinomialLikelihood(excess)), optimum, status


def _better_excess(surface: Surface, theta: Array, excess: Array) -> tuple[Array, Array]:
    """One Newton step in log(1/θ); from Poisson, the estimate by moments. And its precision."""
    from scipy.special import digamma

    likelihood, h = surface.likelihood, 0.02
    begun = excess[:, 0] > POISSON
    sizes = 1 / np.where(begun[:, None], excess, 1) * np.exp([0, -h])[:, None, None]

    def of_block(block: Rows, eta: Array) -> tuple:
        y, mass, mean = block.y, block.mass, likelihood.mean(eta)
        moments = (total(a, mass) for a in ((y - mean) ** 2 - y, mean**2, mean))
        if not begun.any():
            return *moments, np.array([[0.0], [-1.0]])
        score = digamma(y + sizes) - digamma(sizes) - np.log1p(mean / sizes)
        return *moments, -sizes[..., 0] * total(score + (mean - y) / (mean + sizes), mass)

    surplus, squares, means, (slope, ahead) = surface.sums(of_block, theta)
    bend = (slope - ahead) / h
    step = np.clip(np.where(bend > 0, ratio(slope, bend), np.sign(slope)), -1.5, 1.5)
    least, by_moments = FAINT * ratio(means, squares), ratio(surplus, squares)
    first = np.where(by_moments > least, by_moments, POISSON)
    found = np.where(begun, np.clip(excess[:, 0] * np.exp(step), least, 1e10), first)
    # Near Poisson, θ is vague and the digamma terms nearly cancel.
    share = np.clip(found * ratio(squares, means), FAINT, 1)
    return found[:, None], np.clip(1e-13 / (found * share**2), 1e-7, 0.1)
