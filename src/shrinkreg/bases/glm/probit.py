"""The probit and complementary log-log models for two outcomes.

Each outcome's probability is worked out on its own, since 1 − μ has no digits left far out.
"""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from shrinkreg.bases.glm.binomial import Binomial, QuasiBinomial, log_probability
from shrinkreg.bases.glm.likelihood import ClosedForm, Likelihood, Terms
from shrinkreg.bases.glm.quasi import MaybeQuasi
from shrinkreg.bases.links import ComplementaryLogLog, Log, NormalQuantile
from shrinkreg.core.arrays import Array

FARTHEST = 1e15  # in η, so that a wild row of weight 0 still adds 0
LEAST_LOG_HAZARD = -80.0  # below this the probability is the hazard, even in single precision


class TwoOutcomes(ClosedForm):
    """A link whose cost is exactly minus the log-probability of the trials."""

    def deviance(self, y: Array, eta: Array) -> Array:
        return 2 * (self.terms(y, eta).cost + log_probability(y, y))

    def log_density(self, y: Array, eta: Array, weights: Array) -> Array:
        return -weights * self.terms(y, eta).cost


class BinomialProbit(TwoOutcomes):
    def guess(self, y: Array) -> Array:
        return 3 * y - 1.5

    def terms(self, y: Array, eta: Array) -> Terms:
        distance, mills, chance, rare_slope, common_slope = _normal_tail(eta)
        side = np.copysign(1, eta)
        common = (1 - side) / 2 + side * y  # the share of the likelier outcome
        rare = 1 - common
        cost = rare * (distance**2 / 2 - np.log(mills / 2)) - common * np.log1p(-chance)
        common *= common_slope
        curvature = rare * np.minimum(rare_slope * _surplus(rare_slope, distance), 1)
        curvature += common * (common_slope + distance)
        return Terms(side * (common - rare * rare_slope), curvature, cost)

    def information(self, eta: Array) -> Array:
        *_, rare_slope, common_slope = _normal_tail(eta)
        return rare_slope * common_slope


def _normal_tail(eta: Array) -> tuple[Array, ...]:
    """|η|; the chance of the rarer outcome, first over exp(−η²/2)/2 and then plain; and the normal
    density over each outcome's chance."""
    from scipy.special import erfcx

    distance = np.minimum(np.abs(eta), FARTHEST)
    mills, bell = erfcx(distance * 0.5**0.5), np.exp(distance**2 / -2)
    chance, peak = mills * bell / 2, (2 / np.pi) ** 0.5
    return distance, mills, chance, peak / mills, (peak / 2) * bell / (1 - chance)


def _surplus(rare_slope: Array, distance: Array) -> Array:
    """Their difference, which tends to 1/η. Its known floor stands in where rounding hides it."""
    return np.maximum(rare_slope - distance, distance / (distance**2 + 2))


class BinomialCloglog(TwoOutcomes):
    def guess(self, y: Array) -> Array:
        return 3 * y - 2

    def terms(self, y: Array, eta: Array) -> Terms:
        floored, hazard, mean, event_slope = _hazards(eta)
        spared, gained = (1 - y) * hazard, y * event_slope
        bend = np.maximum(event_slope + hazard - 1, 0)
        cost = spared - y * (np.log(mean) + (eta - floored))
        return Terms(gained - spared, gained * bend + spared, cost)

    def information(self, eta: Array) -> Array:
        _, hazard, _, event_slope = _hazards(eta)
        return hazard * event_slope


def _hazards(eta: Array) -> tuple[Array, ...]:
    """η within its floor, the hazard, the probability of the event, and the slope of its log."""
    floored = np.maximum(eta, LEAST_LOG_HAZARD)
    hazard = Log().mean(floored)
    mean = -np.expm1(-hazard)
    return floored, hazard, mean, hazard * np.exp(-hazard) / mean


@dataclass(frozen=True)
class Probit(MaybeQuasi):
    """Probit regression, for the responses that logistic regression takes.

    Args:
        quasi: estimate the dispersion, as is done for proportions that come with weights.

    Examples:
        >>> sr.bases.Logistic(link="probit")
        Probit(quasi=False)
    """

    name = "probit"
    title = "probit regression"
    source = "Bliss 1934"
    quick = True
    robustness = 1
    read_by_effects = True
    remedies_if_whole = MappingProxyType({})

    @property
    def likelihood(self) -> Likelihood:
        return BinomialProbit(QuasiBinomial() if self.quasi else Binomial(), NormalQuantile())


@dataclass(frozen=True)
class Cloglog(MaybeQuasi):
    """Complementary log-log regression: proportional hazards, seen only as whether the event came.

    Args:
        quasi: estimate the dispersion, as is done for proportions that come with weights.

    Examples:
        >>> sr.bases.Logistic(link="cloglog").ratio
        'hazard ratio'
    """

    name = "cloglog"
    title = "complementary log-log regression"
    source = "Prentice and Gloeckler 1978"
    quick = True
    robustness = 1
    remedies_if_whole = MappingProxyType({})

    @property
    def likelihood(self) -> Likelihood:
        return BinomialCloglog(QuasiBinomial() if self.quasi else Binomial(), ComplementaryLogLog())
