"""Logistic regression. With trials, the response is a proportion and the trials are its weight."""

from dataclasses import dataclass

import numpy as np

from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.likelihood import LARGEST, Likelihood, Terms, total, x_log_x
from shrinkreg.core.arrays import Array, dot


class BinomialLikelihood(Likelihood):
    ratio = "odds ratio"

    def mean(self, eta: Array) -> Array:
        return 1 / (1 + np.exp(np.minimum(-eta, 700)))

    def mean_slope(self, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def guess(self, y: Array) -> Array:
        return 5 * y - 2.5

    def terms(self, y: Array, eta: Array) -> Terms:
        cost = np.minimum(eta, LARGEST)
        odds = np.exp(cost)
        failure = odds + 1
        np.subtract(np.log(failure), cost, out=cost)
        np.reciprocal(failure, out=failure)
        mean = np.multiply(odds, failure, out=odds)
        cost += (1 - y) * eta
        return Terms(y - mean, np.multiply(mean, failure, out=failure), cost)

    def slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = np.exp(np.negative(eta, out=eta), out=eta)
        mean += 1
        np.reciprocal(mean, out=mean)
        weight = 1 - mean
        weight *= mean
        return np.subtract(y, mean, out=mean), weight

    def weight_slopes(self, eta: Array) -> tuple[Array, Array]:
        return -np.tanh(eta / 2), 1 - 6 * self.mean_slope(eta)

    @np.errstate(all="ignore")
    def level(self, y: Array, eta: Array, mass: Array | None) -> Array:
        """Halley's method on a factor for the odds, which needs no new exponentials."""
        events, odds = total(y, mass), np.exp(eta, out=eta)
        mean, shift = np.empty_like(odds), np.zeros(odds.shape[:-1])
        for _ in range(6):
            np.divide(odds, np.add(odds, np.exp(-shift)[..., None], out=mean), out=mean)
            weighted = mean if mass is None else mean * mass
            first, second = total(weighted, None), dot(weighted, mean)
            third = dot(weighted * mean, mean)
            gap, slope = events - first, first - second
            bend = np.clip(gap * (slope - 2 * (second - third)) / (2 * slope**2), -0.5, 0.5)
            step = gap / (slope * (1 + bend))
            shift += np.clip(step, -2, 2)
            if not (np.abs(step) > 1e-3).any():  # the error left is a twelfth of its cube
                break
        return np.where(np.abs(step) <= 1e-3, shift, np.nan)

    def deviance(self, y: Array, eta: Array) -> Array:
        cost = np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0) - y * eta
        return 2 * (cost + (x_log_x(y) + x_log_x(1 - y)))

    def log_density(self, y: Array, eta: Array, weights: Array, dispersion: float) -> Array:
        """That of the single trials, so that grouping them does not change it."""
        return weights * (y * eta - np.logaddexp(0, eta))

    def side(self, y: Array) -> Array:
        return 1.0 * (y == 1) - (y == 0)

    def draw(self, eta: Array, rng: np.random.Generator, weights: Array | None = None) -> Array:
        """Whole weights are taken as trials; any others leave each row a single trial."""
        if weights is None or (weights != np.round(weights)).any():
            return 1.0 * (rng.random(eta.shape) < self.mean(eta))
        trials = np.maximum(weights, 1).astype(int)
        return rng.binomial(trials, self.mean(eta)) / trials


@dataclass(frozen=True)
class Logistic(GeneralisedLinear):
    name = "logistic"
    title = "logistic regression"
    source = "Cox 1958"
    scarce = 20.0

    @property
    def likelihood(self) -> Likelihood:
        return BinomialLikelihood()
