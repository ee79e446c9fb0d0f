"""Plots of the analyses: a diagnosis, a comparison, a path of k or d, and dominance."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm

from shrinkreg.analysis.comparison import Comparison
from shrinkreg.analysis.diagnosis import Diagnosis
from shrinkreg.analysis.dominance import Dominance
from shrinkreg.analysis.paths import Path
from shrinkreg.errors import LimitError, SpecificationError
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.wording import fixed, number, significant
from shrinkreg.render.plots.canvas import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    RED,
    label,
    legend_above,
    line_style,
    log_scale,
    make_room,
    name_rows,
    say,
    scale_for,
)
from shrinkreg.render.plots.traced import count_kept, sizes_when_chosen
from shrinkreg.render.summaries import largest_rows

MOST_ANNOTATED = 8  # columns of a heat map whose cells have room for a number
MOST_IN_LEGEND = 10  # lines in a legend; the rest are drawn faintly
ABOVE_LEGEND: dict[str, Any] = {"loc": "left", "pad": 20, "fontsize": "medium"}
VERDICTS = {"no better": LIGHT_GREY, "wins in MSE": "#8ec5e6", "wins in MSE matrix": BLUE}


def vif(diagnosis: Diagnosis, ax: Axes, most: int | None = 30) -> None:
    """The terms' variance inflation factors, largest first."""
    values = _worst(diagnosis, ax, most).sort_values(ascending=False)
    positions = name_rows(ax, values.index)
    edge = 3 * max([HIGH_VIF, *values[np.isfinite(values)]])
    colours = np.where(values >= HIGH_VIF, ORANGE, BLUE)
    bars = ax.barh(positions, values.clip(upper=edge) - 1, left=1, height=0.65, color=colours)
    backing = {"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 1}  # hides the dashed line
    texts = [number(value, 3) for value in values]
    ax.bar_label(bars, texts, padding=3, fontsize="small", bbox=backing)
    ax.axvline(HIGH_VIF, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    log_scale(ax.xaxis, edge)
    ax.set(xlim=(1, edge**1.1), xlabel="variance inflation factor")


def correlations(diagnosis: Diagnosis, ax: Axes, most: int | None = 25) -> None:
    """The correlations of the terms, or of the `most` collinear of them. That of a factor is the
    largest that any scoring of its levels can have."""
    frame = diagnosis.term_correlations(list(_worst(diagnosis, ax, most).index))
    names = frame.index
    if len(names) <= 8 and max(map(len, names), default=0) <= 14:
        _heat_map(ax, frame, "RdBu", -1, "correlation")
        ax.set_xticklabels(map(label, names), rotation=45, rotation_mode="anchor", ha="right")
    else:  # the names would leave the map no room, so the columns go by the rows' numbers
        numbered = frame.set_axis([f"{name} ({j})" for j, name in enumerate(names, 1)])
        _heat_map(ax, numbered, "RdBu", -1, "correlation")
        step = 1 + len(names) // 16
        ax.set_xticks(range(0, len(names), step), map(str, range(1, len(names) + 1, step)))


def proportions(diagnosis: Diagnosis, ax: Axes, most: int | None = 25) -> None:
    """Belsley's shares of each coefficient's variance, for the weakest components."""
    names = _worst(diagnosis, ax, most, diagnosis.vif.dropna()).index
    shares = diagnosis.proportions
    kept = shares.columns.isin(names) | ~shares.columns.isin(diagnosis.vif.index)
    frame = shares.loc[:, kept].iloc[::-1].iloc[:8].T
    _heat_map(ax, frame, "Oranges", 0, "share of variance")
    ax.set_xticklabels([significant(diagnosis.condition_indices[j], 2) for j in frame])
    ax.tick_params(axis="x", labelsize="small")
    ax.set_xlabel("condition index of the component")


def _worst(
    diagnosis: Diagnosis, ax: Axes, most: int | None, vif: pd.Series | None = None
) -> pd.Series:
    """The largest VIFs: by default, of the terms."""
    if diagnosis.severity == "wide":
        raise LimitError("With more predictors than rows, each is determined by the others.")
    vif = diagnosis.term_vif if vif is None else vif
    shown = largest_rows(vif, vif.to_numpy(), most)
    if len(shown) < len(vif):
        say(ax, f"The {len(shown)} most collinear of {len(vif):,}.")
    return shown


def _heat_map(ax: Axes, frame: pd.DataFrame, colours: str, low: float, meaning: str) -> None:
    values = frame.to_numpy()
    rows, columns = (np.arange(size + 1) - 0.5 for size in values.shape)
    mesh = ax.pcolormesh(columns, rows, values, cmap=colours, vmin=low, vmax=1, ec="w", lw=0.5)
    name_rows(ax, frame.index)
    ax.set_xticks(range(frame.shape[1]))
    ax.tick_params(length=0, labelsize="x-small" if len(frame) > MOST_ANNOTATED else None)
    ax.spines[:].set_visible(False)
    if frame.shape[1] > MOST_ANNOTATED:
        bar = ax.figure.colorbar(mesh, ax=ax, location="bottom", aspect=30, pad=0.02)
        bar.set_ticks([low, (low + 1) / 2, 1])
        bar.set_label(meaning)
        return
    for (i, j), value in np.ndenumerate(values):
        if abs(value) >= (0.1 if low == 0 else 0):
            decimals = 3 if 0.995 <= abs(value) < 0.9995 else 2  # two would read as 1.00
            text = fixed(value, decimals).replace("-", "−")
            ink = "white" if abs(value) > 0.65 else "black"
            ax.text(j, i, text, ha="center", va="center", color=ink, fontsize="x-small")


def losses(comparison: Comparison, ax: Axes) -> None:
    """Each estimator's cross-validated loss."""
    _dots(comparison, ax, "cv", f"cross-validated {comparison.loss.removeprefix('the ')}")
    table = comparison.table
    if comparison.baseline in table.index[table.cv_tied]:
        ax.set_title(f"Nothing clearly beats '{comparison.baseline}'", **ABOVE_LEGEND)
    elif len(rivals := table.cv_tied[table.index != comparison.baseline]) > 1 and rivals.all():
        ax.set_title("The estimators are all tied", **ABOVE_LEGEND)


def errors(comparison: Comparison, ax: Axes) -> None:
    """Each estimator's expected squared error in the coefficients, under the spectral prior."""
    _dots(comparison, ax, "error", "expected coefficient error, spectral prior")


def _dots(comparison: Comparison, ax: Axes, column: str, meaning: str) -> None:
    table = comparison.table
    values, se, tied = (table[column + ending] for ending in ("", "_se", "_tied"))
    if values.isna().all():
        raise LimitError(f"This comparison has no {meaning}. Its notes say why.")
    positions = name_rows(ax, table.index.map(comparison.names))
    ax.axvline(values.min(), color=GREY, linewidth=0.8)
    lower, upper = (values - 2 * se).clip(lower=values.min() / 2), values + 2 * se
    ax.hlines(positions, lower, upper, color=GREY, alpha=0.3, linewidth=4, label="± 2 se")
    for chosen, colour, name in ((tied, BLUE, "best, or tied"), (~tied, GREY, "behind")):
        if chosen.any():
            ax.plot(values[chosen], positions[chosen], "o", color=colour, markersize=5, label=name)
    if 0 < 20 * values.min() < values.max():
        log_scale(ax.xaxis, np.inf)  # whole decades, as the labels may be long
    else:
        ax.locator_params(axis="x", nbins=4)
    if np.ptp(ax.get_xlim()) < 0.02 * values.min():  # do not magnify differences that are nothing
        ax.set_xlim(0.99 * values.min(), 1.01 * values.max())
    ax.grid(axis="x", color=LIGHT_GREY, linewidth=0.5)
    ax.set(xlabel=meaning, axisbelow=True)
    legend_above(ax)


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
        sizes = sizes_when_chosen(path, frame)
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
    count_kept(path, ax)
    ax.set_ylabel(meaning)
    chosen = path.chosen.get(name, np.nan)
    if frame.index.min() <= chosen <= frame.index.max():
        text = f"{name} = {number(chosen, 3)}"
        named.append(ax.axvline(chosen, color=GREY, linestyle=":", linewidth=1.2, label=text))
    ax.legend(  # given outright, since Matplotlib would leave out a name that starts with _
        named,
        [str(line.get_label()) for line in named],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        handlelength=1.5,
    )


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


DIAGNOSIS_PLOTS = {"vif": vif, "correlations": correlations, "proportions": proportions}
COMPARISON_PLOTS = {"cv": losses, "error": errors}
PATH_PLOTS = {"trace": trace, "mse": mse, "cv": cv, "vif": vif_along, "factors": factors}
DOMINANCE_PLOTS = {"region": region}
