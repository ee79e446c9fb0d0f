"""What the generalised linear bases, and their results, share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, cast

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.base import Base
from shrinkreg.bases.distribution import Distribution, Outcome
from shrinkreg.bases.glm import findings
from shrinkreg.bases.glm.exposure import refuse_unlogged
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.maximum import (
    Setup,
    design_effect,
    finite,
    information,
    maximum_likelihood,
    settled,
    total_weight,
)
from shrinkreg.bases.glm.profile import Profile
from shrinkreg.bases.glm.surface import BaseSurface, Surface
from shrinkreg.bases.links import Link, Log
from shrinkreg.bases.ols import only_columns, plain_problem
from shrinkreg.bases.overdispersion import Overdispersion
from shrinkreg.bases.result import BaseFit, Context, OwnIntervals, Resampling, Scores, on_basis
from shrinkreg.bases.support import NamedRows
from shrinkreg.core.arrays import Array, add_each
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows, RowSource, batch_shape
from shrinkreg.core.status import Status
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.notice import Notice
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, Optimum, maximise

# With working weights that sum to less than this for each column, a binary response's maximum is
# too far out for its quadratic to stand for the likelihood.
LEAST_INFORMATION = 20.0
MANY_COLUMNS = 50  # with more, dozens of penalised fits are worth their time only near separation
MOST_PROFILED_ROWS = 20_000
MOST_PROFILED_WORK = 50_000_000  # rows × coefficients³, beyond which the user would be kept waiting


def too_far_out(surface: BaseSurface, fit: BaseFit, width: int, unit: float = 1.0) -> Array:
    """The members of a fit to a few outcomes whose quadratic does not stand for the likelihood.
    `unit` is the link's information at even odds, over the logit's."""
    columns = max(surface.rank - len(fit.auxiliary), 1)
    least = unit * LEAST_INFORMATION / (1 if width <= MANY_COLUMNS else 10)
    return (total_weight(surface, fit.information) / columns < least) & (fit.status == Status.OK)


class Measures(NamedTuple):
    deviance: float
    log_likelihood: float
    events: float  # the weighted sum of the response
    trials: float  # the sum of the weights


@dataclass(frozen=True, kw_only=True)
class GlmFit(BaseFit):
    base: GeneralisedLinear
    surface: Surface  # whose likelihood has any parameter of its own set

    def settle(self, rows: RowSource, coordinates: Coordinates, coef: Array) -> Array:
        fitted = np.asarray(self.status) == 0
        return settled(rows, self.surface.likelihood, coordinates, coef, fitted)

    def needs_likelihood(self, width: int) -> Array:
        separated = np.asarray(self.status == Status.SEPARATED)
        single_trials = self.base.distribution.support.binary and not self.base.is_quasi
        if not single_trials or "separation" in self.base.allows_for:
            return separated
        even = self.base.link.predictor(np.full(1, 0.5))
        unit = 4 * self.base.likelihood.information(even).item()
        return separated | too_far_out(self.surface, self, width, unit)

    def surface_over(self, rows: RowSource, coordinates: Coordinates) -> Surface:
        if coordinates.exact is None:
            return self.surface
        # The fit was found on fewer columns, within the restrictions.
        whole = Setup.of(rows, self.base.likelihood, coordinates.intercept != "none").surface
        return replace(whole, likelihood=self.surface.likelihood)

    def outcome(self, sigma: float) -> Outcome:
        fitted = self.surface.likelihood.distribution
        dispersion = sigma**2 if fitted.dispersed else np.asarray(fitted.dispersion).item()
        return Outcome(fitted.with_dispersion(dispersion))

    def scores(self, rows: Rows, coef: Array, basis: Array) -> Scores:
        eta = rows.linear_predictor(coef)
        terms = self.surface.likelihood.derivatives(rows.y, np.atleast_2d(eta))
        weights = 1.0 if rows.weights is None else rows.weights
        return Scores(on_basis(rows, basis), *(a.reshape(eta.shape) * weights for a in terms))

    def resampling(self, rows: Rows, problem: Canonical) -> Resampling | None:
        if self.base.is_quasi:
            return None
        distribution = self.outcome(float(np.sqrt(problem.sigma2))).distribution
        mean = self.base.mean(rows.linear_predictor(problem.coef(1.0)))

        def draw(count: int, rng: Generator) -> tuple[Array, None]:
            means = np.broadcast_to(mean, (count, len(mean)))
            if rows.trials is None:
                return distribution.draw(means, rng), None
            return distribution.draw_weighted(means, rng, rows.trials), None

        return Resampling("responses drawn from the base's fit", draw)

    def own_intervals(
        self, problem: Canonical, wanted: Array, level: float, stretch: Array
    ) -> OwnIntervals | None:
        """Profile-likelihood ones, with each likelihood ratio divided by `stretch` squared."""
        from scipy.special import chdtrc, ndtri

        surface, n = self.surface, int(problem.n)
        if n > MOST_PROFILED_ROWS or n * surface.rank**3 > MOST_PROFILED_WORK:
            return None
        axes = surface.basis.coef(np.eye(surface.rank)).T
        if not (wanted := wanted & axes.any(axis=1)).any():
            return None
        start = surface.theta(problem.coef(1.0))
        profile = Profile(self.base.objective(surface), surface, start, axes[wanted])
        stretch = stretch * np.sqrt(self.inflation)  # which the likelihood knows nothing of
        found = np.full((3, len(wanted)), np.nan)
        found[:2, wanted] = profile.limits(-ndtri((1 - level) / 2) * stretch[wanted])
        found[2, wanted] = chdtrc(1, profile.statistics() / stretch[wanted] ** 2)
        method = self.base.profile_name
        if np.isnan(found[:, wanted]).any():
            method += " (Wald, where that could not be followed)"
        return OwnIntervals(found[0], found[1], found[2], method)

    def log_likelihood(self, context: Context) -> tuple[float, int] | None:
        if self.base.is_quasi:
            return None
        value = self.measures(context.data.rows, context.coef).log_likelihood
        return (value, self.base.estimated_parameters) if np.isfinite(value) else None

    def measures(self, rows: RowSource, coef: Array) -> Measures:
        """At `coef`. A dispersion is taken as the mean deviance, which is near its ML estimate."""
        likelihood = self.surface.likelihood

        def summed(likelihood: Likelihood) -> tuple:
            def of_block(block: Rows) -> tuple:
                y, eta = block.y, block.linear_predictor(coef)[None]
                weights = np.ones(len(y)) if block.weights is None else block.weights
                copies = np.ones(len(y)) if block.copies is None else block.copies
                deviance = likelihood.deviance(y, eta)[0] @ (weights * copies)
                density = likelihood.log_density(y, eta, weights)[0] @ copies
                return deviance, density, y @ (weights * copies), weights @ copies, copies.sum()

            return rows.reduce(of_block, add_each)

        dispersed = likelihood.distribution.dispersed
        deviance, density, events, trials, count = summed(
            likelihood.with_dispersion(1.0) if dispersed else likelihood
        )
        if dispersed:
            exact = deviance <= 1e-20 * count
            density = np.nan if exact else summed(likelihood.with_dispersion(deviance / count))[1]
        return Measures(*map(float, (deviance, density, events, trials)))

    def least_misfit(self, rows: RowSource, intercept: bool) -> float:
        """-2 log-likelihood at its supremum, or the deviance where there is a dispersion."""
        surface, coef = self.surface, plain_problem(self, intercept).coef(1.0)
        if self.status == Status.SEPARATED:
            far_out = maximise(surface, surface.guess(1), gain=1e-10)
            coef = surface.basis.coef(far_out.theta[0])
        elif self.status:
            raise EstimationError(f"Without those terms, {self.base.title} did not converge.")
        found = self.measures(rows, coef)
        return -2 * found.log_likelihood if self.base.known_dispersion else found.deviance

    def cause(self, context: Context, remedy: str) -> str | None:
        if not self.status & Status.SEPARATED:
            return None
        surface = self.surface_over(context.data.rows, context.coordinates)
        return findings.no_maximum(surface, context, remedy, self.base)

    def warnings(self, context: Context) -> Iterator[Notice]:
        if self.status:  # yet there is an estimate, so a penalty gave it
            surface = self.surface_over(context.data.rows, context.coordinates)
            yield findings.penalised(surface, context, self.base)
        elif context.covariance != "named" and (test := self._pearson(context)) and test.found:
            yield findings.overdispersion(float(test.ratio), context, self.base)

    def notes(self, context: Context) -> Iterator[Notice]:
        if self.base.is_quasi:
            yield findings.quasi_likelihood(context)
        elif self.base.distribution.support.binary:
            found = self.measures(context.data.rows, context.coef)
            predictors = self.surface.rank - (context.coordinates.intercept != "none")
            rarer = min(found.events, found.trials - found.events)
            yield from findings.few_events(rarer, predictors, context, self.base)

    def statistics(self, context: Context) -> dict[str, float]:
        found, figures = self.measures(context.data.rows, context.coef), {}
        if self.base.distribution.support.binary and not self.base.is_quasi:
            figures["events"] = found.events
        figures["deviance"] = found.deviance
        if test := self._pearson(context):
            figures["Pearson χ²/df"] = float(test.ratio)
        return figures

    def _pearson(self, context: Context) -> Overdispersion | None:
        """Where there is an estimate to test, with residuals."""
        if self.status or context.problem.nu <= 0:
            return None
        return Overdispersion.of(self.base, context.data.rows, self, context.problem)


@dataclass(frozen=True)
class GeneralisedLinear(Base):
    """A base that maximises a likelihood. A family of your own needs only a subclass of this.

    Attributes:
        likelihood: `Likelihood(distribution, link)`.

    Examples:
        >>> from shrinkreg.bases import GeneralisedLinear, Likelihood, Log, LeastSquares
        >>> class LogLinear(GeneralisedLinear):
        ...     name, title, source = "log_linear", "normal regression with a log link", ""
        ...     likelihood = Likelihood(LeastSquares().distribution, Log())
        >>> sr.fit("y ~ .", sr.datasets.load("portland_cement"), base=LogLinear()).n
        13
    """

    additive = False
    ratio_test = "likelihood-ratio tests"
    profile_name: ClassVar[str] = "profile likelihood"
    result: ClassVar[type[GlmFit]] = GlmFit

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood:
        """Before any parameter of the distribution's own is estimated."""

    @property
    def distribution(self) -> Distribution:
        return self.likelihood.distribution

    @property
    def link(self) -> Link:
        return self.likelihood.link

    @property
    def is_quasi(self) -> bool:
        """Whether it has the estimating equations of a likelihood, but no distribution."""
        return False

    @property
    def has_own_intervals(self) -> bool:
        return self.known_dispersion

    @property
    def estimated_parameters(self) -> int:
        """Besides the coefficients."""
        return int(self.distribution.dispersed)

    def check(self, data: NamedRows) -> None:
        """Also refuse a family whose parts do not fit together."""
        distribution, means = self.distribution, self.mean(np.array([-3.0, -1, 1, 3]))
        low, high = distribution.support.means
        if not (low <= means[0] and means[-1] <= high and (np.diff(means) > 0).all()):
            raise SpecificationError(
                f"The link of '{self.name}' must be increasing, and give every linear predictor "
                f"a mean that a {distribution.support.name} response can have, as Log does."
            )
        unknown = distribution.has_dispersion and distribution.dispersion <= 1e-30
        if unknown and not self.estimated_parameters:
            raise SpecificationError(
                f"The distribution of '{self.name}' has a parameter that nothing estimates. Set "
                "it, with distribution.with_dispersion(...)."
            )
        super().check(data)
        if self.link == Log():
            refuse_unlogged(data, self.likelihood)

    def estimate(self, setup: Setup) -> tuple[Surface, Optimum, Array]:
        """The estimate and status of each member, on the surface that gives its information."""
        return setup.surface, *maximum_likelihood(setup)

    def objective(self, surface: Surface) -> Objective:
        """What the estimate maximises."""
        return surface

    def fit(self, rows: RowSource, intercept: bool) -> GlmFit:
        setup = Setup.of(rows, self.likelihood, intercept)
        surface, optimum, status = self.estimate(setup)
        root, pearson = optimum.root, optimum.extra
        if not surface.likelihood.canonical or self.objective(surface) is not surface:
            point = surface.at(optimum.theta, expected=True)
            root, pearson = cholesky.solve(point.curvature, point.score)[0], point.extra
        root, theta, pearson = finite(status, root, optimum.theta, pearson)
        factor = information(surface, root, theta, pearson, setup.count)
        status = status.reshape(batch_shape(rows))
        inflation = design_effect(rows, setup.sample) if self.known_dispersion else 1.0
        return self.result(factor, setup.spread, status, inflation, base=self, surface=surface)

    @property
    def loss_name(self) -> str:
        return "deviance"

    def loss(self, y: Array, eta: Array, scale: Array) -> Array:
        return self.likelihood.deviance(y, eta)

    def likelihood_lost(
        self, fit: BaseFit, rows: RowSource, intercept: bool, kept: list[int]
    ) -> tuple[float, int]:
        whole, narrow = cast(GlmFit, fit), only_columns(rows, kept)
        fewer = self.fit(narrow, intercept)
        lost = fewer.least_misfit(narrow, intercept) - whole.least_misfit(rows, intercept)
        return lost, whole.surface.rank - fewer.surface.rank
