"""Plots of a study's results, and of a paper's reproduction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shrinkreg.errors import SpecificationError, listing, unknown
from shrinkreg.render.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    LIGHT_GREY,
    RED,
    label,
    legend_above,
    line_style,
    log_scale,
    make_room,
    say,
)
from shrinkreg.render.summaries.papers import measure_name
from shrinkreg.render.summaries.study import DAGGER, SYMBOLS, failures_in, shown, values_of, varied
from shrinkreg.study import Simulation
from shrinkreg.study.papers import Reproduction
from shrinkreg.study.scoring import COUNTS, ZERO

MARKERS = "osD^vP"
LINEAR = ("coverage", "size", "power", "clipped", "difference", *COUNTS)


def ratios(
    result: Simulation, ax: Axes, measure: str = "mse", where: Mapping[str, Any] | None = None
) -> None:
    """A dot for each comparison and a row for each estimator, coloured by the direction of beta."""
    values, title = values_of(result, measure, relative=not _is_linear(measure))
    values = _chosen(result, values, where)
    order = _typical(values, measure).sort_values(kind="stable").index
    groups = list(values[order].groupby(level="beta", sort=False))
    for i, (beta, part) in enumerate(groups):
        rows = np.arange(len(order)) + 0.7 * ((i + 0.5) / len(groups) - 0.5)
        ax.plot(
            part.to_numpy().ravel(),
            np.tile(rows, len(part)),
            MARKERS[i % len(MARKERS)],
            color=COLOURS[i % len(COLOURS)],
            markersize=4,
            markeredgewidth=0,
            alpha=0.8 if len(part) < 30 else 0.4,
            label=f"β {label(beta)}",
        )
    marks = _daggers(result, measure, not _is_linear(measure), where)
    ax.set_yticks(range(len(order)), [marks.get(name, "") + label(name) for name in order])
    ax.set_yticks(np.arange(len(order) - 1) + 0.5, minor=True)
    ax.tick_params(axis="y", which="both", length=0)
    ax.grid(axis="y", which="minor", color=LIGHT_GREY)
    ax.set(ylim=(len(order) - 0.5, -0.5), xlabel=label(title, 70) + _footnote(marks))
    if _is_positive(values, measure):
        ax.axvline(1, color=GREY, linewidth=0.8, zorder=0)
        log_scale(ax.xaxis)
    legend_above(ax, 4)
    make_room(ax, len(order), 0.4)


def lines(
    result: Simulation,
    ax: Axes,
    x: str | None = None,
    measure: str = "mse",
    relative: bool = False,
    where: Mapping[str, Any] | None = None,
) -> None:
    """A measure against one setting, with bars of two standard errors where a point is one cell."""
    everything, title = values_of(result, measure, relative)
    values = _chosen(result, everything, where)
    keys = values.index.to_frame(index=False)
    free = [name for name in varied(result) if keys[name].nunique() > 1]
    x = x or ("rho" if "rho" in free else next(iter(free), "beta"))
    if x not in result.settings:
        raise SpecificationError(unknown("setting of this study named", x, result.settings))
    others = [name for name in free if keys.groupby(x)[name].nunique().max() > 1]  # not tied to x
    numeric = keys[x].dtype.kind in "if"
    points = values.groupby(level=x, sort=numeric).apply(_typical, measure)
    errors = None
    if not (others or relative) and f"{measure}_se" in result.table:
        errors = _chosen(result, result.wide(f"{measure}_se"), where)
        errors = 2 * errors.groupby(level=x, sort=numeric).first()
    at = np.arange(len(points))  # evenly, since grids crowd toward rho = 1
    marks = _daggers(result, measure, relative, where)
    for i, name in enumerate(points):
        style = {"color": GREY, "linestyle": ":"} if name == ZERO else line_style(i)
        style |= {"marker": "" if name == ZERO and len(at) > 1 else "o", "markersize": 3.5}
        bars = errors[name] if errors is not None and name in errors else None
        ax.errorbar(at, points[name], bars, label=marks.get(name, " ") + label(name, 24), **style)
    ax.set_xticks(at, [label(shown(value), 20) for value in points.index])
    ax.set(xlabel=SYMBOLS.get(x, x) + _footnote(marks), ylabel=label(title, 44))
    if _is_positive(points, measure):
        log_scale(ax.yaxis)
    if others:
        mean = "Mean" if _is_linear(measure) else "Geometric mean"
        over = listing(SYMBOLS.get(name, name) for name in others).replace("'", "")
        say(ax, f"{mean} over {over}")
    columns = 1 + len(points.columns) // 18
    ax.legend(
        loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small", ncols=columns
    )


def _chosen(
    result: Simulation, values: pd.DataFrame, where: Mapping[str, Any] | None
) -> pd.DataFrame:
    for name, wanted in (where or {}).items():
        if name not in result.settings:
            raise SpecificationError(unknown("setting of this study named", name, result.settings))
        found = values.index.get_level_values(name)
        values = values[found.isin(wanted if isinstance(wanted, list | tuple) else [wanted])]
        if values.empty:
            raise SpecificationError(
                f"No cell has {name} = {wanted!r}. Choose {listing(found.unique(), last='or')}."
            )
    return values


def _daggers(
    result: Simulation, measure: str, relative: bool, where: Mapping[str, Any] | None
) -> dict[str, str]:
    """A plot travels without the notes, so it must own up to failures itself."""
    failed = _chosen(result, failures_in(result, relative), where).any()
    return {name: "†" for name in failed.index[failed] if measure != "failed"}


def _footnote(marks: Mapping[str, str]) -> str:
    return f"\n{DAGGER}" if marks else ""


def _is_linear(measure: str) -> bool:
    """Whether it is drawn as it is, and not as a ratio on a log scale."""
    return measure in LINEAR or measure.startswith("mean_")


def _is_positive(values: pd.DataFrame, measure: str) -> bool:
    positive = (values > 0).any(axis=None) and not (values < 0).any(axis=None)
    return not _is_linear(measure) and bool(positive)


def _typical(values: pd.DataFrame, measure: str) -> pd.Series:
    with np.errstate(divide="ignore"):
        return np.exp(np.log(values).mean()) if _is_positive(values, measure) else values.mean()


def printed(result: Reproduction, ax: Axes) -> None:
    """Each printed value against our median."""
    table = result.table.dropna(subset="printed")
    if table.empty:
        raise SpecificationError(
            "There are no printed values to draw. Use result.simulation.plot() for ours alone."
        )
    measure = result.paper.measures[0]
    table = table[(table.measure == measure) & ~table.estimator.isin(result.paper.readings)]
    for inside, colour, name in ((True, BLUE, "inside our interval"), (False, RED, "outside")):
        rows = table[table.inside == inside]
        ax.scatter(rows["median"], rows.printed, 8, colour, alpha=0.5, linewidths=0, label=name)
    ends = [table["median"].min(), table["median"].max()]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, label="equal")
    log_scale(ax.xaxis)
    log_scale(ax.yaxis)
    name = measure_name(result, measure)
    ax.set(xlabel=f"Our median {name} over draws of X", ylabel=f"Printed {name}")
    legend_above(ax)


SIMULATION_PLOTS = {"ratios": ratios, "lines": lines}
REPRODUCTION_PLOTS = {"printed": printed}
