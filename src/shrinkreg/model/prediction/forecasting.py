"""Forecasts from a fit with AR(1) errors, which carry its last residual forward."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array, with_ones
from shrinkreg.data.types import PerRow, Read, TableOrPath
from shrinkreg.errors import SpecificationError, counted, warn
from shrinkreg.inference.normal import Interval, check_level
from shrinkreg.model.prediction.predictor import NOT_A_SERIES, SeriesEnd
from shrinkreg.model.prediction.sizes import new_weights
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.model.saving.saved import SavedFit

if TYPE_CHECKING:
    import pandas as pd

FARTHEST = 1_000_000  # periods to the first forecast


def forecast(
    fit: Fit | SavedFit,
    new: TableOrPath,
    level: float = 0.95,
    *,
    start: int | None = None,
    offset: PerRow | None = None,
    weights: PerRow | None = None,
    read: Read | None = None,
) -> pd.DataFrame:
    """Forecast the periods that follow a series fitted with base="ar1".

    The forecast h periods ahead is the prediction plus ρ^h times the last residual. Its interval is
    for the new observation, and widens with h toward that of `fit.predict`.

    Args:
        fit: from `sr.fit` or `sr.load`.
        new: the predictors of consecutive periods, earliest first: a frame, dict, array or file.
        level: of the intervals.
        start: the periods from the last row fitted to the first new one; by default 1.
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
    model = fit._predictor
    end = SeriesEnd.of(estimates_of(fit)) if isinstance(fit, Fit) else fit._last_row
    if end is None:
        raise SpecificationError(
            "A forecast starts from the last row of the data, which this file does not hold. "
            "Save the fit with last_row=True, or use `predict`."
        )
    rows = model.recipe.build(new, offset=offset, read=read)
    horizon = _start(end, start, rows.index) + np.arange(len(rows.x))
    weights = new_weights(model.recipe, rows, weights, model.weight)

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
    interval = Interval(*limits + shift).including(centre, model.margin)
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
