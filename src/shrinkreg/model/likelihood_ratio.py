"""Tests that compare a fit's likelihood with that of fewer terms."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import column_norms, ratio
from shrinkreg.errors import EstimationError, SpecificationError, listing, require_known
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import f_tail
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.method.method import as_names
from shrinkreg.model.result import Fit, estimates_of

if TYPE_CHECKING:
    import pandas as pd


def likelihood_ratio(fit: Fit, terms: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Test whether `terms` can be dropped together; without `terms`, each term in turn.

    The test is on the unshrunk fit, and is valid under separation too. A factor's name stands for
    all its columns. The statistic is χ², or F where the base estimates a dispersion or the rows
    are clustered. Unless the fit has cov="model", it is scaled by as much as the fit's covariance
    changes Wald's statistic.

    Args:
        fit: from `sr.fit`, on least squares, a generalised linear base, "ordinal", "cox", "zip" or
            "zinb".
        terms: a term or column, or several.

    Returns:
        A row for each test, with `chi2` or `F`, `df` and `p_value`.

    Examples:
        >>> fit = sr.fit("y ~ .", sr.datasets.load("portland_cement"), cov="model")
        >>> sr.likelihood_ratio(fit, ["x3", "x4"]).p_value.round(3).to_dict()
        {'x3, x4': 0.467}
    """
    import pandas as pd

    estimates, base = estimates_of(fit), fit.base
    prepared = estimates.prepared
    if base.ratio_test is None or fit.method.restrictions is not None:
        raise SpecificationError(
            "A likelihood-ratio test needs least squares or a base such as logistic or cox, "
            'without restrictions. Use a Wald test, such as fit.test("x1 = 0, x2 = 0").'
        )
    groups, problem = _groups(fit, terms), fit.solution.problem
    if not problem.known_dispersion and not problem.sigma2 > 0:
        raise EstimationError("The fit leaves no residual variation to test the terms against.")
    if terms is None and problem.wide:
        raise EstimationError(
            "With more predictors than rows, the others can stand in for any one term, so there is "
            "nothing to test. Name a larger group of terms, or use fewer predictors."
        )
    rows, name = prepared.rows, estimates.covariance_name
    intercept = prepared.coordinates.intercept != "none"
    whole = base.fit(rows, intercept) if fit.solution.fallback else prepared.base_fit
    kept = [[j for j in range(rows.width) if j not in dropped] for dropped in groups.values()]
    lost = [base.likelihood_lost(whole, rows, intercept, columns) for columns in kept]
    losses, df = np.reshape(lost, (-1, 2)).T
    tested = np.where(df > 0, df, np.nan)  # the others can stand in for an aliased term
    f = np.maximum(losses, 0) / tested / problem.sigma2 / estimates.excess
    f, dof = f / whole.inflation, np.full(len(df), float(estimates.normal.dof))
    if name:
        scales = [_scale(estimates, *test) for test in zip(kept, df.astype(int), strict=True)]
        scale, dof = np.reshape(scales, (-1, 2)).T
        f *= scale
    untestable = [term for term, lacking in zip(groups, np.isnan(dof), strict=True) if lacking]
    cause = estimates.why_withheld or "has more columns than there are clusters to test them by"
    if untestable and terms is not None:
        raise EstimationError(f"There is no test of {listing(untestable)}: it {cause}.")
    known = np.isinf(estimates.normal.dof)
    statistic = {"chi2": np.where(df > 0, f * df, 0)} if known else {"F": f}
    columns = {**statistic, "df": df.astype(int), "p_value": f_tail(f, tested, dof)}
    table = pd.DataFrame(columns, pd.Index(list(groups), name="term"))
    scaled = f", scaled to the {name} covariance" if name else estimates.caveat
    if estimates.excess > 1:
        scaled = ", scaled by Pearson's dispersion"
    if untestable:
        scaled += f"; none for {listing(untestable)}, since it {cause}"
    table.attrs["label"] = f"{base.ratio_test} of {base.title}, unshrunk{scaled}"
    return table


def _scale(fit: Estimates, kept: list[int], df: int) -> tuple[float, float]:
    """Wald's statistic under the fit's covariance over that under the model's, for the `df`
    directions that the `kept` columns cannot reach; and its degrees of freedom."""
    if df <= 0:
        return 1.0, float(fit.normal.dof)
    factor, model = fit.prepared.base_fit.information, intervals.base_normal(fit.prepared)
    root = factor.about(0 * factor.origin).root
    others = root[:, [*(1 + j for j in kept), *fit.prepared.layout.auxiliary_positions]]
    if fit.prepared.coordinates.intercept != "none":  # it alone reaches the first row
        root, others = root[1:], others[1:]
    others, whitened = ratio(others, column_norms(others)), root @ model.root
    beyond = whitened - others @ np.linalg.lstsq(others, whitened, rcond=1e-12)[0]
    u, s, _ = np.linalg.svd(beyond, full_matrices=False)
    tested = fit.normal.of((u[:, :df] / s[:df]).T @ root)  # the model's covariance is the identity
    statistic, dof = tested.joint_test(df)
    return float(ratio(statistic * df, tested.estimate @ tested.estimate)), dof


def _groups(fit: Fit, terms: str | Iterable[str] | None) -> dict[str, set[int]]:
    """The columns to drop in each test, by its label."""
    owned = {term: set(columns) for term, columns in fit.design.terms.items()}
    if terms is None:
        return owned
    owned = {name: {j} for j, name in enumerate(fit.design.names)} | owned
    if not (names := as_names(terms)):
        raise SpecificationError("Name at least one term to test.")
    require_known("term", names, owned)
    return {", ".join(names): {j for name in names for j in owned[name]}}
