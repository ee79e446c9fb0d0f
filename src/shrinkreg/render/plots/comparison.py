"""Plots of a comparison."""

import numpy as np
from matplotlib.axes import Axes

from shrinkreg.analysis.comparison import Comparison
from shrinkreg.errors import LimitError
from shrinkreg.render.plots.canvas import BLUE, GREY, LIGHT_GREY, legend_above, name_rows, scale_for


def cv(comparison: Comparison, ax: Axes) -> None:
    """Each estimator's cross-validated loss."""
    _dots(comparison, ax, "cv", f"cross-validated {comparison.loss.removeprefix('the ')}")


def error(comparison: Comparison, ax: Axes) -> None:
    """Each estimator's posterior expected squared error in the coefficients."""
    _dots(comparison, ax, "error", "expected squared error of the coefficients")


def _dots(comparison: Comparison, ax: Axes, column: str, meaning: str) -> None:
    table = comparison.table
    values, se, tied = (table[column + ending] for ending in ("", "_se", "_tied"))
    if values.isna().all():
        raise LimitError(f"This comparison has no {meaning}. Its notes say why.")
    positions = name_rows(ax, table.index)
    ax.axvline(values.min(), color=GREY, linewidth=0.8)
    lower = (values - se).clip(lower=values.min() / 2)
    ax.hlines(positions, lower, values + se, color=GREY, alpha=0.3, linewidth=4, label="± se")
    for chosen, colour, name in ((tied, BLUE, "best, or tied"), (~tied, GREY, "behind")):
        if chosen.any():
            ax.plot(values[chosen], positions[chosen], "o", color=colour, markersize=5, label=name)
    scale_for(ax.xaxis, values, span=20)
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=4)
    if np.ptp(ax.get_xlim()) < 0.02 * values.min():  # do not magnify differences that are nothing
        ax.set_xlim(0.99 * values.min(), 1.01 * values.max())
    ax.grid(axis="x", color=LIGHT_GREY, linewidth=0.5)
    ax.set(xlabel=meaning, axisbelow=True)
    legend_above(ax)


PLOTS = {"cv": cv, "error": error}
