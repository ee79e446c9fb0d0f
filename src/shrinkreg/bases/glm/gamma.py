"""Gamma regression with a log link, for positive amounts whose spread grows with their size."""

from dataclasses import dataclass

import numpy as np

from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.likelihood import Likelihood, Terms, total
from shrinkreg.core.arrays import Array


@dataclass(frozen=True)
class GammaLikelihood(Likelihood):
    ratio = "mean ratio"
    dispersed = True
    canonical = False
    shape: float = 2.0  # for drawing only: the estimate does not depend on it

    def guess(self, y: Array) -> Array:
        return np.log(np.maximum(y, 1e-300))

    def terms(self, y: Array, eta: Array) -> Terms:
        relative = y * self.mean(-eta)
        return Terms(relative - 1, relative, relative + eta)

    def information(self, eta: Array) -> Array:
        return np.ones_like(eta)

    @np.errstate(all="ignore")
    def level(self, y: Array, eta: Array, mass: Array | None) -> Array:
        return np.log(total(y * self.mean(-eta), mass) / total(np.ones_like(eta), mass))

    def deviance(self, y: Array, eta: Array) -> Array:
        log_relative = self.guess(y) - eta
        return 2 * (self.mean(log_relative) - 1 - log_relative)

    def log_density(self, y: Array, eta: Array, weights: Array, dispersion: float) -> Array:
        from scipy.special import gammaln

        shape = weights / dispersion
        kernel = np.log(shape) - 1 - self.deviance(y, eta) / 2
        return shape * kernel - gammaln(shape) - self.guess(y)

    def side(self, y: Array) -> Array:
        return np.zeros_like(y)

    def draw(self, eta: Array, rng: np.random.Generator, weights: Array | None = None) -> Array:
        return self.mean(eta) * rng.gamma(self.shape, 1 / self.shape, eta.shape)


@dataclass(frozen=True)
class Gamma(GeneralisedLinear):
    name = "gamma"
    title = "gamma regression"
    source = "Nelder and Wedderburn 1972"
    known_dispersion = False

    @property
    def likelihood(self) -> Likelihood:
        return GammaLikelihood()
