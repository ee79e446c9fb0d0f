"""Two outcomes. With trials, the response is a proportion and the trials are its weight."""

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles, x_log_y
from shrinkreg.bases.support import Binary, Shares
from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError


class Binomial(Distribution):
    name = "binomial"
    support = Binary()
    dispersed = False
    mean_name = "risk"

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def deviance(self, y: Array, mean: Array) -> Array:
        return 2 * (log_probability(y, y) - log_probability(y, mean))

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        """That of the single trials, so that grouping them does not change it."""
        return weights * log_probability(y, mean)

    def draw(self, mean: Array, rng: Generator) -> Array:
        uniform = rng.random(mean.shape)
        return np.less(uniform, mean, out=uniform)

    def draw_weighted(self, mean: Array, rng: Generator, trials: Array) -> Array:
        return rng.binomial(trials.astype(int), mean) / trials

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        raise SpecificationError(
            "A new outcome is 0 or 1, so it has no useful prediction interval. "
            'Use interval="confidence", which is for its probability.'
        )


class QuasiBinomial(Binomial):
    """The variance is the dispersion times the binomial's."""

    name = "quasi-binomial"
    support = Shares()
    dispersed = True

    def draw(self, mean: Array, rng: Generator) -> Array:
        """From the beta distribution of that variance. None can exceed that of a 0 or 1."""
        size = np.maximum(1 / np.maximum(self.dispersion, 1e-30) - 1, 1e-6)
        mean = np.clip(mean, *self.support.means)
        return rng.beta(size * mean, size * (1 - mean))

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        raise SpecificationError(
            "A new proportion scatters according to its trials, which are not known. "
            'Use interval="confidence", which is for its mean.'
        )


def log_probability(y: Array, mean: Array) -> Array:
    return x_log_y(y, mean) + x_log_y(1 - y, 1 - mean)
