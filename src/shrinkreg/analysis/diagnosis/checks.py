"""Checks of whether the rows and the errors call for another base.

A check is flagged only if chance is an unlikely cause and the effect is large enough to matter, so
that neither a small sample nor a huge one raises false alarms.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from shrinkreg.analysis.diagnosis.advice import Check, Remedy, advice
from shrinkreg.analysis.diagnosis.measures import VaryingColumns
from shrinkreg.analysis.diagnosis.outliers import LEVEL, Outliers, far_out, find_outliers
from shrinkreg.analysis.diagnosis.residuals import Subfit, UnequalVariance, unequal_variance
from shrinkreg.analysis.diagnosis.response import mostly_one_value, small_counts
from shrinkreg.analysis.diagnosis.series import Neighbours, has_jump, serial_correlation
from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.wording import capital, fixed, number, p_value, percent, rows_named

MENTION_LEVEL = 0.05  # outliers that reach only this level are named, without a flag
LEAST_DF = 5  # residual degrees of freedom
OUTLIER_COST = 1.1  # times that the outliers must raise σ, unless they move the coefficients
HIGH_INFLUENCE = 3  # see `Subfit.clipped_influence`
MOST_STRAYS = 0.25  # a larger share of the rows is a feature of the data
LEAST_RHO = 0.2  # the serial correlation that matters
LEAST_SPREAD_RATIO = 1.5  # the change in the errors' size that matters


@dataclass(frozen=True)
class RowChecks:
    design: Design
    base: Base
    covariance: str | None  # the kind of sandwich that the intervals were asked to use
    controls: list[str]  # their columns
    intercept: bool
    measured: bool  # the response is a quantity, with residuals to examine

    @cached_property
    def sources(self) -> Array:
        """For each row of the long table, which repeats rows by their counts, the design's row."""
        rows = self.design.rows.in_memory("Checking the rows")
        return np.repeat(
            np.arange(len(rows)), 1 if rows.copies is None else rows.copies.astype(int)
        )

    @cached_property
    def rows(self) -> Rows:
        return self.design.rows.in_memory("Checking the rows").long()

    @cached_property
    def weighted(self) -> Subfit:
        return Subfit.of(self.rows, self.intercept)

    @cached_property
    def whole(self) -> Subfit:
        """Without the weights, unless they even the errors out as inverse variances do. Sampling
        weights would make outliers of the heavy rows."""
        weighted, weights = self.weighted, self.rows.weights
        if weights is None or not (self.measured and _has_error(weighted)):
            return weighted
        plain = Subfit.of(replace(self.rows, weights=None), self.intercept)
        sizes = [np.abs(fit.residual).mean() for fit in (weighted, plain)]
        return weighted if sizes[0] <= sizes[1] * np.exp(np.log(weights).mean() / 2) else plain

    @cached_property
    def testable(self) -> bool:
        return self.measured and _has_error(self.whole)

    @cached_property
    def far(self) -> Array:
        return far_out(self.rows)

    @cached_property
    def _floor(self) -> Check | None:
        if not self.measured:
            return None
        floor = partial(mostly_one_value, self.design, self.rows)
        return floor(self.whole.kept) or floor(self._searched.rest.kept)

    @cached_property
    def neighbours(self) -> Neighbours | None:
        return Neighbours.of(self.design, self.base.ordered or self.covariance == "hac")

    @cached_property
    def _searched(self) -> Outliers:
        if not self.testable:
            return Outliers(self.whole, np.nan)
        found = find_outliers(self.whole, self.far)
        return found if found.p < MENTION_LEVEL else Outliers(self.whole, found.p)

    @cached_property
    def _apparent(self) -> Outliers:
        """Unless a floor or a wandering series explains them."""
        explained = self._floor or self._drifts(self._searched.rest)
        return Outliers(self.whole, np.nan) if explained else self._searched

    def _drifts(self, rest: Subfit) -> bool:
        """Whether the rows left out are only stretches in which correlated errors wandered off."""
        if rest.kept.all() or not ((series := self.neighbours) and series.in_time):
            return False
        _, rho, p = serial_correlation(self.whole, series)
        return p < LEVEL and rho >= LEAST_RHO and not has_jump(rest, series)

    @cached_property
    def _variance(self) -> UnequalVariance:
        return unequal_variance(self._apparent.rest)

    @cached_property
    def evened(self) -> Rows:
        """The rows, with weights that even out any unequal variance of their errors."""
        rows = self.whole.rows
        if (
            not (self.testable and _has_error(self._apparent.rest))
            or self._variance.p >= MENTION_LEVEL
        ):
            return rows
        weights = self._variance.weights * (1 if rows.weights is None else rows.weights)
        return replace(rows, weights=weights)

    @cached_property
    def outliers(self) -> Outliers:
        """Where the variance is unequal, only rows that are extreme for their own variance."""
        whole, apparent = self.whole, self._apparent
        if apparent.rest is whole or self.evened is whole.rows:
            return apparent
        found = find_outliers(Subfit.of(self.evened, self.intercept), self.far)
        return Outliers(whole.on(found.rest.kept | (found.p >= MENTION_LEVEL)), found.p)

    def all(self) -> list[Check]:
        """The most pressing first."""
        noisy = self.testable and _has_error(self.outliers.rest)
        serial = self._serial_correlation() if noisy else None
        # A robust base cannot allow for serial correlation, so its intervals have to.
        sandwiches = [r for r, _ in (serial.answers if serial else ()) if "base" not in r]
        found = [self._outliers(*sandwiches)] if self.testable and not self._floor else []
        found += filter(
            None, [self._leverage(), serial, self._unequal_variance() if noisy else None]
        )
        if not self.measured:
            return found
        # Counts have outliers and unequal variances by nature, and that is the better explanation.
        skewed = any(c.flagged and c.name in ("outliers", "unequal variance") for c in found)
        response = small_counts(self.design, self.rows, self._floor, skewed)
        if response and response.flagged:
            found = [replace(c, minor=c.name != "serial correlation") for c in found]
        return [response, *found] if response else found

    def once(self, which: Array) -> Array:
        """The mask without any further copies of a row."""
        return which & (np.diff(self.sources, prepend=-1) > 0)

    def labels(self, which: Array) -> tuple[object, ...]:
        index = self.design.index
        found = (index[int(i)] for i in self.sources[self.once(which)])
        return tuple(int(label) if isinstance(label, np.integer) else label for label in found)

    def _outliers(self, sandwich: Remedy | None = None) -> Check:
        (rest, p), whole = self.outliers, self.whole
        out = ~rest.kept
        check = Check("outliers", float(out.sum()), p)
        if not out.any():
            return check
        before, after = (float(np.sqrt(fit.problem.sigma2)) for fit in (whole, rest))
        shift = (whole.residual - rest.residual)[rest.kept]
        matters = before > OUTLIER_COST * after or shift @ shift > (rest.problem.p + 4) * after**2
        if p >= LEVEL and (not matters or out.mean() > MOST_STRAYS):
            return check

        check = replace(check, rows=self.labels(out))
        named, one = capital(rows_named(check.rows)), len(check.rows) == 1
        do, have, them = ("does", "has", "it") if one else ("do", "have", "them")
        text = f"{named} {do} not follow the relation in the others"
        if not matters:
            return replace(check, text=f"{text}, but {have} little effect.")
        left = "0" if rest.exact else number(after)
        text += (
            f": without {them}, least squares' error scale falls from {number(before)} to {left}."
        )
        if p >= LEVEL:
            answers = advice("Compare the fit with {}.", {"base": "mm"})
            return replace(
                check, text=f"{text} That may be chance ({p_value(p)}).", answers=answers
            )
        masked = len(self.labels(out & (np.abs(whole.t) < 2)))
        if 2 * masked > len(check.rows) > 1:
            text += (
                f" They mask each other: {masked} of them have ordinary least-squares residuals."
            )

        with_leverage = (out & self.far).any() or rest.clipped_influence > HIGH_INFLUENCE
        if ("leverage" if with_leverage else "outliers") in self.base.allows_for:
            text += f" The base in use resists {them}."
            return replace(check, flagged=True, text=text, holds_base=True)
        if with_leverage:
            they = "It" if one else "They"
            text += f" {they} {have} high leverage too, so Huber's estimate is no protection."
        bases = ["mm"] if with_leverage else ["huber", "mm"]
        remedies = [{"base": base, **(sandwich or {})} for base in bases]
        if out.mean() > MOST_STRAYS:
            text += (
                " So many suggest a curve, a missing term or two kinds of row, and not mistakes."
            )
            brief = f"The model does not fit {percent(out.mean())} of the rows"
            answers = advice("To fit only the majority, use {}.", *remedies)
        else:
            text += f" Check {them} for mistakes."
            brief = f"{named} {'is an outlier' if one else 'are outliers'}"
            answers = advice("If there are none, use {}.", *remedies)
        return replace(check, flagged=True, text=text, brief=brief, answers=answers)

    def _leverage(self) -> Check:
        far = self.far
        check = Check("leverage", float(far.sum()), rows=self.labels(far))
        if not far.any():
            return check
        one = len(check.rows) == 1
        lie, them = ("lies", "it") if one else ("lie", "them")
        where = f"far from the others in the predictors, which gives {them} great weight"
        if far.mean() > MOST_STRAYS:
            where = "in a long tail of the predictors, or in a cluster of their own"
        text = f"{capital(rows_named(check.rows))} {lie} {where}."
        before, after = map(self._largest_vif, (self.weighted, self.weighted.on(~far)))
        changes = max(before, after) >= HIGH_VIF and max(before, after) > 3 * min(before, after)
        if changes and np.isinf(after):
            text += f" Without {them}, some columns would depend exactly on each other."
        elif changes:
            verbs = ("create", "worsen") if before > after else ("hide", "lessen")
            verb = verbs[min(before, after) >= HIGH_VIF]
            whose = "the" if self.base.closed_form else "least squares'"
            text += (
                f" {f'It {verb}s' if one else f'They {verb}'} collinearity: {whose} largest VIF is "
                f"{number(before)} with {them} and {number(after)} without."
            )
        if not np.isnan(self.outliers.p) and self.outliers.rest.kept[far].all():
            text += f" {'Its response does' if one else 'Their responses do'} not stand out."
        return replace(check, flagged=changes, text=text)

    def _largest_vif(self, fit: Subfit) -> float:
        """An infinite one counts only if all the rows leave none."""
        columns = VaryingColumns.of(fit.factor, self.intercept, self.design.names)
        vif = columns.given(self.controls).vif
        return np.nan if fit is self.weighted and np.isinf(vif).any() else float(vif.max(initial=1))

    def _serial_correlation(self) -> Check | None:
        if (series := self.neighbours) is None:
            return None
        statistic, rho, p = serial_correlation(self.outliers.rest, series)
        check = Check("serial correlation", statistic, p)
        if not (p < LEVEL and abs(rho) >= LEAST_RHO):
            return check if np.isfinite(p) else None
        alike = f"have {'similar' if rho > 0 else 'opposite'} residuals"
        text = (
            f"{series.called} {alike} (correlation {fixed(rho)}, Durbin-Watson "
            f"{fixed(statistic)}, {p_value(p)})"
        )
        check = replace(check, flagged=True)
        if not series.in_time:
            if (steps := np.diff(self.rows.y)).min() >= 0 or steps.max() <= 0:
                text += ", as happens when rows are sorted by the response."
                return replace(check, flagged=False, text=text)
            text += (
                ". Look for a missing term, or for clusters of rows to name in groups=. If the "
                "rows are a time series, give each one's period in time=."
            )
            return replace(check, text=text, brief=f"{series.called} {alike}")
        if "serial correlation" in self.base.allows_for:
            text += ", which the base in use allows for."
            return replace(check, text=text, holds_base=True)
        ar1 = {"base": "ar1", **series.options}
        if self.covariance == "hac":
            return replace(check, text=f"{text}, which the intervals allow for.")
        if self.covariance == "cluster":
            text += ", which the clustered intervals allow for."
            return replace(check, text=text, answers=advice("{} may be more precise.", ar1))
        keeping_base = (
            series.options if "groups" in series.options else {"cov": "hac", **series.options}
        )
        return replace(
            check,
            text=f"{text}, so the intervals cannot be trusted.",
            brief="The errors look serially correlated",
            answers=advice("Use {}.", ar1, keeping_base),
        )

    def _ends(self, j: int | None, rising: bool) -> tuple[str, str]:
        """Where the errors are larger and where smaller, along a column or the fitted values."""
        name = "the fitted value" if j is None else repr(self.design.names[j])
        if j is not None and np.isin(self.rows.x[:][:, j], (0, 1)).all():
            first, second = ("with", "without") if rising else ("without", "with")
            return f"in rows {first} {name}", f"in rows {second} it"
        first, second = ("high", "low") if rising else ("low", "high")
        return f"where {name} is {first}", f"where it is {second}"

    def _unequal_variance(self) -> Check:
        same = self.outliers is self._apparent
        found = self._variance if same else unequal_variance(self.outliers.rest)
        factor = max(found.ratio, 1 / found.ratio)
        check = Check("unequal variance", factor, found.p)
        if found.p >= LEVEL or factor < LEAST_SPREAD_RATIO:
            return check
        size = "far larger" if factor > 100 else f"about {number(factor, 2)} times as large"
        larger, smaller = self._ends(found.column, found.ratio > 1)
        than = "than" if factor > 100 else "as"
        text = f"The errors are {size} {larger} {than} {smaller} ({p_value(found.p)})"
        if "unequal variance" in self.base.allows_for:
            return replace(check, flagged=True, text=f"{text}, which the base in use allows for.")
        text += ". The default intervals allow for that, and the textbook ones do not."
        check = replace(check, flagged=True, text=text)
        if self._floor:  # which is the cause, and no model of the variance mends it
            return check
        sentence = "For more precise estimates, use {}"
        if found.column is None and found.ratio > 1 and self.rows.y.min() > 0:
            sentence += ", or take the logarithm of the response"
        answers = advice(f"{sentence}.", {"base": "heteroscedastic"})
        return replace(check, brief="The errors' variance is unequal", answers=answers, minor=True)


def _has_error(fit: Subfit) -> bool:
    """Whether it leaves residuals enough to test."""
    return bool(fit.problem.nu >= LEAST_DF) and not fit.exact
