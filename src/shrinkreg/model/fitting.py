"""`sr.fit`: data and words in, a named result or a clear refusal out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from shrinkreg.core.factor import NotFiniteError
from shrinkreg.data import Design, read_design
from shrinkreg.engine import prepare, shrink
from shrinkreg.errors import EstimationError, SpecificationError, warn
from shrinkreg.model import messages
from shrinkreg.model.families import family_of
from shrinkreg.model.inference.sandwich import Covariance
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit
from shrinkreg.model.snapshots import guarded, snapshot
from shrinkreg.shrinkage.estimator import Estimator

T = TypeVar("T")


def fit(
    model: Any,
    data: Any,
    estimator: str | Estimator = "adaptive",
    *,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    cov: str | None = None,
    groups: Any = None,
    read: Any = None,
    **options: Any,
) -> Fit:
    """Fit a regression whose coefficients stay stable when the predictors are correlated.

        sr.fit("employed ~ .", frame)
        sr.fit(X, y, "ridge", k="hkb")
        sr.fit("y ~ .", "data.csv", "jkl(k=sqrt_hkb, base=huber)")

    Args:
        model, data: a formula (or the response's name) and a frame or path; or X and y.
        estimator: "adaptive", "none", a name from `shrinkreg list`, or an `sr.Estimator`.
        weights, offset, trials: a column's name, or a value for each row.
        cov: a robust covariance: "hc3" (or hc0 to hc2), "hac", "hac(lags=4)" or "cluster".
        groups: each row's cluster, as a column's name or values. It implies cov="cluster".
        read: how to read a file, such as {"sheet": "2024", "decimal": ","}.
        **options:
            k, d, ...: the filter's parameters: "auto", a number, a rule's name, or a function.
            base: "ols", "huber", "logistic", "ar1", ..., or an object from `sr.bases`.
            scale: "unit" (the correlation form), "sd" or "none".
            intercept: "free" (not shrunk), "shrunk" or "none".
            free: columns not to shrink.
            target: coefficients to shrink toward, in data units.
            target_fraction: shrink toward this share of the base estimate instead.
            restrictions: linear equations that the coefficients satisfy, such as "x1 + x2 = 1".
    """
    method = Method.of(estimator, options)
    covariance = Covariance.of(cov, groups is not None)
    columns = {"weights": weights, "offset": offset, "trials": trials, "groups": groups}
    result = fit_data(model, data, method, read=read, **columns)
    if covariance is not None:
        result = replace(result, covariance=covariance)
        _ = result.base_normal  # a refusal belongs here, and not in some later summary
    for message in result.warnings:
        warn(message)
    return result


def fit_data(model: Any, data: Any, method: Method, **source: Any) -> Fit:
    """The same, for a method already checked. It raises no warnings: they are in the result."""
    return on_data(lambda design: fit_design(design, method), model, data, **source)


def on_data(job: Callable[[Design], T], model: Any, data: Any, **source: Any) -> T:
    """Search for gaps only if `job` meets one, as that would cost a large fit a third more."""
    model, data = (model, snapshot(data)) if isinstance(model, str) else (snapshot(model), data)
    try:
        return job(guarded(read_design(model, data, check=False, **source)))
    except NotFiniteError:
        return job(guarded(read_design(model, data, **source)))


def fit_design(design: Design, method: Method) -> Fit:
    """Fit data that are already read."""
    method = suited(method, design)
    coordinates = method.coordinates(design.names, design.terms)
    result = Fit(design, method, shrink(prepare(design.rows, method.base, coordinates), method))
    if cause := messages.refusal(result):
        raise EstimationError(cause)
    return result


def suited(method: Method, design: Design) -> Method:
    """The method as the formula has it, once the response is known to suit its base."""
    if design.response is None:
        raise SpecificationError('The model has no response. Write it as in "y ~ x1 + x2".')
    family = family_of(method.base)
    family.check(design, method.base)
    if (base := family.adapt(design, method.base)) is not method.base:
        method = replace(method, base=base)
    return method if design.intercept else replace(method, intercept="none")
