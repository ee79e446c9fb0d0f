"""Checks of whether the data call for another base: of the response, the rows and the errors.

A check is flagged only if chance is an unlikely cause and the effect is large enough to matter, so
that neither a small sample nor a huge one raises false alarms.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis.measures import VaryingColumns
from shrinkreg.analysis.diagnosis.outliers import LEVEL, Outliers, far_out, find_outliers
from shrinkreg.analysis.diagnosis.residuals import (
    Subfit,
    UnequalVariance,
    serial_correlation,
    unequal_variance,
)
from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.factor import Factor
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.wording import capital, fixed, number, option, p_value, rows_named

LEAST_OVERDISPERSION = 1.3
MENTION_LEVEL = 0.05  # outliers that reach only this level are named, without a flag
LEAST_DF = 5  # residual degrees of freedom
OUTLIER_COST = 1.1  # times that the outliers must raise σ, unless they move the coefficients
HIGH_INFLUENCE = 3  # see `Subfit.clipped_influence`
LEAST_RHO = 0.2  # the serial correlation that matters
LEAST_SPREAD_RATIO = 1.5  # the change in the errors' size that matters


class Check(NamedTuple):
    name: str
    statistic: float = np.nan
    p: float = np.nan
    flagged: bool = False
    advised: str | None = None  # the base that the text advises
    text: str = ""  # empty if there is nothing to say
    brief: str = ""  # for the headline
    rows: tuple[object, ...] = ()  # the labels of those that the text names

    @property
    def base(self) -> str | None:
        """The base that answers it, if it is flagged and the base in use does not."""
        return self.advised if self.flagged else None

    @property
    def remedy(self) -> dict[str, str]:
        return {"base": self.advised} if self.advised else {}


def two_valued(design: Design) -> Check | None:
    """A yes-or-no response under a base that takes it for a quantity."""
    rows = design.rows
    binary = isinstance(rows, Rows) and 0 < np.sum(rows.y == 1) == np.count_nonzero(rows.y) < len(
        rows
    )
    if not (binary or design.levels or design.has_trials):
        return None
    kind = "a share of trials" if design.has_trials else "yes or no"
    text = (
        f"The response '{design.response}' is {kind}, which calls for {option(base='logistic')}. "
        "These figures are for the predictors alone, and will change somewhat under that base."
    )
    brief = f"The response is {kind}"
    return Check("response", flagged=True, advised="logistic", text=text, brief=brief)


def _small_counts(design: Design, rows: Rows, skewed: bool) -> Check | None:
    """Small counts under a base that takes them for a quantity."""
    y = rows.y
    if not (y.min() == 0 < y.max() and y.mean() < 10 and (y == np.round(y)).all()):
        return None
    text = (
        f"The response '{design.response}' takes small whole values, from zero up. If they count "
        f"events, {option(base='poisson')} suits them better."
    )
    if skewed:
        brief = "The response looks like counts"
    else:
        brief = f"If the response counts events, consider {option(base='poisson')}"
    return Check("response", flagged=skewed, advised="poisson", text=text, brief=brief)


def overdispersion(base: Base, information: Factor, nu: float) -> Check:
    """From Pearson's χ², which a base of known dispersion reports as its RSS."""
    from scipy.special import chdtrc

    ratio, p = float(information.rss / nu), float(chdtrc(nu, information.rss))
    check = Check("overdispersion", ratio, p)
    if p >= LEVEL or ratio < LEAST_OVERDISPERSION:
        return check
    text = (
        f"The response varies {number(ratio, 2)} times as much as {base.title} allows "
        f"({p_value(p)}), so the textbook intervals are too narrow."
    )
    if (remedy := base.remedies.get("overdispersion")) is None:
        return check._replace(flagged=True, text=text)
    text, brief = f"{text} Use {option(base=remedy)}.", "The counts are overdispersed"
    return check._replace(flagged=True, advised=remedy, text=text, brief=brief)


@dataclass(frozen=True)
class RowChecks:
    design: Design
    rows: Rows
    base: Base
    intercept: bool
    measured: bool  # the response is a quantity, with residuals to examine

    @cached_property
    def whole(self) -> Subfit:
        return Subfit.of(self.rows, self.intercept)

    @cached_property
    def testable(self) -> bool:
        return self.measured and _has_error(self.whole)

    @cached_property
    def far(self) -> Array:
        return far_out(self.rows)

    @cached_property
    def _apparent(self) -> Outliers:
        found = find_outliers(self.whole, self.far)
        return found if found.p < MENTION_LEVEL else Outliers(self.whole, found.p)

    @cached_property
    def _variance(self) -> UnequalVariance:
        return unequal_variance(self._apparent.rest)

    @cached_property
    def outliers(self) -> Outliers:
        """Where the variance is unequal, only rows that are extreme for their own variance."""
        if not self.testable:
            return Outliers(self.whole, np.nan)
        if (
            self._apparent.rest is self.whole
            or not self._noisy
            or self._variance.p >= MENTION_LEVEL
        ):
            return self._apparent
        weights = self._variance.weights * (1 if self.rows.weights is None else self.rows.weights)
        evened = Subfit.of(replace(self.rows, weights=weights), self.intercept)
        found = find_outliers(evened, self.far)
        return Outliers(self.whole.on(found.rest.kept | (found.p >= MENTION_LEVEL)), found.p)

    @property
    def _noisy(self) -> bool:
        """Whether the rows that are not outliers have any error to test."""
        return _has_error(self._apparent.rest)

    def all(self) -> list[Check]:
        found = [self._outliers(), self._leverage()] if self.testable else [self._leverage()]
        if self.testable and self._noisy:
            found += [self._serial_correlation(), self._unequal_variance()]
        # Counts have outliers and unequal variances by nature, and that is the better explanation.
        skewed = any(check.base and check.name != "serial correlation" for check in found)
        counts = _small_counts(self.design, self.rows, skewed) if self.measured else None
        return [counts, *found] if counts else found

    def labels(self, which: Array) -> list[object]:
        index = self.design.index
        found = (index[int(i)] for i in np.flatnonzero(which))
        return [int(label) if isinstance(label, np.integer) else label for label in found]

    def _outliers(self) -> Check:
        (rest, p), whole = self.outliers, self.whole
        out = ~rest.kept
        check = Check("outliers", float(out.sum()), p)
        if not out.any():
            return check
        before, after = (float(np.sqrt(fit.problem.sigma2)) for fit in (whole, rest))
        shift = (whole.residual - rest.residual)[rest.kept]
        matters = before > OUTLIER_COST * after or shift @ shift > (rest.problem.p + 4) * after**2
        if not matters and p >= LEVEL:
            return check

        check = check._replace(rows=tuple(self.labels(out)))
        named, one = capital(rows_named(check.rows)), len(check.rows) == 1
        do, have, them = ("does", "has", "it") if one else ("do", "have", "them")
        text = f"{named} {do} not follow the relation in the others"
        if not matters:
            return check._replace(text=f"{text}, but {have} little effect.")
        left = number(after) if self._noisy else "0"
        text += (
            f": without {them}, least squares' error scale falls from {number(before)} to {left}."
        )
        if p >= LEVEL:
            text += f" That may be chance ({p_value(p)}); compare the fit with {option(base='mm')}."
            return check._replace(advised="mm", text=text)
        masked = int((np.abs(whole.t[out]) < 2).sum())
        if 2 * masked > out.sum() > 1:
            text += (
                f" They mask each other: {masked} of them have ordinary least-squares residuals."
            )

        with_leverage = (out & self.far).any() or rest.clipped_influence > HIGH_INFLUENCE
        remedy = "mm" if with_leverage else "huber"
        if ("leverage" if with_leverage else "outliers") in self.base.allows_for:
            return check._replace(flagged=True, text=f"{text} The base in use resists {them}.")
        if with_leverage:
            they = "It" if one else "They"
            text += f" {they} {have} high leverage too, so Huber's estimate is no protection."
        text += f" Check {them} for mistakes, or use {option(base=remedy)}."
        brief = f"{named} {'is an outlier' if one else 'are outliers'}"
        return check._replace(flagged=True, advised=remedy, text=text, brief=brief)

    def _leverage(self) -> Check:
        far = self.far
        check = Check("leverage", float(far.sum()), rows=tuple(self.labels(far)))
        if not far.any():
            return check
        one = len(check.rows) == 1
        lie, them = ("lies", "it") if one else ("lie", "them")
        text = (
            f"{capital(rows_named(check.rows))} {lie} far from the others in the predictors, "
            f"which gives {them} great weight."
        )
        before, after = (
            float(
                np.max(
                    VaryingColumns.of(fit.factor, self.intercept, self.design.names).vif, initial=1
                )
            )
            for fit in (self.whole, self.whole.on(~far))
        )
        changes = max(before, after) >= HIGH_VIF and max(before, after) > 3 * min(before, after)
        if changes:
            verb = ("create" if after < HIGH_VIF else "worsen") if before > after else "hide"
            text += (
                f" {f'It {verb}s' if one else f'They {verb}'} collinearity: the largest VIF is "
                f"{number(before)} with {them} and {number(after)} without."
            )
        if self.testable and self.outliers.rest.kept[far].all():
            text += f" {'Its response does' if one else 'Their responses do'} not stand out."
        return check._replace(flagged=changes, text=text)

    def _serial_correlation(self) -> Check:
        statistic, rho, p = serial_correlation(self.outliers.rest)
        check = Check("serial correlation", statistic, p)
        if p >= LEVEL or abs(rho) < LEAST_RHO:
            return check
        steps = np.diff(self.rows.y)
        text = (
            f"Neighbouring rows have {'similar' if rho > 0 else 'opposite'} residuals (correlation "
            f"{fixed(rho)}, Durbin-Watson {fixed(statistic)}, {p_value(p)})"
        )
        if "serial correlation" in self.base.allows_for:
            return check._replace(flagged=True, text=f"{text}, which the base in use allows for.")
        if steps.min() >= 0 or steps.max() <= 0:
            text += ", as happens when rows are sorted by the response."
            text += f" If they are a time series instead, use {option(base='ar1')}."
            return check._replace(advised="ar1", text=text)
        text += (
            ". If the rows are in time order, the intervals cannot be trusted: use "
            f"{option(base='ar1')}. If not, look for a missing term, or for groups of rows."
        )
        brief = "The errors look serially correlated"
        return check._replace(flagged=True, advised="ar1", text=text, brief=brief)

    def _unequal_variance(self) -> Check:
        same = self.outliers is self._apparent
        found = self._variance if same else unequal_variance(self.outliers.rest)
        factor = max(found.ratio, 1 / found.ratio)
        check = Check("unequal variance", factor, found.p)
        if found.p >= LEVEL or factor < LEAST_SPREAD_RATIO:
            return check
        j = found.column
        text = (
            f"The errors are about {number(factor, 2)} times as large where "
            f"{'the fitted value' if j is None else repr(self.design.names[j])} is "
            f"{'high as where it is low' if found.ratio > 1 else 'low as where it is high'} "
            f"({p_value(found.p)})"
        )
        if "unequal variance" in self.base.allows_for:
            return check._replace(flagged=True, text=f"{text}, which the base in use allows for.")
        text += f", so the textbook intervals are off. Use {option(base='heteroscedastic')}"
        if j is None and found.ratio > 1 and self.rows.y.min() > 0:
            text += ", or take the logarithm of the response"
        brief = "The errors' variance is unequal"
        return check._replace(flagged=True, advised="heteroscedastic", text=f"{text}.", brief=brief)


def _has_error(fit: Subfit) -> bool:
    """Whether it leaves residuals enough to test, and more than rounding."""
    problem = fit.problem
    return bool(problem.nu >= LEAST_DF and problem.rss > 1e-20 * problem.z2.sum())
