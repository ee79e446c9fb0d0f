"""Plots of which terms matter most, and of which to keep."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from shrinkreg.analysis.importance import CONTROLS, Importance
from shrinkreg.analysis.selection import Selection
from shrinkreg.errors import SpecificationError
from shrinkreg.explain.wording import confidence
from shrinkreg.render.plots.canvas import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    as_percent,
    label,
    legend_above,
    name_rows,
    say,
    scale_for,
)


def shares(importance: Importance, ax: Axes, most: int | None = 15) -> None:
    """Each term's share, with its interval."""
    terms = importance.table.drop(CONTROLS, errors="ignore")
    shown = terms.iloc[:most]
    positions = name_rows(ax, shown.index)
    ax.barh(positions, shown.share, height=0.65, color=BLUE)
    remarks = [f"The {len(shown)} largest of {len(terms):,}."] if len(shown) < len(terms) else []
    if "lower" in shown:
        ax.hlines(positions, shown.lower, shown.upper, color="#222222", linewidth=1)
        remarks.append(f"Lines are {confidence(importance.level)} intervals.")
    say(ax, " ".join(remarks))
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(as_percent)
    ax.set_xlabel(
        label(f"share of the {importance.measure} of {importance.fit.design.response}", 40, 2)
    )


def decisions(selection: Selection, ax: Axes, most: int | None = 25) -> None:
    """How often resamples keep each term."""
    table = selection.table
    if "holds" not in table:
        raise SpecificationError('This plot needs resamples. Give draws, or plot "sizes".')
    chosen = table.holds.where(table.keep, 1 - table.holds).sort_values(ascending=False)
    shown = chosen.iloc[:most]
    positions, kept = name_rows(ax, shown.index), table.keep[shown.index].to_numpy()
    for which, colour, name in ((kept, BLUE, "keep"), (~kept, ORANGE, "drop")):
        if which.any():
            ax.barh(positions[which], shown[which], height=0.65, color=colour, label=name)
    ax.xaxis.set_major_formatter(as_percent)
    part = f"\n(the first {len(shown)} of {len(chosen):,})" * (len(shown) < len(chosen))
    ax.set(xlim=(0, 1), xlabel=f"resamples that keep the term{part}")
    legend_above(ax)


def sizes(selection: Selection, ax: Axes) -> None:
    """The held-out loss by the number of terms."""
    if selection.sizes is None:
        raise SpecificationError("Pruning by VIF holds out no rows, so it has no such plot.")
    table = selection.sizes.dropna()
    chosen = table[table.enough].iloc[:1]
    low = np.maximum(table.loss - table.se, table.loss.min())
    ax.fill_between(
        table.index,
        low,
        table.loss + table.se,
        color=LIGHT_GREY,
        linewidth=0,
        label="± se of the gap to the least",
    )
    ax.plot(table.index, table.loss, "o-", color=BLUE, markersize=3)
    ax.plot(chosen.index, chosen.loss, "o", color=ORANGE, markersize=9, label="chosen")
    ax.axhline(table.loss.min(), color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    scale_for(ax.yaxis, table.loss, span=20)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="terms kept", ylabel="held-out loss")
    legend_above(ax)


IMPORTANCE_PLOTS = {"shares": shares}
SELECTION_PLOTS = {"terms": decisions, "sizes": sizes}
