"""The `predict` method of every result that has a `Predictor`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design, Recipe
from shrinkreg.data.recipe import NewRows
from shrinkreg.data.types import PerRow, Read, TableOrPath
from shrinkreg.errors import DataError, SpecificationError, unknown, warn
from shrinkreg.inference.normal import Interval, check_level
from shrinkreg.model.prediction.predictor import Predictor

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
    def _fitted_design(self) -> Design:
        raise SpecificationError("A saved fit holds no rows, so give it some to predict.")

    def predict(
        self,
        new: TableOrPath | None = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        scale: str = "response",
        offset: PerRow | None = None,
        weights: PerRow | None = None,
        read: Read | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict each new row.

        Args:
            new: a frame, dict, array or file. Named columns are matched by name. By default,
                the rows that were fitted.
            interval: "confidence" for the mean, or "prediction" for a new observation.
            level: of the intervals.
            scale: "response", or "link" for the linear predictor.
            offset: a number, a value for each row, or a column's name.
            weights: case weights, given likewise, for a prediction interval; by default the mean.
            read: how to read a file.

        Returns:
            A Series; with `interval`, a frame with `prediction`, `lower` and `upper`.
        """
        import pandas as pd

        model = self._predictor
        _check(model, interval, level, scale)
        if new is None:
            rows, own = _fitted_rows(self._fitted_design, offset)
            weights = own if weights is None else weights
        else:
            rows = model.recipe.build(new, offset=offset, read=read)
        offset = 0.0 if rows.offset is None else rows.offset
        eta = model.coef[0] + rows.x @ model.coef[1:] + offset
        to_scale = model.base.mean if scale == "response" else np.asarray
        with np.errstate(over="ignore"):
            columns = {"prediction": to_scale(eta)}
            if interval is not None:
                weights = new_weights(model, weights, len(eta), new, read)
                noisy = interval == "prediction" and model.base.additive
                noise = model.outcome.spread(Rows(rows.x, eta, weights), eta) if noisy else 0 * eta
                link = Interval(*model.row_limits(rows.x, level, noise) + offset).including(eta)
                if interval == "prediction" and not noisy:  # a count's scatter is not additive
                    columns |= model.response_limits(link, level, weights)._asdict()
                else:
                    columns |= Interval(*map(to_scale, link))._asdict()
        for message in (*rows.warnings, *model.warnings(rows.x)):
            warn(message)
        index = pd.Index(rows.index)
        if interval is None:
            return pd.Series(columns["prediction"], index, name="prediction")
        return pd.DataFrame(columns, index, copy=False)


def _fitted_rows(design: Design, offset: Any) -> tuple[NewRows, Array | None]:
    """With their case weights."""
    if offset is not None:
        raise SpecificationError("offset= is for new rows, so give those too.")
    rows = design.rows.in_memory("Predicting the fitted rows")
    return NewRows(rows.matrix, rows.offset, design.index), rows.weights


def _check(model: Predictor, interval: str | None, level: float, scale: str) -> None:
    check_level(level)
    if interval is not None and interval not in INTERVALS:
        raise SpecificationError(unknown("interval", interval, INTERVALS))
    if scale not in SCALES:
        raise SpecificationError(unknown("scale", scale, SCALES))
    if interval == "prediction" and scale == "link" and not model.base.additive:
        raise SpecificationError(
            "A prediction interval is on the response's scale, not the link's."
        )


def new_weights(model: Predictor, given: Any, count: int, new: Any, read: Any) -> Array:
    """From a number, a value for each row, or the name of a column of `new`; else the mean."""
    given = model.weight if given is None else given
    if isinstance(given, str) and new is not None:
        given = Recipe(((given,),)).build(new, read=read).x[:, 0]
    try:
        weights = np.broadcast_to(np.asarray(given, dtype=float), count)
        if (np.isfinite(weights) & (weights > 0)).all():
            return weights
    except (TypeError, ValueError):
        pass
    raise DataError(f"weights must be a positive number, or one for each of the {count:,} rows.")
