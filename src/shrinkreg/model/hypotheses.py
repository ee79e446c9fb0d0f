"""Tests of linear equations in the coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import EstimationError, SpecificationError, listing
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Normal, check_level, f_tail
from shrinkreg.model.display import Displayed
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.method.equations import independent, linear_equations, written
from shrinkreg.notice import Notice, note

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Hypothesis(Displayed):
    """A Wald test on the base's estimate, of each equation and of all of them together.

    Attributes:
        equations: as they were understood.
        value: their right-hand sides.
        shrunk: their left-hand sides, at the shrunk estimate.
        base: those at the base's estimate, with their covariance.
        level: of the intervals in `table`.
        statistic: F, or χ² where the dispersion is known.
        rank: how many of the equations are independent.
        dof: the denominator's degrees of freedom; infinite for χ².
        p_value: of all of them together.
        notices: what kind of test it is.

    Examples:
        >>> fit = sr.fit("y ~ .", sr.datasets.load("portland_cement"), cov="model")
        >>> round(fit.test("x3 = 0, x4 = 0").p_value, 3)
        0.467
    """

    equations: list[str]
    value: Array
    shrunk: Array
    base: Normal
    level: float
    statistic: float
    rank: int
    dof: float
    p_value: float
    notices: list[Notice]

    @property
    def notes(self) -> list[str]:
        """The text of the notices."""
        return [notice.text for notice in self.notices]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each left-hand side with its interval, and the p-value of its own equation."""
        import pandas as pd

        columns = {
            "coef": self.shrunk,
            **self.base.interval(self.level).including(self.shrunk)._asdict(),
            "base_coef": self.base.estimate,
            "base_se": self.base.se,
            "p_value": replace(self.base, estimate=self.base.estimate - self.value).p_values(),
        }
        return pd.DataFrame(columns, self.equations)

    @property
    def statistics(self) -> dict[str, float]:
        """The joint test's figures, by label."""
        if np.isinf(self.dof):
            return {"χ²": self.statistic, "df": self.rank, "p-value": self.p_value}
        dof = int(self.dof) if self.dof.is_integer() else self.dof
        return {"F": self.statistic, "df": self.rank, "error df": dof, "p-value": self.p_value}


def wald_test(fit: Estimates, equations: str | Sequence[str], level: float) -> Hypothesis:
    check_level(level)
    names = [*fit.design.names, *fit.prepared.layout.auxiliary]
    matrix, value = linear_equations(equations, names)
    labels = [written(row, right, names) for row, right in zip(matrix, value, strict=True)]
    _refuse_untestable(fit, matrix, labels)
    base, rank = fit.normal.of(matrix), independent(matrix)
    if independent(np.c_[matrix, value]) > rank:
        raise SpecificationError(f"The equations {listing(labels)} contradict each other.")
    f, dof = map(float, replace(base, estimate=base.estimate - value).joint_test(rank))
    if np.isnan(f):
        raise EstimationError(
            f"The covariance has too low a rank to test {listing(labels)} together: there are too "
            "few clusters, or a restriction ties them. Test fewer equations."
        )
    statistic, p = f * rank if np.isinf(dof) else f, float(f_tail(f, rank, dof))
    shrunk = matrix @ fit.solution.coef
    return Hypothesis(labels, value, shrunk, base, level, statistic, rank, dof, p, [_note(fit)])


def _note(fit: Estimates) -> Notice:
    robust = f", with the {name} covariance" if (name := fit.covariance_name) else fit.caveat
    text = (
        f"Wald's test on {fit.method.base.title}{robust}. A test on the shrunk estimate would not "
        "hold its level."
    )
    if not fit.covariance and np.isinf(fit.normal.dof):
        text += (
            " In a small sample, `sr.likelihood_ratio` is the more accurate test of whole terms."
        )
    return note("wald_test", text)


def _refuse_untestable(fit: Estimates, matrix: Array, labels: list[str]) -> None:
    prepared, title = fit.prepared, fit.method.base.title
    if not fit.prepared.layout.intercept and matrix[:, 0].any():
        raise SpecificationError("The model has no intercept to test.")
    if not intervals.usable(prepared):
        raise EstimationError(
            f"A test needs the estimate and covariance of {title}, and these data give none. Use "
            'conf_int(method="posterior"), or fewer predictors.'
        )
    on_constants = matrix[:, intervals.constant(prepared)].any(axis=1)
    known = prepared.problem.estimable(matrix) & ~on_constants
    if not known.all():
        raise EstimationError(
            f"The data cannot test {listing(np.array(labels, object)[~known])}: the columns are "
            "aliased or constant. Test a combination that they determine, such as a sum of slopes."
        )
    base = fit.normal.of(matrix)
    if base.withheld.any():
        raise EstimationError(
            f"There is no test of {listing(np.array(labels, object)[base.withheld])}: it "
            f"{fit.why_withheld}, so the data show nothing of its error."
        )
    if (fixed := base.se <= 1e-13 * (np.abs(matrix) @ fit.normal.se)).any():
        raise EstimationError(
            f"There is no test of {listing(np.array(labels, object)[fixed])}: it has no standard "
            "error, since a restriction fixes it or the fit is exact."
        )
