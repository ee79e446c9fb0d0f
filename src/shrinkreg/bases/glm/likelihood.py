"""What the iteration needs to know of a response's distribution and its link."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from shrinkreg.core.arrays import Array

LARGEST = 150.0  # exponents stop here, so that a wild row of weight 0 still adds 0


class Terms(NamedTuple):
    """Each row's share, before its weight. The caller may overwrite the arrays."""

    score: Array  # the log-likelihood's slope in the linear predictor
    curvature: Array  # minus its second derivative
    cost: Array  # minus the log-likelihood, up to a constant


class Likelihood(ABC):
    """With a log link, unless a subclass says otherwise. Arrays are (members, rows)."""

    ratio: ClassVar[str] = "rate ratio"  # what exp(coefficient) is called
    dispersed: ClassVar[bool] = False  # the variance has a factor that the fit does not involve
    canonical: ClassVar[bool] = True  # the curvature does not depend on the response

    def mean(self, eta: Array) -> Array:
        return np.exp(np.minimum(eta, LARGEST))

    def mean_slope(self, eta: Array) -> Array:
        """dμ/dη."""
        return self.mean(eta)

    @abstractmethod
    def guess(self, y: Array) -> Array:
        """A rough linear predictor from the response alone."""

    @abstractmethod
    def terms(self, y: Array, eta: Array) -> Terms: ...

    def slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The score and curvature alone. It may overwrite `eta`, and need not avoid overflow."""
        return self.terms(y, eta)[:2]

    def information(self, eta: Array) -> Array:
        """The expected curvature: the working weight."""
        return self.mean_slope(eta)

    def weight_slopes(self, eta: Array) -> tuple[Array, Array]:
        """w′/w and w″/w for the working weight w of a canonical link."""
        return np.ones_like(eta), np.ones_like(eta)

    def level(self, y: Array, eta: Array, mass: Array | None) -> Array:
        """The constant best added to `eta`, which it may overwrite; NaN without a shortcut."""
        return np.full(eta.shape[:-1], np.nan)

    @abstractmethod
    def deviance(self, y: Array, eta: Array) -> Array:
        """Each row's, from the saturated model."""

    @abstractmethod
    def log_density(self, y: Array, eta: Array, weights: Array, dispersion: float) -> Array:
        """Each row's log-likelihood in full, given its positive weight."""

    def side(self, y: Array) -> Array:
        """+1 or -1 where a row's likelihood rises for ever as η goes that way, and else 0."""
        return -1.0 * (y == 0)

    @abstractmethod
    def draw(self, eta: Array, rng: np.random.Generator, weights: Array | None = None) -> Array:
        """Responses with this linear predictor."""

    def parameters(self, shape: tuple[int, ...]) -> dict[str, Array]:
        """Its own, by name, for a batch of this shape."""
        return {}

    def take(self, members: Any) -> Self:
        """For some members of a batch."""
        return self


def total(values: Array, mass: Array | None) -> Array:
    """The weighted sum over rows."""
    if mass is None or mass.ndim == 1:
        return values @ (np.ones(values.shape[-1], values.dtype) if mass is None else mass)
    return np.einsum("...i,...i->...", values, mass)


def x_log_x(x: Array) -> Array:
    return x * np.log(np.where(x > 0, x, 1))
