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
from shrinkreg.inference.normal import Normal, check_level
from shrinkreg.model.display import Displayed
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.method.equations import independent, linear_equations, written
from shrinkreg.notice import Notice, note

if TYPE_CHECKING:
    import pandas as pd

DEPENDENT = 1e-7  # the singular value, among rows of length 1, at which equations repeat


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
        if np.isinf(self.base.dof):
            return {"χ²": self.statistic, "df": self.rank, "p-value": self.p_value}
        dof = int(self.base.dof)
        return {"F": self.statistic, "df": self.rank, "error df": dof, "p-value": self.p_value}


def wald_test(fit: Estimates, equations: str | Sequence[str], level: float) -> Hypothesis:
    from scipy.special import chdtrc, fdtrc

    check_level(level)
    names = [*fit.design.names, *fit.prepared.layout.auxiliary]
    matrix, value = linear_equations(equations, names)
    labels = [written(row, right, names) for row, right in zip(matrix, value, strict=True)]
    _refuse_untestable(fit, matrix, labels)
    base = fit.normal.of(matrix)
    u, s, _ = np.linalg.svd(base.root / base.se[:, None], full_matrices=False)
    rank = independent(matrix)
    if (s > DEPENDENT).sum() < rank:
        raise EstimationError(
            f"The covariance has too low a rank to test {listing(labels)} together: there are too "
            "few clusters, or a restriction ties them. Test fewer equations."
        )
    if independent(np.c_[matrix, value]) > rank:
        raise SpecificationError(f"The equations {listing(labels)} contradict each other.")
    z = u[:, :rank].T @ ((base.estimate - value) / base.se) / s[:rank]
    statistic = float(z @ z) / (1 if np.isinf(base.dof) else rank)
    p = chdtrc(rank, statistic) if np.isinf(base.dof) else fdtrc(rank, base.dof, statistic)
    shrunk = matrix @ fit.solution.coef
    return Hypothesis(labels, value, shrunk, base, level, statistic, rank, float(p), [_note(fit)])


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
    if fit.method.intercept == "none" and matrix[:, 0].any():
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
    spread = fit.normal.of(matrix).se
    if (fixed := spread <= 1e-13 * (np.abs(matrix) @ fit.normal.se)).any():
        raise EstimationError(
            f"There is no test of {listing(np.array(labels, object)[fixed])}: it has no standard "
            "error, since a restriction fixes it or the fit is exact."
        )
