"""Plots of a study's results. Each takes the options of `exhibits.Chart` that its kind has."""

from collections.abc import Callable, Iterable
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shrinkreg.errors import SpecificationError
from shrinkreg.explain.wording import fixed, joined
from shrinkreg.mathematics import Mixed, join
from shrinkreg.render.plots.canvas import COLOURS, GREY, LIGHT_GREY, OWN_AXES, log_scale
from shrinkreg.render.plots.column import (
    COLUMN,
    LINE,
    MARKERS,
    SMALL_TYPE,
    TALLEST,
    in_grey_too,
    legend_below,
    named,
    set_size,
    width_of,
)
from shrinkreg.render.summaries.measures import (
    DAGGER,
    chosen,
    failures_in,
    losses,
    nominal,
    symbol_of,
    title_of,
    told_apart,
    values_of,
)
from shrinkreg.study import Simulation
from shrinkreg.study.exhibits import Chart
from shrinkreg.study.replications import squared_errors
from shrinkreg.study.scoring import COUNTS, ZERO

LINEAR = ("coverage", "size", "power", "clipped", "difference", *COUNTS)
PERCENTILES = {"whislo": 5, "q1": 25, "med": 50, "q3": 75, "whishi": 95}
FULL_WIDTH = 345  # of a plain article, for what one column cannot hold
LEAST_CELL = 13  # points, for a cell that shows its number


class Plot:
    """What the kinds of figure share."""

    def __init__(self, result: Simulation, ax: Axes, chart: Chart) -> None:
        self.result, self.ax, self.chart = result, ax, chart
        self.measure, self.relative = chart.measures[0], _is_relative(chart)
        self.title = title_of(chart, self.measure, self.relative)
        self.values = chosen(values_of(result, self.measure, self.relative), chart)
        if self.values.drop(columns=ZERO, errors="ignore").isna().all(axis=None):
            raise SpecificationError(f"No estimator has a value of the {self.title} to draw.")
        if self.measure.startswith("mean_"):
            self.values = self.values.dropna(axis=1, how="all")
        long = any(len(name) > 24 and name not in chart.symbols for name in self.values)
        self.width = chart.width or (FULL_WIDTH if long else COLUMN)
        self.keys = self.values.index.to_frame(index=False)
        self.free = [name for name in self.keys if self.keys[name].nunique(dropna=False) > 1]
        failed = chosen(failures_in(result, self.measure, self.relative), chart).any()
        self.failing = set(failed.index[failed])

    def name(self, word: str, lines: int = 3) -> str:
        """A plot travels without the notes, so it must own up to failures itself."""
        for letters in range(int(self.width / 10), 7, -2):
            name = named(self.chart.symbols.get(word, word), letters, lines)
            if width_of(name) <= 0.4 * self.width:
                break
        return "†" * (word in self.failing) + name

    def symbol(self, setting: str) -> str:
        return named(symbol_of(setting, self.chart.symbols))

    def levels(self, setting: str) -> pd.Series:
        return told_apart(self.keys[setting])

    def name_rows(self, order: Iterable[str], least: float) -> float:
        """From the top down. Returns the height that they take."""
        words = list(order)
        for lines in (3, 2, 1):
            names = [self.name(word, lines) for word in words]
            counts = [1, *(name.count("\n") + 1 for name in names)]
            pitch = LINE * max(map(sum, pairwise(counts))) / 2 + 2
            if pitch * len(names) <= TALLEST - 90:
                break
        self.ax.set_yticks(range(len(names)), names)
        self.ax.set_ylim(len(names) - 0.5, -0.5)
        self.ax.tick_params(axis="y", which="both", length=0)
        return len(names) * max(least, pitch)

    def finish(self, height: float, *remarks: str) -> None:
        """With small remarks on top, where they have the whole width."""
        said = [*filter(None, remarks), *[DAGGER] * bool(self.failing)]
        text = "\n".join(said)
        if said and self.ax.get_gid() == OWN_AXES:
            self.ax.figure.suptitle(text, x=0.01, ha="left", fontsize=SMALL_TYPE)
        elif said:
            self.ax.set_title(text, loc="left", fontsize="small")
        set_size(self.ax, self.width, height + 45 + LINE * (text.count("\n") + 1))

    def over(self, what: str, settings: list[str]) -> str:
        if not settings:
            return ""
        listed = joined([self.symbol(name) for name in settings])
        return f"{what} over {listed if width_of(listed) < self.width - 100 else 'the settings'}"

    def mark_nominal(self, line: Callable[..., object]) -> None:
        if not self.relative and (level := nominal(self.result.study, self.measure)) is not None:
            line(level, color=GREY, linewidth=0.8, zorder=0)


def ratios(plot: Plot) -> None:
    """A dot for each comparison and a row for each estimator, marked by the direction of beta."""
    ax, values = plot.ax, plot.values
    order = _typical(values, plot.measure).sort_values(kind="stable").index
    groups = list(values[order].groupby(level="beta", sort=False))
    for i, (beta, part) in enumerate(groups):
        rows = np.arange(len(order)) + 0.7 * ((i + 0.5) / len(groups) - 0.5)
        ax.plot(
            part.to_numpy().ravel(),
            np.tile(rows, len(part)),
            MARKERS[i % len(MARKERS)],
            color=COLOURS[i % len(COLOURS)],
            markersize=3.5,
            markerfacecolor="none" if i % 2 else None,
            markeredgewidth=0.7 * (i % 2),
            alpha=0.9 if len(part) < 30 else 0.6,
            label=f"β {named(plot.chart.symbols.get(str(beta), str(beta)))}",
        )
    height = plot.name_rows(order, least=max(13, 6 * len(groups)))
    ax.set_yticks(np.arange(len(order) - 1) + 0.5, minor=True)
    ax.grid(axis="y", which="minor", color=LIGHT_GREY)
    ax.set_xlabel(named(plot.title, 30))
    plot.mark_nominal(ax.axvline)
    if _is_positive(values, plot.measure):
        ax.axvline(1, color=GREY, linewidth=0.8, zorder=0)
        _log_x(ax)
    plot.finish(height + legend_below(ax, plot.width))


def lines(plot: Plot) -> None:
    """A measure against one setting, with bars of two standard errors where a point is one cell."""
    ax, measure, keys = plot.ax, plot.measure, plot.keys
    x = plot.chart.x or ("rho" if "rho" in plot.free else next(iter(plot.free), "beta"))
    levels = plot.levels(x)
    others = [name for name in plot.free if keys.groupby(levels)[name].nunique().max() > 1]
    order = levels[
        keys[x].sort_values().index if keys[x].dtype.kind in "if" else keys.index
    ].unique()
    # A mean that skipped the cells in which one estimator has no value would flatter it.
    compared = plot.values.drop(columns=ZERO, errors="ignore").notna().any(axis=1).to_numpy()
    groups = plot.values[compared].groupby(levels.to_numpy()[compared])
    points = groups.apply(lambda part: _typical(part, measure).where(part.notna().all()))
    points = points.reindex(order)
    errors = None
    if not (others or plot.relative) and f"{measure}_se" in plot.result.table:
        errors = chosen(plot.result.wide(f"{measure}_se"), plot.chart)
        errors = 2 * errors.groupby(levels.to_numpy()).first().loc[order]
    at = np.arange(len(points))  # evenly, since grids crowd toward rho = 1
    for i, name in enumerate(points):
        style = in_grey_too(i)
        if name == ZERO:
            style = {"color": GREY, "linestyle": ":", "marker": "" if len(at) > 1 else "_"}
        bars = errors[name] if errors is not None and name in errors else None
        shown = " " * (name not in plot.failing) + plot.name(name)  # a legend skips "_name"
        ax.errorbar(at, points[name], bars, label=shown, linewidth=1, **style)
    ticks = [named(plot.chart.symbols.get(level, level), 12) for level in order]
    crowded = len(at) * (max(map(width_of, ticks)) + 3) > plot.width - 60
    ax.set_xticks(at, ticks, rotation=90 * crowded)
    ax.set(xlabel=plot.symbol(x), ylabel=named(plot.title, 30))
    plot.mark_nominal(ax.axhline)
    if _is_positive(points, measure):
        log_scale(ax.yaxis)
    mean = "Geometric mean" if _is_positive(points, measure) else "Mean"
    remark = plot.over(mean, others) if errors is None else "Bars: two Monte Carlo standard errors"
    plot.finish(0.5 * plot.width + legend_below(ax, plot.width), remark)


def ranks(plot: Plot) -> None:
    """Each estimator's mean rank at each value of each setting, or of some taken together."""
    ax, across = plot.ax, plot.chart.across
    ranked = ranks_of(plot)
    if across:
        settings = [across] if isinstance(across, str) else list(across)
        means = ranked.groupby([plot.levels(name) for name in settings], sort=False).mean()
        codes = [pd.factorize(means.index.get_level_values(i))[0] for i in range(len(settings))]
        means = means.iloc[np.lexsort(codes[::-1])]
        tiers = {n: list(means.index.get_level_values(i)) for i, n in enumerate(settings)}
        blocks = [len(means)]
    else:
        settings = plot.free or ["beta"]
        parts = [ranked.groupby(plot.levels(name), sort=False).mean() for name in settings]
        means, blocks = pd.concat(parts), [len(part) for part in parts]
        tiers = {"": list(means.index)}
    grid = means[ranked.mean().sort_values(kind="stable").index].T
    height = plot.name_rows(grid.index, least=LEAST_CELL)
    beside = max(width_of(name.get_text()) for name in ax.get_yticklabels()) + 14
    if plot.chart.width is None and beside + 1.3 * LEAST_CELL * len(means) > COLUMN:
        plot.width = FULL_WIDTH
    cell = (plot.width - beside) / len(means)
    edges = np.arange(len(means) + 1) - 0.5, np.arange(len(grid) + 1) - 0.5
    most = max(len(grid), 2)
    mesh = ax.pcolormesh(*edges, grid, cmap="Blues_r", vmin=1, vmax=most, edgecolors="face", lw=0.2)
    decimals = int(bool((grid % 1 > 0).any(axis=None)))
    if cell >= max(LEAST_CELL, width_of(fixed(most, decimals)) + 2):
        for (row, column), rank in np.ndenumerate(grid.to_numpy()):
            colour = "white" if rank - 1 < 0.4 * (most - 1) else "black"
            text = "" if np.isnan(rank) else fixed(rank, decimals)
            ax.text(column, row, text, c=colour, size=SMALL_TYPE, ha="center", va="center_baseline")
    else:
        bar = ax.figure.colorbar(mesh, ax=ax, location="top", aspect=40, pad=0.02, ticks=[1, most])
        bar.ax.tick_params(labelsize=SMALL_TYPE)
        height += 30
    ax.spines[:].set_visible(False)
    height += _name_columns(plot, tiers, cell)
    if not across:
        ends = np.cumsum(blocks)
        top = ax.secondary_xaxis("top")
        top.set_xticks(ends - np.divide(blocks, 2) - 0.5, list(map(plot.symbol, settings)))
        top.tick_params(length=0, labelsize=SMALL_TYPE + 1)
        top.spines[:].set_visible(False)
        ax.vlines(ends[:-1] - 0.5, -0.5, len(grid) - 0.5, "white", linewidth=3)
    averaged = len(means) < len(ranked) or len(blocks) > 1
    what = Mixed("Mean rank by " if averaged else "Rank by ", plot.title, "; 1 is best")
    plot.finish(height - 20, named(what, 60))


def ranks_of(plot: Plot) -> pd.DataFrame:
    """Ties share their ranks, and an estimator that always failed is last."""
    result, values = plot.result, plot.values
    if plot.measure == "mse":  # as in the ranking, failing on hard samples must gain nothing
        paired = chosen(values_of(result, "mse", relative=True), plot.chart)
        values = values.where(paired.isna().all(axis=1), paired, axis=0)
    loss = losses(values, result.study, plot.measure).reset_index(drop=True)
    failed = chosen(result.wide("failed"), plot.chart).reset_index(drop=True)
    always = failed.reindex(columns=loss.columns) == result.study.reps * result.study.draws
    return loss.mask(always, np.inf).rank(axis=1)


def _name_columns(plot: Plot, tiers: dict[str, list[str]], cell: float) -> float:
    """A line of labels for each setting, the innermost first. Returns their height."""
    ax, below = plot.ax, 3.0
    ax.set_xticks([])
    for depth, (setting, levels) in reversed(list(enumerate(tiers.items()))):
        keys = list(zip(*list(tiers.values())[: depth + 1], strict=True))
        runs = [len(list(run)) for _, run in groupby(keys)] if setting else [1] * len(keys)
        ends = np.cumsum(runs)
        names = [named(plot.chart.symbols.get(v := levels[end - 1], v), 24, 1) for end in ends]
        widest, room = max(map(width_of, set(names))), cell * min(runs)
        place: dict[str, Any] = {"textcoords": "offset points", "size": SMALL_TYPE, "va": "top"}
        turned = widest + 2 > room
        if room < SMALL_TYPE:  # too many to write under their columns, so they are listed once
            cycle = named(", ".join(dict.fromkeys(levels)) + " in turn", 44, 1)
            ax.annotate(cycle, (0, 0), (0, -below), "axes fraction", **place)
            turned, names = False, []
        for name, middle in zip(names, ends - np.divide(runs, 2) - 0.5, strict=False):
            at = ax.get_xaxis_transform()
            ax.annotate(
                name, (middle, 0), (0, -below), at, ha="center", rotation=90 * turned, **place
            )
        if setting:
            ax.annotate(
                plot.symbol(setting), (0, 0), (-4, -below), "axes fraction", ha="right", **place
            )
        if depth < len(tiers) - 1:
            width = len(tiers) - depth - 1
            ax.vlines(ends[:-1] - 0.5, *ax.get_ylim(), "white", linewidth=min(width, cell / 4))
        below += (widest if turned else SMALL_TYPE) + 4
    return below


def errors(plot: Plot) -> None:
    """A box for each estimator, of the squared errors of single replications."""
    ax, study = plot.ax, plot.result.study
    squares, comparisons = squared_errors(plot.result)
    labels = study.lineup.labels
    places = np.arange(squares.shape[0] * len(labels)).reshape(-1, len(labels))
    wanted = chosen(pd.DataFrame(places, comparisons, labels), plot.chart)
    boxes = {}
    for name, rows in wanted.items():
        pooled = squares.reshape(places.size, -1)[rows].ravel()
        pooled = pooled[np.isfinite(pooled)]
        pooled = pooled if len(pooled) else np.array([np.nan])
        ends = np.percentile(pooled, list(PERCENTILES.values()))
        boxes[str(name)] = dict(zip(PERCENTILES, ends, strict=True), mean=pooled.mean())
    ordered = pd.DataFrame(boxes).T.sort_values("med")
    order = ordered.index
    # Drawn part by part: Matplotlib 3.9 and 3.11 share no way to lay `bxp` on its side.
    for row, box in enumerate(ordered.itertuples()):
        outline: dict[str, Any] = {"color": "black", "linewidth": 0.7}
        ax.plot([box.whislo, box.whishi], [row, row], marker="|", zorder=0.5, **outline)
        ax.barh(row, box.q3 - box.q1, 0.6, box.q1, fc=LIGHT_GREY, ec="black", linewidth=0.7)
        ax.vlines(box.med, row - 0.3, row + 0.3, color="black", linewidth=1.4)
        ax.plot(box.mean, row, "D", markersize=3.5, mfc="white", mec="black", mew=0.7)
    remark = "Whiskers: 5% to 95%. Diamond: the mean."
    if ZERO in plot.values and np.allclose(zero := plot.values[ZERO], zero.iloc[0]):
        ax.axvline(zero.iloc[0], color=GREY, linestyle=":", linewidth=1, zorder=0)
        remark += f" Dotted: {ZERO}."
    ax.set_xlabel("Squared error")
    if any(box["whishi"] > 0 for box in boxes.values()):
        _log_x(ax)
    count = squares.shape[-1]
    some = f"{count:,} replications of each cell" if count < study.reps * study.draws else ""
    plot.finish(plot.name_rows(order, least=15), remark, plot.over("Pooled", plot.free), some)


def caption_of(chart: Chart) -> str:
    title = title_of(chart, chart.measures[0], _is_relative(chart))
    caption = {
        "ratios": Mixed("Each estimator's ", title, ", with a mark for each design"),
        "lines": Mixed("Each estimator's ", title),
        "ranks": Mixed("The estimators' ranks by ", title),
        "errors": "Squared errors of the estimated coefficients in single replications",
    }[chart.kind]

    def either(values: list[Any]) -> str:
        return join(" or ", [chart.symbols.get(v, v) for v in told_apart(pd.Series(values))])

    cells = [
        join(" = ", [symbol_of(name, chart.symbols), either(values)])
        for name, values in chart.chosen.items()
        if name != "estimator"
    ]
    return Mixed(caption, " (", join(", ", cells), ")") if cells else caption


def _log_x(ax: Axes) -> None:
    """With no more labels than fit side by side in a column."""
    log_scale(ax.xaxis)
    low, high = ax.get_xlim()
    ticks = [tick for tick in ax.get_xticks() if low <= tick <= high]
    step = -(-len(ticks) // 5) or 1
    start = ticks.index(1) % step if 1 in ticks else 0
    ax.set_xticks(ticks[start::step])


def _is_relative(chart: Chart) -> bool:
    return chart.relative or (chart.kind == "ratios" and not _is_linear(chart.measures[0]))


def _is_linear(measure: str) -> bool:
    """Whether it is drawn as it is, and not as a ratio on a log scale."""
    return measure in LINEAR or measure.startswith("mean_")


def _is_positive(values: pd.DataFrame, measure: str) -> bool:
    positive = (values > 0).any(axis=None) and not (values < 0).any(axis=None)
    return not _is_linear(measure) and bool(positive)


def _typical(values: pd.DataFrame, measure: str) -> pd.Series:
    with np.errstate(divide="ignore"):
        return np.exp(np.log(values).mean()) if _is_positive(values, measure) else values.mean()


def _with_options(draw: Callable[[Plot], None]) -> Callable[..., None]:
    def plot(result: Simulation, ax: Axes, **options: Any) -> None:
        for word in options.keys() & {"caption", "label"}:
            raise SpecificationError(f"A plot has no {word}. Give it in the study's figures.")
        draw(Plot(result, ax, Chart.of(result.study, options | {"kind": draw.__name__})))

    return plot


SIMULATION_PLOTS = {draw.__name__: _with_options(draw) for draw in (ratios, lines, ranks, errors)}
