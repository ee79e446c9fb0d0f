"""Predictions for new rows, from a record that a fit and a saved file both provide."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array, side_by_side
from shrinkreg.errors import warn
from shrinkreg.model.inference import intervals
from shrinkreg.model.inference.mixture import adaptive_mixture

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit


def predict(
    fit: Fit,
    new: Any,
    interval: str | None = None,
    level: float = 0.95,
    scale: str = "response",
    offset: Any = None,
    read: Any = None,
) -> pd.Series | pd.DataFrame:
    import pandas as pd

    rows = fit.design.recipe.build(new, offset=offset, read=read)
    for message in rows.warnings:
        warn(message)
    shift = 0.0 if rows.offset is None else rows.offset
    eta = fit.solution.coef[0] + rows.x @ fit.solution.coef[1:]
    mean = fit.method.base.mean if scale == "response" else np.asarray
    if interval is None:
        return pd.Series(mean(eta + shift), rows.index, name="prediction")
    x, prepared = side_by_side(np.ones(1), rows.x), fit.solution.prepared
    noise = float(interval == "prediction")
    if intervals.determined(prepared).all():
        limits = fit.base_normal.of(x).interval(level, noise * fit.sigma)
    else:
        limits = adaptive_mixture(prepared).marginals(x, noise).interval(level)
    columns: Array = mean(np.array([eta, *limits.including(eta)]) + shift)
    return pd.DataFrame(columns.T, rows.index, ["prediction", "lower", "upper"])
