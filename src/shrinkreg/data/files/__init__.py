"""Tables from files as people save them. pandas and pyarrow load only when a file is read."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from shrinkreg.data.columns import DataColumn
from shrinkreg.data.files.disk import expanded, write_atomically
from shrinkreg.data.files.names import find_column
from shrinkreg.data.files.options import ReadOptions
from shrinkreg.data.files.table import FileTable, Format, joined
from shrinkreg.data.types import FilePath, Read

__all__ = [
    "FileTable",
    "Format",
    "ReadOptions",
    "expanded",
    "find_column",
    "read_blocks",
    "read_cells",
    "read_table",
    "write_atomically",
]


def read_table(
    path: FilePath,
    options: Read | ReadOptions | None = None,
    like: Mapping[str, Format] | None = None,
) -> FileTable:
    r"""Read the whole of a text, Parquet or workbook file, as a fit does.

    Args:
        path: the file. Its ending decides the format.
        options: how to read it, as for the `read` option of `sr.fit`.
        like: formats of columns, as an earlier table had them. Each imposes its kind, and
            settles a decimal mark or an order of dates that this file leaves open.

    Returns:
        The tidied table, with what was tidied and why any column cannot be used.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("shops.csv").write_text("shop;area\nAue;120,5\nBonn;98,25\n")
        >>> table = read_table("shops.csv")
        >>> table.frame["area"].tolist()
        [120.5, 98.25]
        >>> table.notes
        ("Read the comma as a decimal mark in 'area'.",)
    """
    return joined(read_blocks(path, options, like=like))


def read_blocks(
    path: FilePath,
    options: Read | ReadOptions | None = None,
    columns: Iterable[str] | None = None,
    like: Mapping[str, Format] | None = None,
    root: FilePath | None = None,
) -> Iterator[FileTable]:
    """Read the same rows as `read_table`, in blocks of bounded size.

    Args:
        path: the file. Its ending decides the format.
        options: how to read it, as for the `read` option of `sr.fit`.
        columns: the columns to keep. The default is all of them.
        like: as for `read_table`.
        root: the top of a partitioned Parquet data set. Folders below it that are named like
            "year=2024" become columns.

    Returns:
        The blocks in order, each with its `progress` from 0 to 1.

    Examples:
        >>> blocks = read_blocks(sr.datasets.path("longley"), columns=["gnp"])
        >>> [(table.frame.shape, table.progress) for table in blocks]
        [((16, 1), 1.0)]
    """
    from shrinkreg.data.files.reading import blocks

    return blocks(path, ReadOptions.of(options), columns, like or {}, root)


def read_cells(
    name: str,
    column: DataColumn,
    index: Any,
    options: ReadOptions | None = None,
    like: Format | None = None,
) -> tuple[Any, Format, str | None]:
    """A frame's text, read as a file's: its values (None for labels), format, and any refusal."""
    import pyarrow as pa

    from shrinkreg.data.files.cells import Header
    from shrinkreg.data.files.columns import ColumnReader

    codes = column.values[:]
    cells = pa.DictionaryArray.from_arrays(codes, pa.array(column.levels, pa.string()), codes < 0)
    header = Header([name], separator=",", typed=True, text=frozenset([name]))
    reader = ColumnReader(name, ReadOptions.of(options), like or Format(), header)
    values = reader.read(pa.chunked_array([cells]))
    array = None if reader.format.kind in ("text", "label") else values.array
    return array, reader.format, reader.fault(values, index, in_file=False)
