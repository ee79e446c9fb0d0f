"""A fit's intervals and figures, with their names and the labels that say what they mean."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError, listing, unknown
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Interval, check_level
from shrinkreg.shrinkage.catalogue import NONE

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.families.family import BaseInference
    from shrinkreg.model.result import Fit

METHODS = ("default", "posterior", "bootstrap", "wald")
POSTERIOR = "posterior intervals under the adaptive prior, whose coverage depends on β"
FALLBACK = "widened posterior intervals"
NO_GUARANTEE = "they rest on a prior, and their level is not guaranteed"


def conf_int(fit: Fit, level: float, method: str, draws: int, seed: Any) -> pd.DataFrame:
    import pandas as pd

    check_level(level)
    if method not in METHODS:
        raise SpecificationError(unknown("interval method", method, METHODS))
    if method == "bootstrap":
        return fit.bootstrap(draws, seed).interval(level)
    attrs: dict[str, object] = {"method": method, "level": level}
    if method == "default":
        limits, attrs["label"], attrs["posterior"] = _default(fit, level)
    elif method == "posterior":
        limits, attrs["label"] = intervals.posterior_interval(fit.solution, level), POSTERIOR
    else:
        limits = intervals.wald_interval(fit.solution, level, fit.shrunk_normal)
        attrs["label"] = "estimate ± t × conditional se, which ignores bias and tuning"
    columns = fit.unless_aliased(np.array(limits)).T[fit.shown]
    frame = pd.DataFrame(columns, fit.terms, ["lower", "upper"])
    frame.attrs = attrs
    return frame


def p_values(fit: Fit) -> Array:
    own = fit.own_inference(0.95)
    p = fit.base_normal.p_values()
    if own is not None:
        p = np.where(np.isnan(own.p), p, own.p)
    return np.where(fit.determined, p, np.nan)


def table(fit: Fit, limits: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    shrunk = fit.coef, limits.lower, limits.upper, fit.se
    columns = *shrunk, fit.base_coef, fit.base_se, fit.p_values
    frame = pd.DataFrame({column.name: column.to_numpy() for column in columns}, fit.terms)
    frame.attrs = limits.attrs
    return frame


def aic(fit: Fit) -> float:
    """With Σf in place of the number of shrunk coefficients; NaN without a likelihood."""
    if (found := fit.family.log_likelihood(fit)) is None:
        return np.nan
    log_likelihood, others = found
    return 2 * (fit.df + fit.solution.problem.n_free + others - log_likelihood)


def statistics(fit: Fit) -> dict[str, float]:
    figures: dict[str, float] = {"rows": fit.n, "effective df": fit.df}
    if not fit.solution.problem.known_dispersion:
        figures["σ"] = fit.sigma
    figures |= fit.family.statistics(fit)
    return figures if np.isnan(fit.aic) else figures | {"AIC": fit.aic}


def _default(fit: Fit, level: float) -> tuple[Interval, str, list[str]]:
    base, own = fit.base_normal.interval(level), fit.own_inference(level)
    if own is not None:
        base = base.where(np.isnan(own.lower + own.upper), Interval(own.lower, own.upper))
    limits = intervals.default_interval(fit.solution, level, base)
    lacking = ~fit.determined & np.isfinite(fit.unless_aliased(limits.lower))
    guessed = list(fit.terms[lacking[fit.shown]])
    title = fit.method.base.title
    if not fit.determined[fit.shown].any():
        return limits, f"{FALLBACK}, since {title} has none: {NO_GUARANTEE}", guessed
    label = f"the {_kind(fit, own)} intervals of {title}"
    if fit.method.estimator is not NONE:
        label += ", widened to take in the shrunk estimate"
    if guessed:
        label += f"; {FALLBACK} for {listing(guessed)}, where it has none: {NO_GUARANTEE}"
    return limits, label, guessed


def _kind(fit: Fit, own: BaseInference | None) -> str:
    if fit.covariance is not None:
        return fit.covariance.label
    if own is not None:
        return own.method
    return "t" if np.isfinite(fit.base_normal.dof) else "Wald"
