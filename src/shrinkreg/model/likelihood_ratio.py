"""Tests that compare a fit's likelihood with that of fewer terms."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import column_norms, ratio
from shrinkreg.errors import EstimationError, SpecificationError, unknown
from shrinkreg.inference import intervals
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.hypotheses import DEPENDENT
from shrinkreg.model.method.method import as_names
from shrinkreg.model.result import Fit, estimates_of

if TYPE_CHECKING:
    import pandas as pd


def likelihood_ratio(fit: Fit, terms: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Test whether `terms` can be dropped together; without `terms`, each term in turn.

    The test is on the unshrunk fit, and is valid under separation too. A factor's name stands for
    all its columns. The statistic is χ², or F where the base estimates a dispersion. Unless the
    fit has cov="model", it is scaled by as much as the fit's covariance changes Wald's statistic.

    Args:
        fit: from `sr.fit`, on least squares or a generalised linear base.
        terms: a term or column, or several.

    Returns:
        A row for each test, with `chi2` or `F`, `df` and `p_value`.

    Examples:
        >>> fit = sr.fit("y ~ .", sr.datasets.load("portland_cement"), cov="model")
        >>> sr.likelihood_ratio(fit, ["x3", "x4"]).p_value.round(3).to_dict()
        {'x3, x4': 0.467}
    """
    import pandas as pd
    from scipy.special import chdtrc, fdtrc

    estimates, base = estimates_of(fit), fit.base
    prepared = estimates.prepared
    if base.ratio_test is None or fit.method.restrictions is not None:
        raise SpecificationError(
            "A likelihood-ratio test needs least squares or a generalised linear base, without "
            'restrictions. Use a Wald test, such as fit.test("x1 = 0, x2 = 0").'
        )
    groups, problem = _groups(fit, terms), fit.solution.problem
    if not problem.known_dispersion and not problem.sigma2 > 0:
        raise EstimationError("The fit leaves no residual variation to test the terms against.")
    if terms is None and problem.wide:
        raise EstimationError(
            "With more predictors than rows, the others can stand in for any one term, so there is "
            "nothing to test. Name a larger group of terms, or use fewer predictors."
        )
    rows, intercept, name = prepared.rows, prepared.layout.intercept, estimates.covariance_name
    whole = base.fit(rows, intercept) if fit.solution.fallback else prepared.base_fit
    kept = [[j for j in range(rows.width) if j not in dropped] for dropped in groups.values()]
    lost = [base.likelihood_lost(whole, rows, intercept, columns) for columns in kept]
    losses, df = np.reshape(lost, (-1, 2)).T
    tested = np.where(df > 0, df, np.nan)  # the others can stand in for an aliased term
    statistic = np.where(df > 0, np.maximum(losses, 0), 0) / estimates.excess
    if name:
        statistic *= [_scale(estimates, *test) for test in zip(kept, df.astype(int), strict=True)]
    if problem.known_dispersion:
        columns = {"chi2": statistic, "df": df.astype(int), "p_value": chdtrc(tested, statistic)}
    else:
        f, dof = statistic / tested / problem.sigma2, estimates.normal.dof
        columns = {"F": f, "df": df.astype(int), "p_value": fdtrc(tested, dof, f)}
    table = pd.DataFrame(columns, pd.Index(list(groups), name="term"))
    scaled = f", scaled to the {name} covariance" if name else estimates.caveat
    if estimates.excess > 1:
        scaled = ", scaled by Pearson's dispersion"
    table.attrs["label"] = f"{base.ratio_test} of {base.title}, unshrunk{scaled}"
    return table


def _scale(fit: Estimates, kept: list[int], df: int) -> float:
    """Wald's statistic under the fit's covariance over that under the model's, for the `df`
    directions that the `kept` columns cannot reach."""
    if df <= 0:
        return 1.0
    factor, model = fit.prepared.base_fit.information, intervals.base_normal(fit.prepared)
    root = factor.about(0 * factor.origin).root
    others = root[:, [1 + j for j in kept]]
    if fit.prepared.layout.intercept:  # it alone reaches the first row
        root, others = root[1:], others[1:]
    others, whitened = ratio(others, column_norms(others)), root @ model.root
    beyond = whitened - others @ np.linalg.lstsq(others, whitened, rcond=1e-12)[0]
    u, s, _ = np.linalg.svd(beyond, full_matrices=False)
    tested = fit.normal.of((u[:, :df] / s[:df]).T @ root)  # the model's covariance is the identity
    u, s, _ = np.linalg.svd(tested.root, full_matrices=False)
    z = u.T @ tested.estimate
    if s[-1] <= DEPENDENT * s[0]:
        raise EstimationError(
            f"The {fit.covariance_name} covariance has too low a rank to test {df} coefficients "
            "together: there are too few clusters. Name the terms to test, with fewer columns."
        )
    return float(ratio((z / s) @ (z / s), z @ z))


def _groups(fit: Fit, terms: str | Iterable[str] | None) -> dict[str, set[int]]:
    """The columns to drop in each test, by its label."""
    owned = {term: set(columns) for term, columns in fit.design.terms.items()}
    if terms is None:
        return owned
    owned = {name: {j} for j, name in enumerate(fit.design.names)} | owned
    if not (names := as_names(terms)):
        raise SpecificationError("Name at least one term to test.")
    for name in names:
        if name not in owned:
            raise SpecificationError(unknown("term", name, owned))
    return {", ".join(names): {j for name in names for j in owned[name]}}
