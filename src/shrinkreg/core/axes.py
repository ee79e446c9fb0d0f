"""The eigenvectors, and what a step along each does to the coefficients in data units."""

from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.spectrum import Vectors


@dataclass(frozen=True)
class Axes:
    """Wide data's eigenvectors cost more than the rest of a fit, so they are formed on demand."""

    factored: Vectors
    free: list[int]
    shrunk: list[int]
    scale: Array  # (..., shrunk) a scaled coefficient times this is in data units
    follow: Array  # (..., free, shrunk) how the free coefficients move with the shrunk ones
    origin: Array  # (p,) from which the intercept is carried back to zero

    @cached_property
    def vectors(self) -> Array:
        span, mix = self.factored
        return span if mix is None else span @ mix

    @cached_property
    def directions(self) -> Array:
        return self.in_data_units(self.vectors)

    def change(self, steps: Array) -> Array:
        """(..., 1 + p): `directions @ steps`."""
        span, mix = self.factored
        if mix is None:
            return times(self.directions, steps)
        return self.in_data_units(times(span, times(mix, steps))[..., None])[..., 0]

    def rounding(self, errors: Array, s: Array) -> Array:
        """(..., m): the singular value that `errors` in the columns could give each direction."""
        if self.factored.mix is not None:  # a bound for any unit vector usually settles it
            bound = np.linalg.norm(errors[self.shrunk] * self.scale)
            bound += errors[self.free] @ column_norms((self.follow * self.scale).T)
            if bound < s[-1]:
                return np.full_like(s, bound)
        return times(np.abs(self.directions).mT, errors)

    def in_data_units(self, scaled: Array) -> Array:
        slopes = scaled * self.scale[..., None]
        change = np.zeros((*slopes.shape[:-2], 1 + len(self.origin), slopes.shape[-1]))
        change[..., self.shrunk, :] = slopes
        change[..., self.free, :] = self.follow @ slopes
        change[..., 0, :] -= self.origin @ change[..., 1:, :]
        return change
