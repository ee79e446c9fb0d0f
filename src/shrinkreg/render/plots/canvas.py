"""What every plot shares: its axes, its colours, and labels that stay text."""

import io
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from shrinkreg.explain.wording import number
from shrinkreg.render.document.symbols import JOINTS, printable

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
COLOURS = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#222222")
GREY, LIGHT_GREY = "#6b7280", "#d9dde3"
SIZE = (6.4, 4.0)
NAME_WIDTH = 26  # letters on a line of a row's name
MOST_ROOMY = 25  # rows; more are set closer, in smaller type
AFTER_CALL = re.compile(r"(?<=[(=])(?=.)")  # where words such as ridge(k=hkb) may be divided
OWN_AXES = "shrinkreg"  # marks the axes of a figure that we made, and so may resize


def drawn(draw: Callable[..., object], result: Any, ax: Axes | None, **options: Any) -> Axes:
    """Run a plot's function, on a new figure unless there are axes."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=SIZE, layout="constrained").add_subplot(gid=OWN_AXES)
    ax.spines[["top", "right"]].set_visible(False)
    draw(result, ax, **options)
    return ax


def offscreen(size: tuple[float, float] = SIZE) -> tuple[Figure, Axes]:
    """A figure for a file. Pyplot never sees it, so it needs no display."""
    figure = Figure(size, layout="constrained")
    return figure, figure.add_subplot(gid=OWN_AXES)


def picture(result: Any, format: str, **options: Any) -> bytes:
    """A result's plot as a file holds it."""
    figure, ax = offscreen()
    result.plot(ax=ax, **options)
    with rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3
        figure.savefig(content := io.BytesIO(), format=format, dpi=1.5 * figure.dpi)
    return content.getvalue()


def make_room(ax: Axes, rows: int, each: float) -> None:
    """Give a figure of our own the height for this many rows. The user's keeps its size."""
    if ax.get_gid() == OWN_AXES:
        ax.figure.set_figheight(1.3 + each * max(rows, 4))  # type: ignore[union-attr]


def name_rows(ax: Axes, names: Collection[object]) -> np.ndarray:
    """Label the rows from the top down, and return their positions."""
    crowded = len(names) > MOST_ROOMY
    texts = [label(name, NAME_WIDTH, 1 if crowded else 2) for name in names]
    each = 0.16 if crowded else 0.32 if any("\n" in text for text in texts) else 0.22
    make_room(ax, len(names), each)
    positions = np.arange(len(names))
    ax.set_yticks(positions, texts, linespacing=1.05)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, labelsize="small" if crowded else None)
    ax.spines["left"].set_visible(False)
    return positions


def label(text: object, most: int = 32, lines: int = 1) -> str:
    """The user's text on so many lines. It is broken, or else cut short in the middle, only
    between its words."""
    words = [
        part for word in re.split("(?<= )", printable(text)) for part in _in_pieces(word, most)
    ]
    head, tail = words[: len(words) // 2], words[len(words) // 2 :]
    while len(found := _filled(words, most)) > lines and head + tail:
        if len(head) > len(tail) or not tail:
            head.pop()
        else:
            tail.pop(0)
        words = [*head, "…", *tail]
    if words == ["…"]:  # no word fits beside it
        found = [printable(text)[: most - 1] + "…"]
    return "\n".join(literal(line.strip()) for line in found)


def literal(text: str) -> str:
    """With no dollar to start Matplotlib's mathematics."""
    return printable(text).replace("$", r"\$")


def _in_pieces(word: str, most: int) -> list[str]:
    """A name that is longer than a line is divided at its joints, or else at its capitals."""
    if len(word.rstrip()) <= most:
        return [word]
    parts = [part for joint in JOINTS.split(word) for part in AFTER_CALL.split(joint)]
    if len(parts) > 1:
        return [piece for part in parts for piece in _in_pieces(part, most)]
    return re.findall(rf".[^A-Z]{{0,{most // 2 - 2}}}", word)


def _filled(words: list[str], most: int) -> list[str]:
    lines = [""]
    for word in words:
        if len((lines[-1] + word).rstrip()) > most:
            lines.append("")
        lines[-1] += word
    return lines


def line_style(count: int) -> dict[str, Any]:
    """The colour and dashes of the line with this number."""
    turn, colour = divmod(count, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": ("-", "--", ":", "-.")[turn % 4]}


def legend_above(ax: Axes, columns: int = 3) -> None:
    """Where it can hide no data."""
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0.1,
        handlelength=1.3,
        handletextpad=0.4,
        columnspacing=1,
    )


def say(ax: Axes, sentence: str) -> None:
    """A small remark above the axes, such as what was left out. Long names of rows push the
    axes to the right, so it starts from there."""
    ax.set_title(sentence, loc="right", fontsize="small", color=GREY)


def as_percent(share: float, _position: object) -> str:
    """A tick's label, with the digits that tell it from the next."""
    return f"{100 * share:z.4g}%"


def log_scale(axis: Axis, span: float | None = None) -> None:
    """Labelled 0.01, 1, 100, as a table would be, with more ticks between on a short axis.

    `span` is the greatest value over the least; by default, of what has been drawn.
    """
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    low, high = axis.get_view_interval()
    span = span or high / low
    between = range(1, 10) if span < 5 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=between) if span < 100 else LogLocator(numticks=6))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: number(float(value), 3))


def scale_for(axis: Axis, values: Any, span: float = 200) -> None:
    """Logarithmic where the values are positive and span orders of magnitude."""
    if 0 < span * values.min() < values.max():
        log_scale(axis, values.max() / values.min())
