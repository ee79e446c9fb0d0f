"""Gamma regression, for positive amounts whose spread grows in step with their size."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles
from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.likelihood import ClosedForm, Terms, total
from shrinkreg.bases.links import Log
from shrinkreg.bases.support import Positive
from shrinkreg.core.arrays import Array


class GammaAmounts(Distribution):
    """The dispersion is 1 / shape: the squared coefficient of variation."""

    name = "gamma"
    support = Positive()
    dispersed = True

    def variance(self, mean: Array) -> Array:
        return mean**2

    def deviance(self, y: Array, mean: Array) -> Array:
        relative = y / np.maximum(mean, 1e-150)
        return 2 * (relative - 1 - np.log(relative))

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        from scipy.special import gammaln

        shape = weights / self.dispersion
        kernel = np.log(shape) - 1 - self.deviance(y, mean) / 2
        return shape * kernel - gammaln(shape) - np.log(y)

    def draw(self, mean: Array, rng: Generator) -> Array:
        shape = 1 / np.maximum(self.dispersion, 1e-30)
        return np.maximum(mean * rng.gamma(shape, 1 / shape, mean.shape), 1e-300)

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        """The mean's uncertainty is taken to be gamma too, and a ratio of two gammas is F."""
        from scipy import stats

        return stats.f(2 * weights / self.dispersion, 2 / uncertainty, scale=mean)


class GammaLog(ClosedForm):
    def terms(self, y: Array, eta: Array) -> Terms:
        relative = y * self.mean(-eta)
        return Terms(relative - 1, relative, relative + eta)

    def information(self, eta: Array) -> Array:
        return np.ones_like(eta)

    @np.errstate(all="ignore")
    def level(self, y: Array, eta: Array, weights: Array | None) -> Array:
        return np.log(total(y * self.mean(-eta), weights) / total(np.ones_like(eta), weights))


@dataclass(frozen=True)
class Gamma(GeneralisedLinear):
    """Gamma regression with a log link.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> sr.fit("y ~ .", cement, base=sr.bases.Gamma()).base.ratio
        'mean ratio'
    """

    name = "gamma"
    title = "gamma regression"
    source = "Nelder and Wedderburn 1972"
    likelihood = GammaLog(GammaAmounts(), Log())
    quick = True
