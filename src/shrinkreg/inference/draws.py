"""What everything that draws at random asks of its arguments."""

from numbers import Integral
from typing import TypeAlias

import numpy as np

from shrinkreg.errors import LimitError, SpecificationError

Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"

MOST_VALUES = 200_000_000  # draws × coefficients


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise SpecificationError(
            f"seed must be a whole number from 0, a NumPy generator or None, not {seed!r}."
        ) from None


def require_draws(draws: int, width: int, least: int) -> None:
    if not isinstance(draws, Integral) or draws < least:
        raise SpecificationError(f"draws must be a whole number from {least}, not {draws!r}.")
    if int(draws) * width > MOST_VALUES:
        raise LimitError(
            f"With {width:,} coefficients the limit is {MOST_VALUES // width:,} draws."
        )
