"""Checks of the numbers that users give as settings."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shrinkreg.errors import LimitError, SpecificationError

LARGEST = 1e30  # fourth powers of errors must not overflow
MOST_DRAWN = 200_000_000  # draws × coefficients

Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"


def brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def is_between(value: Any, low: float, high: float) -> bool:
    """Whether `value` is a number strictly between the two."""
    return is_number(value) and low < float(value) < high


def number(
    name: str, value: Any, must_be: str = "", holds: Callable[[Any], Any] = np.isreal
) -> float:
    if not (is_number(value) and abs(value) <= LARGEST and holds(float(value))):
        raise SpecificationError(f"{name} must be a number{must_be}, not {brief(value)}.")
    return float(value) + 0.0


def positive(name: str, value: Any) -> float:
    return number(name, value, " above 0", lambda v: v >= 1 / LARGEST)


def share(name: str, value: Any) -> float:
    return number(name, value, " from 0 to below 1 (0.1 is 10%)", lambda v: 0 <= v < 1)


def fraction(name: str, value: Any) -> float:
    return number(name, value, " between 0 and 1", lambda v: 1 / LARGEST < v < 1)


def correlation(name: str, value: Any) -> float:
    return number(name, value, " between -1 and 1", lambda v: abs(v) < 1)


def whole(name: str, value: Any, least: int = 1) -> int:
    if not (is_number(value) and least <= value < np.inf and value == int(value)):
        raise SpecificationError(
            f"{name} must be a whole number of at least {least}, not {brief(value)}."
        )
    return int(value)


def count(name: str, value: Any, least: int, most: int) -> int:
    """An integer within both limits."""
    if not (isinstance(value, Integral) and is_between(value, least - 1, most + 1)):
        raise SpecificationError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {brief(value)}."
        )
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SpecificationError(f"{name} must be true or false, not {brief(value)}.")
    return bool(value)


def numbers(name: str, value: Any, shape: tuple[int | None, ...], must_be: str) -> NDArray[Any]:
    """A copy as doubles. None in `shape` is any length."""
    try:
        array = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError):
        raise SpecificationError(f"{name} must be {must_be}, not {brief(value)}.") from None
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or not array.size or any(a not in (None, b) for a, b in sizes):
        raise SpecificationError(f"{name} must be {must_be}, but has shape {array.shape}.")
    if not (np.abs(array) <= LARGEST).all():
        raise SpecificationError(f"{name} has values that are missing, infinite or above 1e30.")
    return array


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
    if int(draws) * width > MOST_DRAWN:
        raise LimitError(f"With {width:,} coefficients the limit is {MOST_DRAWN // width:,} draws.")
