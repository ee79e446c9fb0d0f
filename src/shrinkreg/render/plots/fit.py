"""Plots of a fit: its filter, and the list of all that it can draw."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.analysis import paths
from shrinkreg.analysis.diagnosis import diagnose
from shrinkreg.errors import SpecificationError
from shrinkreg.render.plots import diagnosis, path, residuals
from shrinkreg.render.plots.canvas import BLUE, GREY, LIGHT_GREY, scale_for
from shrinkreg.render.plots.coefficients import coefficients

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shrinkreg.model.result import Fit


def factors(fit: Fit, ax: Axes) -> None:
    """The share of the base's estimate that each direction keeps, against its eigenvalue."""
    lam, kept = fit.solution.problem.lam, fit.solution.shrunk.factors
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


PLOTS = {
    "coefficients": coefficients,
    "factors": factors,
    **{kind: _along_path(path.PLOTS[kind]) for kind in ("trace", "mse", "cv")},
    **{kind: _diagnosed(draw) for kind, draw in diagnosis.PLOTS.items()},
    **residuals.PLOTS,
}
