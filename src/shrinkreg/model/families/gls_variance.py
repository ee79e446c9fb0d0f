"""Fits with unequal variances: the variance function, and how far it can be trusted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.canonical import Canonical
from shrinkreg.inference.normal import Normal
from shrinkreg.model.families.linear import Continuous, Linear
from shrinkreg.model.inference.outcomes import Outcome

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit

ENOUGH = 30  # rows for each slope of the variance function; with fewer, its noise shows


class UnequalVariances(Continuous):
    def warnings(self, fit: Fit) -> list[str]:
        if fit.solution.problem.nu > 0:
            return []
        return [
            "Every row can be fitted exactly, so there are no residuals to show how the variance "
            "differs. This is the least-squares fit."
        ]

    def notes(self, fit: Fit) -> list[str]:
        if (variance := _variance_fit(fit)) is None:
            return []
        notes = []
        if (p := _p_value(variance)) > 0.1:
            notes.append(
                f"There is little sign that the variance depends on the predictors (p = {p:.2f}). "
                'If it does not, base="ols" is more precise.'
            )
        if fit.n < ENOUGH * variance.p:
            notes.append(
                f"The intervals take the variance function as known. From {fit.n:,} rows it is "
                'noisy, so they are too narrow: base="ols" with cov="hc3" is safer.'
            )
        return notes

    def statistics(self, fit: Fit) -> dict[str, float]:
        variance = _variance_fit(fit)
        return {} if variance is None else {"p of equal variances": _p_value(variance)}

    def tables(self, fit: Fit) -> dict[str, pd.DataFrame]:
        import pandas as pd

        if (variance := _variance_fit(fit)) is None:
            return {}
        root = np.sqrt(variance.sigma2) * variance.covariance_root(1.0)
        slopes = Normal(fit.base_fit.details["log_variance"][1:], root[1:], variance.nu)
        columns = {"log variance": slopes.estimate, "se": slopes.se, "p_value": slopes.p_values()}
        table = pd.DataFrame(columns, pd.Index(fit.design.names))
        table.loc[~variance.estimable()[1:]] = np.nan
        table.attrs["label"] = "the change in the log of the error variance for a unit of each term"
        return {"Variance function": table}

    def log_likelihood(self, fit: Fit) -> tuple[float, int] | None:
        # The fitted log variances sum to zero, so they add nothing to the weighted likelihood.
        found = Linear().log_likelihood(fit)
        return found and (found[0], found[1] + int(fit.base_fit.details["variance_fit"].p))

    def outcome(self, fit: Fit) -> Outcome:
        return Outcome("normal", fit.sigma**2, fit.base_fit.details["log_variance"])


def _variance_fit(fit: Fit) -> Canonical | None:
    """The regression of the log squared residuals, where there is anything to learn from it."""
    variance = fit.base_fit.details["variance_fit"]
    return variance if variance.p and variance.rss > 0 and fit.solution.problem.rss > 0 else None


def _p_value(variance: Canonical) -> float:
    from scipy.special import fdtrc

    return float(fdtrc(variance.p, variance.nu, variance.z2.sum() / variance.p / variance.sigma2))


FAMILY = UnequalVariances()
