"""Plots of held-out predictions."""

from typing import Any

from matplotlib.axes import Axes

from shrinkreg.analysis.validation import Validation
from shrinkreg.render.plots.canvas import BLUE, GREY, as_percent, label, legend_above

MOST_POINTS = 2000


def calibration(validation: Validation, ax: Axes) -> None:
    """The observed response against the held-out prediction, with means in groups of rows."""
    base, groups = validation.fit.base, validation.calibration
    name, support = validation.fit.design.response, base.distribution.support
    low, high = groups.observed - 2 * groups.se, groups.observed + 2 * groups.se
    if base.additive:  # single counts or levels would scatter so widely as to hide the means
        rows = validation.predictions
        rows = rows.iloc[:: -(-len(rows) // MOST_POINTS)]
        style: dict[str, Any] = {"color": GREY, "alpha": 0.35, "markeredgewidth": 0}
        ax.plot(rows.predicted, rows.observed, ".", label="rows", **style)
    else:
        low, high = low.clip(0), high.clip(upper=1 if support.binary else None)
    ax.vlines(groups.predicted, low, high, color=BLUE, linewidth=1)
    ax.plot(groups.predicted, groups.observed, "o", color=BLUE, label="group means ± 2 se")
    middle = groups.predicted.mean()
    ax.axline((middle, middle), slope=1, color=GREY, linewidth=0.8, linestyle="--", label="perfect")
    ax.locator_params(nbins=6)
    if support.binary:
        name = f"chance of {name}"
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(as_percent)
    elif support.ranked:
        name = f"mean level of {name}"
    elif base.censored:
        name = "relative hazard"
    ax.set_xlabel(label(f"predicted {name}, held out", 48, 2))
    ax.set_ylabel("observed share" if support.binary else "observed")
    legend_above(ax)


VALIDATION_PLOTS = {"calibration": calibration}
