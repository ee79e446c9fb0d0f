"""The distributions of a hidden score's error, each of which is a link for ordered levels."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from shrinkreg.bases.links import Link
from shrinkreg.core.arrays import Array


class Logs(NamedTuple):
    """Of the chances that the error is below and above a value, and of its density there."""

    below: Array
    above: Array
    density: Array


@dataclass(frozen=True)
class Latent(Link):
    """As a link, its mean is the chance that η plus the error is above a threshold at 0."""

    name: ClassVar[str]
    title: ClassVar[str]  # of the regression
    assumption: ClassVar[str] = "parallel slopes"  # that every threshold shares the slopes

    @abstractmethod
    def logs(self, z: Array) -> Logs: ...

    @abstractmethod
    def log_slope(self, z: Array) -> Array:
        """Of the density."""

    @abstractmethod
    def quantile(self, below: Array) -> Array: ...

    def mean(self, eta: Array) -> Array:
        return np.exp(self.logs(-eta).above)

    def mean_slope(self, eta: Array) -> Array:
        return np.exp(self.logs(-eta).density)

    def predictor(self, mean: Array) -> Array:
        return -self.quantile(1 - mean)

    def scale(self, response: str) -> str:
        return f"the hidden score behind {response}"

    def __str__(self) -> str:
        return self.name


class LogisticError(Latent):
    name, title, assumption = "logit", "ordinal logistic regression", "proportional odds"

    def logs(self, z: Array) -> Logs:
        shared = np.log1p(np.exp(-np.minimum(np.abs(z), 40)))
        below, above = np.minimum(z, 0) - shared, np.minimum(-z, 0) - shared
        return Logs(below, above, below + above)

    def log_slope(self, z: Array) -> Array:
        return -np.tanh(z / 2)

    def quantile(self, below: Array) -> Array:
        return np.log(below / (1 - below))

    def scale(self, response: str) -> str:
        return f"the log odds of a higher {response}"

    def ratio(self, mean_name: str) -> str:
        return "cumulative odds ratio"


class NormalError(Latent):
    name, title = "probit", "ordinal probit regression"

    def logs(self, z: Array) -> Logs:
        from scipy.special import log_ndtr

        return Logs(log_ndtr(z), log_ndtr(-z), -(z**2 + np.log(2 * np.pi)) / 2)

    def log_slope(self, z: Array) -> Array:
        return -z

    def quantile(self, below: Array) -> Array:
        from scipy.special import ndtri

        return np.asarray(ndtri(below))


class ExtremeError(Latent):
    name, title = "cloglog", "ordinal complementary log-log regression"
    assumption = "proportional hazards"

    def logs(self, z: Array) -> Logs:
        hazard = np.exp(z.clip(-40, 25))
        below = np.log(-np.expm1(-hazard)) + np.minimum(z + 40, 0)
        above = -hazard * (1 + np.maximum(z - 25, 0))  # a straight line, where exp would overflow
        return Logs(below, above, np.minimum(z, 25) + above)

    def log_slope(self, z: Array) -> Array:
        return -np.expm1(np.minimum(z, 25))

    def quantile(self, below: Array) -> Array:
        return np.log(-np.log1p(-below))


LATENT = {error.name: error for error in (LogisticError(), NormalError(), ExtremeError())}
