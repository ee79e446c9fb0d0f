"""Tables from files as people save them. pandas and pyarrow load only when a file is read."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from shrinkreg.data.files.home import expanded
from shrinkreg.data.files.names import find_column
from shrinkreg.data.files.options import ReadOptions
from shrinkreg.data.files.table import Table
from shrinkreg.data.files.writing import write_atomically

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "ReadOptions",
    "Table",
    "expanded",
    "find_column",
    "joined",
    "read_blocks",
    "read_table",
    "refuse_mistyped",
    "write_atomically",
]

Options = ReadOptions | Mapping[str, Any] | None


def read_table(path: str | os.PathLike[str], options: Options = None) -> Table:
    """The whole of a CSV, TSV, Parquet or workbook file."""
    from shrinkreg.data.files import reading

    return reading.joined(reading.blocks(path, ReadOptions.of(options), None, whole=True))


def read_blocks(
    path: str | os.PathLike[str], options: Options = None, columns: Iterable[str] | None = None
) -> Iterator[Table]:
    """The same rows in blocks of bounded size, with all the columns or only those named."""
    from shrinkreg.data.files import reading

    return reading.blocks(path, ReadOptions.of(options), columns)


def joined(tables: Iterable[Table]) -> Table:
    """Blocks with the same columns as one table, if that is within the limit."""
    from shrinkreg.data.files import reading

    return reading.joined(tables)


def refuse_mistyped(name: str, column: pd.Series) -> None:
    """Refuse a frame's text column that is numbers but for a few cells: it is not a factor."""
    from shrinkreg.data.files import columns

    columns.refuse_mistyped(name, column)
