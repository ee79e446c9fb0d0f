"""What a fit, a posterior and a saved file all provide, and from which they predict."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.bases.distribution import Outcome
from shrinkreg.bases.overdispersion import Surplus
from shrinkreg.bases.query import Quantity, slopes_of
from shrinkreg.core.arrays import Array, ratio, side_by_side, with_ones
from shrinkreg.core.threads import map_reduce
from shrinkreg.data import Recipe
from shrinkreg.engine import Prepared
from shrinkreg.errors import counted
from shrinkreg.inference import intervals
from shrinkreg.inference.mixture import Mixture
from shrinkreg.inference.normal import MARGIN, Interval, Normal, critical, tail
from shrinkreg.inference.widening import Widening
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.prediction.sizes import successes

SINGLE_ROUNDING = 1e-7  # relative: a constant that has passed through single precision is the same
CHUNK = 100_000  # values in the rows whose intervals are found together


@dataclass(frozen=True)
class Predictor:
    """All that prediction needs. It has `normal` or `mixture`, or both if columns are aliased."""

    recipe: Recipe
    base: Base
    coef: Array  # (1 + p + auxiliary,)
    outcome: Outcome
    sigma: float  # the σ that the outcome's variance was computed with
    weight: float  # the mean case weight
    normal: Normal | None = None  # the base's estimate
    aliases: Array | None = None  # (1 + p, r): `normal` does not determine c if |c @ this| > se
    mixture: Mixture | None = None
    constants: Mapping[int, float] = field(default_factory=dict)  # columns' values, by position
    margin: float = MARGIN  # between a prediction and its limits
    widening: Widening | None = None  # of the mixture's intervals
    trial_correlation: float | None = None  # between one row's trials, in a fit that has trials
    surplus: Surplus | None = None  # of overdispersed counts
    withholds: bool = True  # the interval of a row that changes one of the `constants`
    record: Callable[[], Mapping[str, Array]] = dict  # the base's own, which may take some finding

    @staticmethod
    def of(fit: Estimates, whole: Normal) -> Predictor:
        """`whole` is the base's estimate, with the covariance that the intervals are to use."""
        prepared, problem = fit.prepared, fit.solution.problem
        normal, aliases, mixture, widening = None, None, None, None
        if intervals.usable(prepared) and (problem.complete or not problem.lacks_directions):
            normal = whole.portable
        if normal is not None and not problem.complete:
            null = problem.lam == 0  # with the allowance for rounding of `Canonical.estimable`
            aliases = fit.sigma * ratio(problem.directions[:, null], 10 * problem.rounding[null])
        if normal is None or aliases is not None:
            mixture, widening = intervals.fallback(prepared, np.sqrt(fit.excess))
        return Predictor(
            fit.design.recipe,
            fit.method.base,
            fit.solution.coef,
            fit.outcome.of_new_rows,
            fit.sigma,
            mean_weight(prepared),
            normal,
            aliases,
            mixture,
            constant_columns(prepared),
            widening=widening,
            trial_correlation=_trial_correlation(prepared),
            record=partial(prepared.base_fit.record, prepared.rows, fit.solution.coef),
        )

    @property
    def sized_by(self) -> str | None:
        """The option of `predict` on which a new observation's scatter depends, if any."""
        if self.trial_correlation is not None:
            return "trials"
        return "weights" if self.outcome.distribution.dispersed else None

    @property
    def auxiliary(self) -> Array:
        """(1, K)"""
        return self.coef[None, 1 + len(self.recipe.layout.names) :]

    def combinations(self, x: Array) -> Array:
        """What multiplies the coefficients to give these rows' linear predictors."""
        if not self.base.joint and not self.auxiliary.size:
            return with_ones(x)
        return side_by_side(np.full(1, 1.0 * self.base.has_intercept), x, 0 * self.auxiliary)

    def limits_of(self, x: Array, eta: Array, level: float, quantity: Quantity) -> Interval:
        """By the delta method about the estimate, which is exact for a linear quantity."""
        own = self.auxiliary
        slopes = slopes_of(quantity, eta, own).T

        def of_chunk(rows: slice) -> Array:
            gradient = self.combinations(x[rows]) * slopes[rows, :1]
            gradient[:, 1 + x.shape[1] :] = slopes[rows, 1:]
            return self.limits(gradient, level, np.zeros(len(gradient))) - gradient @ self.coef

        value = quantity(eta, own)
        about = np.where(self.undetermined(x), np.nan, self._by_chunks(len(x), of_chunk))
        return Interval(*value + about).including(value, self.margin)

    def reach(self, level: float, x: Array, noise: Array) -> Array:
        """(2, n): how far from the estimates the limits lie, for rows `x` with a further error."""
        estimate = x @ self.coef[1 : 1 + x.shape[1]]
        limits = Interval(*self.row_limits(x, level, noise)).including(estimate, self.margin)
        return np.array(limits) - estimate

    def unseen(self, combinations: Array) -> Array:
        """Those, such as rows [1, x], that break a dependency which held in all the data."""
        if self.normal is None or self.aliases is None:
            return np.zeros(len(combinations), bool)
        se = self.normal.of(combinations).se
        return (np.abs(combinations @ self.aliases) > se[:, None]).any(axis=1)

    def limits(self, x: Array, level: float, noise: Array) -> Interval:
        """For the combinations `x` of the coefficients, plus an error of size `noise`.

        An incomplete row is all NaN, and so are its limits.
        """
        limits, guessed = np.full((2, len(x)), np.nan), ~np.isnan(x[:, -1 - self.auxiliary.size])
        if self.normal is not None:
            limits[:], guessed = self.normal.of(x).interval(level, noise), self.unseen(x)
        if self.mixture is not None and guessed.any():
            relative = ratio(noise[guessed], np.asarray(self.sigma))
            limits[:, guessed] = self.guessed_limits(x[guessed], level, relative)
        return Interval(*limits)

    def guessed_limits(self, x: Array, level: float, noise: Array | float = 0.0) -> Interval:
        """Where the base has none. `noise` is in units of σ."""
        assert self.mixture is not None
        if self.widening is None:
            return self.mixture.marginals(x, noise).interval(level)
        return self.widening.interval(self.mixture, level, x, noise)

    @property
    def for_observations(self) -> Predictor:
        """A new observation's error is the model's, so the model may speak for its mean's too."""
        return replace(self, normal=self.normal and replace(self.normal, blind=None))

    def row_limits(self, x: Array, level: float, noise: Array) -> Array:
        """(2, n): the same for the rows [1, x]."""

        def of_chunk(rows: slice) -> Interval:
            plain = not (self.base.joint or self.auxiliary.size)
            if self.normal is not None and self.mixture is None and plain:
                return self.normal.row_interval(x[rows], level, noise[rows])
            return self.limits(self.combinations(x[rows]), level, noise[rows])

        return self._by_chunks(len(x), of_chunk)

    @np.errstate(all="ignore")
    def response_limits(self, link: Interval, level: float, sizes: Array) -> Interval:
        """For a new response whose scatter is not additive, from its linear predictor's limits.

        Far from the data the predictive distribution understates the tails, so the limits also
        take in those of the mean.
        """
        centre, distribution = (link.lower + link.upper) / 2, self.outcome.distribution
        se = (link.upper - link.lower) / (2 * critical(level, np.inf))
        mean, slope = self.base.mean(centre), self.base.link.mean_slope(centre)
        low, high = map(self.base.mean, link)
        if self.trial_correlation is not None:
            least, most = successes(mean, se * slope, sizes, self.trial_correlation, level)
            low, high = np.fmin(least, np.ceil(low * sizes)), np.fmax(most, np.floor(high * sizes))
            return Interval(low / sizes, high / sizes)
        uncertainty = np.maximum((se * slope / mean) ** 2, 1e-12)
        if self.surplus is None:
            predictive = distribution.predictive(mean, uncertainty, sizes)
        else:
            predictive = self.surplus.predictive(distribution, mean, uncertainty)
        if distribution.support.whole:
            low, high = np.ceil(low), np.floor(high)
        outside = tail(level)
        return Interval(
            np.fmin(predictive.ppf(outside), low), np.fmax(predictive.isf(outside), high)
        )

    def departures(self, x: Array) -> Array:
        """(n, constants): where a column that never varied has another value."""
        values = np.array([*self.constants.values()])
        return np.abs(x[:, [*self.constants]] - values) > SINGLE_ROUNDING * np.abs(values)

    def undetermined(self, x: Array) -> Array:
        """(n,): the rows that get no interval for that."""
        return np.logical_and(self.departures(x).any(axis=1), self.withholds)

    def warnings(self, x: Array) -> Iterator[str]:
        """Of new rows whose predictions the data do not determine."""
        counts = self.departures(x).sum(axis=0).tolist()
        for (j, value), count in zip(self.constants.items(), counts, strict=True):
            if count:
                yield (
                    f"'{self.recipe.layout.names[j]}' was always {value:g} in the data, and is not "
                    f"in {counted(count, 'new row')}. The data say nothing of its effect, so those "
                    f"predictions leave it out{', and have no interval' * self.withholds}."
                )
        if self.aliases is not None:
            unseen = self._by_chunks(len(x), lambda rows: self.unseen(self.combinations(x[rows])))
            if count := int(unseen.sum()):
                yield (
                    f"In {counted(count, 'new row')} the aliased columns do not depend on each "
                    "other as they did in the data. The data do not determine those predictions: "
                    "they rest on how the effect was shared out, and their intervals on a prior."
                )

    def withheld(self, x: Array) -> Iterator[str]:
        """Of new rows whose means have no interval."""
        if (normal := self.normal) is None or normal.blind is None:
            return
        lacking = self._by_chunks(
            len(x), lambda rows: normal.of(self.combinations(x[rows])).withheld
        )
        if count := int(lacking.sum()):
            yield (
                f"There is no interval for the mean of {counted(count, 'row')}, which depends on a "
                "term that singles out a cluster, or one row of a robust fit."
            )

    def _by_chunks(self, n: int, function: Callable[[slice], Any]) -> Array:
        """`function` of cache-sized ranges of n rows, in threads."""
        components = 0 if self.mixture is None else len(self.mixture.weights)
        step = max(CHUNK // (len(self.coef) + components), 64)
        chunks = [slice(start, start + step) for start in range(0, max(n, 1), step)]
        found = map_reduce(lambda rows: [function(rows)], operator.iadd, chunks)
        return np.concatenate(found, axis=-1)


def _trial_correlation(prepared: Prepared) -> float | None:
    """That which gives a row with the mean number of trials the dispersion that the rows show."""
    if not prepared.rows.has_trials:
        return None
    found = prepared.overdispersion
    excess = max(float(found.ratio) - 1, 0) if found else 0.0
    return min(excess / max(mean_weight(prepared) - 1, 1), 1.0)


def constant_columns(prepared: Prepared) -> dict[int, float]:
    """Not the controls that are held at 0 for overlapping others, since those do vary."""
    means, constant = prepared.base_fit.means, intervals.constant(prepared)
    constant[list(prepared.coordinates.spare)] = False
    return {j: float(means[j]) for j in np.flatnonzero(constant[1:]).tolist()}


def mean_weight(prepared: Prepared) -> float:
    return float(prepared.base_fit.case_spread.total) / int(prepared.problem.n)
