"""Where one estimator beats another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from shrinkreg.render.plots.canvas import BLUE, FAINT, label, legend_above, make_room, scale_for
from shrinkreg.render.plots.path import plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shrinkreg.analysis.dominance import Dominance

VERDICTS = {"no better": FAINT, "wins in MSE": "#8ec5e6", "wins in MSE matrix": BLUE}


def region(dominance: Dominance, ax: Axes, **grids: Any) -> None:
    """The verdict on the first fit's filter, as its parameters vary: k=values, d=values."""
    from matplotlib.colors import ListedColormap

    table = dominance.region(**grids)
    verdict = table.scalar.astype(int).mask(table.matrix, 2)
    style: dict[str, Any] = {"cmap": ListedColormap(list(VERDICTS.values())), "vmin": 0, "vmax": 2}
    if table.index.nlevels == 2:
        grid = plane(ax, verdict)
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


PLOTS = {"region": region}
