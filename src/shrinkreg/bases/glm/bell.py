"""Bell regression, for counts with variance μ(1 + W(μ)), where W is Lambert's function.

With θ = W(μ), a count y has the probability θ^y exp(1 − e^θ) B_y / y!, for the Bell number B_y.
"""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles, predictive_counts, x_log_y
from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.likelihood import ClosedForm, Terms
from shrinkreg.bases.glm.poisson import POISSON
from shrinkreg.bases.links import MAX_EXPONENT, Log
from shrinkreg.bases.support import Counts
from shrinkreg.core.arrays import Array
from shrinkreg.numerics.special import lambert

DOBINSKI_TERMS = 45  # either side of the largest, which is over ten standard deviations


def log_bell_number(y: Array) -> Array:
    """By Dobinski's sum of k^y / (e k!). Its terms form a smooth peak, so for a large y every
    few of them give the whole sum to full precision."""
    from scipy.special import gammaln, xlogy

    values, places = np.unique(y, return_inverse=True)
    w = lambert(values)
    peak = np.floor(np.exp(w))
    stride = np.maximum(np.floor(np.sqrt(peak / (1 + w)) / 2), 1)
    log_sum = np.full(len(values), -np.inf)
    for step in range(-DOBINSKI_TERMS, DOBINSKI_TERMS + 1):
        k = np.maximum(peak + step * stride, -1)  # 1 / (−1)! is 0
        log_sum = np.logaddexp(log_sum, xlogy(values, np.abs(k)) - gammaln(k + 1))
    return (log_sum + np.log(stride) - 1)[places].reshape(np.shape(y))


def _kernel(y: Array, mean: Array) -> Array:
    """The part of the log-probability that depends on the mean."""
    theta = lambert(mean)
    return x_log_y(y, theta) - np.expm1(theta)


class BellCounts(Distribution):
    """Poisson(e^θ) clusters, each of Poisson(θ) events."""

    name = "bell"
    support = Counts()
    dispersed = False
    mean_name = "rate"

    def variance(self, mean: Array) -> Array:
        return mean * (1 + lambert(mean))

    def deviance(self, y: Array, mean: Array) -> Array:
        return 2 * (_kernel(y, y) - _kernel(y, mean))

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        from scipy.special import gammaln

        return weights * (_kernel(y, mean) + log_bell_number(y) - gammaln(y + 1))

    def draw(self, mean: Array, rng: Generator) -> Array:
        theta, poisson = lambert(mean), POISSON.distribution
        return poisson.draw(theta * poisson.draw(np.exp(theta), rng), rng)

    def draw_replications(self, mean: Array, rng: Generator, count: int) -> Array:
        """The clusters have a stream of their own, or their number would move the counts."""
        theta, poisson = lambert(mean), POISSON.distribution
        clusters = poisson.draw_replications(np.exp(theta), rng.spawn(1)[0], count)
        return poisson.draw(theta * clusters, rng)

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        """The negative binomial of the same variance."""
        return predictive_counts(mean, uncertainty, excess=np.exp(-lambert(mean)))


class BellLog(ClosedForm):
    def terms(self, y: Array, eta: Array) -> Terms:
        score, curvature, theta = self._slopes_and_theta(y, eta)
        cost = np.expm1(theta) - y * (np.minimum(eta, MAX_EXPONENT) - theta)  # log θ = η − θ
        return Terms(score, curvature, cost)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return self._slopes_and_theta(y, eta)[:2]

    def _slopes_and_theta(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        mean = self.mean(eta)
        theta = lambert(mean)
        damping = 1 / (1 + theta)
        score = (y - mean) * damping
        return score, (mean + score * theta * damping) * damping, theta

    def information(self, eta: Array) -> Array:
        mean = self.mean(eta)
        return mean / (1 + lambert(mean))


@dataclass(frozen=True)
class Bell(GeneralisedLinear):
    """Bell regression with a log link, for counts that vary somewhat more than Poisson's.

    The variance is μ(1 + W(μ)), for Lambert's W. A response with fractions is refused.

    Examples:
        >>> possums = sr.datasets.load("possum_diversity")
        >>> sr.fit("species ~ stags", possums, base=sr.bases.Bell()).base.ratio
        'rate ratio'
    """

    name = "bell"
    title = "Bell regression"
    source = "Castellares, Ferrari and Lemonte 2018"
    likelihood = BellLog(BellCounts(), Log())
    quick = True
    robustness = 2
    remedies = MappingProxyType({"overdispersion": "negbin", "separation": "firth(model=poisson)"})
