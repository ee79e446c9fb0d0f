"""Figures drawn at the size at which a journal prints them, so that their type is not shrunk."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from shrinkreg.mathematics import Mixed, written
from shrinkreg.render.plots.canvas import COLOURS, OWN_AXES, label, literal

COLUMN = 240  # points, as are all sizes here
TALLEST = 470  # leaves room on a page for the caption
TYPE, SMALL_TYPE = 8, 7
LINE = 9
MARKERS = "osD^vPX<>*h"
DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))


def named(text: str, letters: int = 22, lines: int = 3) -> str:
    """Mathematics for Matplotlib to set, or the user's text, wrapped and never read as that."""
    if isinstance(text, Mixed):
        return written(text, literal, lambda formula: f"${formula.tex}$")
    return label(text, letters, lines)


def width_of(text: str, size: float = SMALL_TYPE) -> float:
    font, measure = FontProperties(size=size), text_to_path.get_text_width_height_descent
    lines = text.split("\n")
    return max(measure(line, font, line.count("$") > line.count(r"\$"))[0] for line in lines)


def in_grey_too(count: int) -> dict[str, Any]:
    """The style of the line with this number. Its marker and dashes tell it without its colour."""
    return {
        "color": COLOURS[count % len(COLOURS)],
        "linestyle": DASHES[count % len(DASHES)],
        "marker": MARKERS[count % len(MARKERS)],
        "markerfacecolor": "white" if count % 2 else None,
        "markersize": 4,
        "markeredgewidth": 0.8,
    }


def legend_below(ax: Axes, width: float) -> float:
    """In as many columns as fit. Returns the height that it takes."""
    drawn, names = ax.get_legend_handles_labels()
    handles = [h[0] if isinstance(h, tuple) else h for h in drawn]  # bars would hide the markers
    columns = max(1, int((width - 8) // (max(map(width_of, names)) + 30)))
    style: dict[str, Any] = {"frameon": False, "fontsize": SMALL_TYPE, "handlelength": 2.6}
    style |= {"columnspacing": 1, "handletextpad": 0.5, "labelspacing": 0.3}
    if ax.get_gid() == OWN_AXES:
        ax.figure.legend(handles, names, loc="outside lower center", ncols=columns, **style)
    else:
        ax.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), **style)
    lines = max(name.count("\n") + 1 for name in names)
    return -(-len(names) // columns) * (LINE * lines + 2) + 8


def set_size(ax: Axes, width: float, height: float) -> None:
    """A figure of our own gets its printed size and type. The user's keeps theirs."""
    if ax.get_gid() != OWN_AXES:
        return
    figure: Any = ax.figure
    figure.set_size_inches(width / 72.27, min(height, TALLEST) / 72.27)
    figure.set_dpi(200)  # for a screen, where so small a figure would otherwise be a thumbnail
    ax.tick_params(which="both", labelsize=SMALL_TYPE)
    for text in figure.findobj(Text):
        text.set_fontsize(min(text.get_fontsize(), TYPE))
