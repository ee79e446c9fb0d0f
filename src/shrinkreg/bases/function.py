"""A base made from any function that fits a regression and reports a covariance."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkreg.bases.base import Base
from shrinkreg.bases.distribution import Distribution, Outcome
from shrinkreg.bases.links import Link
from shrinkreg.bases.ols import LeastSquares
from shrinkreg.bases.reported import Reported, has_converged
from shrinkreg.bases.result import BaseFit, Context
from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.core.rows import Rows, RowSource, batch_shape, less_offset, members_of
from shrinkreg.core.status import Status
from shrinkreg.errors import SpecificationError

PROBE = np.array([0.5, 2.0])  # linear predictors at which two links are compared
LOG_DISPERSIONS = (-25.0, 25.0)


@dataclass(frozen=True, kw_only=True)
class FunctionFit(BaseFit):
    scatter: Distribution  # of a new observation
    complaint: str  # the function's, if it failed

    def outcome(self, sigma: float) -> Outcome:
        return Outcome(self.scatter)

    def resampling(self, rows: Rows, problem: Canonical) -> None:
        return None

    def log_likelihood(self, context: Context) -> None:
        return None

    def statistics(self, context: Context) -> dict[str, float]:
        return {}

    def cause(self, context: Context, remedy: str) -> str:
        return f"The base's function gave no estimate: {self.complaint}"


@dataclass(frozen=True, eq=False)
class FromFunction(Base):
    """Any regression of your own. `base=function` is short for `FromFunction(function)`.

    A ValueError, or a model that has not converged, counts as a sample without an estimate. A
    statsmodels result whose link is not that of `like` is refused.

    Args:
        function: takes X, which has no column of ones, and y. It returns a fitted statsmodels
            model, or a pair: the intercept and the slopes, and their covariance. Further parameters
            may follow the slopes. It is passed `weights=` and `offset=` if the rows have them.
        like: the base whose link and distribution serve for prediction, losses and studies.

    Examples:
        >>> import statsmodels.api as sm
        >>> def median(X, y):
        ...     return sm.QuantReg(y, sm.add_constant(X)).fit(q=0.5)
        >>> sr.fit("stack_loss ~ .", sr.datasets.load("stack_loss"), "kl", base=median).n
        21
    """

    name = "function"
    source = ""
    one_at_a_time = True

    function: Callable[..., Any]
    like: Base = field(default_factory=LeastSquares)

    def __post_init__(self) -> None:
        if not isinstance(self.like, Base) or self.like.ordered or not self.like.has_intercept:
            raise SpecificationError(
                "like= takes a base for independent rows, with an intercept, such as "
                "sr.bases.Poisson(). Any other model can be fitted first and given to sr.shrink."
            )
        try:
            inspect.signature(self.function).bind_partial("X", "y")
        except TypeError:
            raise SpecificationError("A base's function must take (X, y).") from None

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"the fit by '{self.label}'"

    @property
    def additive(self) -> bool:  # type: ignore[override]
        return self.like.additive

    @property
    def label(self) -> str:
        return getattr(self.function, "__name__", self.name)

    @property
    def distribution(self) -> Distribution:
        return self.like.distribution

    @property
    def link(self) -> Link:
        return self.like.link

    @property
    def loss_name(self) -> str:
        return self.like.loss_name

    def loss(self, y: Array, eta: Array, scale: Array) -> Array:
        return self.like.loss(y, eta, scale)

    def fit(self, rows: RowSource, intercept: bool) -> FunctionFit:
        held = rows.in_memory(f"The base '{self.label}'")
        shape = batch_shape(held)
        members = [members_of(held, k) for k in range(shape[0])] if shape else [held]
        factors, scatters, complaints = zip(
            *(self._one(m, intercept) for m in members), strict=True
        )
        parts = (
            [getattr(f, name) for f in factors] for name in ("root", "response", "rss", "count")
        )
        stacked = (np.array(part).reshape(shape + np.shape(part[0])) for part in parts)
        status = Status.NOT_CONVERGED.where(np.reshape([bool(c) for c in complaints], shape))
        scatter = self.distribution
        return FunctionFit(
            Factor(*stacked, origin=np.zeros(held.width)),  # type: ignore[misc]
            factorise(held).spread,
            status,
            scatter=scatter.with_dispersion(scatters[0]),
            complaint=complaints[0],
        )

    def _one(self, rows: Rows, intercept: bool) -> tuple[Factor, float, str]:
        """Its factor, the dispersion of its rows, and what went wrong."""
        if rows.copies is not None:
            rows = replace(
                rows.select(np.arange(len(rows)).repeat(_whole(rows.copies))), copies=None
            )
        size, count, arguments = 1 + rows.width, float(rows.count), self._arguments(rows)
        try:
            found = self._checked(
                self.function(*arguments[0], **arguments[1]), rows.width, intercept
            )
            factor = found.factor(1.0, count)
        except (ValueError, ArithmeticError) as error:
            if isinstance(error, SpecificationError):
                raise
            nothing = Factor(
                np.eye(size), np.zeros(size), np.ones(()), np.asarray(count), np.zeros(size - 1)
            )
            return nothing, 1.0, str(error) or type(error).__name__
        if not self.known_dispersion:
            factor = found.factor(found.variance or _variance(factor, rows, intercept), count)
        mean = self.mean(
            rows.linear_predictor(np.r_[[0] * (not intercept), found.coef[found.regression]])
        )
        return factor, _dispersion(self.distribution, rows, mean), ""

    def _arguments(self, rows: Rows) -> tuple[tuple[Array, Array], dict[str, Array]]:
        """Copies, which the function may write to."""
        y, offset = (less_offset(rows), None) if self.additive else (rows.y, rows.offset)
        given = {"weights": rows.weights, "offset": offset}
        options = {name: values.copy() for name, values in given.items() if values is not None}
        try:
            inspect.signature(self.function).bind("X", "y", **options)
        except TypeError:
            taken = " and ".join(f"{name}=" for name in options) or "nothing"
            raise SpecificationError(
                f"With these rows, '{self.label}' must take {taken} after X and y."
            ) from None
        return (np.array(rows.matrix), np.array(y, float)), options

    def _checked(self, fitted: Any, width: int, intercept: bool) -> Reported:
        found = Reported.of(fitted)
        if not has_converged(fitted):
            raise ValueError("its model did not converge.")
        if (theirs := _inverse_link(fitted)) and not np.allclose(theirs(PROBE), self.mean(PROBE)):
            raise SpecificationError(
                f"The model that '{self.label}' fits has another link than {self.like.title}, so "
                "its predictions would be wrong. Name a base with its link, as in "
                "sr.bases.FromFunction(function, like=sr.bases.Poisson())."
            )
        if found.x is None and found.intercept is None:
            slopes = list(range(int(intercept), len(found.coef)))[:width]
            found = replace(found, intercept=0 if intercept else None, slopes=slopes)
        if len(found.slopes) != width or (found.intercept is not None) != intercept:
            wanted = "an intercept and then" if intercept else "no intercept, and"
            raise SpecificationError(
                f"'{self.label}' must give {wanted} a slope for each of the {width} columns of X. "
                'X has no column of ones: add one, or fit with intercept="none".'
            )
        return found


def _inverse_link(fitted: Any) -> Callable[[Array], Array] | None:
    """That of a statsmodels result, where its model tells."""
    model = getattr(fitted, "model", None)
    if any(kind.__name__ == "CountModel" for kind in type(model).__mro__):
        return np.exp
    return getattr(getattr(getattr(model, "family", model), "link", None), "inverse", None)


def _dispersion(distribution: Distribution, rows: Rows, mean: Array) -> float:
    """That at which the squared Pearson residuals average 1."""

    def pearson(dispersion: float) -> float:
        variance = distribution.with_dispersion(dispersion).variance(mean)
        return float(np.average((rows.y - mean) ** 2 / variance, weights=rows.weights))

    if distribution.dispersed or not distribution.has_dispersion:
        return pearson(1.0)
    low, high = LOG_DISPERSIONS
    for _ in range(40):  # bisection, which ends at a bound if there is no root
        middle = (low + high) / 2
        low, high = (middle, high) if pearson(np.exp(middle)) > 1 else (low, middle)
    return float(np.exp(high))


def _whole(copies: Array) -> Array:
    if (copies % 1).any():
        raise SpecificationError("A base made from a function takes only whole counts.")
    return copies.astype(int)


def _variance(factor: Factor, rows: Rows, intercept: bool) -> float:
    """That at which the information is as large as least squares', so that k has no units."""
    own, plain = factor.spread, factorise(rows).spread
    ratios = plain.centred / own.centred if intercept else plain.raw / own.raw
    return float(np.mean(ratios**2)) if len(ratios) else 1.0
