"""Plots of a diagnosis and of a comparison."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from shrinkreg.analysis.comparison import Comparison
from shrinkreg.analysis.diagnosis import Diagnosis
from shrinkreg.errors import LimitError
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.wording import fixed, number, significant
from shrinkreg.render.plots.canvas import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    label,
    legend_above,
    log_scale,
    name_rows,
    say,
)
from shrinkreg.render.summaries import largest_rows

MOST_ANNOTATED = 8  # columns of a heat map whose cells have room for a number
ABOVE_LEGEND: dict[str, Any] = {"loc": "left", "pad": 20, "fontsize": "medium"}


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


DIAGNOSIS_PLOTS = {"vif": vif, "correlations": correlations, "proportions": proportions}
COMPARISON_PLOTS = {"cv": losses, "error": errors}
