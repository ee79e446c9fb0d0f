"""A result keeps what it has computed, so the user must never get hold of the original."""

from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.data.columns import is_a


class Unshared:
    """Hands out copies of its public tables, arrays, lists and dicts."""

    if not TYPE_CHECKING:  # which would otherwise allow any attribute

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            return value if name[0] == "_" else copied(value)


def copied(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: copied(each) for key, each in value.items()}
    if kind is list or kind is tuple:
        return kind(map(copied, value))
    if kind is np.ndarray:
        return value.copy(order="K")
    if not kind.__module__.startswith("pandas"):
        return value
    if is_a(value, "pandas", "DataFrame", "Series"):
        value = value.copy()
        value.index = value.index.copy()  # whose names can be changed in place
        if value.ndim == 2:
            value.columns = value.columns.copy()
        return value
    return value.copy() if is_a(value, "pandas", "Index") else value
