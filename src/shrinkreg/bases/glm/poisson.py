"""Poisson regression for counts. The log of an exposure goes in the offset."""

from dataclasses import dataclass

import numpy as np

from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.likelihood import Likelihood, Terms, total, x_log_x
from shrinkreg.core.arrays import Array


class PoissonLikelihood(Likelihood):
    def guess(self, y: Array) -> Array:
        return np.log(y + 0.5)

    def terms(self, y: Array, eta: Array) -> Terms:
        mean = self.mean(eta)
        return Terms(y - mean, mean, mean - y * eta)

    def slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = np.exp(eta, out=eta)
        return y - mean, mean

    @np.errstate(all="ignore")
    def level(self, y: Array, eta: Array, mass: Array | None) -> Array:
        return np.log(total(y, mass) / total(self.mean(eta), mass))

    def deviance(self, y: Array, eta: Array) -> Array:
        return 2 * (x_log_x(y) - y * (eta + 1) + self.mean(eta))

    def log_density(self, y: Array, eta: Array, weights: Array, dispersion: float) -> Array:
        from scipy.special import gammaln

        return weights * (y * eta - self.mean(eta) - gammaln(y + 1))

    def draw(self, eta: Array, rng: np.random.Generator, weights: Array | None = None) -> Array:
        return 1.0 * rng.poisson(np.minimum(self.mean(eta), 1e18))


@dataclass(frozen=True)
class Poisson(GeneralisedLinear):
    name = "poisson"
    title = "Poisson regression"
    source = "Nelder and Wedderburn 1972"

    @property
    def likelihood(self) -> Likelihood:
        return PoissonLikelihood()
