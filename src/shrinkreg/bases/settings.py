"""Checks of a base's settings."""

from numbers import Integral, Real

from shrinkreg.errors import SpecificationError


def is_between(value: object, low: float, high: float) -> bool:
    """Whether `value` is a number strictly between the two."""
    return isinstance(value, Real) and not isinstance(value, bool) and low < float(value) < high


def check_number(base: str, setting: str, value: object, low: float, high: float) -> None:
    if not is_between(value, low, high):
        raise SpecificationError(
            f"The setting {setting} of the base '{base}' must be a number above {low:g} and below "
            f"{high:g}, not {value!r}."
        )


def check_count(base: str, setting: str, value: object, most: int = 100_000) -> None:
    if not (isinstance(value, Integral) and is_between(value, 0, most + 1)):
        raise SpecificationError(
            f"The setting {setting} of the base '{base}' must be a whole number from 1 to "
            f"{most:,}, not {value!r}."
        )
