"""Values given beside a table, or as a bare array."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.columns import is_a
from shrinkreg.errors import DataError


def only_column(values: Any) -> Any:
    """The column of a frame that has one, which keeps its name. Anything else is unchanged."""
    if is_a(values, "pandas", "DataFrame") and values.shape[1] == 1:
        return values.iloc[:, 0]
    if is_a(values, "polars", "LazyFrame"):
        values = values.collect()
    if is_a(values, "polars", "DataFrame") and values.width == 1:
        return values.to_series()
    return values


def is_number(value: Any) -> bool:
    return isinstance(value, Real)


def is_single(values: Any) -> bool:
    """Whether it is one value, to stand for every row."""
    return isinstance(values, str) or not getattr(values, "ndim", hasattr(values, "__len__"))


def as_vector(name: str, values: Any) -> Any:
    """One value a row, as something that `as_column` takes."""
    values = only_column(values)
    if is_a(values, "pandas", "Series") or is_a(values, "polars", "Series"):
        return values
    if is_a(values, "pyarrow", "Array", "ChunkedArray"):
        return values
    if is_a(values, "pandas", "Categorical"):
        import pandas as pd

        return pd.Series(values)
    array = as_array(name, values)
    if array.ndim != 1 and array.shape[1:] != (1,):
        found = f"its shape is {array.shape}" if array.ndim else f"has type {type(values).__name__}"
        raise DataError(f"'{name}' must have one value for each row, but {found}.")
    return array.reshape(-1)


def as_array(name: str, values: Any) -> Array:
    if hasattr(values, "toarray"):
        raise DataError(f"'{name}' is sparse, and only dense data are fitted. Pass its .toarray().")
    first = values[0] if isinstance(values, list | tuple) and values else values
    masked = is_a(first, "numpy.ma", "MaskedArray")
    try:
        array = np.ma.asarray(values) if masked else np.asarray(values)
    except (ValueError, TypeError) as error:
        raise DataError(f"The rows of '{name}' differ in length.") from error
    if array.dtype.kind == "U" and first is not values:
        # NumPy has turned the numbers and NaNs beside a string into strings too.
        return np.array(values, dtype=object)
    return array


def same_labels(name: str, ours: Any, theirs: Any) -> Any:
    if ours is not None and not ours.equals(theirs):
        raise DataError(
            f"The index of '{name}' differs from that of the other data, so the rows could be "
            "paired by label or by position. Use .reindex(...) for the first, or .to_numpy() "
            "for the second."
        )
    return theirs
