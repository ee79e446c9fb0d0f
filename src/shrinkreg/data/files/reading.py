"""From a path to tidy tables, whatever the format."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from shrinkreg.data.files.delimited import Delimited
from shrinkreg.data.files.disk import as_input
from shrinkreg.data.files.names import find_column
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.data.files.table import FileTable, Format
from shrinkreg.data.files.tidy import Tidier
from shrinkreg.data.types import FilePath
from shrinkreg.errors import DataError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq", ".parq")
STATISTICAL = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
OTHER_FORMATS = (
    *(".json", ".jsonl", ".xml", ".html", ".pdf", ".docx", ".numbers", ".zip", ".feather"),
    *(".sas7bcat", ".rds", ".rdata", ".mat", ".npy", ".pkl"),
)


def blocks(
    path: FilePath,
    options: ReadOptions,
    columns: Iterable[str] | None,
    like: Mapping[str, Format],
    root: FilePath | None = None,
) -> Iterator[FileTable]:
    """The file's tables in order."""
    wanted = None if columns is None else list(columns)
    try:
        with ExitStack() as stack:
            source = _open(as_input(path), options, wanted, root, stack)
            tidier = Tidier(source.header, options, like)
            for table in tidier.tables(source.blocks([c.format for c in tidier.columns])):
                if wanted is not None:
                    names = dict.fromkeys(find_column(name, table.columns) for name in wanted)
                    faults = {name: why for name, why in table.faults.items() if name in names}
                    kept = {name: table.columns[name] for name in names}
                    table = replace(table, columns=kept, faults=faults)
                yield table
    except FileNotFoundError:
        raise DataError(f"There is no file '{path}'.") from None
    except UnicodeError:
        raise DataError(
            f"The file is not text in the encoding '{options.encoding or 'utf-8'}'. Save it as CSV "
            f"in UTF-8, or name its encoding, as in {option('encoding', 'cp1252')} for Excel's "
            "plain CSV in western languages, or utf-16 for its Unicode text."
        ) from None
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise DataError(f"Cannot read '{path}': {cause}.") from None


def _open(
    path: Path, options: ReadOptions, wanted: list[str] | None, root: Any, stack: ExitStack
) -> Any:
    """The file in its format: a `header`, and `blocks` of cells given the columns' formats."""
    suffix = path.suffix.lower()
    if path.is_dir():
        raise DataError(f"'{path}' is a folder. Name a file in it.")
    if suffix in OTHER_FORMATS:
        raise DataError(f"Cannot read {suffix} files. Save the table as CSV, xlsx or Parquet.")
    wanted = None if wanted is None or options.totals == "drop" else [*wanted, *options.text]
    if suffix in STATISTICAL:
        from shrinkreg.data.files.statistical import Statistical

        options.refuse(f"a {suffix} file", "sheet", "separator", "header")
        return Statistical(path, options, wanted)
    options.refuse(f"'{path}', which has no value labels", "labelled")
    if suffix in WORKBOOKS:
        from shrinkreg.data.files.workbook import Workbook

        options.refuse("a workbook", "encoding", "separator")
        return Workbook(path, options)
    options.refuse(f"'{path}', which is not a workbook", "sheet")
    if suffix in PARQUET:
        from shrinkreg.data.files.parquet import Parquet

        options.refuse("a Parquet file", "encoding", "separator", "header")
        return Parquet(path, wanted, root, stack)
    return Delimited(stack.enter_context(path.open("rb")), path, options)
