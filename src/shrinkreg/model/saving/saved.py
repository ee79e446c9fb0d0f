"""The format's identity, and what a loaded file is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.data import Recipe
from shrinkreg.model.display import Displayed
from shrinkreg.model.prediction.predicting import Predicts
from shrinkreg.model.prediction.predictor import Predictor, SeriesEnd

if TYPE_CHECKING:
    import pandas as pd


FORMAT = "shrinkreg fit"
VERSION = 1
MOST_BYTES = 2**30


@dataclass(frozen=True, repr=False, eq=False)
class SavedFit(Displayed, Predicts):
    """A fit without its data, from `sr.load`. It predicts exactly as the original does.

    Attributes:
        formula: the model.
        response: its name.
        label: the estimator, its rules and its base.
        n: the number of rows that were fitted.
        tuning: the estimator's parameters.
        notes: the original's warnings.
        levels: those of a two-level response. A prediction is the second's probability.
        intercept: whether the model has one.

    Examples:
        >>> sr.fit("y ~ x1", sr.datasets.load("portland_cement"), "ridge", k=0.1).save("fit.json")
        >>> sr.load("fit.json").label
        'ridge(k=0.1)'
    """

    formula: str
    response: str
    label: str
    n: int
    tuning: dict[str, float]
    notes: list[str]
    levels: list[str] | None
    intercept: bool
    _determined: Array  # (1 + p,) the coefficients that the data determine
    _predictor: Predictor
    _last_row: SeriesEnd | None

    @property
    def base(self) -> Base:
        """The unshrunk estimator."""
        return self._predictor.base

    @property
    def recipe(self) -> Recipe:
        """How new rows become the model's columns. Its `variables` are those that they need."""
        return self._predictor.recipe

    @cached_property
    def coef(self) -> pd.Series:
        """The estimate, in data units."""
        import pandas as pd

        values = np.where(self._determined, self._predictor.coef, np.nan)
        coef = pd.Series(values, [INTERCEPT, *self.recipe.layout.names], name="coef")
        return coef.iloc[int(not self.intercept) :]
