"""`sr.fit`: data and words in, a named result or a clear refusal out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import blas_suited_to
from shrinkreg.data import Design, read_design
from shrinkreg.data.types import Data, FormulaOrX, PerRow, Read
from shrinkreg.engine import shrink
from shrinkreg.errors import EstimationError, SpecificationError, unknown, warn
from shrinkreg.explain.findings import refusal
from shrinkreg.inference.sandwich import Covariance
from shrinkreg.model import time_order
from shrinkreg.model.method import Method, read_call
from shrinkreg.model.result import Fit
from shrinkreg.model.snapshots import guarded, snapshot
from shrinkreg.shrinkage.shrinker import Shrinker

COVARIANCES = ("model", "classical", "hc0", "hc1", "hc2", "hc3", "hac", "cluster")

T = TypeVar("T")


def fit(
    model: FormulaOrX,
    data: Data,
    estimator: str | Shrinker = "adaptive",
    *,
    weights: PerRow | None = None,
    counts: PerRow | None = None,
    offset: PerRow | None = None,
    trials: PerRow | None = None,
    event: str | float | None = None,
    time: PerRow | None = None,
    cov: str | None = None,
    groups: PerRow | None = None,
    read: Read | None = None,
    **options: Any,
) -> Fit:
    """Fit a regression whose coefficients stay stable when the predictors are correlated.

    Args:
        model, data: a formula (or the response's name) and a frame or path; or X and y.
        estimator: "adaptive", "none", a name from `shrinkreg list`, or an `sr.Estimator`.
        weights: relative weights, whose scale never matters. Like `counts`, `offset`, `trials`,
            `time` and `groups`, it is a column's name or a value for each row.
        counts: how many identical rows each row stands for.
        offset: added to the linear predictor, such as "log(years)".
        trials: the response counts successes out of these.
        event: the level of a two-level response that is coded 1.
        time: each row's period or date. It puts the rows in order, and shows the gaps.
        cov: by default, intervals and tests allow for unequal variances and overdispersion.
            "model" gives the textbook ones. "hc3" (or hc0 to hc2), "hac", "hac(lags=4)" and
            "cluster" name a covariance for those and for `se`.
        groups: each row's cluster, or its unit in a panel. The default cov is then "cluster".
        read: how to read a file, such as {"sheet": "2024", "decimal": ","}.
        **options:
            k, d, ...: the filter's parameters: "auto", a number, a rule's name, or a function.
            base: "ols", "huber", "logistic", "ar1", ..., or an object from `sr.bases`.
            scale: "unit" (the correlation form), "sd" or "none".
            intercept: "free" (not shrunk), "shrunk" or "none".
            controls: terms to adjust for, which are not shrunk and are never findings.
            free: columns not to shrink.
            target: coefficients to shrink toward, in data units.
            target_fraction: shrink toward this share of the base estimate instead.
            restrictions: linear equations or bounds, such as "x1 + x2 = 1" or "x3 >= 0".

    Returns:
        The fit, which prints as a summary.

    Examples:
        >>> longley = sr.datasets.load("longley")
        >>> sr.fit("employed ~ .", longley).n
        16
        >>> X, y = longley[["gnp", "year"]].to_numpy(), longley.employed
        >>> list(sr.fit(X, y, "ridge", k="hkb").tuning)
        ['k']
        >>> sr.fit("employed ~ .", longley, "jkl(k=sqrt_hkb, base=huber)").base.title
        "Huber's M-estimate"
    """
    method = Method.of(estimator, options)
    covariance = _covariance(cov, groups is not None, time is not None)
    hac = covariance is not None and covariance.kind == "hac"
    columns = {"weights": weights, "counts": counts, "offset": offset, "trials": trials}
    source = {"event": event, "time": time, "groups": groups, "read": read, **columns}
    result = fit_data(model, data, method, series=hac or method.base.ordered, **source)
    if hac:
        time_order.require_series(result.design, 'cov="hac"')
    if covariance or cov is not None:
        result = replace(result, covariance=covariance, textbook=covariance is None)
    for message in result.warnings:  # finding these also refuses a covariance that does not exist
        warn(message)
    return result


def _covariance(cov: str | None, grouped: bool, timed: bool) -> Covariance | None:
    """None unless a sandwich is named."""
    if cov is None:
        return Covariance("cluster") if grouped else None
    kind, settings = read_call(str(cov))
    if kind not in COVARIANCES:
        raise SpecificationError(unknown("covariance", kind, COVARIANCES))
    if kind == "cluster" and not grouped:
        raise SpecificationError('cov="cluster" and groups= go together: name the clusters.')
    if grouped and kind != "cluster" and not timed:
        raise SpecificationError(
            f'groups= and cov="{kind}" go together only in a panel. Give time= too, or leave out '
            "cov= to take the groups as clusters."
        )
    lags = settings.pop("lags", None) if kind == "hac" else None
    if settings or not (lags is None or (isinstance(lags, int) and lags >= 0)):
        raise SpecificationError(
            f'Cannot use {cov!r}. The only setting is a whole number of lags: "hac(lags=4)".'
        )
    return None if kind in ("model", "classical") else Covariance(kind, lags)


def fit_data(model: Any, data: Any, method: Method, **source: Any) -> Fit:
    """The same, for a method already checked. It raises no warnings: they are in the result."""
    return on_data(lambda design: fit_design(design, method), model, data, **source)


def on_data(job: Callable[[Design], T], model: Any, data: Any, **source: Any) -> T:
    """Search for gaps only if `job` meets one, as that would cost a large fit a third more."""
    model, data = (model, snapshot(data)) if isinstance(model, str) else (snapshot(model), data)
    try:
        with guarded(read_design(model, data, check=False, **source)) as design:
            return job(design)
    except NotFiniteError:
        with guarded(read_design(model, data, **source)) as design:
            return job(design)


def fit_design(design: Design, method: Method) -> Fit:
    """Fit data that are already read."""
    method = suited(method, design)
    with blas_suited_to(design.rows):
        solution = shrink(method.prepare(design), method)
    if cause := refusal(design, method, solution):
        raise EstimationError(cause)
    return Fit(design, method, solution)


def suited(method: Method, design: Design) -> Method:
    """The method as the formula has it, once the response is known to suit its base."""
    if design.response is None:
        raise SpecificationError('The model has no response. Write it as in "y ~ x1 + x2".')
    if design.censored and not method.base.censored:
        raise SpecificationError(
            f"Surv() gives censored times, which {method.base.title} would take as complete. Use "
            'base="cox".'
        )
    if (base := method.base.suited_to(design)) is not method.base:
        method = replace(method, base=base)
    if method.base.ordered:
        method = replace(method, base=time_order.as_series(design, method.base))
    return method if design.intercept else replace(method, intercept="none")
