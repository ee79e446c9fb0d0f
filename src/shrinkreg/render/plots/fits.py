"""Plots of a fit: its slopes, its filter, and checks that draw a bounded number of residuals."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shrinkreg.analysis import paths
from shrinkreg.analysis.diagnosis import diagnose
from shrinkreg.core.arrays import Array
from shrinkreg.errors import EstimationError, SpecificationError, listing
from shrinkreg.explain.wording import confidence
from shrinkreg.model.bayesian.posterior import BayesianFit
from shrinkreg.model.effects import robust_weights
from shrinkreg.model.result import Fit
from shrinkreg.render.plots.analyses import DIAGNOSIS_PLOTS, PATH_PLOTS
from shrinkreg.render.plots.canvas import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    RED,
    label,
    legend_above,
    name_rows,
    say,
    scale_for,
)
from shrinkreg.render.plots.survival import survival
from shrinkreg.render.summaries import largest_rows
from shrinkreg.render.summaries.fits import deviations, outcome_of
from shrinkreg.render.summaries.spectrum import spectrum

BAND_REACH = 4  # times the largest slope: where the axis cuts off a spectrum's intervals
MOST_POINTS = 1000
OUTLYING_SD = 2.5  # standard deviations; the three furthest rows beyond this are named
MEANING = "standardised residual"


def coefficients(
    fit: Fit,
    ax: Axes,
    level: float = 0.95,
    method: str = "default",
    standardised: bool = True,
    most: int | None = 60,
) -> None:
    """The slopes before and after shrinkage; per standard deviation unless told otherwise."""
    table = fit.table(level, method)
    if spectrum(fit).empty:
        coefficients_from(fit, ax, table, standardised, most)
    else:
        curve(fit, ax, table, standardised)


def curve(fit: Fit, ax: Axes, table: pd.DataFrame, standardised: bool = True) -> None:
    """A spectrum's slopes along its columns, in the band of their intervals."""
    places = spectrum(fit)
    shown = table.loc[places.index, ["coef", "lower", "upper"]]
    if standardised:
        shown = shown.mul(deviations(fit)[places.index], axis=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(places, shown.coef, color=BLUE, linewidth=1.3, label="estimate")
    interval = f"{confidence(table.attrs['level'])} interval"
    band = ax.fill_between(places, shown.lower, shown.upper, color=BLUE, alpha=0.18, linewidth=0)
    # The intervals can be so wide that the curve would be a flat line.
    if 0 < (reach := BAND_REACH * shown.coef.abs().max()) < np.abs(ax.get_ylim()).max():
        ax.set_ylim(np.clip(ax.get_ylim(), -reach, reach))
        interval += ", cut off at the edges"
    band.set_label(interval)
    ax.margins(x=0)
    ax.set_xlabel(f"columns {label(places.index[0])} to {label(places.index[-1])}")
    ax.set_ylabel(f"change in {label(outcome_of(fit), 24)} per {'SD' if standardised else 'unit'}")
    legend_above(ax)


def coefficients_from(
    fit: Fit, ax: Axes, table: pd.DataFrame, standardised: bool = True, most: int | None = 60
) -> None:
    """The same from a table of the fit that has been computed already."""
    shown = _slopes(fit, ax, table[["coef", "lower", "upper", "base_coef"]], standardised, most)
    shrunk, interval = fit.method.estimator.shrinks, f"{confidence(table.attrs['level'])} interval"
    positions = _forest(ax, shown.coef, shown, "shrunk" if shrunk else "estimate", interval)
    if shrunk and shown.base_coef.notna().any():
        ax.plot(shown.base_coef, positions, "o", color=RED, mfc="white", ms=5, label="unshrunk")
    legend_above(ax)


def of_interest(fit: Fit) -> list[str]:
    """The columns that are not controls."""
    controls = set(fit.method.controlled(fit.design))
    return [name for j, name in enumerate(fit.design.names, 1) if j not in controls]


def _slopes(
    fit: Fit, ax: Axes, table: pd.DataFrame, standardised: bool, most: int | None
) -> pd.DataFrame:
    """The largest slopes of a table whose first column is the estimate, in the axis's units."""
    table = table.loc[of_interest(fit) or list(fit.design.names)]
    scaled = table.mul(deviations(fit)[table.index], axis=0)
    shown = largest_rows(
        scaled if standardised else table, scaled.iloc[:, 0].abs().to_numpy(), most
    )
    part = f"\n(the {len(shown)} largest of {len(table):,})" if len(shown) < len(table) else ""
    if len(table) < len(fit.design.names):
        part += f"\nadjusted for {label(listing(fit.method.controls, most=3), 50)}"
    unit = "SD" if standardised else "unit"
    ax.set_xlabel(f"change in {label(outcome_of(fit))} per {unit}{part}")
    return shown


def _forest(
    ax: Axes, estimate: pd.Series, limits: pd.DataFrame, name: str, span: str
) -> np.ndarray:
    """`name` and `span` are what the legend calls the points and the lines."""
    positions = name_rows(ax, estimate.index)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.plot(estimate, positions, "o", color=BLUE, markersize=5, label=name, zorder=3)
    # A limit at infinity, as under separation, runs off the edge.
    ends = limits[["lower", "upper"]].to_numpy()
    finite = np.append(ends[np.isfinite(ends)], [0, *estimate.dropna()])
    ends = np.nan_to_num(ends, nan=np.nan, posinf=1.2 * finite.max(), neginf=1.2 * finite.min())
    ax.hlines(positions, *ends.T, color=BLUE, alpha=0.35, linewidth=4, label=span)
    ax.grid(axis="x", color=LIGHT_GREY, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.locator_params(axis="x", nbins=5)
    return positions


def credible(
    posterior: BayesianFit,
    ax: Axes,
    level: float = 0.95,
    standardised: bool = True,
    most: int | None = 60,
) -> None:
    """The slopes' posterior means and credible intervals."""
    table = posterior.table(level)[["mean", "lower", "upper"]]
    shown = _slopes(posterior.fit, ax, table, standardised, most)
    interval = f"{confidence(level)} credible interval"
    _forest(ax, shown["mean"], shown, "posterior mean", interval)
    legend_above(ax)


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
    starts = np.arange(groups) * len(order) // groups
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
            f"row {label(fit.residuals.index[int(i)], 12)}",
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
