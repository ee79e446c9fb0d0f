"""The weights or trials of new rows, on which the scatter of a new observation depends."""

from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array
from shrinkreg.data import NewRows, Recipe
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.columns import is_number
from shrinkreg.data.expressions import variables
from shrinkreg.data.files.names import folded
from shrinkreg.errors import DataError, counted, listing, warn
from shrinkreg.inference.normal import tail


def new_weights(recipe: Recipe, rows: NewRows, given: Any, average: float) -> Array:
    """On the fit's scale: those `given`, or else its own column's, or else the `average`."""
    own = recipe.record.weights
    if given is None and own is not None and not _has(rows, own):
        warn(
            f"The new rows have no column '{own}', so their intervals are for a row of average "
            "weight. Add the column, or pass weights=."
        )
        own = None
    if given is None and own is None:
        return np.full(len(rows.x), average)
    return _sizes("weights", recipe, rows, given, own) / recipe.record.mean_weight


def new_trials(recipe: Recipe, rows: NewRows, given: Any) -> Array:
    """Those `given`, or else the fit's own columns' or number."""
    own = recipe.record.trials
    if given is None and (own is None or not _has(rows, own)):
        lacking = "" if own is None else f", and the new rows lack {listing(variables(own))}"
        raise DataError(
            f"A prediction interval depends on the number of trials{lacking}. Pass trials=, or "
            'use interval="confidence", which is for the probability.'
        )
    trials = _sizes("trials", recipe, rows, given, own)
    if (trials % 1 > 0).any():
        raise DataError("trials must be whole numbers.")
    return trials


def successes(p: Array, se: Array, trials: Array, correlation: float, level: float) -> Array:
    """(2, n) limits for a count of successes, whose probability `p` has the standard error `se`.

    The count is beta-binomial. Spread evenly over its unit step it is close to a beta of the same
    mean and variance, whose quantiles cost the same for any number of trials.
    """
    from scipy.special import betaincinv

    shared = np.minimum(correlation * p * (1 - p) + se**2, p * (1 - p))
    variance = trials * (p * (1 - p) + (trials - 1) * shared) + 1 / 12
    centre = (trials * p + 0.5) / (trials + 1)
    size = centre * (1 - centre) * (trials + 1) ** 2 / variance - 1
    tails = np.array([[tail(level)], [1 - tail(level)]])
    shares = betaincinv(size * centre, size * (1 - centre), tails)
    return np.minimum(np.floor(shares * (trials + 1)), trials)


def _has(rows: NewRows, own: Expression) -> bool:
    names = set(map(folded, rows.frame.names)) if rows.frame else set()
    return names.issuperset(map(folded, variables(own)))


def _sizes(role: str, recipe: Recipe, rows: NewRows, given: Any, own: Any) -> Array:
    """NaN for a row with none or 0, which a fit would leave out."""
    count, frame = len(rows.x), rows.frame
    refusal = DataError(f"{role} must be a positive number, or one for each of the {count:,} rows.")
    if frame is not None and not is_number(given):
        if given is None or isinstance(given, str):
            values = recipe.values(frame, own if given is None else given)
        else:
            values = RowSample.whole(frame).values(frame.attach(role, given), {})
    else:
        try:
            values = np.broadcast_to(np.asarray(given, dtype=float), count)
        except (TypeError, ValueError):
            raise refusal from None
    usable = values > 0
    if (values < 0).any() or np.isinf(values).any() or (is_number(given) and not given > 0):
        raise refusal
    if lacking := int((~usable & ~np.isnan(rows.x).any(axis=1)).sum()):
        warn(f"There is no interval for {counted(lacking, 'row')} whose {role} are missing or 0.")
    return np.where(usable, values, np.nan)
