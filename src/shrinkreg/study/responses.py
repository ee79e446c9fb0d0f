"""The errors of an additive response, and outliers. Any other response is drawn by its base.

Each draws a block of replications in one call for each stream, so that a replication's values do
not depend on how many follow it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from shrinkreg import checks
from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.study.predictors import autoregressive

Shape = tuple[int, int]  # replications and rows


class Errors:
    """Errors in units of sigma."""

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        raise NotImplementedError

    def covariance(self, basis: Array, x: Array) -> Array | None:
        """Of the errors' projections on an orthonormal basis, where it is finite and known."""
        return None


@dataclass(frozen=True)
class NormalErrors(Errors):
    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return rng.standard_normal(shape)

    def covariance(self, basis: Array, x: Array) -> Array:
        return np.eye(basis.shape[1])


@dataclass(frozen=True)
class StudentErrors(Errors):
    df: float = 3

    def __post_init__(self) -> None:
        checks.number("df", self.df, " of at least 1", lambda df: df >= 1)

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return rng.standard_t(self.df, shape)

    def covariance(self, basis: Array, x: Array) -> Array | None:
        return self.df / (self.df - 2) * np.eye(basis.shape[1]) if self.df > 2 else None


@dataclass(frozen=True)
class ContaminatedErrors(Errors):
    """Normal, but `scale` times as wide with probability `share`."""

    share: float = 0.1
    scale: float = 10

    def __post_init__(self) -> None:
        checks.share("share", self.share)
        checks.positive("scale", self.scale)

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        wide = rng.spawn(1)[0].random(shape) < self.share
        return rng.standard_normal(shape) * np.where(wide, float(self.scale), 1)

    def covariance(self, basis: Array, x: Array) -> Array:
        return (1 + self.share * (self.scale**2 - 1)) * np.eye(basis.shape[1])


@dataclass(frozen=True)
class HeteroscedasticErrors(Errors):
    """Normal, with a variance of mean 1 whose log has this slope on the standardised x1."""

    slope: float = 1

    def __post_init__(self) -> None:
        checks.number("slope", self.slope)

    def _variance(self, x: Array) -> Array:
        log = self.slope * (x[:, 0] - x[:, 0].mean()) / (x[:, 0].std() or 1)
        variance = np.exp(log - log.max())
        return variance / variance.mean()

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return rng.standard_normal(shape) * np.sqrt(self._variance(x))

    def covariance(self, basis: Array, x: Array) -> Array:
        return (basis.T * self._variance(x)) @ basis


@dataclass(frozen=True)
class SerialErrors(Errors):
    """Stationary AR(1), of variance 1."""

    rho: float = 0.5

    def __post_init__(self) -> None:
        checks.correlation("The errors' rho", self.rho)

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return autoregressive(rng.standard_normal(shape), self.rho)

    def covariance(self, basis: Array, x: Array) -> Array:
        # Ω = L + Lᵀ - I, where L holds rho^(i - j) on and below the diagonal.
        start = basis.T.copy()
        start[:, 1:] /= np.sqrt(1 - self.rho**2)
        lower = autoregressive(start, self.rho) @ basis
        return lower + lower.T - np.eye(len(lower))


@dataclass(frozen=True)
class OwnErrors(Errors):
    function: Callable[[Generator, Shape], Any]

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return checks.numbers("The errors", self.function(rng, shape), shape, f"of shape {shape}")


ERRORS: dict[str, type[Errors]] = {
    "normal": NormalErrors,
    "t": StudentErrors,
    "contaminated": ContaminatedErrors,
    "heteroscedastic": HeteroscedasticErrors,
    "ar1": SerialErrors,
}


def default_errors(base: Base) -> str:
    """The name of the errors that an additive base is made for."""
    if "serial correlation" in base.allows_for:
        return "ar1"
    return "heteroscedastic" if "unequal variance" in base.allows_for else "normal"


def with_outliers(rng: Generator, y: Array, count: int, binary: bool) -> Array:
    """Add 10 max(y) to `count` random rows of each replication, or flip them if y is 0 or 1."""
    rows = np.argpartition(rng.random(y.shape), count - 1, axis=-1)[:, :count]
    clean = np.take_along_axis(y, rows, axis=-1)
    wild = 1 - clean if binary else clean + 10 * y.max(axis=-1, keepdims=True)
    np.put_along_axis(y, rows, wild, axis=-1)
    return y
