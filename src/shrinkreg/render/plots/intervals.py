"""Estimates with their intervals, one row each."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.layout import INTERCEPT
from shrinkreg.render import wording
from shrinkreg.render.plots.canvas import BLUE, FAINT, GREY, label, make_room
from shrinkreg.render.scales import deviations
from shrinkreg.render.summaries.estimates import largest_rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from shrinkreg.model.result import Fit


def name_rows(ax: Axes, names: pd.Index, each: float = 0.24) -> np.ndarray:
    """Label the rows from the top down, and return their positions."""
    make_room(ax, len(names), each if len(names) <= 25 else 0.16)
    positions = np.arange(len(names))
    ax.set_yticks(positions, [label(name, 26) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, labelsize="small" if len(names) > 25 else None)
    ax.spines["left"].set_visible(False)
    return positions


def slopes(
    fit: Fit, ax: Axes, table: pd.DataFrame, standardised: bool, most: int | None
) -> pd.DataFrame:
    """The largest slopes of a table whose first column is the estimate, in the axis's units."""
    table = table.drop(INTERCEPT, errors="ignore")
    scaled = table.mul(deviations(fit)[table.index], axis=0)
    shown = largest_rows(
        scaled if standardised else table, scaled.iloc[:, 0].abs().to_numpy(), most
    )
    part = f"\n(the {len(shown)} largest of {len(table):,})" * (len(shown) < len(table))
    unit = "SD" if standardised else "unit"
    ax.set_xlabel(f"change in {label(wording.outcome_of(fit))} per {unit}{part}")
    return shown


def forest(ax: Axes, estimate: pd.Series, limits: pd.DataFrame, name: str, span: str) -> np.ndarray:
    """`name` and `span` are what the legend calls the points and the lines."""
    positions = name_rows(ax, estimate.index)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.plot(estimate, positions, "o", color=BLUE, markersize=5, label=name, zorder=3)
    # A limit at infinity, as under separation, runs off the edge.
    ends = limits[["lower", "upper"]].to_numpy()
    finite = np.append(ends[np.isfinite(ends)], [0, *estimate.dropna()])
    ends = np.nan_to_num(ends, nan=np.nan, posinf=1.2 * finite.max(), neginf=1.2 * finite.min())
    ax.hlines(positions, *ends.T, color=BLUE, alpha=0.35, linewidth=4, label=span)
    ax.grid(axis="x", color=FAINT, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.locator_params(axis="x", nbins=5)
    return positions
