"""Forecasts from a fit with AR(1) errors, which carry its last residual forward."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import less_offset, with_ones
from shrinkreg.errors import SpecificationError, counted, warn
from shrinkreg.inference.normal import Interval, check_level
from shrinkreg.model.families.gls_series import rho, rho_variance
from shrinkreg.model.prediction.predicting import new_weights

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit

FARTHEST = 1_000_000  # periods to the first forecast


class SeriesEnd(NamedTuple):
    """What a forecast needs of a fit, besides what any prediction does."""

    rho: float
    rho_variance: float
    x: Array  # (1 + p,) the last row used, with the intercept's 1
    y: float  # its response, less its offset
    weight: float
    trailing: int  # rows that came after it and were dropped
    next_label: str  # that of the first of those

    @staticmethod
    def of(fit: Fit) -> SeriesEnd:
        design, trailing, label = fit.design, fit.design.origin.tally.trailing, ""
        last = design.rows.reduce_parts(lambda part: part[len(part) - 1 :], lambda _, later: later)
        if trailing and isinstance(design.rows, Rows):
            label = str(design.origin.sample("A forecast").frame.index[-trailing])
        return SeriesEnd(
            rho(fit),
            rho_variance(fit),
            np.r_[1, last.matrix[0]],
            float(less_offset(last)[0]),
            1.0 if last.weights is None else float(last.weights[0]),
            trailing,
            label,
        )


def forecast(
    fit: Any,
    new: Any,
    level: float = 0.95,
    *,
    start: int | None = None,
    offset: Any = None,
    weights: Any = None,
    read: Any = None,
) -> pd.DataFrame:
    """Forecast the periods that follow a series fitted with base="ar1".

    The forecast h periods ahead is the prediction plus ρ^h times the last residual. Its interval is
    for the new observation, and widens with h toward that of `fit.predict`. The columns are
    `horizon`, `prediction`, `lower` and `upper`.

    Args:
        fit: from `sr.fit` or `sr.load`.
        new: the predictors of consecutive periods, earliest first: a frame, dict, array or file.
        start: the periods from the last row fitted to the first new one; by default 1.
        offset, weights, read: as for `fit.predict`.
    """
    import pandas as pd

    check_level(level)
    model = getattr(fit, "predictor", None)
    if model is None or model.base.name != "ar1":
        raise SpecificationError(
            'A forecast needs a fit with base="ar1". Under any other base the last residual says '
            "nothing of the next, so use `predict`."
        )
    end = fit.series_end if hasattr(fit, "series_end") else SeriesEnd.of(fit)
    rows = model.recipe.build(new, offset=offset, read=read)
    horizon = _start(end, start, rows.index) + np.arange(len(rows.x))
    weights = new_weights(model, weights, len(horizon), new, read)

    # Taking the last row's share out of each new one leaves an ordinary prediction.
    carried = end.rho**horizon * np.sqrt(end.weight / weights)
    x = with_ones(rows.x) - carried[:, None] * end.x
    shift = carried * end.y + (0 if rows.offset is None else rows.offset)
    noise = model.sigma * np.sqrt(_variance(end, horizon) / weights)
    limits, complete = np.full((2, len(x)), np.nan), ~np.isnan(x).any(axis=1)
    limits[:, complete] = model.limits(x[complete], level, noise[complete])
    for message in rows.warnings:
        warn(message)
    centre = x @ model.coef + shift
    interval = Interval(*limits + shift).including(centre)
    columns = {"horizon": horizon, "prediction": centre, **interval._asdict()}
    return pd.DataFrame(columns, pd.Index(rows.index))


def _variance(end: SeriesEnd, horizon: Array) -> Array:
    """Over σ²: the innovations still to come, and the error in ρ acting on a typical residual."""
    h, rho2 = np.arange(1, horizon.max(initial=1) + 1), end.rho**2
    variance = (1 - rho2**h + end.rho_variance * h**2 * rho2 ** (h - 1)) / (1 - rho2)
    return np.maximum.accumulate(variance)[horizon - 1]


def _start(end: SeriesEnd, start: int | None, labels: Any) -> int:
    if start is None and end.trailing and len(labels) and str(labels[0]) != end.next_label:
        raise SpecificationError(
            f"The data end with {counted(end.trailing, 'row')} that could not be fitted, so it is "
            "unclear where the new rows begin. Give start=1 if they begin at the first of those, "
            f"or start={end.trailing + 1} if they follow the last."
        )
    if start is not None and not (isinstance(start, Integral) and 1 <= start <= FARTHEST):
        raise SpecificationError(
            f"start must be a whole number of periods from 1 to {FARTHEST:,}, not {start!r}."
        )
    return 1 if start is None else int(start)
