"""The kinds of input that the public functions take.

Frames and vectors are described by what they offer, so that no library is imported to name them.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict


class FrameLike(Protocol):
    """A pandas, Polars or Dask frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


class SupportsArray(Protocol):
    """A NumPy, Arrow or Dask array, or a pandas, Polars or Dask series."""

    def __array__(self) -> Any: ...


class ReadDict(TypedDict, total=False):
    """How to read a file. Whatever is left out is worked out from the file.

    Attributes:
        sheet: a workbook's sheet, by name or by position counted from 1.
        encoding: such as "cp1252". The default is UTF-8.
        separator: one character, "tab" or "space".
        decimal: the decimal mark.
        header: the row of column names, counted from 1, or 0 if there is none.
        last_row: the last row of the table.
        date_order: the order of day, month and year.
        totals: what to do with rows that look like totals.
        labelled: what columns whose values all have labels are, in SPSS, Stata and SAS files.
        missing: further spellings of a missing value, such as "-999".
        text: columns to read as labels, though they look like numbers.
    """

    sheet: str | int
    encoding: str
    separator: str
    decimal: Literal[".", ","]
    header: int
    last_row: int
    date_order: Literal["dmy", "mdy", "ymd"]
    totals: Literal["drop", "keep"]
    labelled: Literal["factors", "numbers"]
    missing: str | float | Sequence[str | float]
    text: str | Sequence[str]


FilePath: TypeAlias = str | os.PathLike[str]

# One value for each row: a vector, a list, or a frame of one column.
Values: TypeAlias = SupportsArray | Sequence[Any] | FrameLike

# A column by its name, its values, or one number for every row: weights=, offset= and the like.
PerRow: TypeAlias = str | float | Values

# A frame, a dict of columns, an array, or a list of rows.
TableLike: TypeAlias = FrameLike | Mapping[Any, Any] | SupportsArray | Sequence[Any]

# What new rows can be given as.
TableOrPath: TypeAlias = TableLike | FilePath

# What can be fitted: also a pattern or list of paths, and a list or iterator of frames.
Data: TypeAlias = TableOrPath | Iterator[FrameLike | Mapping[Any, Any]]

# The first argument of a fit. A formula or a response's name is followed by its data, and X by y.
FormulaOrX: TypeAlias = str | Data

# The `read` option. A dict that was built elsewhere is a plain mapping to a type checker.
Read: TypeAlias = ReadDict | Mapping[str, Any]


class Source(TypedDict, total=False):
    """The options that say how the data are read. `sr.fit` describes them."""

    weights: PerRow | None
    counts: PerRow | None
    offset: PerRow | None
    trials: PerRow | None
    event: str | float | None
    time: PerRow | None
    groups: PerRow | None
    read: Read | None


def take_source(options: dict[str, Any]) -> dict[str, Any]:
    """Those of the `options` that say how the data are read, which are taken out of them."""
    return {name: options.pop(name) for name in Source.__annotations__ if name in options}
