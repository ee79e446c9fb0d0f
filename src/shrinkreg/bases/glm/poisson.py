"""Poisson regression, for counts."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles, x_log_y
from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.likelihood import CanonicalLink, Terms, total
from shrinkreg.bases.links import Log
from shrinkreg.bases.support import Counts
from shrinkreg.core.arrays import Array

LARGEST_RATE = 1e18  # NumPy draws from no larger


class PoissonCounts(Distribution):
    name = "poisson"
    support = Counts()
    dispersed = False
    mean_name = "rate"

    def variance(self, mean: Array) -> Array:
        return mean

    def deviance(self, y: Array, mean: Array) -> Array:
        return 2 * (x_log_y(y, y) - x_log_y(y, mean) - y + mean)

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        from scipy.special import gammaln

        return weights * (x_log_y(y, mean) - mean - gammaln(y + 1))

    def draw(self, mean: Array, rng: Generator) -> Array:
        return rng.poisson(np.minimum(mean, LARGEST_RATE)).astype(float)

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        return predictive_counts(mean, uncertainty, excess=0.0)


def predictive_counts(mean: Array, uncertainty: Array, excess: float) -> Quantiles:
    """For counts of variance μ + excess μ². The mean's uncertainty is taken to be gamma, as it is
    exactly for a sample without predictors, which makes a new count negative binomial."""
    from scipy import stats

    size = 1 / (excess + (1 + excess) / (1 / uncertainty + 0.5))
    return stats.nbinom(size, size / (size + mean * (1 + uncertainty / 2)))


class PoissonLog(CanonicalLink):
    def guess(self, y: Array) -> Array:
        positive = y + 0.5
        return np.log(positive, out=positive)

    def terms(self, y: Array, eta: Array) -> Terms:
        mean, cost = self.mean(eta), y * eta
        return Terms(y - mean, mean, np.subtract(mean, cost, out=cost))

    def weight_slopes(self, eta: Array) -> tuple[Array, Array]:
        return np.ones_like(eta), np.ones_like(eta)

    @np.errstate(all="ignore")
    def level(self, y: Array, eta: Array, weights: Array | None) -> Array:
        return np.log(total(y, weights) / total(self.mean(eta), weights))


POISSON = PoissonLog(PoissonCounts(), Log())


@dataclass(frozen=True)
class Poisson(GeneralisedLinear):
    """Poisson regression with a log link. The log of an exposure goes in the offset.

    Examples:
        >>> possums = sr.datasets.load("possum_diversity")
        >>> sr.fit("species ~ stags", possums, base=sr.bases.Poisson()).base.ratio
        'rate ratio'
    """

    name = "poisson"
    title = "Poisson regression"
    source = "Nelder and Wedderburn 1972"
    likelihood = POISSON
    quick = True
    robustness = 2
    remedies = MappingProxyType({"overdispersion": "negbin", "separation": "firth(model=poisson)"})
