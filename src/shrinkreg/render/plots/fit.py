"""Plots of a fit: its coefficients and its filter, and through its analyses the rest."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.analysis import paths
from shrinkreg.analysis.diagnosis import diagnose
from shrinkreg.explain.wording import confidence
from shrinkreg.render import wording
from shrinkreg.render.plots import diagnosis, path, residuals
from shrinkreg.render.plots.canvas import BLUE, FAINT, GREY, RED, legend_above, scale_for
from shrinkreg.render.plots.intervals import forest, slopes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shrinkreg.model.result import Fit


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
    fit: Fit, ax: Axes, table: Any, standardised: bool = True, most: int | None = 60
) -> None:
    """The same from a table of the fit that has been computed already."""
    shown = slopes(fit, ax, table[["coef", "lower", "upper", "base_coef"]], standardised, most)
    shrunk, interval = wording.is_shrunk(fit), f"{confidence(table.attrs['level'])} interval"
    positions = forest(ax, shown.coef, shown, "shrunk" if shrunk else "estimate", interval)
    if shrunk and shown.base_coef.notna().any():
        ax.plot(shown.base_coef, positions, "o", color=RED, mfc="white", ms=5, label="unshrunk")
    legend_above(ax)


def factors(fit: Fit, ax: Axes) -> None:
    """The share of the base's estimate that each direction keeps, against its eigenvalue."""
    lam, kept = fit.solution.problem.lam, fit.solution.tuned.factors
    for level in (0, 1):
        ax.axhline(level, color=GREY if level == 0 else FAINT, linewidth=0.8)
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


PLOTS = {
    "coefficients": coefficients,
    "factors": factors,
    **{kind: _along_path(path.PLOTS[kind]) for kind in ("trace", "mse", "cv")},
    **{kind: _diagnosed(draw) for kind, draw in diagnosis.PLOTS.items()},
    **residuals.PLOTS,
}
