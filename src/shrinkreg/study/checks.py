"""The values that a study's settings may take, as typed in Python or in a study file."""

import dataclasses
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import LimitError, SpecificationError, unknown
from shrinkreg.model.method import read_call

T = TypeVar("T")

LARGEST = 1e30  # fourth powers of errors must not overflow

# Each limit, by the words that name it in a refusal and in the manual.
LIMITS = {
    "cells": 100_000,
    "predictors": 1_000,
    "values in X": 50_000_000,
    "estimators": 500,
    "estimators × values of k and d": 10_000,
    "estimators × values of k and d × predictors²": 50_000_000,
    "rows of results (cells × draws × estimators × values of k and d)": 5_000_000,
    "estimates (rows of results × reps)": 10**12,
    "coefficients kept": 200_000_000,
    "bytes in its file": 1_000_000,
}


def within_limit(what: str, size: int) -> None:
    if size > LIMITS[what]:
        shown = f"{size:,}" if size < 10**30 else "far more"
        raise LimitError(
            f"A study may have at most {LIMITS[what]:,} {what}, and this one has {shown}. "
            "Make it smaller, or split it into several."
        )


def brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def listed(name: str, value: Any) -> list[Any]:
    """The values of one axis of the grid."""
    if not is_list(value):
        return [value]
    if not len(value):
        raise SpecificationError(f"{name} is an empty list. Give it at least one value.")
    within_limit("cells", len(value))
    return list(value)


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


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SpecificationError(f"{name} must be true or false, not {brief(value)}.")
    return bool(value)


def numbers(name: str, value: Any, shape: tuple[int | None, ...], must_be: str) -> Array:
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


def by_name(name: str, value: Any, example: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) and key for key in value):
        raise SpecificationError(f"{name} must give each a name, as in {example}.")
    return dict(value)


def named(kind: str, text: Any, choices: Mapping[str, type[T]]) -> T:
    """One of several dataclasses, from words such as "t(df=3)"."""
    try:
        name, settings = read_call(text if isinstance(text, str) else "")
    except SpecificationError:
        name, settings = brief(text).strip("'"), {}
        if (start := name.partition("(")[0]) in choices:
            raise SpecificationError(
                f"Cannot read '{name}'. Name each setting, as in {start}({_usage(choices[start])})."
            ) from None
    if name not in choices:
        raise SpecificationError(unknown(kind, name or brief(text), choices))
    fields = [field.name for field in dataclasses.fields(choices[name])]  # type: ignore[arg-type]
    for setting in settings:
        if setting not in fields:
            raise SpecificationError(unknown(f"setting of '{name}' named", setting, fields))
    return choices[name](**settings)


def _usage(choice: Any) -> str:
    return ", ".join(f"{field.name}=..." for field in dataclasses.fields(choice))
