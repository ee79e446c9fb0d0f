"""A distribution and a link, as the function of the linear predictor that a fit maximises."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from shrinkreg.bases.distribution import Distribution
from shrinkreg.bases.links import Link
from shrinkreg.core.arrays import Array

STEP = 1e-5  # in η: a central difference is then good to about ten digits
LEVEL_STEPS, LAST_STEP = 5, 1e-5  # Newton's, which leave an error of about the square of the last
LEAST_CURVATURE = 1e-3  # of its expectation


class Terms(NamedTuple):
    """Each row's share, before its weight. The caller may overwrite the arrays."""

    score: Array  # the log-likelihood's slope in the linear predictor
    curvature: Array  # minus its second derivative, and never negative
    cost: Array  # minus the log-likelihood, up to a constant


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Of any distribution with any link. Arrays are (members, rows).

    The common pairs subclass this with closed forms, which are quicker and keep more digits.

    Args:
        distribution: how the response scatters about its mean.
        link: how the mean follows from the linear predictor.

    Examples:
        >>> likelihood = sr.bases.Likelihood(sr.bases.Gamma().distribution, sr.bases.Log())
        >>> likelihood.information(np.array([1.0, 2.0]))
        array([1., 1.])
    """

    canonical: ClassVar[bool] = False  # the curvature does not depend on the response

    distribution: Distribution
    link: Link

    def mean(self, eta: Array) -> Array:
        """Kept off the boundary, where rounding would put it and the variance would vanish."""
        return np.clip(self.link.mean(eta), *self.distribution.support.means)

    def guess(self, y: Array) -> Array:
        """A rough linear predictor from the response alone."""
        return self.link.predictor(self.distribution.support.interior(y))

    def information(self, eta: Array) -> Array:
        """The expected curvature: the working weight."""
        return self.link.mean_slope(eta) * self._score_per_residual(eta)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The score and the observed curvature, which may be negative."""
        residual, gain = y - self.mean(eta), self._score_per_residual
        change = (gain(eta + STEP) - gain(eta - STEP)) / (2 * STEP)
        return residual * gain(eta), self.information(eta) - residual * change

    def terms(self, y: Array, eta: Array) -> Terms:
        """Raising a negative curvature only shortens Newton's step, so it still leads uphill."""
        score, curvature = self.derivatives(y, eta)
        curvature = np.maximum(curvature, LEAST_CURVATURE * self.information(eta))
        return Terms(score, curvature, self.deviance(y, eta) / 2)

    def slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The score and curvature alone. It may overwrite `eta`, and need not avoid overflow."""
        return (y - self.mean(eta)) * self._score_per_residual(eta), self.information(eta)

    @np.errstate(all="ignore")
    def level(self, y: Array, eta: Array, weights: Array | None) -> Array:
        """The constant best added to `eta`, which it may overwrite; NaN unless that is near."""

        def newton(slopes: Callable, y: Array, eta: Array, shift: Array, last: float) -> Array:
            for _ in range(LEVEL_STEPS):
                score, curvature = slopes(y, eta + shift[..., None].astype(eta.dtype))
                step = total(score, weights) / np.maximum(total(curvature, weights), 0)
                shift = shift + step
                if not (np.abs(step) > last).any():
                    break
            return np.where(np.abs(step) <= last, shift, np.nan)

        single = y.astype(np.float32), eta.astype(np.float32)  # which is several times as fast
        near = newton(self.slopes, *single, np.zeros(eta.shape[:-1]), LAST_STEP**0.5)
        return newton(self.derivatives, y, eta, np.nan_to_num(near), LAST_STEP)

    def deviance(self, y: Array, eta: Array) -> Array:
        return self.distribution.deviance(y, self.mean(eta))

    def log_density(self, y: Array, eta: Array, weights: Array) -> Array:
        return self.distribution.log_density(y, self.mean(eta), weights)

    def with_dispersion(self, dispersion: Any) -> Self:
        return replace(self, distribution=self.distribution.with_dispersion(dispersion))

    def take(self, members: Any) -> Self:
        """For some members of a batch."""
        taken = self.distribution.take(members)
        return self if taken is self.distribution else replace(self, distribution=taken)

    def _score_per_residual(self, eta: Array) -> Array:
        variance = self.distribution.variance(self.mean(eta))
        return self.link.mean_slope(eta) / variance


class ClosedForm(Likelihood):
    """A pair whose `terms` are written out, and whose curvature is never negative."""

    def mean(self, eta: Array) -> Array:
        return self.link.mean(eta)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return self.terms(y, eta)[:2]

    def slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return self.derivatives(y, eta)


class CanonicalLink(ClosedForm):
    """A pair whose working weight is dμ/dη."""

    canonical = True

    def information(self, eta: Array) -> Array:
        return self.link.mean_slope(eta)

    def weight_slopes(self, eta: Array) -> tuple[Array, Array]:
        """w′/w and w″/w for the working weight w, which Firth's penalty needs."""
        raise NotImplementedError


def total(values: Array, weights: Array | None) -> Array:
    """The weighted sum over rows."""
    if weights is None or weights.ndim == 1:
        return values @ (np.ones(values.shape[-1], values.dtype) if weights is None else weights)
    return np.einsum("...i,...i->...", values, weights)
