"""Coefficients and a covariance that another program reports, as a least-squares problem."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array, side_by_side
from shrinkreg.core.factor import Factor
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.errors import EstimationError, SpecificationError

# The attributes that hold them in statsmodels, lifelines and linearmodels.
ATTRIBUTES = (("params", "cov_params"), ("params_", "variance_matrix_"), ("params", "cov"))
INTERCEPTS = (INTERCEPT.casefold(), "const", "(intercept)")
ZERO_PART = ("inflate_", "zm_")  # how statsmodels starts the names in a model of the zeros
SYMMETRIC = 1e-6


@dataclass(frozen=True)
class Reported:
    """A parameter that is neither intercept nor slope, such as a variance, is not shrunk."""

    coef: Array
    cov: Array
    names: tuple[str, ...] | None
    intercept: int | None
    slopes: list[int]
    x: Array | None = None  # the slopes' columns, where the model has kept them
    variance: float | None = None  # cov is this times the inverse of the information, if known
    textbook: Reported | None = None  # the same with the model's own covariance, if cov is robust

    @staticmethod
    def of(fitted: Any) -> Reported:
        """From a fitted model, or from a pair (coefficients, covariance)."""
        given = _pair(fitted)
        try:
            coef, cov = (np.array(part, float) for part in given)
        except (TypeError, ValueError):
            coef = cov = np.empty(0)
        if coef.ndim != 1 or cov.shape != 2 * coef.shape:
            raise SpecificationError(
                "The coefficients must be one vector, and their covariance a square matrix of the "
                f"same size. These have the shapes {coef.shape} and {cov.shape}."
            )
        labels = list(given[0].index) if hasattr(given[0], "iloc") else None
        if labels and hasattr(given[1], "loc") and set(labels) == set(given[1].index):
            cov = given[1].loc[labels, labels].to_numpy(float)
        model = getattr(fitted, "model", None)
        if isinstance(x := getattr(model, "exog", None), np.ndarray):
            return _with_columns(fitted, coef, cov, labels or fitted.model.data.param_names, x)
        if hasattr(model, "exog") and x is None:
            raise SpecificationError(
                "The model has no predictors, or its data were removed. Give the pair (coefficients"
                ", covariance), and name any parameters that are not slopes in free=."
            )
        # lifelines names the parameter of the distribution first, and its regression comes first.
        words = [label[-1] if isinstance(label, tuple) else label for label in labels or ()]
        parts = [label[:-1] if isinstance(label, tuple) else () for label in labels or coef]
        first = [j for j, part in enumerate(parts) if part == parts[0]]
        intercept = next(
            (j for j in first if words and str(words[j]).casefold() in INTERCEPTS), None
        )
        names = labels and [
            words[j] if j in first else _joined(own) for j, own in enumerate(labels)
        ]
        slopes = [j for j in first if j != intercept]
        found = Reported(coef, cov, tuple(map(str, names)) if names else None, intercept, slopes)
        if not hasattr(fitted, "standard_errors_"):
            return found
        # lifelines reports a robust covariance through its standard errors alone.
        wider = np.asarray(fitted.standard_errors_) / np.sqrt(cov.diagonal())
        return replace(found, cov=cov * np.outer(wider, wider), textbook=found)

    @property
    def regression(self) -> list[int]:
        """The intercept, if there is one, and the slopes."""
        return self.slopes if self.intercept is None else [self.intercept, *self.slopes]

    def factor(self, variance: float, count: float) -> Factor:
        """With the other parameters left to follow, which is what leaving them free comes to."""
        from scipy.linalg import solve_triangular

        used = self.regression
        coef, cov = self.coef[used], self.cov[np.ix_(used, used)]
        try:
            with np.errstate(all="ignore"):
                unit = np.outer(se := np.sqrt(cov.diagonal()), se)
                if not (np.isfinite(coef).all() and np.abs((cov - cov.T) / unit).max() < SYMMETRIC):
                    raise np.linalg.LinAlgError
            if np.linalg.matrix_rank(cov / unit) < len(cov):  # rounding may let Cholesky pass
                raise np.linalg.LinAlgError
            # An upper triangular root of the covariance has one of the information as its inverse.
            upper = np.linalg.cholesky((cov / unit)[::-1, ::-1])[::-1, ::-1]
        except np.linalg.LinAlgError:
            raise EstimationError(
                "The covariance is not symmetric and positive definite, or a number is missing. "
                "Check that the model converged, and that no column repeats others."
            ) from None
        root = solve_triangular(upper, np.diag(np.sqrt(variance) / se))
        response = root @ coef
        if self.intercept is None:  # its place is kept, with nothing in it
            root = np.r_[np.eye(1, 1 + len(root)), side_by_side(np.zeros(1), root)]
            response = np.r_[0, response]
        rss = np.asarray(variance * max(count - len(used), 0))
        return Factor(root, response, rss, np.asarray(float(count)), np.zeros(len(self.slopes)))


def has_converged(fitted: Any) -> bool:
    """Unless the model says otherwise."""
    search = getattr(fitted, "mle_retvals", None) or {}
    return bool(search.get("converged", getattr(fitted, "converged", True)))


def _pair(fitted: Any) -> tuple[Any, Any]:
    if isinstance(fitted, tuple | list) and len(fitted) == 2:
        return fitted[0], fitted[1]
    for coef, cov in ATTRIBUTES:
        if hasattr(fitted, coef) and hasattr(fitted, cov):
            found = getattr(fitted, cov)
            return getattr(fitted, coef), found() if callable(found) else found
    raise SpecificationError(
        f"A {type(fitted).__name__} reports no coefficients with a covariance. Give a fitted "
        "statsmodels or lifelines model, or a pair (coefficients, covariance)."
    )


def _with_columns(fitted: Any, coef: Array, cov: Array, names: Any, x: Array) -> Reported:
    """statsmodels keeps the columns, which tell its slopes from its other parameters."""
    names = tuple(map(str, names)) if names is not None and len(names) == len(coef) else ()
    if hasattr(fitted.model, "k_re"):
        # A mixed model's variances are orthogonal to its fixed effects in expectation. Following
        # the observed covariance instead could take one below 0.
        fixed = np.arange(len(coef)) < x.shape[1]
        cov = np.where(fixed[:, None] == fixed, cov, 0)
        unit = np.where(fixed, 1, fitted.scale)  # `params` has them over the residual variance
        coef, cov = coef * unit, cov * np.outer(unit, unit)
    ones = np.flatnonzero((x == 1).all(axis=0))
    start = _first_column(fitted.model, names, x.shape[1])
    own = range(start, start + x.shape[1])
    # A model of a series adds an intercept of its own.
    added = (j for j, name in enumerate(names) if name.casefold() in INTERCEPTS and j not in own)
    intercept = own[ones[0]] if len(ones) else next(added, None)
    slopes = [j for j in own if j != intercept]
    columns = x[:, np.array(slopes, int) - start]
    unscaled = np.array(getattr(fitted, "normalized_cov_params", ()), float)
    has_unscaled = unscaled.shape == cov.shape and not np.isnan(unscaled).all()

    def having(cov: Array) -> Reported:
        variance = 1.0
        if hasattr(fitted, "fitted_precision"):  # as our beta regression has it
            variance = 1 / np.mean(fitted.fitted_precision)
        elif slopes and has_unscaled:
            variance = np.mean(cov.diagonal()[slopes] / unscaled.diagonal()[slopes])
        estimated = None if np.isclose(variance, 1, rtol=1e-9) else float(variance)
        return Reported(coef, cov, names or None, intercept, slopes, columns, estimated)

    if getattr(fitted, "cov_type", "nonrobust") == "nonrobust" or not has_unscaled:
        return having(cov)
    return replace(having(cov), textbook=having(unscaled * fitted.scale))


def _first_column(model: Any, names: tuple[str, ...], width: int) -> int:
    """The place of its coefficient. Those of the zeros, a trend or lags may come before it."""
    if zeros := sum(name.startswith(ZERO_PART) for name in names):
        return zeros
    numbered = [f"x{j + 1}" for j in range(width)]
    wanted = tuple(map(str, getattr(model.data.orig_exog, "columns", numbered)))
    starts = range(len(names) - width + 1)
    return next((j for j in starts if names[j : j + width] == wanted), 0)


def _joined(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
