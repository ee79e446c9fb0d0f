"""Plots of a Bayesian fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shrinkreg.explain.wording import confidence
from shrinkreg.render.plots.canvas import legend_above
from shrinkreg.render.plots.intervals import forest, slopes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shrinkreg.model.bayesian import BayesianFit


def coefficients(
    posterior: BayesianFit,
    ax: Axes,
    level: float = 0.95,
    standardised: bool = True,
    most: int | None = 60,
) -> None:
    """The slopes' posterior means and credible intervals."""
    table = posterior.table(level)[["mean", "lower", "upper"]]
    shown = slopes(posterior.fit, ax, table, standardised, most)
    interval = f"{confidence(level)} credible interval"
    forest(ax, shown["mean"], shown, "posterior mean", interval)
    legend_above(ax)


PLOTS = {"coefficients": coefficients}
