"""The coordinates in which shrinkage acts: what is shrunk, on what scale, and toward what."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from shrinkreg.core.arrays import EPS, Array, ratio, side_by_side
from shrinkreg.core.factor import Spread
from shrinkreg.core.terms import Terms

Scale = Literal["unit", "sd", "none"]
Intercept = Literal["free", "shrunk", "none"]

ROUNDING = 8 * EPS  # the relative error of a stored value; a spreadsheet keeps only 15 digits


class Equations(NamedTuple):
    """matrix @ coefficients = value, in data units. Only shrunk slopes take part."""

    matrix: Array  # (equations, 1 + p)
    value: Array


@dataclass(frozen=True)
class Coordinates:
    """Coefficients are numbered 0 to p everywhere; 0 is the intercept, and stays 0 if absent."""

    scale: Scale = "unit"
    intercept: Intercept = "free"
    free: tuple[int, ...] = ()  # coefficients, besides the intercept, that are not shrunk
    target: Array | None = None  # (..., 1 + p) in data units; its free entries are ignored
    exact: Equations | None = None  # shrinkage stays within these
    stochastic: Equations | None = None  # true up to independent errors of variance 1
    terms: Terms | None = None  # None if every column stands alone
    pooled: bool = False  # the eigenvalues count what `stochastic` tells, and not only the rows
    spare: tuple[int, ...] = ()  # columns that the free ones span: set aside, as constant ones are
    bounds: Equations | None = None  # matrix @ coefficients >= value

    def split(self, width: int) -> tuple[list[int], list[int]]:
        """The free coefficients and the shrunk ones, for `width` predictors."""
        free = sorted((0, *self.free) if self.intercept == "free" else self.free)
        start = 0 if self.intercept == "shrunk" else 1
        shrunk = range(start, width + 1)
        return free, sorted(set(shrunk) - set(self.free)) if self.free else list(shrunk)

    def inverse_lengths(self, spread: Spread, count: Array) -> Array:
        """(..., 1 + p): what each column is multiplied by. A constant one gets 0."""
        lengths = spread.centred if self.intercept == "free" else spread.raw
        lengths = lengths * (lengths > ROUNDING * spread.raw)
        lengths = side_by_side(np.sqrt(spread.total)[..., None], lengths)
        if self.spare:
            lengths[..., self.spare] = 0
        if self.scale == "none":
            return 1.0 * (lengths > 0)
        if self.scale == "sd":
            return ratio(np.sqrt(spread.total * (1 - ratio(1, count)))[..., None], lengths)
        return ratio(1, lengths)
