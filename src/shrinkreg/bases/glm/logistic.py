"""Logistic regression."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from shrinkreg.bases.glm.binomial import Binomial, QuasiBinomial, log_probability
from shrinkreg.bases.glm.likelihood import CanonicalLink, Terms, total
from shrinkreg.bases.glm.probit import Cloglog, Probit
from shrinkreg.bases.glm.quasi import MaybeQuasi
from shrinkreg.bases.links import MAX_EXPONENT, Logit
from shrinkreg.core.arrays import Array, dot
from shrinkreg.errors import SpecificationError, unknown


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
        odds = np.exp(eta, out=eta)
        shift, going = np.zeros(len(odds)), np.arange(len(odds))
        events = total(y, weights) + shift
        for _ in range(6):
            mean = odds + np.exp(-shift[going, None])
            np.divide(odds, mean, out=mean)
            weighted = mean if weights is None else mean * weights
            means, squares = total(weighted, None), dot(weighted, mean)
            cubes = dot(weighted * mean, mean)
            # The first two derivatives of the expected events in the shift.
            slope = means - squares
            curvature = slope - 2 * (squares - cubes)
            gap = events[going] - means
            step = gap / (slope * (1 + np.clip(gap * curvature / (2 * slope**2), -0.5, 0.5)))
            shift[going] += np.clip(step, -2, 2)
            far = np.abs(step) > 1e-3  # otherwise the error left is a twelfth of its cube
            if not far.any():
                return shift
            if not far.all():
                going, odds = going[far], odds[far]
                weights = weights[far] if weights is not None and weights.ndim > 1 else weights
        shift[going] = np.nan
        return shift

    def deviance(self, y: Array, eta: Array) -> Array:
        cost = np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0) - y * eta
        return 2 * (cost + log_probability(y, y))

    def log_density(self, y: Array, eta: Array, weights: Array) -> Array:
        return weights * (y * eta - np.logaddexp(0, eta))


LOGISTIC = BinomialLogit(Binomial(), Logit())
QUASI_LOGISTIC = BinomialLogit(QuasiBinomial(), Logit())
LINKED = {base.name: base for base in (Probit, Cloglog)}


@dataclass(frozen=True, init=False)
class Logistic(MaybeQuasi):
    """Logistic regression, for a response with two outcomes or a count of successes in trials.

    Args:
        quasi: estimate the dispersion, as is done for proportions that come with weights.
        link: "logit"; or "probit" or "cloglog", which give the base of that name.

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

    def __new__(cls, quasi: bool = False, link: str = "logit") -> Any:
        """Another link is another model, with its own name and its own way of being read."""
        if link not in (links := ["logit", *LINKED]):
            raise SpecificationError(unknown("link for the base 'logistic' named", link, links))
        return super().__new__(cls) if link == "logit" else LINKED[link](quasi)

    def __init__(self, quasi: bool = False, link: str = "logit") -> None:
        super().__init__(quasi)

    @property
    def likelihood(self) -> CanonicalLink:
        return QUASI_LOGISTIC if self.quasi else LOGISTIC
