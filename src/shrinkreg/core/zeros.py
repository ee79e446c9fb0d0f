"""The predictors of a count's extra zeros, which travel with the rows as further columns."""

from collections.abc import Sequence

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows

PREFIX = "zeros: "


def as_extras(names: Sequence[str], matrix: Array) -> dict[str, Array]:
    return {PREFIX + name: column for name, column in zip(names, matrix.T, strict=True)}


def zero_columns(rows: Rows) -> dict[str, Array]:
    """Each under the name of its coefficient. The intercept's column of ones is not stored."""
    return {name: column for name, column in rows.extra.items() if name.startswith(PREFIX)}
