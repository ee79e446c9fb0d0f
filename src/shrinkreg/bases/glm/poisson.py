"""Poisson regression, for counts."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles, Scaled, predictive_counts, x_log_y
from shrinkreg.bases.glm.likelihood import CanonicalLink, Terms, total
from shrinkreg.bases.glm.quasi import MaybeQuasi
from shrinkreg.bases.links import Log
from shrinkreg.bases.support import Amounts, Counts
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


class QuasiPoisson(PoissonCounts):
    """The variance is the dispersion times the mean, as for counts in units of that size."""

    name = "quasi-poisson"
    support = Amounts()
    dispersed = True

    def draw(self, mean: Array, rng: Generator) -> Array:
        unit = np.maximum(self.dispersion, 1e-100)
        return unit * super().draw(mean / unit, rng)

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        unit = np.maximum(self.dispersion / weights, 1e-12 * mean)
        return Scaled(predictive_counts(mean / unit, uncertainty, excess=0.0), unit)


class PoissonLog(CanonicalLink):
    def guess(self, y: Array) -> Array:
        positive = y + 0.5
        return np.log(positive, out=positive)

    def terms(self, y: Array, eta: Array) -> Terms:
        mean, cost = self.mean(eta), y * eta
        return Terms(y - mean, mean, np.subtract(mean, cost, out=cost))

    def slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = np.exp(eta, out=eta)
        return y - mean, mean

    def weight_slopes(self, eta: Array) -> tuple[Array, Array]:
        return np.ones_like(eta), np.ones_like(eta)

    @np.errstate(all="ignore")
    def level(self, y: Array, eta: Array, weights: Array | None) -> Array:
        return np.log(total(y, weights) / total(self.mean(eta), weights))


class QuasiPoissonLog(PoissonLog):
    def guess(self, y: Array) -> Array:
        """Half a count means nothing in unknown units."""
        return self.link.predictor((y + (y.mean() or 1.0)) / 2)


POISSON = PoissonLog(PoissonCounts(), Log())
QUASI_POISSON = QuasiPoissonLog(QuasiPoisson(), Log())


@dataclass(frozen=True)
class Poisson(MaybeQuasi):
    """Poisson regression with a log link. The log of an exposure goes in the offset.

    Args:
        quasi: estimate the dispersion, as is done for any response with fractions.

    Examples:
        >>> possums = sr.datasets.load("possum_diversity")
        >>> sr.fit("species ~ stags", possums, base=sr.bases.Poisson()).base.ratio
        'rate ratio'
    """

    name = "poisson"
    title = "Poisson regression"
    source = "Nelder and Wedderburn 1972"
    quick = True
    robustness = 2
    remedies_if_whole = MappingProxyType(
        {"overdispersion": "negbin", "separation": "firth(model=poisson)"}
    )

    @property
    def likelihood(self) -> CanonicalLink:
        return QUASI_POISSON if self.quasi else POISSON
