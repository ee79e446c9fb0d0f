"""Forecasts from a fit with AR(1) errors, which carry its last residual forward."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.bases.gls.series import carried
from shrinkreg.core.arrays import Array, with_ones
from shrinkreg.core.periods import FIRST
from shrinkreg.data.types import Data, PerRow, Read
from shrinkreg.errors import SpecificationError, warn
from shrinkreg.inference.normal import Interval, check_level
from shrinkreg.model.prediction.series_end import NOT_A_SERIES, SeriesEnd
from shrinkreg.model.prediction.sizes import new_weights
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.model.saving.saved import SavedFit

if TYPE_CHECKING:
    import pandas as pd


def forecast(
    fit: Fit | SavedFit,
    new: Data,
    level: float = 0.95,
    *,
    start: int | None = None,
    time: PerRow | None = None,
    groups: PerRow | None = None,
    offset: PerRow | None = None,
    weights: PerRow | None = None,
    read: Read | None = None,
) -> pd.DataFrame:
    """Forecast the periods that follow a series fitted with base="ar1".

    The forecast h periods ahead is the prediction plus ρ^h times the last residual. Its interval is
    for the new observation, and widens with h toward that of `fit.predict`.

    The interval allows for the errors in the coefficients and in ρ, and takes the new predictors as
    known. It is the unshrunk fit's, widened to take in the shrunk forecast. After a fit with
    `time=`, the new rows' own times and units give h, and they may come in any order. Without
    it, so do dates or years that had no gap in the fit, but the rows must be in order.

    Args:
        fit: from `sr.fit` or `sr.load`.
        new: the predictors: a frame, dict, array or file. Rows without times are taken as
            consecutive periods, earliest first.
        level: of the intervals.
        start: the periods from the last row fitted to the first of those; by default 1, or as
            their dates say.
        time, groups: the new rows' times and units, if they are not in the fit's own columns.
        offset, weights, read: as for `fit.predict`.

    Returns:
        A row for each period, with `horizon`, `prediction`, `lower` and `upper`.

    Examples:
        >>> longley = sr.datasets.load("longley")
        >>> fit = sr.fit("employed ~ gnp", longley[:14], base="ar1")
        >>> sr.forecast(fit, longley[14:]).horizon.tolist()
        [1, 2]
    """
    import pandas as pd

    check_level(level)
    if not (isinstance(fit, Fit | SavedFit) and fit.base.ordered):
        raise SpecificationError(NOT_A_SERIES)
    model = fit._predictor.for_observations
    end = SeriesEnd.of(estimates_of(fit)) if isinstance(fit, Fit) else fit._last_row
    if end is None:
        raise SpecificationError(
            "A forecast starts from the last row of the data, which this file does not hold. "
            "Save the fit with last_row=True, or use `predict`."
        )
    if model.recipe.lags and not model.recipe.record.history.ticks:
        raise SpecificationError(
            "A forecast takes its lags from the last periods that were fitted. Fit again with "
            "time= naming a column of evenly spaced times."
        )
    rows = model.recipe.build(new, offset=offset, read=read)
    assert rows.frame is not None
    unit, horizon = end.ahead(rows.frame, start, time, groups)
    weights = new_weights(model.recipe, rows, weights, model.weight)

    # Taking the last row's share out of each new one leaves an ordinary prediction.
    share = carried(end.rho, horizon)[0] * np.sqrt(end.weight[unit] / np.nan_to_num(weights, nan=1))
    x = with_ones(rows.x) - share[:, None] * end.x[unit]
    shift = share * end.y[unit] + (0 if rows.offset is None else rows.offset)
    noise = model.sigma * np.sqrt(_variance(end, horizon) / weights)
    limits = np.full((2, len(x)), np.nan)
    complete = ~(np.isnan(x).any(axis=1) | model.undetermined(rows.x))
    limits[:, complete] = model.limits(x[complete], level, noise[complete])
    for message in (*rows.warnings, *model.warnings(rows.x)):
        warn(message)
    centre = x @ model.coef + shift
    interval = Interval(*limits + shift).including(centre, model.margin)
    ahead = np.where(horizon == FIRST, np.nan, horizon) if (horizon == FIRST).any() else horizon
    columns = {"horizon": ahead, "prediction": centre, **interval._asdict()}
    return pd.DataFrame(columns, pd.Index(rows.index))


def _variance(end: SeriesEnd, horizon: Array) -> Array:
    """Over σ²: the innovations still to come, and the error in ρ acting on a typical residual."""
    h, rho2 = np.union1d(np.arange(1, horizon.max(initial=1)), horizon), end.rho**2
    from_rho = end.rho_variance * h**2 * rho2 ** np.maximum(h - 1, 0)
    rising = np.maximum.accumulate(1 - rho2**h + from_rho)[h.searchsorted(horizon)]
    return np.where(horizon == FIRST, 1, rising) / (1 - rho2)
