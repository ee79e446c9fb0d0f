"""Plots of a fit's coefficients with their intervals: by term, or as a spectrum's curve."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shrinkreg.errors import listing
from shrinkreg.explain.terms import by_term
from shrinkreg.explain.wording import confidence
from shrinkreg.model.bayesian.posterior import BayesianFit
from shrinkreg.model.result import Fit
from shrinkreg.render.plots.canvas import (
    BLUE,
    GREY,
    LIGHT_GREY,
    RED,
    label,
    legend_above,
    name_rows,
)
from shrinkreg.render.summaries import MOST_TERMS, largest_rows
from shrinkreg.render.summaries.columns import FEW_LEVELS, deviations, of_interest, spreads
from shrinkreg.render.summaries.fits import outcome_of
from shrinkreg.render.summaries.spectrum import spectrum

BAND_REACH = 4  # times the largest slope: where the axis cuts off a spectrum's intervals


def coefficients(
    fit: Fit,
    ax: Axes,
    level: float = 0.95,
    method: str = "default",
    standardised: bool = True,
    most: int | None = MOST_TERMS,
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
        ax.set_ylim(*np.clip(ax.get_ylim(), -reach, reach))
        interval += ", cut off at the edges"
    band.set_label(interval)
    ax.margins(x=0)
    ax.set_xlabel(f"columns {label(places.index[0])} to {label(places.index[-1])}")
    ax.set_ylabel(_change(fit, standardised))
    legend_above(ax)


def coefficients_from(
    fit: Fit,
    ax: Axes,
    table: pd.DataFrame,
    standardised: bool = True,
    most: int | None = MOST_TERMS,
) -> None:
    """The same from a table of the fit that has been computed already."""
    shown = _slopes(fit, ax, table[["coef", "lower", "upper", "base_coef"]], standardised, most)
    shrunk, interval = fit.method.estimator.shrinks, f"{confidence(table.attrs['level'])} interval"
    positions = _forest(ax, shown.coef, shown, "shrunk" if shrunk else "estimate", interval)
    if shrunk and shown.base_coef.notna().any():
        ax.plot(shown.base_coef, positions, "o", color=RED, mfc="white", ms=5, label="unshrunk")
    legend_above(ax, 4)


def drawn_whole(fit: Fit) -> list[str]:
    """The terms with so many columns that each gets one point, unless there is no other term."""
    terms = by_term(fit.design, of_interest(fit) or fit.design.names)
    return [term for term, own in terms.items() if len(own) > FEW_LEVELS and len(terms) > 1]


def _slopes(
    fit: Fit, ax: Axes, table: pd.DataFrame, standardised: bool, most: int | None
) -> pd.DataFrame:
    """The largest rows of a table whose first column is the estimate, in the axis's units.

    Per standard deviation, a term with many columns is one row, which has only its `spread`.
    """
    names = of_interest(fit) or list(fit.design.names)
    terms = by_term(fit.design, names)
    spread = spreads(fit, drawn_whole(fit) if standardised else [])
    rows = [row for term, own in terms.items() for row in ([term] if term in spread else own)]
    scaled = table.mul(deviations(fit), axis=0).reindex(rows).assign(spread=spread)
    size = scaled.spread.fillna(scaled.iloc[:, 0].abs())
    unscaled = table.reindex(rows).assign(spread=np.nan)
    shown = largest_rows(scaled if standardised else unscaled, size.to_numpy(), most)
    lines = [_change(fit, standardised)]
    if len(shown) < len(rows):
        lines.append(f"(the {len(shown)} largest of {len(rows):,})")
    if len(names) < len(fit.design.names):
        lines.append(label(f"adjusted for {listing(fit.method.controls, most=3)}", 36, 2))
    ax.set_xlabel("\n".join(lines))
    return shown


def _change(fit: Fit, standardised: bool) -> str:
    return label(f"change in {outcome_of(fit)} per {'SD' if standardised else 'unit'}", 40, 2)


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
    if limits.spread.notna().any():  # which has no sign
        ax.plot(limits.spread, positions, "D", color=GREY, markersize=5, label="size, no sign")
    ax.grid(axis="x", color=LIGHT_GREY, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.locator_params(axis="x", nbins=5)
    return positions


def credible(
    posterior: BayesianFit,
    ax: Axes,
    level: float = 0.95,
    standardised: bool = True,
    most: int | None = MOST_TERMS,
) -> None:
    """The slopes' posterior means and credible intervals."""
    table = posterior.table(level)[["mean", "lower", "upper"]]
    shown = _slopes(posterior.fit, ax, table, standardised, most)
    interval = f"{confidence(level)} credible interval"
    _forest(ax, shown["mean"], shown, "posterior mean", interval)
    legend_above(ax)
