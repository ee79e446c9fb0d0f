"""Tables from files as people save them. pandas and pyarrow load only when a file is read."""

from collections.abc import Iterable, Iterator

from shrinkreg.data.files.disk import expanded, write_atomically
from shrinkreg.data.files.names import find_column
from shrinkreg.data.files.options import ReadOptions
from shrinkreg.data.files.table import FileTable, joined
from shrinkreg.data.types import FilePath, Read

__all__ = [
    "FileTable",
    "ReadOptions",
    "expanded",
    "find_column",
    "read_blocks",
    "read_table",
    "write_atomically",
]


def read_table(path: FilePath, options: Read | ReadOptions | None = None) -> FileTable:
    r"""Read the whole of a text, Parquet or workbook file, as a fit does.

    Args:
        path: the file. Its ending decides the format.
        options: how to read it, as for the `read` option of `sr.fit`.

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
    from shrinkreg.data.files.reading import blocks

    return joined(blocks(path, ReadOptions.of(options), None, whole=True))


def read_blocks(
    path: FilePath,
    options: Read | ReadOptions | None = None,
    columns: Iterable[str] | None = None,
) -> Iterator[FileTable]:
    """Read the same rows as `read_table`, in blocks of bounded size.

    Args:
        path: the file. Its ending decides the format.
        options: how to read it, as for the `read` option of `sr.fit`.
        columns: the columns to keep. The default is all of them.

    Returns:
        The blocks in order, each with its `progress` from 0 to 1.

    Examples:
        >>> blocks = read_blocks(sr.datasets.path("longley"), columns=["gnp"])
        >>> [(table.frame.shape, table.progress) for table in blocks]
        [((16, 1), 1.0)]
    """
    from shrinkreg.data.files.reading import blocks

    return blocks(path, ReadOptions.of(options), columns)
