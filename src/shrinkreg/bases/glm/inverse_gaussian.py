"""Inverse Gaussian regression, for positive amounts with a long upper tail."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles
from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.links import Log
from shrinkreg.bases.support import Positive
from shrinkreg.core.arrays import Array


class InverseGaussianAmounts(Distribution):
    """The variance is the dispersion times μ³."""

    name = "inverse_gaussian"
    support = Positive()
    dispersed = True

    def variance(self, mean: Array) -> Array:
        return mean**3

    def deviance(self, y: Array, mean: Array) -> Array:
        return (y / mean - 1) ** 2 / y

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        shape = weights / self.dispersion
        return (np.log(shape / (2 * np.pi * y**3)) - shape * self.deviance(y, mean)) / 2

    def draw(self, mean: Array, rng: Generator) -> Array:
        return np.maximum(rng.wald(mean, 1 / np.maximum(self.dispersion, 1e-30)), 1e-300)

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        """The inverse Gaussian whose variance takes in that of the estimated mean."""
        from scipy import stats

        variation = (1 + self.dispersion * mean / weights) * (1 + uncertainty) - 1
        return stats.invgauss(variation, scale=mean / variation)


@dataclass(frozen=True)
class InverseGaussian(GeneralisedLinear):
    """Inverse Gaussian regression with a log link.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> sr.fit("y ~ .", cement, base=sr.bases.InverseGaussian()).base.ratio
        'mean ratio'
    """

    name = "inverse_gaussian"
    title = "inverse Gaussian regression"
    source = "Tweedie 1957"
    likelihood = Likelihood(InverseGaussianAmounts(), Log())
