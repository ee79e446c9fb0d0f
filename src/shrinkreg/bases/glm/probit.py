"""The probit and complementary log-log models for two outcomes.

Each outcome's probability is worked out on its own, since 1 − μ has no digits left far out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.glm.binomial import Binomial, QuasiBinomial, log_probability
from shrinkreg.bases.glm.likelihood import ClosedForm, Likelihood, Terms
from shrinkreg.bases.glm.quasi import MaybeQuasi
from shrinkreg.bases.links import ComplementaryLogLog, Log, NormalQuantile
from shrinkreg.core.arrays import Array
from shrinkreg.numerics.special import mills_ratio

FARTHEST = 1e5  # in η. Beyond it rounding would hide the curvature, and no fit comes near
LOG_PEAK = -math.log(2 * math.pi) / 2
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
        tail = _Tail.of(eta)
        rare, score, curvature = tail.weighed(y, eta)
        cost = rare * (np.log(tail.rare_slope) - tail.log_density)
        cost -= (1 - rare) * np.log1p(-tail.chance)
        return Terms(score, curvature, cost)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return _Tail.of(eta).weighed(y, eta)[1:]

    def information(self, eta: Array) -> Array:
        tail = _Tail.of(eta)
        return tail.rare_slope * tail.common_slope


class _Tail(NamedTuple):
    """The normal distribution at |η|. A slope is the density over that outcome's chance."""

    distance: Array
    log_density: Array
    chance: Array  # of the rarer outcome
    rare_slope: Array
    common_slope: Array

    @staticmethod
    def of(eta: Array) -> _Tail:
        distance = np.minimum(np.abs(eta), FARTHEST)
        log_density = LOG_PEAK - distance * distance / 2
        mills, density = mills_ratio(distance), np.exp(log_density)
        chance = mills * density
        return _Tail(distance, log_density, chance, 1 / mills, density / (1 - chance))

    def weighed(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """The share of the rarer outcome in y, the score and the curvature."""
        side = np.copysign(1, eta)
        rare = np.abs((side > 0) - y)
        pull, push = rare * self.rare_slope, (1 - rare) * self.common_slope
        curvature = pull * (self.rare_slope - self.distance)
        curvature += push * (self.common_slope + self.distance)
        return rare, side * (push - pull), curvature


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
