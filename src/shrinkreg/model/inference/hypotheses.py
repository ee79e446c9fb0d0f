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
from shrinkreg.model.method.equations import independent, linear_equations, written

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit

DEPENDENT = 1e-7  # the singular value, among rows of length 1, at which equations repeat


@dataclass(frozen=True, repr=False, eq=False)
class Hypothesis(Displayed):
    """A Wald test on the base's estimate, of each equation and of all of them together."""

    equations: list[str]
    value: Array  # their right-hand sides
    shrunk: Array  # their left-hand sides, at the shrunk estimate
    base: Normal  # and at the base's
    level: float
    statistic: float  # F, or χ² where the dispersion is known
    rank: int
    p_value: float
    notes: list[str]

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
        if np.isinf(self.base.dof):
            return {"χ²": self.statistic, "df": self.rank, "p-value": self.p_value}
        dof = int(self.base.dof)
        return {"F": self.statistic, "df": self.rank, "error df": dof, "p-value": self.p_value}


def wald_test(fit: Fit, equations: str | Sequence[str], level: float) -> Hypothesis:
    from scipy.special import chdtrc, fdtrc

    check_level(level)
    matrix, value = linear_equations(equations, fit.design.names)
    names = fit.design.names
    labels = [written(row, right, names) for row, right in zip(matrix, value, strict=True)]
    _refuse_untestable(fit, matrix, labels)
    base = fit.base_normal.of(matrix)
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


def _note(fit: Fit) -> str:
    robust = f", with the {fit.covariance.label} covariance" if fit.covariance else ""
    note = (
        f"Wald's test on {fit.method.base.title}{robust}. A test on the shrunk estimate would not "
        "hold its level."
    )
    if fit.covariance or np.isfinite(fit.base_normal.dof):
        return note
    return (
        f"{note} In a small sample, `sr.likelihood_ratio` is the more accurate test of whole terms."
    )


def _refuse_untestable(fit: Fit, matrix: Array, labels: list[str]) -> None:
    prepared, title = fit.solution.prepared, fit.method.base.title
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
    spread = fit.base_normal.of(matrix).se
    if (fixed := spread <= 1e-13 * (np.abs(matrix) @ fit.base_normal.se)).any():
        raise EstimationError(
            f"There is no test of {listing(np.array(labels, object)[fixed])}: it has no standard "
            "error, since a restriction fixes it or the fit is exact."
        )
