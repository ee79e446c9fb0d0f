"""The coordinates in which shrinkage acts: what is shrunk, on what scale, and toward what."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shrinkreg.core.arrays import EPS, Array, ratio, side_by_side
from shrinkreg.core.factor import Spread

Scale = Literal["unit", "sd", "none"]
Intercept = Literal["free", "shrunk", "none"]

ROUNDING = 8 * EPS  # the relative error of a stored value; a spreadsheet keeps only 15 digits


@dataclass(frozen=True)
class Coordinates:
    """Coefficients are numbered 0 to p everywhere; 0 is the intercept, and stays 0 if absent."""

    scale: Scale = "unit"
    intercept: Intercept = "free"
    free: tuple[int, ...] = ()  # coefficients, besides the intercept, that are not shrunk
    target: Array | None = None  # (..., 1 + p) in data units; its free entries are ignored

    def split(self, width: int) -> tuple[list[int], list[int]]:
        """The free coefficients and the shrunk ones, for `width` predictors."""
        free = [0] * (self.intercept == "free") + sorted(self.free)
        start = 0 if self.intercept == "shrunk" else 1
        return free, [j for j in range(start, width + 1) if j not in self.free]

    def inverse_lengths(self, spread: Spread, count: Array) -> Array:
        """(..., 1 + p): what each column is multiplied by. A constant one gets 0."""
        lengths = spread.centred if self.intercept == "free" else spread.raw
        lengths = lengths * (lengths > ROUNDING * spread.raw)
        lengths = side_by_side(np.sqrt(spread.total)[..., None], lengths)
        if self.scale == "none":
            return 1.0 * (lengths > 0)
        if self.scale == "sd":
            return ratio(np.sqrt(spread.total * (1 - ratio(1, count)))[..., None], lengths)
        return ratio(1, lengths)
