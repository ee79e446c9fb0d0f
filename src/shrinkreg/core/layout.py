"""Where each kind of coefficient stands in a vector of them."""

from collections.abc import Sequence
from dataclasses import dataclass

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Layout:
    """The intercept, a slope for each predictor, and then any coefficients of the base's own.

    The intercept has its place even in a model without one, where it is 0. Auxiliary coefficients,
    such as an ordinal model's thresholds, multiply no column and are never shrunk.
    """

    width: int  # the number of predictors
    intercept: bool = True  # whether the model has one to report
    auxiliary: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return 1 + self.width + len(self.auxiliary)

    @property
    def slopes(self) -> slice:
        return slice(1, 1 + self.width)

    @property
    def auxiliary_positions(self) -> tuple[int, ...]:
        return tuple(range(1 + self.width, self.size))

    @property
    def reported(self) -> slice:
        """The coefficients that the model has."""
        return slice(0 if self.intercept else 1, None)

    def names(self, predictors: Sequence[str]) -> list[str]:
        return [INTERCEPT, *predictors, *self.auxiliary]
