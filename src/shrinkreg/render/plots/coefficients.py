"""Slopes with their intervals, one row each: of a fit, or of a posterior."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shrinkreg.explain.wording import confidence
from shrinkreg.model.bayesian.posterior import BayesianFit
from shrinkreg.model.result import Fit
from shrinkreg.render.about_fit import deviations, outcome_of
from shrinkreg.render.plots.canvas import (
    BLUE,
    GREY,
    LIGHT_GREY,
    RED,
    label,
    legend_above,
    name_rows,
)
from shrinkreg.render.summaries.estimates import largest_rows


def coefficients(
    fit: Fit,
    ax: Axes,
    level: float = 0.95,
    method: str = "default",
    standardised: bool = True,
    most: int | None = 60,
) -> None:
    """The slopes before and after shrinkage; per standard deviation unless told otherwise."""
    coefficients_from(fit, ax, fit.table(level, method), standardised, most)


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


def _slopes(
    fit: Fit, ax: Axes, table: pd.DataFrame, standardised: bool, most: int | None
) -> pd.DataFrame:
    """The largest slopes of a table whose first column is the estimate, in the axis's units."""
    table = table.loc[list(fit.design.names)]
    scaled = table.mul(deviations(fit), axis=0)
    shown = largest_rows(
        scaled if standardised else table, scaled.iloc[:, 0].abs().to_numpy(), most
    )
    part = f"\n(the {len(shown)} largest of {len(table):,})" if len(shown) < len(table) else ""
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


POSTERIOR_PLOTS = {"coefficients": credible}
