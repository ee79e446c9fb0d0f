"""How a response scatters about its mean. A distribution and a link make a likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.support import Real, Support
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, linear_predictor


class Quantiles(Protocol):
    """Such as a frozen distribution of `scipy.stats`."""

    def ppf(self, below: Any) -> Array: ...

    def isf(self, above: Any) -> Array: ...


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    """A family of responses, as a function of their mean. No method has a default to fall back on.

    Attributes:
        name: as a saved fit records it.
        support: the values that it gives.
        dispersed: whether the variance is `dispersion` times `variance`. The coefficients then do
            not depend on the dispersion, which is estimated afterwards from Pearson's χ².
        dispersion: the parameter of its own, if it has one. A study sets it to σ².

    Examples:
        >>> gamma = sr.bases.Gamma().distribution
        >>> gamma.variance(np.array([1.0, 3.0]))
        array([1., 9.])
    """

    name: ClassVar[str]
    support: ClassVar[Support]
    dispersed: ClassVar[bool]
    mean_name: ClassVar[str] = "mean"

    dispersion: Any = 0.0  # a number, or (members, 1) in a batch

    @abstractmethod
    def variance(self, mean: Array) -> Array:
        """The variance function V(μ)."""

    @abstractmethod
    def deviance(self, y: Array, mean: Array) -> Array:
        """Each row's, before its weight and any factor of dispersion."""

    @abstractmethod
    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        """Each row's log-likelihood in full, given its positive weight."""

    @abstractmethod
    def draw(self, mean: Array, rng: Generator) -> Array:
        """One response for each mean."""

    @abstractmethod
    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        """The distribution of a new response, where the variance of the estimate `mean` is
        `uncertainty` times its square."""

    @property
    def has_dispersion(self) -> bool:
        """Whether `dispersion` has any effect."""
        return self.dispersed

    def draw_weighted(self, mean: Array, rng: Generator, trials: Array) -> Array:
        """The share of successes in so many trials. Only binary responses have any."""
        raise NotImplementedError

    def draw_replications(self, mean: Array, rng: Generator, count: int) -> Array:
        """(count, n) responses for the means (n,). The first ones do not depend on `count`."""
        return self.draw(np.broadcast_to(mean, (count, len(mean))), rng)

    def with_dispersion(self, dispersion: Any) -> Self:
        return replace(self, dispersion=dispersion) if self.has_dispersion else self

    def take(self, members: Any) -> Self:
        """For some members of a batch."""
        several = np.size(self.dispersion) > 1
        return replace(self, dispersion=self.dispersion[members]) if several else self


class Gaussian(Distribution):
    """Normal errors. The dispersion is their variance."""

    name = "normal"
    support = Real()
    dispersed = True

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def deviance(self, y: Array, mean: Array) -> Array:
        return (y - mean) ** 2

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        precision = weights / self.dispersion
        return (np.log(precision / (2 * np.pi)) - precision * self.deviance(y, mean)) / 2

    def draw(self, mean: Array, rng: Generator) -> Array:
        return rng.normal(mean, np.sqrt(self.dispersion))

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        from scipy import stats

        return stats.norm(mean, np.sqrt(self.dispersion / weights + uncertainty * mean**2))


@dataclass(frozen=True)
class Outcome:
    """A distribution as one fit has estimated it: how a new observation will scatter."""

    distribution: Distribution
    log_variance: Array | None = None  # (1 + p,): the variance is multiplied by exp([1, x] @ this)
    doubt: float = 1.0  # and by this for a new row, where the variance is itself uncertain

    @property
    def of_new_rows(self) -> "Outcome":
        law = self.distribution
        return replace(self, distribution=law.with_dispersion(law.dispersion * self.doubt), doubt=1)

    def spread(self, rows: Rows, mean: Array, variance: Array | None = None) -> Array:
        """Each row's standard deviation, given its mean or the `variance` function there."""
        variance = self.distribution.variance(mean) if variance is None else variance
        if self.distribution.dispersed:
            variance = variance * self.distribution.dispersion
        if self.log_variance is not None:
            variance *= np.exp(linear_predictor(replace(rows, offset=None), self.log_variance))
        return np.sqrt(variance if rows.weights is None else variance / rows.weights)


class Scaled(NamedTuple):
    """The quantiles of `unit` times a count."""

    counts: Quantiles
    unit: Array

    def ppf(self, below: Any) -> Array:
        return self.unit * self.counts.ppf(below)

    def isf(self, above: Any) -> Array:
        return self.unit * self.counts.isf(above)


def predictive_counts(mean: Array, uncertainty: Array, excess: Array | float) -> Quantiles:
    """For counts of variance μ + excess μ². The mean's uncertainty is taken to be gamma, as it is
    exactly for a sample without predictors, which makes a new count negative binomial."""
    from scipy import stats

    size = 1 / (excess + (1 + excess) / (1 / uncertainty + 0.5))
    mean = mean * (1 + uncertainty / 2)
    unit = np.ceil(np.maximum(mean / 1e13, 1))  # SciPy's search hangs, or aborts, near 1e16
    return Scaled(stats.nbinom(size, size / (size + mean / unit)), unit)


def x_log_y(x: Array, y: Array) -> Array:
    """x log y, which is 0 where x is, and finite where y has underflowed."""
    return x * np.log(np.maximum(y, 1e-300))
