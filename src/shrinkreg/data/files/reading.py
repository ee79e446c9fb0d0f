"""From a path to tidy tables, whatever the format."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from shrinkreg.data import limits
from shrinkreg.data.files.bounds import Header
from shrinkreg.data.files.cells import Cells
from shrinkreg.data.files.delimited import Delimited
from shrinkreg.data.files.disk import expanded
from shrinkreg.data.files.names import find_column
from shrinkreg.data.files.options import ReadOptions
from shrinkreg.data.files.table import FileTable
from shrinkreg.data.files.tidy import Tidier
from shrinkreg.data.types import FilePath
from shrinkreg.errors import DataError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq", ".parq")
OTHER_FORMATS = (
    *(".json", ".jsonl", ".xml", ".html", ".pdf", ".docx", ".numbers", ".zip", ".feather"),
    *(".sav", ".dta", ".sas7bdat", ".rds", ".rdata", ".mat", ".npy", ".pkl"),
)


class FileFormat(Protocol):
    """What each format supplies."""

    header: Header

    def blocks(self) -> Iterator[Cells]: ...


def blocks(
    path: FilePath,
    options: ReadOptions,
    columns: Iterable[str] | None,
    whole: bool = False,
) -> Iterator[FileTable]:
    """The file's tables in order. If they are all to be kept, the file must not be too large."""
    file = expanded(path)
    wanted = None if columns is None else list(columns)
    try:
        with ExitStack() as stack:
            source = _open(file, options, wanted, whole, stack)
            tidier = Tidier(source.header, options, editable=file.suffix.lower() not in PARQUET)
            for table in tidier.tables(source.blocks()):
                yield table if wanted is None else _only(table, wanted)
    except FileNotFoundError:
        raise DataError(f"There is no file '{path}'.") from None
    except (OSError, UnicodeError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise DataError(f"Cannot read '{path}': {cause}.") from None


def _open(
    path: Path, options: ReadOptions, wanted: list[str] | None, whole: bool, stack: ExitStack
) -> FileFormat:
    suffix = path.suffix.lower()
    if path.is_dir():
        raise DataError(f"'{path}' is a folder. Name a file in it.")
    if path.stat().st_size == 0 and path.is_file():
        raise DataError(f"'{path}' is empty.")
    if suffix in OTHER_FORMATS:
        raise DataError(f"Cannot read {suffix} files. Save the table as CSV, xlsx or Parquet.")
    if suffix in WORKBOOKS:
        from shrinkreg.data.files.workbook import Workbook

        return Workbook(path, options)
    if options.sheet is not None:
        raise DataError(f"A sheet was asked for, but '{path}' is not a workbook.")
    if whole:
        limits.check_file_bytes(path.stat().st_size)
    if suffix in PARQUET:
        from shrinkreg.data.files.parquet import Parquet

        parquet = Parquet(path, wanted and [*wanted, *options.text])
        stack.callback(parquet.file.close)
        if whole:
            limits.check_file_values(parquet.values)
        return parquet
    return Delimited(stack.enter_context(path.open("rb")), path, options)


def _only(table: FileTable, wanted: list[str]) -> FileTable:
    names = list(dict.fromkeys(find_column(name, table.frame.columns) for name in wanted))
    faults = {name: why for name, why in table.faults.items() if name in names}
    return replace(table, frame=table.frame[names], faults=faults)
