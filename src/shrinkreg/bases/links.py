"""Links: how the expected response follows from the linear predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array

MAX_EXPONENT = 150.0  # exponentials stop here, so that a wild row of weight 0 still adds 0


@dataclass(frozen=True)
class Link(ABC):
    """A function η = g(μ) of the mean. Subclass it for a link of your own.

    It must be increasing, and give every η a mean that the distribution can have.

    Examples:
        >>> float(sr.bases.Logit().mean(np.array(0.0)))
        0.5
    """

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """μ, from the linear predictor."""

    @abstractmethod
    def mean_slope(self, eta: Array) -> Array:
        """dμ/dη."""

    @abstractmethod
    def predictor(self, mean: Array) -> Array:
        """η, from the mean."""

    def scale(self, response: str) -> str:
        """What a slope is a change in."""
        return f"the linear predictor of {response}"

    def ratio(self, mean_name: str) -> str | None:
        """What exp(coefficient) is called, if it is a ratio."""
        return None


@dataclass(frozen=True)
class Identity(Link):
    """η = μ.

    Examples:
        >>> sr.bases.LeastSquares().link
        Identity()
    """

    def mean(self, eta: Array) -> Array:
        return eta

    def mean_slope(self, eta: Array) -> Array:
        return np.ones_like(eta)

    def predictor(self, mean: Array) -> Array:
        return mean

    def scale(self, response: str) -> str:
        return response


@dataclass(frozen=True)
class Log(Link):
    """η = log μ.

    Examples:
        >>> sr.bases.Poisson().link
        Log()
    """

    def mean(self, eta: Array) -> Array:
        return np.exp(np.minimum(eta, MAX_EXPONENT))

    def mean_slope(self, eta: Array) -> Array:
        return self.mean(eta)

    def predictor(self, mean: Array) -> Array:
        return np.log(np.maximum(mean, 1e-300))

    def scale(self, response: str) -> str:
        return f"log {response}"

    def ratio(self, mean_name: str) -> str:
        return f"{mean_name} ratio"


@dataclass(frozen=True)
class Logit(Link):
    """η = log(μ / (1 − μ)).

    Examples:
        >>> sr.bases.Logistic().link
        Logit()
    """

    def mean(self, eta: Array) -> Array:
        return 1 / (1 + np.exp(np.minimum(-eta, 700)))

    def mean_slope(self, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def predictor(self, mean: Array) -> Array:
        return np.log(mean / (1 - mean))

    def scale(self, response: str) -> str:
        return "log odds"

    def ratio(self, mean_name: str) -> str:
        return "odds ratio"


@dataclass(frozen=True)
class NormalQuantile(Link):
    """The probit link: μ = Φ(η).

    Examples:
        >>> sr.bases.Probit().link
        NormalQuantile()
    """

    def mean(self, eta: Array) -> Array:
        from scipy.special import ndtr

        return np.asarray(ndtr(eta))

    def mean_slope(self, eta: Array) -> Array:
        return np.exp(np.clip(eta, -40, 40) ** 2 / -2) / np.sqrt(2 * np.pi)

    def predictor(self, mean: Array) -> Array:
        from scipy.special import ndtri

        return np.asarray(ndtri(mean))

    def scale(self, response: str) -> str:
        return f"the probit of {response}"


@dataclass(frozen=True)
class ComplementaryLogLog(Link):
    """η = log(−log(1 − μ)): the log of the hazard, summed over the time at risk.

    Examples:
        >>> sr.bases.Cloglog().link
        ComplementaryLogLog()
    """

    def mean(self, eta: Array) -> Array:
        return -np.expm1(-Log().mean(eta))

    def mean_slope(self, eta: Array) -> Array:
        hazard = Log().mean(eta)
        return hazard * np.exp(-hazard)

    def predictor(self, mean: Array) -> Array:
        return np.log(-np.log1p(-mean))

    def scale(self, response: str) -> str:
        return "log hazard"

    def ratio(self, mean_name: str) -> str:
        return "hazard ratio"
