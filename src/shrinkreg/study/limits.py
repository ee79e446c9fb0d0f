"""The limits on a study's size, and its settings that are lists or tables of names."""

from collections.abc import Mapping
from typing import Any

from shrinkreg.errors import LimitError, SpecificationError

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


def by_name(name: str, value: Any, example: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) and key for key in value):
        raise SpecificationError(f"{name} must give each a name, as in {example}.")
    return dict(value)
