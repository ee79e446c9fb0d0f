"""Plots over an estimator's parameters: its path, and where it dominates another."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.ticker import MaxNLocator, NullLocator

from shrinkreg.analysis.dominance import Dominance
from shrinkreg.analysis.paths import Path
from shrinkreg.errors import SpecificationError
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.wording import number
from shrinkreg.render.plots.canvas import (
    BLUE,
    GREY,
    LIGHT_GREY,
    RED,
    label,
    legend_above,
    line_style,
    log_scale,
    make_room,
    scale_for,
)

TICKS = 9  # above a lasso's path
MOST_IN_LEGEND = 10  # lines in a legend; the rest are drawn faintly
VERDICTS = {"no better": LIGHT_GREY, "wins in MSE": "#8ec5e6", "wins in MSE matrix": BLUE}


def trace(path: Path, ax: Axes) -> None:
    """The ridge trace, or its like for any filter."""
    ax.axhline(0, color=GREY, linewidth=0.8)
    _lines(path, ax, path.scaled, "scaled coefficient")


def vif_along(path: Path, ax: Axes) -> None:
    ax.axhline(HIGH_VIF, color=GREY, linewidth=0.8)
    log_scale(ax.yaxis, np.inf)
    _lines(path, ax, path.vif, "variance inflation factor")
    ax.set_ylim(bottom=max(ax.get_ylim()[0], 0.01))


def factors(path: Path, ax: Axes) -> None:
    _lines(path, ax, path.factors.add_prefix("direction "), "filter factor", by_size=False)


def mse(path: Path, ax: Axes) -> None:
    """The plug-in MSE: with its two parts along one parameter, or as contours over two."""
    if len(path.parameters) == 2:
        return _surface(path, ax, path.table.mse, "plug-in MSE")
    names = {"mse": "plug-in MSE", "variance": "variance", "bias2": "squared bias"}
    frame = path.table.rename(columns=names | {"error": "spectral-prior error"})
    log_scale(ax.yaxis, np.inf)
    _lines(
        path, ax, frame[[*names.values(), "spectral-prior error"]], "squared error", by_size=False
    )
    ax.set_ylim(bottom=max(ax.get_ylim()[0], path.table[["mse", "error"]].min(axis=None) / 30))
    return None


def cv(path: Path, ax: Axes) -> None:
    """The cross-validation error, with a band of one standard error."""
    loss, se = path.cv.cv, path.cv.cv_se
    if len(path.parameters) == 2:
        return _surface(path, ax, loss, "cross-validation error")
    ax.fill_between(loss.index, (loss - se).clip(loss / 2), loss + se, color=BLUE, alpha=0.15, lw=0)
    scale_for(ax.yaxis, loss, span=5)
    return _lines(path, ax, loss.to_frame("mean ± se"), "cross-validation error")


def _lines(path: Path, ax: Axes, frame: pd.DataFrame, meaning: str, by_size: bool = True) -> None:
    name = path.parameters[0]
    if len(path.parameters) > 1:  # cut the plane along the line that the fit lies on
        other = path.parameters[1]
        grid = frame.index.unique(other)
        frame = frame.xs(held := grid[np.abs(grid - path.chosen[other]).argmin()], level=other)
        ax.set_xlabel(f"{name}, with {other} = {number(held, 4)}")
    else:
        ax.set_xlabel(name)
    sizes = frame.abs().max().to_numpy() if by_size else -np.arange(frame.shape[1])
    if by_size and path.estimator.has_path:
        sizes = _sizes_when_chosen(path, frame)
    order = np.argsort(-sizes, kind="stable")
    if len(order) > MOST_IN_LEGEND:
        ax.plot(
            frame.index, frame.iloc[:, order[MOST_IN_LEGEND:100]], color=LIGHT_GREY, linewidth=0.7
        )
    named = []
    for count, j in enumerate(np.sort(order[:MOST_IN_LEGEND])):
        text = label(frame.columns[j], 20)
        named += ax.plot(frame.index, frame.iloc[:, j], label=text, **line_style(count))
    scale_for(ax.xaxis, frame.index)
    _count_kept(path, ax)
    ax.set_ylabel(meaning)
    chosen = path.chosen.get(name, np.nan)
    if frame.index.min() <= chosen <= frame.index.max():
        text = f"{name} = {number(chosen, 3)}"
        named.append(ax.axvline(chosen, color=GREY, linestyle=":", linewidth=1.2, label=text))
    legend = ax.legend(
        named,
        [""] * len(named),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        handlelength=1.5,
    )
    # Afterwards, since Matplotlib would leave out a name that starts with _.
    for entry, line in zip(legend.get_texts(), named, strict=True):
        entry.set_text(line.get_label())


def _surface(path: Path, ax: Axes, values: pd.Series, meaning: str) -> None:
    grid = _plane(ax, values)
    least, (first, second) = values.min(), values.idxmin()
    # In multiples of the least, since the floor of the valley is what matters.
    levels = np.array([1, 1.01, 1.05, 1.2, 1.5, 2, 3, 5, 10, 100])
    levels = levels[: max(np.searchsorted(levels, values.max() / least) + 1, 2)]
    # Measured from just under 1, so that a logarithmic scale spreads the lowest levels.
    heights, steps = grid / least - 0.997, levels - 0.997
    colours: dict[str, Any] = {"cmap": "viridis", "norm": LogNorm(1e-3, 100), "extend": "max"}
    filled = ax.contourf(grid.columns, grid.index, heights, steps, **colours)
    bar = ax.figure.colorbar(filled, ax=ax, label=f"{meaning} ÷ least, {number(least, 3)}")
    bar.set_ticks(steps, labels=[f"{level:g}" for level in levels])
    bar.minorticks_off()
    marker: dict[str, Any] = {"mec": "black", "linestyle": "", "clip_on": False, "zorder": 3}
    ax.plot(first, second, "*", color="white", markersize=12, label="least", **marker)
    chosen = [path.chosen.get(name, np.nan) for name in path.parameters]
    if grid.columns.min() <= chosen[0] <= grid.columns.max():
        ax.plot(*chosen, "o", color=RED, label="chosen", **marker)
    legend_above(ax)


def _plane(ax: Axes, values: pd.Series) -> pd.DataFrame:
    """Set up the axes for values indexed by two parameters, and return them as a grid."""
    grid = values.unstack().T
    if min(grid.shape) < 2:
        raise SpecificationError("To plot over two parameters, give two or more values of each.")
    scale_for(ax.xaxis, grid.columns)
    scale_for(ax.yaxis, grid.index)
    ax.set(xlabel=grid.columns.name, ylabel=grid.index.name)
    return grid


def region(dominance: Dominance, ax: Axes, **grids: Any) -> None:
    """The verdict on the first fit's filter, as its parameters vary: k=values, d=values."""
    table = dominance.region(**grids)
    verdict = table.scalar.astype(int).mask(table.matrix, 2)
    style: dict[str, Any] = {"cmap": ListedColormap(list(VERDICTS.values())), "vmin": 0, "vmax": 2}
    if table.index.nlevels == 2:
        grid = _plane(ax, verdict)
        ax.pcolormesh(grid.columns, grid.index, grid, **style)
        ax.set_ylim(grid.index.min(), grid.index.max())
    else:
        make_room(ax, 1, each=0.1)
        scale_for(ax.xaxis, verdict.index)
        ax.pcolormesh(verdict.index, [0, 1], [verdict, verdict], **style)
        ax.set(yticks=[], xlabel=verdict.index.name)
        ax.spines["left"].set_visible(False)
    first = table.index.get_level_values(0)
    ax.set_xlim(first.min(), first.max())
    for name, colour in VERDICTS.items():
        ax.plot([], [], "s", color=colour, markersize=8, label=name)
    ours, theirs = dominance.labels
    ax.set_title(f"{label(ours.partition('(')[0])} against {label(theirs)}", loc="left", pad=20)
    legend_above(ax)


def _sizes_when_chosen(path: Path, frame: pd.DataFrame) -> np.ndarray:
    """So that the legend names the slopes that matter in the fit, and not those that grow wild at
    the path's end. The ones that it drops follow, the longest in the model first."""
    chosen = path.chosen.get(path.parameters[0], frame.index[0])
    sizes = frame.iloc[int(np.abs(frame.index.to_numpy() - chosen).argmin())].abs()
    return sizes.where(sizes > 0, (frame != 0).mean() - 1).to_numpy()


def _count_kept(path: Path, ax: Axes) -> None:
    """Whole numbers along the axis of components; or above that of k, the slopes that are kept."""
    if path.parameters == ("r",):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif path.estimator.selects and path.parameters == ("k",):
        kept = path.table.kept.dropna()
        kept = kept.iloc[np.unique(np.linspace(0, len(kept) - 1, TICKS).round().astype(int))]
        top = ax.secondary_xaxis("top")
        top.set_xticks(kept.index, [f"{count:.0f}" for count in kept])
        top.xaxis.set_minor_locator(NullLocator())
        top.set_xlabel("slopes that are not zero")


PATH_PLOTS = {"trace": trace, "mse": mse, "cv": cv, "vif": vif_along, "factors": factors}
DOMINANCE_PLOTS = {"region": region}
