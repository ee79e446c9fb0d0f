"""Plots of a fit: its filter, and checks that draw a bounded number of residuals."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shrinkreg.analysis import paths
from shrinkreg.analysis.diagnosis import diagnose
from shrinkreg.core.arrays import Array
from shrinkreg.errors import EstimationError, SpecificationError, row_name
from shrinkreg.model.effects import robust_weights
from shrinkreg.model.result import Fit
from shrinkreg.render.plots.analyses import DIAGNOSIS_PLOTS
from shrinkreg.render.plots.canvas import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    RED,
    label,
    legend_above,
    say,
    scale_for,
)
from shrinkreg.render.plots.paths import PATH_PLOTS
from shrinkreg.render.plots.slopes import coefficients, credible
from shrinkreg.render.plots.survival import survival

MOST_POINTS = 1000
OUTLYING_SD = 2.5  # standard deviations; the three furthest rows beyond this are named
MEANING = "standardised residual"


def factors(fit: Fit, ax: Axes) -> None:
    """The share of the base's estimate that each direction keeps, against its eigenvalue."""
    problem, shrunk = fit.solution.problem, fit.solution.shrunk
    lam, kept = problem.lam, shrunk.factors
    if kept is None and fit.method.estimator.tunes_itself:
        # The default mixes directions. These are each one's own share, and they sum to its df.
        kept = (problem.vectors * shrunk.jacobian).sum(axis=0)
    if kept is None:
        raise SpecificationError(
            f"'{fit.method.estimator.name}' is not a filter, so it has no factors. Plot its "
            "'coefficients' or its 'trace'."
        )
    for level in (0, 1):
        ax.axhline(level, color=GREY if level == 0 else LIGHT_GREY, linewidth=0.8)
    ax.plot(lam[lam > 0], kept[lam > 0], "o-", color=BLUE, markersize=5, linewidth=1)
    if np.any(lam > 0):
        scale_for(ax.xaxis, lam[lam > 0], span=30)
    ax.set(xlabel="eigenvalue (weak to strong direction)", ylabel="share of the estimate kept")


def _along_path(draw: Callable[..., None]) -> Callable[..., None]:
    def plot(fit: Fit, ax: Axes, estimator: Any = None, **grids: Any) -> None:
        draw(paths.path(fit, estimator=estimator, **grids), ax)

    return plot


def _diagnosed(draw: Callable[..., None]) -> Callable[..., None]:
    def plot(fit: Fit, ax: Axes, most: int | None = 25) -> None:
        draw(diagnose(fit), ax, most)

    return plot


def residuals(fit: Fit, ax: Axes) -> None:
    """Against the fitted values: a bend or a funnel speaks against the model."""
    if fit.base.distribution.support.binary or fit.base.distribution.support.ranked:
        return _binned(fit, ax)
    if fit.base.censored:  # whose fitted values grow with the time that a row was followed
        _scatter(fit, ax, np.log(fit.predict().to_numpy().clip(1e-300)), _standardised(fit))
        ax.set(xlabel="log hazard, against the average row's", ylabel="deviance residual")
        return None
    fitted, errors = fit.fitted.to_numpy(), _standardised(fit)
    _scatter(fit, ax, fitted, errors)
    if len(errors) >= 100 and fit.base.additive:
        known = np.isfinite(errors)
        # Clipped, so that the running mean shows bends and not outliers.
        tamed = errors[known].clip(-OUTLYING_SD, OUTLYING_SD)
        ax.plot(*_bins(fitted[known], tamed)[1], color=ORANGE, label="running mean")
        if len(errors) <= MOST_POINTS:  # with more, a remark stands above, and no rows are named
            legend_above(ax)
        else:
            ax.legend(loc="lower right", frameon=False, fontsize="small")
    ax.set_xlabel("fitted value")
    return None


def sequence(fit: Fit, ax: Axes) -> None:
    """In the order of time, or of the rows: runs on one side show serial correlation."""
    errors = _standardised(fit)
    order = _rows_along(fit, ax)
    if len(errors) <= 300:
        ax.plot(np.sort(order), errors[order.argsort()], color=LIGHT_GREY, linewidth=1)
    _scatter(fit, ax, order, errors)


def weights(fit: Fit, ax: Axes) -> None:
    """The weight that a robust base gave each row."""
    given = robust_weights(fit).weight.to_numpy()
    shown = _sample(ax, 1 - given)
    _points(ax, _rows_along(fit, ax)[shown], given[shown])
    ax.set(ylabel="robust weight", ylim=(-0.05, 1.05))


def quantiles(fit: Fit, ax: Axes) -> None:
    """Against the normal distribution: ends that leave the line are heavy tails or outliers."""
    from scipy.special import ndtri

    errors = _standardised(fit)
    errors = np.sort(errors[np.isfinite(errors)])
    expected = ndtri((np.arange(len(errors)) + 0.5) / len(errors))
    # Evenly spaced along the axis, which keeps every point of the tails.
    along = np.linspace(expected[0], expected[-1], MOST_POINTS // 2)
    shown = np.unique(expected.searchsorted(along)) if len(errors) > MOST_POINTS else slice(None)
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=GREY, linewidth=0.8)
    _points(ax, expected[shown], errors[shown])
    ax.set(xlabel="normal quantile", ylabel=MEANING)


def observed(fit: Fit, ax: Axes) -> None:
    """The response against its fitted value; for a yes-or-no response, the calibration."""
    if fit.base.censored:
        survival(fit, ax)
        return
    fitted, response = fit.fitted.to_numpy(), (fit.fitted + fit.residuals).to_numpy()
    if fit.base.distribution.support.binary:
        _points(ax, *_bins(fitted, response, weights=_case_weights(fit))[1])
        ax.set(xlabel="predicted probability", ylabel="observed share, in groups of rows")
    elif fit.base.distribution.support.ranked:
        _points(ax, *_bins(fitted, response, weights=_case_weights(fit))[1])
        ax.set(xlabel="predicted mean level", ylabel="observed mean, in groups of rows")
    else:
        shown = _sample(ax, response - fitted)
        _points(ax, fitted[shown], response[shown])
        ax.set(xlabel="fitted value", ylabel=label(fit.design.response))
    ends = [fitted.min(), fitted.max()]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)


def _rows_along(fit: Fit, ax: Axes) -> Array:
    """The rows' places in time; else their own numbers, if those are in order, or positions."""
    if fit.design.timeline is not None:
        ax.set_xlabel("position in time" + ", unit by unit" * (fit.design.groups is not None))
        return _as_given(fit, np.arange(1, fit.n + 1))
    labels = fit.residuals.index
    numbered = labels.dtype.kind in "iu" and labels.is_monotonic_increasing
    ax.set_xlabel("row" if numbered else "position among the rows")
    ax.locator_params(axis="x", integer=True)
    return labels.to_numpy() if numbered else np.arange(1, len(labels) + 1)


def _binned(fit: Fit, ax: Axes) -> None:
    """Residuals of a few outcomes lie on as many lines and show nothing, so average them."""
    p, errors = fit.fitted.to_numpy(), fit.residuals.to_numpy()
    binary = fit.base.distribution.support.binary
    squares = p * (1 - p) if binary else errors**2
    if (relative := fit.design.rows.in_memory("A plot").relative_weights) is not None:
        squares = squares * _as_given(fit, relative)  # unequal weights make a mean less sure
    totals, (x, error, variance) = _bins(p, errors, squares, weights=_case_weights(fit))
    band = 2 * np.sqrt(variance / totals)
    ax.fill_between(x, -band, band, color=LIGHT_GREY, alpha=0.6, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    _points(ax, x, error)
    predicted = "probability" if binary else "mean level"
    ax.set(xlabel=f"predicted {predicted}", ylabel="mean residual, in groups of rows")


def _bins(x: Array, *others: Array, weights: Array | None = None) -> tuple[Array, list[Array]]:
    """The weight of each of up to 30 equal groups in the order of x, and the means within them."""
    weights = np.ones(len(x)) if weights is None else weights
    order = np.flatnonzero(weights > 0)
    order = order[np.argsort(x[order])]
    groups = int(np.clip(np.sqrt(len(order)) / 1.5, min(4, len(order)), 30))
    # Equal values stay together: a sorted table would otherwise split them by the response.
    values = x[order].astype(np.float32)
    starts = np.unique(np.searchsorted(values, values[np.arange(groups) * len(order) // groups]))
    totals = np.add.reduceat(weights[order], starts)
    return totals, [np.add.reduceat((weights * v)[order], starts) / totals for v in (x, *others)]


def _case_weights(fit: Fit) -> Array | None:
    weights = fit.design.rows.in_memory("A plot of the residuals").total_weights
    return None if weights is None else _as_given(fit, weights)


def _as_given(fit: Fit, by_row: Array) -> Array:
    """From the order of the design's rows to that of the fit's residuals."""
    return fit.design.as_given(pd.Series(by_row)).to_numpy()


def _standardised(fit: Fit) -> Array:
    errors = fit.standardised_residuals.to_numpy()
    if not np.isfinite(errors).any():
        raise EstimationError("The fit is exact, so it has no residuals to check.")
    return errors


def _sample(ax: Axes, errors: Array) -> Array:
    if len(errors) <= MOST_POINTS:
        return np.arange(len(errors))
    say(ax, f"{MOST_POINTS:,} of {len(errors):,} rows, favouring the furthest")
    # Ranks that take every one of the furthest rows and then thin out, so no false gap appears.
    ranks = (
        np.arange(MOST_POINTS) + (len(errors) - MOST_POINTS) * np.linspace(0, 1, MOST_POINTS) ** 4
    )
    return np.argsort(-np.nan_to_num(np.abs(errors)))[ranks.astype(int)]


def _scatter(fit: Fit, ax: Axes, x: Array, errors: Array) -> None:
    shown = _sample(ax, errors)
    ax.axhline(0, color=GREY, linewidth=0.8)
    for limit in (-2, 2):
        ax.axhline(limit, color=LIGHT_GREY, linewidth=0.8, linestyle="--")
    _points(ax, x[shown], errors[shown])
    ax.set_ylabel(MEANING)
    if len(errors) <= MOST_POINTS:
        _name_furthest(fit, ax, x, np.nan_to_num(errors))


def _name_furthest(fit: Fit, ax: Axes, x: Array, errors: Array) -> None:
    named: list[int] = []
    for i in np.argsort(-np.abs(errors))[:3]:
        beside = np.abs(x[named] - x[i]) <= np.ptp(x) / 5
        level = np.abs(errors[named] - errors[i]) < np.ptp(errors) / 15
        covers_another_name = (beside & level).any()
        if abs(errors[i]) <= OUTLYING_SD or covers_another_name:
            continue
        named.append(i)
        side = -1 if x[i] > (x.min() + x.max()) / 2 else 1
        ax.annotate(
            f"row {label(row_name(fit.residuals.index[int(i)]), 12)}",
            (x[i], errors[i]),
            (5 * side, 0),
            textcoords="offset points",
            horizontalalignment="left" if side > 0 else "right",
            verticalalignment="center",
            fontsize="small",
            color=RED,
        )


def _points(ax: Axes, x: Array, y: Array) -> None:
    size, alpha = (5, 0.85) if len(x) <= 100 else (3, 0.5)
    ax.plot(x, y, "o", color=BLUE, markersize=size, alpha=alpha, markeredgewidth=0)
    ax.locator_params(nbins=6)


FIT_PLOTS = {
    "coefficients": coefficients,
    "factors": factors,
    **{kind: _along_path(PATH_PLOTS[kind]) for kind in ("trace", "mse", "cv")},
    **{kind: _diagnosed(draw) for kind, draw in DIAGNOSIS_PLOTS.items()},
    "residuals": residuals,
    "quantiles": quantiles,
    "sequence": sequence,
    "observed": observed,
    "weights": weights,
    "survival": survival,
}
SAVED_PLOTS = {"survival": survival}
POSTERIOR_PLOTS = {"coefficients": credible}
