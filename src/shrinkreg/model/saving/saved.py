"""The format's identity, and what a loaded file is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.errors import SpecificationError
from shrinkreg.model.display import Displayed
from shrinkreg.model.prediction.forecasting import SeriesEnd
from shrinkreg.model.prediction.predicting import Predicts
from shrinkreg.model.prediction.predictor import Predictor

if TYPE_CHECKING:
    import pandas as pd


FORMAT = "shrinkreg fit"
VERSION = 1
MOST_BYTES = 2**30


@dataclass(frozen=True, repr=False, eq=False)
class SavedFit(Displayed, Predicts):
    """A fit without its data. It predicts exactly as the original does."""

    formula: str
    response: str
    label: str  # the estimator, its rules and its base
    n: int
    tuning: dict[str, float]
    notes: list[str]  # the original's warnings
    levels: list[str] | None  # of a two-level response: a prediction is the second's probability
    reported: Array  # (1 + p,) the coefficients that the model has, and the data determine
    intercept: bool
    predictor: Predictor
    last_row: SeriesEnd | None

    @property
    def series_end(self) -> SeriesEnd:
        if self.last_row is None:
            raise SpecificationError(
                "A forecast starts from the last row of the data, which this file does not hold. "
                "Save the fit with last_row=True, or use `predict`."
            )
        return self.last_row

    @cached_property
    def coef(self) -> pd.Series:
        import pandas as pd

        values = np.where(self.reported, self.predictor.coef, np.nan)
        coef = pd.Series(values, [INTERCEPT, *self.predictor.recipe.layout.names], name="coef")
        return coef.iloc[int(not self.intercept) :]
