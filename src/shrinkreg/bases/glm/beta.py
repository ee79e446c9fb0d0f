"""Beta regression, for proportions with mean μ and variance μ(1 − μ) / (1 + φ).

As in the papers on its ridge estimators, the dispersion σ² is 1/φ, and the log-likelihood is taken
over φ. That has a limit as φ grows, so a fit without residuals can still be shrunk.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.distribution import Distribution, Outcome, Quantiles
from shrinkreg.bases.glm.generalised import GeneralisedLinear, GlmFit
from shrinkreg.bases.glm.likelihood import LEAST_CURVATURE, Likelihood, Terms, total
from shrinkreg.bases.glm.logistic import QUASI_LOGISTIC
from shrinkreg.bases.glm.maximum import Setup, information
from shrinkreg.bases.glm.surface import Surface, predictor
from shrinkreg.bases.likeness import Evidence, Likeness
from shrinkreg.bases.links import MAX_EXPONENT, Logit
from shrinkreg.bases.ols import only_columns, plain_problem
from shrinkreg.bases.result import BaseFit, Context, Scores
from shrinkreg.bases.support import Proportions
from shrinkreg.core.arrays import EPS, Array, add_each, dot, ratio, times, weighted_gram
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.rows import Rows, RowSource, batch_shape
from shrinkreg.core.sizes import CACHE_VALUES
from shrinkreg.core.status import Status
from shrinkreg.errors import EstimationError
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Point, maximise
from shrinkreg.numerics.special import gamma_remainder

NO_SCATTER = 1e-30  # the 1/φ that stands for an exact fit
ROUNDING = 1e-22  # a smaller 1/φ is no more than that
ROUGH_ERROR = 1e-3  # the 1/φ that a rough start can leave
NEARLY_NORMAL = 1e-9  # below this 1/φ, the fit by moments is the maximum to within rounding
# With smaller values or fewer, a response is as likely to be an amount in large units, or a dose.
HIGHEST_AT_LEAST, FEWEST_VALUES = 0.2, 10


class BetaProportions(Distribution):
    """The dispersion is 1/φ, the inverse of the precision."""

    name = "beta"
    support = Proportions()
    dispersed = False  # the variance is not in proportion to it

    @property
    def has_dispersion(self) -> bool:
        return True

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean) * self.dispersion / (1 + self.dispersion)

    def deviance(self, y: Array, mean: Array) -> Array:
        """Against μ = y, as by Ferrari and Cribari-Neto, so that a row's can be just below 0."""
        return 2 * (self.log_density(y, y, np.ones(())) - self.log_density(y, mean, np.ones(())))

    def log_density(self, y: Array, mean: Array, weights: Array) -> Array:
        return BetaLogit(self, Logit()).log_density(y, Logit().predictor(mean), weights)

    def draw(self, mean: Array, rng: Generator) -> Array:
        precision, mean = 1 / max(self.dispersion, NO_SCATTER), np.clip(mean, *self.support.means)
        return rng.beta(precision * mean, precision * (1 - mean)).clip(1e-300, 1 - EPS / 2)

    def predictive(self, mean: Array, uncertainty: Array, weights: Array) -> Quantiles:
        """The beta distribution whose variance takes in that of the estimated mean."""
        from scipy import stats

        mean = np.clip(mean, *self.support.means)
        doubt = uncertainty * mean / (1 - mean)  # as a share of μ(1 − μ)
        share = (self.dispersion + doubt) / (1 + self.dispersion)
        precision = 1 / np.clip(share, 1e-12, 0.99) - 1
        return stats.beta(precision * mean, precision * (1 - mean))


class Slopes(NamedTuple):
    """A row's log-likelihood, less the part that is of y alone, in η and in log φ."""

    value: Array
    score: Array
    information: Array
    curvature: Array
    precision_score: Array
    precision_information: Array  # the curvature is this less the score
    cross_information: Array  # and this less the score in η

    @staticmethod
    def of(y: Array, eta: Array, precision: Array) -> Slopes:
        within = np.clip(eta, -MAX_EXPONENT, MAX_EXPONENT)
        odds, beyond = np.exp(within), np.abs(eta - within)  # where the value falls at slope 1
        rest = 1 / (1 + odds)
        mean, precision = odds * rest, np.atleast_1d(precision)
        # These logs keep their digits both where μ is near y, and where either is near an end.
        gap = mean * (1 - y) - rest * y
        up, down = _log_ratio(mean, y, gap), _log_ratio(rest, 1 - y, -gap)
        divergence, spread = precision * (mean * up + rest * down), precision * mean * rest
        a, b, whole = (gamma_remainder(x) for x in (precision * mean, precision * rest, precision))
        score = spread * (down - up) - rest * a.slope + mean * b.slope
        expected = spread + rest**2 * a.bend + mean**2 * b.bend
        return Slopes(
            whole.value - a.value - b.value - divergence - beyond,
            score,
            expected,
            expected - score * (rest - mean),
            whole.slope - a.slope - b.slope - divergence,
            a.bend + b.bend - whole.bend,
            rest * a.bend - mean * b.bend,
        )


def _log_ratio(first: Array, second: Array, difference: Array) -> Array:
    smaller = np.maximum(np.minimum(first, second), 1e-308)
    return np.copysign(np.log1p(np.abs(difference) / smaller), difference)


class BetaLogit(Likelihood):
    """Over φ, and with φ held fixed."""

    def guess(self, y: Array) -> Array:
        """Drawn toward the mean, since one value near an end has a logit far beyond the others."""
        return self.link.predictor(0.9 * y + 0.1 * y.mean(axis=-1, keepdims=True))

    def _slopes(self, y: Array, eta: Array) -> Slopes:
        return Slopes.of(y, eta, 1 / np.asarray(self.distribution.dispersion))

    def terms(self, y: Array, eta: Array) -> Terms:
        found, dispersion = self._slopes(y, eta), self.distribution.dispersion
        curvature = np.maximum(found.curvature, LEAST_CURVATURE * found.information)
        return Terms(*(dispersion * part for part in (found.score, curvature, -found.value)))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        found, dispersion = self._slopes(y, eta), self.distribution.dispersion
        return dispersion * found.score, dispersion * found.curvature

    def slopes(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return self.terms(y, eta)[:2]

    def information(self, eta: Array) -> Array:
        return self.distribution.dispersion * self._slopes(np.array(0.5), eta).information

    def deviance(self, y: Array, eta: Array) -> Array:
        """The binomial one, which judges a mean fairly whatever φ is."""
        return QUASI_LOGISTIC.deviance(y, eta)

    def log_density(self, y: Array, eta: Array, weights: Array) -> Array:
        return weights * (self._slopes(y, eta).value - np.log(y) - np.log1p(-y))


def _likelihood(dispersion: Array | float) -> Likelihood:
    return BetaLogit(BetaProportions(dispersion), Logit())


@dataclass(frozen=True)
class WithPrecision:
    """The log-likelihood of a surface's coefficients and, after them, of log φ.
    A point's `extra` is the observed and the expected curvature."""

    surface: Surface

    @property
    def tolerance(self) -> float:
        return self.surface.tolerance

    def take(self, members: Array | slice) -> WithPrecision:
        return WithPrecision(self.surface.take(members))

    def at(self, theta: Array) -> Point:
        chunks = self.surface.chunks(len(theta), self.surface.rank, CACHE_VALUES // 4)
        parts = [self.take(chunk)._summed(theta[chunk]) for chunk in chunks]
        cost, score, observed, expected = map(np.concatenate, zip(*parts, strict=True))
        # Far from the maximum the curvature can be indefinite, and the information stands in.
        pivots = cholesky.pivots(cholesky.solve(observed, score)[0])
        curvature = np.where(pivots[..., None].all(axis=1, keepdims=True), observed, expected)
        return Point(cost, score, curvature, np.stack([curvature, expected], axis=1))

    def _summed(self, theta: Array) -> tuple:
        precision = np.exp(np.clip(theta[:, -1:], np.log(NO_SCATTER), -np.log(NO_SCATTER)))

        def of_block(block: Rows, columns: Array) -> tuple:
            row = Slopes.of(block.y, predictor(block, columns, theta[:, :-1]), precision)
            if (weights := block.total_weights) is not None:
                row = Slopes(*(part * weights for part in row))

            def both(by_row: Array, own: Array) -> Array:
                return np.concatenate([by_row @ columns, own.sum(axis=-1)[:, None]], axis=-1)

            score = both(row.score, row.precision_score)
            edge = both(row.cross_information, row.precision_information)
            matrices = np.empty((2, *theta.shape, theta.shape[-1]))
            matrices[0, :, :-1, :-1] = weighted_gram(columns, row.curvature)
            matrices[1, :, :-1, :-1] = weighted_gram(columns, row.information)
            matrices[..., -1] = matrices[..., -1, :] = edge - score, edge
            return -row.value.sum(axis=-1), score, *matrices

        return self.surface.reduce(of_block, add_each)


def _by_moments(setup: Setup) -> tuple[Array, Array]:
    """Roughly the quasi-binomial coefficients, and the 1/φ that their residuals show."""
    surface = replace(setup.surface, likelihood=QUASI_LOGISTIC)

    def moments(block: Rows, eta: Array) -> tuple:
        mean, weights = Logit().mean(eta), block.total_weights
        return total((block.y - mean) ** 2, weights), total(mean * (1 - mean), weights)

    if (theta := replace(setup, surface=surface).start_from_sample()) is None:
        theta = maximise(replace(surface, tolerance=0.3), setup.surface.guess(setup.members)).theta
    share = ratio(*surface.sums(moments, theta))
    if (share < ROUGH_ERROR).any():  # which may be all that is left of an exact fit
        theta = maximise(surface, theta).theta
        share = ratio(*surface.sums(moments, theta))
    share = np.minimum(share, 0.9)
    return theta, np.where(share > ROUNDING, share / (1 - share), NO_SCATTER)


def _maximum(setup: Setup) -> tuple[Array, Array, Array, Array]:
    """Each member's coefficients, 1/φ, two curvatures, and status. A member that is fitted
    exactly, or that fails, keeps its fit by moments."""
    joint, (start, dispersion) = WithPrecision(setup.surface), _by_moments(setup)
    theta, noisy = np.c_[start, -np.log(dispersion)], dispersion > NEARLY_NORMAL
    whole, found = np.empty((len(theta), 2, *theta.shape[1:] * 2)), noisy.copy()
    if noisy.any():
        optimum = maximise(joint.take(np.flatnonzero(noisy)), theta[noisy], gain=1e-14)
        found[noisy] = optimum.converged
        theta[found] = optimum.theta[optimum.converged]
        whole[found] = optimum.extra[optimum.converged]
        dispersion[found] = np.exp(-theta[found, -1])
    if not found.all():
        whole[~found] = joint.take(np.flatnonzero(~found)).at(theta[~found]).extra
    return theta[:, :-1], dispersion, whole, Status.NOT_CONVERGED.where(noisy & ~found)


@dataclass(frozen=True, kw_only=True)
class BetaFit(GlmFit):
    joint_curvature: Array  # (members, rank + 1, rank + 1) observed, with log φ last

    def scores(self, rows: Rows, coef: Array, basis: Array) -> Scores:
        """A row also moves the coefficients through its pull on φ, which is the `rest`."""
        plain, surface = super().scores(rows, coef, basis), self.surface
        if rows.width != surface.rows.width:  # the fit was found within restrictions
            return plain
        eta, dispersion = rows.linear_predictor(coef), surface.likelihood.distribution.dispersion
        row, whole = Slopes.of(rows.y, np.atleast_2d(eta), 1 / dispersion), self.joint_curvature
        cross, (_, tie) = whole[:, :-1, -1], cholesky.solve(whole[:, :-1, :-1], whole[:, :-1, -1])
        alone = row.precision_score - row.score * (tie @ surface.basis.columns(rows).T)
        pull = ratio(alone * dispersion, (whole[:, -1, -1] - dot(cross, tie))[:, None])
        pull = pull if rows.weights is None else pull * rows.weights
        rest = -pull[..., None] * times(surface.theta(basis.mT), cross)[:, None]
        return plain._replace(rest=rest.reshape(*eta.shape, -1))

    @property
    def precision(self) -> Array:
        """Each member's φ; infinite where the fit is exact."""
        dispersion = self.surface.likelihood.distribution.dispersion.reshape(np.shape(self.status))
        return np.where(dispersion > NO_SCATTER, 1 / dispersion, np.inf)

    def cautious_variance(self, problem: Canonical) -> Array:
        return problem.sigma2 * self.understatement

    def outcome(self, sigma: float) -> Outcome:
        """A new row's variance allows for the degrees of freedom, as Student's t does."""
        n = float(self.information.count)
        nu, mean_weight = n / float(self.understatement), float(self.case_spread.total) / n
        doubt = n / max(nu - 2, nu / 3)
        return Outcome(BetaProportions(sigma**2 / mean_weight), doubt=doubt)

    def log_likelihood(self, context: Context) -> tuple[float, int] | None:
        return None if np.isinf(self.precision) else super().log_likelihood(context)

    def highest(self, rows: RowSource, intercept: bool) -> float:
        """The log-likelihood at the maximum."""
        if self.status:
            raise EstimationError(f"Without those terms, {self.base.title} did not converge.")
        return self.measures(rows, plain_problem(self, intercept).coef(1.0)).log_likelihood

    def statistics(self, context: Context) -> dict[str, float]:
        """The pseudo R² is the squared correlation of the linear predictor with the logit of y."""
        centre = None

        def moments(block: Rows) -> tuple:
            both = np.stack([block.linear_predictor(context.coef), Logit().predictor(block.y)])
            both = both if centre is None else both - centre[:, None]
            weighted = both if block.total_weights is None else both * block.total_weights
            return weighted.sum(axis=1), weighted @ both.T

        centre = context.data.rows.reduce(moments, add_each)[0] / self.case_spread.total
        (fitted, both), (_, observed) = context.data.rows.reduce(moments, add_each)[1]
        explained = ratio(both**2, fitted * observed * (fitted > 1e-20 * observed))
        figures = {"precision φ": float(self.precision), "pseudo R²": float(explained)}
        return {} if np.isinf(self.precision) else figures


@dataclass(frozen=True)
class Beta(GeneralisedLinear):
    """Beta regression with a logit link, for proportions strictly between 0 and 1.

    The variance is μ(1 − μ)/(1 + φ), and rules and studies take σ² = 1/φ. Cross-validation uses the
    binomial deviance, which needs no φ.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> fit = sr.fit("I(y / 200) ~ x1 + x2", cement, base=sr.bases.Beta())
        >>> round(fit.statistics["precision φ"], -2)
        2200.0
    """

    name = "beta"
    title = "beta regression"
    source = "Ferrari and Cribari-Neto 2004"
    likelihood = _likelihood(NO_SCATTER)
    read_by_effects = True

    @property
    def known_dispersion(self) -> bool:
        return False

    @property
    def estimated_parameters(self) -> int:
        return 1

    @classmethod
    def recognises(cls, seen: Evidence) -> Likeness | None:
        low, high = seen.y.min(), seen.y.max()
        inside = low > 0 and HIGHEST_AT_LEAST <= high < 1
        if not (seen.measured and inside and len(np.unique(seen.y)) >= FEWEST_VALUES):
            return None
        text = f"The response '{seen.response}' lies strictly between 0 and 1."
        advice = "If it is a proportion, {} keeps predictions and their intervals in that range."
        return Likeness("a proportion", text, advice)

    def fit(self, rows: RowSource, intercept: bool) -> BetaFit:
        setup = Setup.of(rows, self.likelihood, intercept)
        theta, dispersion, curvatures, status = _maximum(setup)
        observed, whole = curvatures.swapaxes(0, 1)

        # Means near 0 or 1 are tied to φ, so the coefficients get only what is left after it.
        cross = whole[:, :-1, -1:]
        left = whole[:, :-1, :-1] - cross * ratio(cross.mT, whole[:, -1:, -1:])
        root, _ = cholesky.solve(left * dispersion[:, None, None], theta)

        nu = np.maximum(setup.count - np.count_nonzero(cholesky.pivots(root), axis=-1), 0)
        rss = nu * dispersion * (dispersion > NO_SCATTER) * setup.spread.total / setup.count
        surface = replace(setup.surface, likelihood=_likelihood(dispersion[:, None]))
        shape = batch_shape(rows)
        return BetaFit(
            information(surface, root, theta, rss, setup.count),
            setup.spread,
            status.reshape(shape),
            understatement=np.where(nu > 0, ratio(setup.count, nu), 1).reshape(shape),
            base=self,
            surface=surface,
            joint_curvature=observed,
        )

    def likelihood_lost(
        self, fit: BaseFit, rows: RowSource, intercept: bool, kept: list[int]
    ) -> tuple[float, int]:
        """Each fit has its own φ. The ratio is then recast as it would be for normal errors, whose
        F test is exact."""
        whole, narrow = cast(BetaFit, fit), only_columns(rows, kept)
        fewer = self.fit(narrow, intercept)
        lost = whole.highest(rows, intercept) - fewer.highest(narrow, intercept)
        as_squares = np.expm1(2 * lost / whole.case_spread.total) * whole.information.rss
        return float(as_squares), whole.surface.rank - fewer.surface.rank
