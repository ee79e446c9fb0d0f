"""Plots of held-out predictions."""

from matplotlib.axes import Axes

from shrinkreg.analysis.validation import Validation
from shrinkreg.render.plots.canvas import BLUE, GREY, label, legend_above

MOST_POINTS = 2000


def calibration(validation: Validation, ax: Axes) -> None:
    """The observed response against the held-out prediction, with means in groups of rows."""
    groups, name = validation.calibration, label(validation.fit.design.response)
    binary = validation.fit.base.distribution.support.binary
    if censored := validation.fit.base.censored:
        name = "relative hazard"
    low, high = groups.observed - 2 * groups.se, groups.observed + 2 * groups.se
    if binary or censored:
        low, high = low.clip(0), high.clip(upper=1 if binary else None)
    else:
        rows = validation.predictions
        rows = rows.iloc[:: -(-len(rows) // MOST_POINTS)]
        ax.plot(
            rows.predicted,
            rows.observed,
            ".",
            color=GREY,
            alpha=0.35,
            markeredgewidth=0,
            label="rows",
        )
    ax.vlines(groups.predicted, low, high, color=BLUE, linewidth=1)
    ax.plot(groups.predicted, groups.observed, "o", color=BLUE, label="group means ± 2 se")
    middle = groups.predicted.mean()
    ax.axline((middle, middle), slope=1, color=GREY, linewidth=0.8, linestyle="--", label="perfect")
    words = ("predicted chance of", "observed share of") if binary else ("predicted", "observed")
    ax.set(xlabel=f"{words[0]} {name}, held out", ylabel=f"{words[1]} {name}")
    legend_above(ax)


VALIDATION_PLOTS = {"calibration": calibration}
