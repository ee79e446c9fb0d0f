"""The `predict` method, which fits, posteriors and saved fits share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.bases.query import Query
from shrinkreg.checks import is_number
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.data.files import ReadOptions
from shrinkreg.data.recipe import NewRows
from shrinkreg.data.types import Data, PerRow, Read
from shrinkreg.errors import SpecificationError, unknown, warn
from shrinkreg.inference.normal import Interval, check_level
from shrinkreg.model.prediction.predictor import Predictor
from shrinkreg.model.prediction.sizes import new_trials, new_weights

if TYPE_CHECKING:
    import pandas as pd

INTERVALS = ("confidence", "prediction")
SCALES = ("response", "link")


class Predicts:
    """Gives `predict` to a result that has a `Predictor`."""

    if TYPE_CHECKING:

        @property
        def _predictor(self) -> Predictor: ...

    @property
    def _point_predictor(self) -> Predictor:
        """For predictions without intervals, which must not need the fitted rows."""
        return self._predictor

    @property
    def _fitted_design(self) -> Design:
        raise SpecificationError("A saved fit holds no rows, so give it some to predict.")

    def predict(
        self,
        new: Data | None = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        scale: str = "response",
        times: float | Sequence[float] | None = None,
        offset: PerRow | None = None,
        weights: PerRow | None = None,
        trials: PerRow | None = None,
        read: Read | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict each new row.

        New rows are read as the fitted ones were:

        - A file is read with the fit's `missing`, `decimal` and `date_order`. `read` adds to the
          first, and replaces the others.
        - A factor is read as text, so 1.10 is not 1.1. A number in a frame is the one level with
          that value. An unseen level gives NaN and a warning, or a refusal if every row has one.
        - Percentages must have their sign again, and a currency must not change. Bare numbers in a
          frame are fractions, or for a date days since 1970, and are refused if they are far from
          the fitted ones.
        - An array's columns must be in the order of the recipe's `variables`.
        - Without the weights, a prediction interval is for a row of average weight, with a warning.

        These bases have further scales. Each takes `interval="confidence"`:

        - ordinal: "probability" adds a column for each level to the likeliest one, which "response"
          gives alone. "mean" is the mean level, with labels counted from 1.
        - cox: "risk", the default, is the hazard relative to the average row's. "median" is the
          median time, which is infinite if the curve stays above a half.
        - zip, zinb: "any_zero" and "extra_zero" are chances, and "count" is the mean where there is
          no extra zero.

        Args:
            new: any data that could be fitted, which are read as the fitted ones were. Named
                columns are matched by name. By default, the rows that were fitted.
            interval: "confidence" for the mean, or "prediction" for a new observation.
            level: of the intervals.
            scale: "response", or "link" for the linear predictor. Some bases have others, such as
                "probability" for each level of an ordinal response.
            times: of a Cox fit, those to which the chance of surviving is wanted.
            offset: a number, a value for each row, or a column's name.
            weights, trials: given likewise, for a prediction interval. By default they are read
                from the column that the fit named.
            read: how to read a file.

        Returns:
            A Series; with `interval`, a frame with `prediction`, `lower` and `upper`. A base's own
            scale may give further columns.
        """
        import pandas as pd

        model = self._predictor if interval else self._point_predictor
        _check(model, interval, level, scale)
        when = None if times is None else _checked_times(model.base, times, scale)
        scale = scale if when is None else "survival"
        model = model if interval == "confidence" else model.for_observations
        given = {"weights": weights, "trials": trials}
        _refuse_unused(model, interval, given)
        if new is None:
            ReadOptions.of(read).refuse("the fitted rows")
            rows, fitted = _fitted_rows(self._fitted_design, offset)
        else:
            rows, fitted = model.recipe.build(new, offset=offset, read=read), None
        offset = 0.0 if rows.offset is None else rows.offset
        eta = model.coef[0] + rows.x @ model.coef[1 : 1 + rows.x.shape[1]] + offset
        to_scale = model.base.mean if scale == "response" else np.asarray
        with np.errstate(over="ignore"):
            columns: dict[str, Any] = {"prediction": to_scale(eta)}
            if model.base.joint and scale != "link":
                columns = _from_base(model, rows, eta, scale, interval, level, when)
            elif interval is not None:
                scatters = interval == "prediction"
                sizes = _sizes(model, rows, fitted, given) if scatters else np.ones(len(eta))
                lacking = np.isnan(sizes) | model.undetermined(rows.x)
                sizes = np.nan_to_num(sizes, nan=1.0)
                noisy = scatters and model.base.additive
                noise = model.outcome.spread(Rows(rows.x, eta, sizes), eta) if noisy else 0 * eta
                link = Interval(*model.row_limits(rows.x, level, noise) + offset)
                link = link.including(eta, model.margin)
                if scatters and not noisy:  # a count's scatter is not additive
                    limits = model.response_limits(link, level, sizes)
                else:
                    limits = Interval(*map(to_scale, link))
                columns |= Interval(*np.where(lacking, np.nan, limits))._asdict()
        for message in (*rows.warnings, *model.warnings(rows.x), *model.withheld(rows.x)):
            warn(message)
        index = pd.Index(rows.index)
        if list(columns) == ["prediction"]:
            return pd.Series(columns["prediction"], index, name="prediction")
        return pd.DataFrame(columns, index, copy=False)


def _from_base(
    model: Predictor,
    new: NewRows,
    eta: Array,
    scale: str,
    interval: str | None,
    level: float,
    times: Array | None,
) -> dict[str, Any]:
    import pandas as pd

    rows = Rows(new.x, eta, offset=new.offset, extra=new.extra)
    limits, reach = partial(model.limits_of, new.x, eta, level), partial(model.reach, level)
    record = model.record()
    query = Query(rows, eta, model.auxiliary, record, scale, interval, level, limits, reach, times)
    return {
        name: pd.Categorical.from_codes(*column, True) if isinstance(column, tuple) else column
        for name, column in model.base.predict(query).items()
    }


def _fitted_rows(design: Design, offset: Any) -> tuple[NewRows, Rows]:
    """In the order in which they were given."""
    import pandas as pd

    if offset is not None:
        raise SpecificationError("offset= is for new rows, so give those too.")
    rows, index = design.rows.in_memory("Predicting the fitted rows"), design.index
    if design.timeline is not None:
        order = design.as_given(pd.Series(range(len(rows)), index))
        rows, index = rows.select(order.to_numpy()), order.index
    return NewRows(rows.matrix, rows.offset, index, extra=rows.extra), rows


def _check(model: Predictor, interval: str | None, level: float, scale: str) -> None:
    check_level(level)
    if interval is None and level != 0.95:
        raise SpecificationError('level= is that of an interval. Add interval="confidence".')
    if interval is not None and interval not in INTERVALS:
        raise SpecificationError(unknown("interval", interval, INTERVALS))
    if scale not in (scales := (*SCALES, *model.base.scales)):
        raise SpecificationError(unknown("scale", scale, scales))
    if interval == "prediction" and scale == "link" and not model.base.additive:
        raise SpecificationError(
            "A prediction interval is on the response's scale, not the link's."
        )


def _checked_times(base: Base, times: Any, scale: str) -> Array:
    if not base.censored or scale not in ("response", "survival"):
        raise SpecificationError('times= is for scale="survival", in a fit on base="cox".')
    given = np.atleast_1d(np.asarray(times, dtype=object))
    if not (given.size and all(is_number(time) and 0 <= time < np.inf for time in given)):
        raise SpecificationError("times= takes numbers from 0 up, in the units of the response.")
    return given.astype(float)


def _refuse_unused(model: Predictor, interval: str | None, given: dict[str, Any]) -> None:
    for role in (role for role, value in given.items() if value is not None):
        if interval is None:
            raise SpecificationError(f'{role}= matters only to interval="prediction".')
        if role != model.sized_by:
            raise SpecificationError(
                f"The prediction intervals of this fit do not depend on {role}=. Leave it out."
            )


def _sizes(model: Predictor, rows: NewRows, fitted: Rows | None, given: dict[str, Any]) -> Array:
    """What divides each new observation's variance: its trials, or its weight."""
    recipe, role = model.recipe, model.sized_by
    if fitted is not None and role and given[role] is None:
        own = fitted.trials if role == "trials" else fitted.weights
        return np.ones(len(fitted)) if own is None else own
    if role == "trials":
        return new_trials(recipe, rows, given[role])
    return new_weights(recipe, rows, given[role], model.weight) if role else np.ones(len(rows.x))
