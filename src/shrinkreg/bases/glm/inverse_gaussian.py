"""Inverse Gaussian regression, for positive amounts with a long upper tail."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Quantiles
from shrinkreg.bases.glm.generalised import GeneralisedLinear, GlmFit
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.links import Log
from shrinkreg.bases.result import Context
from shrinkreg.bases.support import Positive
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.notice import Notice, warning

FAR_BEYOND = 10


class InverseGaussianAmounts(Distribution):
    """The variance is the dispersion times μ³."""

    name = "inverse_gaussian"
    support = Positive()
    dispersed = True

    def variance(self, mean: Array) -> Array:
        return mean**3

    def deviance(self, y: Array, mean: Array) -> Array:
        return (y / mean - 1) ** 2 / y

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        shape = weights / self.dispersion
        return (np.log(shape / (2 * np.pi * y**3)) - shape * self.deviance(y, mean)) / 2

    def draw(self, mean: Array, rng: Generator) -> Array:
        shape = 1 / np.maximum(self.dispersion, 1e-30)
        # Past this mean the distribution has reached its limit, and NumPy's formula cancels.
        return rng.wald(np.minimum(mean, 1e6 * shape), shape)

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        """The inverse Gaussian whose variance takes in that of the estimated mean."""
        from scipy import stats

        variation = (1 + self.dispersion * mean / weights) * (1 + uncertainty) - 1
        variation = np.maximum(variation, 1e-8)  # SciPy's quantiles fail below this
        return stats.invgauss(variation, scale=mean / variation)


class InverseGaussianFit(GlmFit):
    """A response under half of its mean has a negative curvature, so the rows' can cancel."""

    least_left = 0.25

    def trust(self, rows: Rows, coef: Array) -> Array:
        expected = self.surface.likelihood.information(rows.linear_predictor(coef))
        return expected if rows.weights is None else expected * rows.weights

    def warnings(self, context: Context) -> Iterator[Notice]:
        """The deviance stays bounded as a mean grows, so a maximum can lie absurdly far out."""

        def largest(block: Rows) -> Array:
            return np.array([block.linear_predictor(context.coef).max(), block.y.max()])

        eta, y = context.data.rows.reduce(largest, lambda a, b: np.maximum(a, b))
        if eta > np.log(FAR_BEYOND * y):
            yield warning(
                "runaway_means",
                f"Some fitted means are over {FAR_BEYOND} times the largest "
                f"'{context.data.response}', which {self.base.title} hardly penalises. Take logs "
                'of skewed predictors, or use base="gamma".',
                base="gamma",
            )


@dataclass(frozen=True)
class InverseGaussian(GeneralisedLinear):
    """Inverse Gaussian regression with a log link.

    The variance is φμ³. The deviance hardly penalises a mean that is far too large, and a fit warns
    where that shows.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> sr.fit("y ~ .", cement, base=sr.bases.InverseGaussian()).base.ratio
        'mean ratio'
    """

    name = "inverse_gaussian"
    title = "inverse Gaussian regression"
    source = "Tweedie 1957"
    likelihood = Likelihood(InverseGaussianAmounts(), Log())
    result = InverseGaussianFit
