"""Logistic regression. With trials, the response is a proportion and the trials are its weight."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles, x_log_y
from shrinkreg.bases.glm.likelihood import CanonicalLink, Terms, total
from shrinkreg.bases.glm.quasi import MaybeQuasi
from shrinkreg.bases.links import MAX_EXPONENT, Logit
from shrinkreg.bases.support import Binary, Shares
from shrinkreg.core.arrays import Array, dot
from shrinkreg.errors import SpecificationError


class Binomial(Distribution):
    name = "binomial"
    support = Binary()
    dispersed = False
    mean_name = "risk"

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def deviance(self, y: Array, mean: Array) -> Array:
        return 2 * (_log_probability(y, y) - _log_probability(y, mean))

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        """That of the single trials, so that grouping them does not change it."""
        return weights * _log_probability(y, mean)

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


def _log_probability(y: Array, mean: Array) -> Array:
    return x_log_y(y, mean) + x_log_y(1 - y, 1 - mean)


class BinomialLogit(CanonicalLink):
    def guess(self, y: Array) -> Array:
        return 5 * y - 2.5

    def terms(self, y: Array, eta: Array) -> Terms:
        cost = np.minimum(eta, MAX_EXPONENT)
        odds = np.exp(cost)
        failure = odds + 1
        np.subtract(np.log(failure), cost, out=cost)
        np.reciprocal(failure, out=failure)
        mean = np.multiply(odds, failure, out=odds)
        cost += (1 - y) * eta
        return Terms(y - mean, np.multiply(mean, failure, out=failure), cost)

    def slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """Without the cost's logarithm, which would slow a batch of fits by up to a fifth."""
        mean = np.exp(np.negative(eta, out=eta), out=eta)
        mean += 1
        np.reciprocal(mean, out=mean)
        weight = 1 - mean
        weight *= mean
        return np.subtract(y, mean, out=mean), weight

    def weight_slopes(self, eta: Array) -> tuple[Array, Array]:
        return -np.tanh(eta / 2), 1 - 6 * self.link.mean_slope(eta)

    @np.errstate(all="ignore")
    def level(self, y: Array, eta: Array, weights: Array | None) -> Array:
        """Halley's method on a factor for the odds, which needs no new exponentials."""
        events, odds = total(y, weights), np.exp(eta, out=eta)
        mean, shift = np.empty_like(odds), np.zeros(odds.shape[:-1])
        for _ in range(6):
            np.add(odds, np.exp(-shift)[..., None], out=mean)
            np.divide(odds, mean, out=mean)
            weighted = mean if weights is None else mean * weights
            means, squares = total(weighted, None), dot(weighted, mean)
            cubes = dot(weighted * mean, mean)
            # The first two derivatives of the expected events in the shift.
            slope = means - squares
            curvature = slope - 2 * (squares - cubes)
            gap = events - means
            step = gap / (slope * (1 + np.clip(gap * curvature / (2 * slope**2), -0.5, 0.5)))
            shift += np.clip(step, -2, 2)
            if not (np.abs(step) > 1e-3).any():  # the error left is a twelfth of its cube
                break
        return np.where(np.abs(step) <= 1e-3, shift, np.nan)

    def deviance(self, y: Array, eta: Array) -> Array:
        cost = np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0) - y * eta
        return 2 * (cost + _log_probability(y, y))

    def log_density(self, y: Array, eta: Array, weights: Array) -> Array:
        return weights * (y * eta - np.logaddexp(0, eta))


LOGISTIC = BinomialLogit(Binomial(), Logit())
QUASI_LOGISTIC = BinomialLogit(QuasiBinomial(), Logit())


@dataclass(frozen=True)
class Logistic(MaybeQuasi):
    """Logistic regression, for a response with two outcomes or a count of successes in trials.

    Args:
        quasi: estimate the dispersion, as is done for proportions that come with weights.

    Examples:
        >>> biopsy = sr.datasets.load("breast_biopsy")
        >>> sr.fit("malignant ~ .", biopsy, base=sr.bases.Logistic()).base.ratio
        'odds ratio'
    """

    name = "logistic"
    title = "logistic regression"
    source = "Cox 1958"
    quick = True
    robustness = 1
    remedies_if_whole = MappingProxyType({"separation": "firth"})

    @property
    def likelihood(self) -> CanonicalLink:
        return QUASI_LOGISTIC if self.quasi else LOGISTIC
