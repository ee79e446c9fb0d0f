"""What a fit, a posterior and a saved file all provide, and from which they predict."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.bases.distribution import Outcome
from shrinkreg.bases.overdispersion import Surplus
from shrinkreg.bases.query import Quantity, Query, slopes_of
from shrinkreg.checks import is_number
from shrinkreg.core.arrays import Array, ratio, side_by_side, with_ones
from shrinkreg.core.rows import Rows
from shrinkreg.core.threads import map_reduce
from shrinkreg.data import Design, Recipe
from shrinkreg.data.files import ReadOptions
from shrinkreg.data.recipe import NewRows
from shrinkreg.data.types import Data, PerRow, Read
from shrinkreg.engine import Prepared
from shrinkreg.errors import SpecificationError, counted, unknown, warn
from shrinkreg.inference import intervals
from shrinkreg.inference.mixture import Mixture
from shrinkreg.inference.normal import MARGIN, Interval, Normal, check_level, critical, tail
from shrinkreg.inference.widening import Widening
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.prediction.sizes import new_trials, new_weights, successes

if TYPE_CHECKING:
    import pandas as pd

SINGLE_ROUNDING = 1e-7  # relative: a constant that has passed through single precision is the same
CHUNK = 100_000  # values in the rows whose intervals are found together
INTERVALS = ("confidence", "prediction")
SCALES = ("response", "link")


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


class Predicts:
    """Gives `predict` to a result that has a `Predictor`."""

    if TYPE_CHECKING:

        @property
        def _predictor(self) -> Predictor: ...

    @property
    def _point_predictor(self) -> Predictor:
        """For predictions without intervals, which must not need the fitted rows."""
        return self._predictor

    @property
    def _fitted_design(self) -> Design:
        raise SpecificationError("A saved fit holds no rows, so give it some to predict.")

    def predict(
        self,
        new: Data | None = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        scale: str = "response",
        times: float | Sequence[float] | None = None,
        offset: PerRow | None = None,
        weights: PerRow | None = None,
        trials: PerRow | None = None,
        read: Read | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict each new row.

        New rows are read as the fitted ones were:

        - A file is read with the fit's `missing`, `decimal` and `date_order`. `read` adds to the
          first, and replaces the others.
        - A factor is read as text, so 1.10 is not 1.1. A number in a frame is the one level with
          that value. An unseen level gives NaN and a warning, or a refusal if every row has one.
        - Percentages must have their sign again, and a currency must not change. Bare numbers in a
          frame are fractions, or for a date days since 1970, and are refused if they are far from
          the fitted ones.
        - An array's columns must be in the order of the recipe's `variables`.
        - Without the weights, a prediction interval is for a row of average weight, with a warning.

        These bases have further scales. Each takes `interval="confidence"`:

        - ordinal: "probability" adds a column for each level to the likeliest one, which "response"
          gives alone. "mean" is the mean level, with labels counted from 1.
        - cox: "risk", the default, is the hazard relative to the average row's. "median" is the
          median time, which is infinite if the curve stays above a half.
        - zip, zinb: "any_zero" and "extra_zero" are chances, and "count" is the mean where there is
          no extra zero.

        Args:
            new: any data that could be fitted, which are read as the fitted ones were. Named
                columns are matched by name. By default, the rows that were fitted.
            interval: "confidence" for the mean, or "prediction" for a new observation.
            level: of the intervals.
            scale: "response", or "link" for the linear predictor. Some bases have others, such as
                "probability" for each level of an ordinal response.
            times: of a Cox fit, those to which the chance of surviving is wanted.
            offset: a number, a value for each row, or a column's name.
            weights, trials: given likewise, for a prediction interval. By default they are read
                from the column that the fit named.
            read: how to read a file.

        Returns:
            A Series; with `interval`, a frame with `prediction`, `lower` and `upper`. A base's own
            scale may give further columns.
        """
        import pandas as pd

        model = self._predictor if interval else self._point_predictor
        _check(model, interval, level, scale)
        when = None if times is None else checked_times(model.base, times, scale)
        scale = scale if when is None else "survival"
        model = model if interval == "confidence" else model.for_observations
        given = {"weights": weights, "trials": trials}
        _refuse_unused(model, interval, given)
        if new is None:
            ReadOptions.of(read).refuse("the fitted rows")
            rows, fitted = _fitted_rows(self._fitted_design, offset)
        else:
            rows, fitted = model.recipe.build(new, offset=offset, read=read), None
        offset = 0.0 if rows.offset is None else rows.offset
        eta = model.coef[0] + rows.x @ model.coef[1 : 1 + rows.x.shape[1]] + offset
        to_scale = model.base.mean if scale == "response" else np.asarray
        with np.errstate(over="ignore"):
            columns: dict[str, Any] = {"prediction": to_scale(eta)}
            if model.base.joint and scale != "link":
                columns = _from_base(model, rows, eta, scale, interval, level, when)
            elif interval is not None:
                scatters = interval == "prediction"
                sizes = _sizes(model, rows, fitted, given) if scatters else np.ones(len(eta))
                lacking = np.isnan(sizes) | model.undetermined(rows.x)
                sizes = np.nan_to_num(sizes, nan=1.0)
                noisy = scatters and model.base.additive
                noise = model.outcome.spread(Rows(rows.x, eta, sizes), eta) if noisy else 0 * eta
                link = Interval(*model.row_limits(rows.x, level, noise) + offset)
                link = link.including(eta, model.margin)
                if scatters and not noisy:  # a count's scatter is not additive
                    limits = model.response_limits(link, level, sizes)
                else:
                    limits = Interval(*map(to_scale, link))
                columns |= Interval(*np.where(lacking, np.nan, limits))._asdict()
        for message in (*rows.warnings, *model.warnings(rows.x), *model.withheld(rows.x)):
            warn(message)
        index = pd.Index(rows.index)
        if list(columns) == ["prediction"]:
            return pd.Series(columns["prediction"], index, name="prediction")
        return pd.DataFrame(columns, index, copy=False)


def _from_base(
    model: Predictor,
    new: NewRows,
    eta: Array,
    scale: str,
    interval: str | None,
    level: float,
    times: Array | None,
) -> dict[str, Any]:
    import pandas as pd

    rows = Rows(new.x, eta, offset=new.offset, extra=new.extra)
    limits, reach = partial(model.limits_of, new.x, eta, level), partial(model.reach, level)
    record = model.record()
    query = Query(rows, eta, model.auxiliary, record, scale, interval, level, limits, reach, times)
    return {
        name: pd.Categorical.from_codes(*column, True) if isinstance(column, tuple) else column
        for name, column in model.base.predict(query).items()
    }


def _fitted_rows(design: Design, offset: Any) -> tuple[NewRows, Rows]:
    """In the order in which they were given."""
    import pandas as pd

    if offset is not None:
        raise SpecificationError("offset= is for new rows, so give those too.")
    rows, index = design.rows.in_memory("Predicting the fitted rows"), design.index
    if design.timeline is not None:
        order = design.as_given(pd.Series(range(len(rows)), index))
        rows, index = rows.select(order.to_numpy()), order.index
    return NewRows(rows.matrix, rows.offset, index, extra=rows.extra), rows


def _check(model: Predictor, interval: str | None, level: float, scale: str) -> None:
    check_level(level)
    if interval is not None and interval not in INTERVALS:
        raise SpecificationError(unknown("interval", interval, INTERVALS))
    if scale not in (scales := (*SCALES, *model.base.scales)):
        raise SpecificationError(unknown("scale", scale, scales))
    if interval == "prediction" and scale == "link" and not model.base.additive:
        raise SpecificationError(
            "A prediction interval is on the response's scale, not the link's."
        )


def checked_times(base: Base, times: Any, scale: str = "survival") -> Array:
    if not base.censored or scale not in ("response", "survival"):
        raise SpecificationError('times= is for scale="survival", in a fit on base="cox".')
    given = np.atleast_1d(np.asarray(times, dtype=object))
    if not (given.size and all(is_number(time) and 0 <= time < np.inf for time in given)):
        raise SpecificationError("times= takes numbers from 0 up, in the units of the response.")
    return given.astype(float)


def _refuse_unused(model: Predictor, interval: str | None, given: dict[str, Any]) -> None:
    for role in (role for role, value in given.items() if value is not None):
        if interval is None:
            raise SpecificationError(f'{role}= matters only to interval="prediction".')
        if role != model.sized_by:
            raise SpecificationError(
                f"The prediction intervals of this fit do not depend on {role}=. Leave it out."
            )


def _sizes(model: Predictor, rows: NewRows, fitted: Rows | None, given: dict[str, Any]) -> Array:
    """What divides each new observation's variance: its trials, or its weight."""
    recipe, role = model.recipe, model.sized_by
    if fitted is not None and role and given[role] is None:
        own = fitted.trials if role == "trials" else fitted.weights
        return np.ones(len(fitted)) if own is None else own
    if role == "trials":
        return new_trials(recipe, rows, given[role])
    return new_weights(recipe, rows, given[role], model.weight) if role else np.ones(len(rows.x))
