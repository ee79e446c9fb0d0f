"""Survival curves of a Cox fit: of new rows, or of the fitted ones beside what was seen."""

import numpy as np
from matplotlib.axes import Axes

from shrinkreg.bases.survival.curves import BaselineHazard, kaplan_meier
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import linear_predictor
from shrinkreg.data.types import Data
from shrinkreg.errors import LimitError, SpecificationError, row_name
from shrinkreg.explain.wording import confidence
from shrinkreg.model.result import Fit
from shrinkreg.model.saving.saved import SavedFit
from shrinkreg.render.plots.canvas import BLUE, COLOURS, GREY, ORANGE, RED, label, legend_above

MOST_STEPS = 200
MOST_AVERAGED = 2000  # rows of a group, evenly spaced in risk
GROUPS = (("low risk", BLUE), ("middle", ORANGE), ("high risk", RED))


def survival(fit: Fit | SavedFit, ax: Axes, new: Data | None = None, level: float = 0.95) -> None:
    """With `new` rows, each one's curve and its limits. Otherwise, for each third of the fitted
    rows by risk, the model's mean curve and Kaplan and Meier's."""
    if not fit.base.censored:
        raise SpecificationError('Survival curves are for a fit on base="cox".')
    baseline = BaselineHazard(**fit._point_predictor.record())
    places = np.unique(np.linspace(1, len(baseline.times) - 1, MOST_STEPS).astype(int))
    times = np.unique(np.r_[0, baseline.times[places], baseline.end])
    if new is None:
        _by_risk(fit, ax, baseline, times)
    else:
        _of_rows(fit, ax, new, level, times)
    response = fit.response if isinstance(fit, SavedFit) else fit.design.response
    ax.set(xlabel=label(response), ylabel="share surviving", ylim=(0, 1.02), xlim=(0, times[-1]))
    legend_above(ax, 4)


def _of_rows(fit: Fit | SavedFit, ax: Axes, new: Data, level: float, times: Array) -> None:
    found = fit.predict(new, "confidence", level, times=times.tolist())
    if len(found) > len(COLOURS):
        raise LimitError(
            f"One plot holds {len(COLOURS)} curves, and these are {len(found):,} rows."
        )
    curves = found.to_numpy().reshape(len(found), -1, 3).mT
    for row, (curve, lower, upper), colour in zip(found.index, curves, COLOURS, strict=False):
        name = label(f"row {row_name(row)}", 20)
        ax.step(times, curve, where="post", color=colour, label=name)
        ax.fill_between(times, lower, upper, step="post", color=colour, alpha=0.15, linewidth=0)
    ax.text(0.02, 0.03, f"{confidence(level)} limits", transform=ax.transAxes, color=GREY)


def _by_risk(fit: Fit | SavedFit, ax: Axes, baseline: BaselineHazard, times: Array) -> None:
    if isinstance(fit, SavedFit):
        raise SpecificationError("A saved fit holds no rows, so give some to plot as new=.")
    rows = fit.design.rows.in_memory("A plot")
    eta, total = linear_predictor(rows, fit.solution.coef), rows.total_weights
    weights = np.ones(len(rows)) if total is None else total
    # Rows of equal risk stay together, so there may be fewer groups.
    rank = np.unique_inverse(eta.round(10))[1]
    sizes = np.bincount(rank, weights)
    third = (3 * (sizes.cumsum() - sizes / 2) / sizes.sum()).astype(int)[rank]
    hazard = baseline.hazard[baseline.times.searchsorted(times, "right") - 1]
    for group in np.unique(third):
        members, (name, colour) = np.flatnonzero(third == group), GROUPS[group]
        some = members[eta[members].argsort()][:: -(-len(members) // MOST_AVERAGED)]
        relative = np.exp(np.minimum(eta[some] - baseline.average, 300))
        mean = np.average(np.exp(-np.outer(relative, hazard)), axis=0, weights=weights[some])
        ax.step(times, mean, where="post", color=colour, label=name if len(sizes) > 1 else "all")
        ends, seen = kaplan_meier(rows.select(members))
        until = np.r_[times[times < ends[-1]], ends[-1]]
        seen = np.r_[1, seen][ends.searchsorted(until, "right")]
        ax.step(until, seen, where="post", color=colour, linewidth=1, linestyle=":")
    ax.plot([], [], color=GREY, linewidth=1, linestyle=":", label="Kaplan–Meier")
