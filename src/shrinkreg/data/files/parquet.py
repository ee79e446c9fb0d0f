"""Parquet files, whose columns come named and typed."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from shrinkreg.data import limits
from shrinkreg.data.files.cells import Cells, Header
from shrinkreg.data.files.disk import expanded
from shrinkreg.data.files.names import clean_name, find_column
from shrinkreg.data.files.table import Format

BLOCK_VALUES = 4_000_000
FEWEST_BLOCK_ROWS = 1000

_TEXT = (pa.string(), pa.large_string(), pa.string_view())


class Parquet:
    """A Parquet file: its header, then its cells in blocks."""

    def __init__(self, path: Path, wanted: list[str] | None, root: Any, stack: ExitStack) -> None:
        self.path = str(path)
        self.mapped = stack.enter_context(pa.memory_map(self.path))
        file = ParquetFile(self.mapped)
        schema, self.about = file.schema_arrow, file.metadata
        stored = [name for name in schema.names if not name.startswith("__index_level_")]
        folders = path.absolute().relative_to(expanded(root).absolute()).parts[:-1] if root else ()
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        self.partition = {
            name: None if value == "__HIVE_DEFAULT_PARTITION__" else value
            for name, value in pairs
            if name not in stored
        }
        names = list(map(clean_name, present := [*stored, *self.partition]))
        chosen = set(names) if wanted is None else {find_column(name, names) for name in wanted}
        self.names = [name for name in present if clean_name(name) in chosen]
        pandas = schema.pandas_metadata or {}
        index = [clean_name(n) for n in pandas.get("index_columns", ()) if isinstance(n, str)]
        # Parquet itself keeps only categories of text.
        described = pandas.get("columns", ())
        self.factors = {c["name"] for c in described if c["pandas_type"] == "categorical"}
        self.types = {c["field_name"]: c["numpy_type"] for c in described if "field_name" in c}
        self.text = [f.name for f in schema if f.type in _TEXT and f.name not in self.factors]
        names, text = list(map(clean_name, self.names)), frozenset(map(clean_name, self.text))
        self.header = Header(names, separator=",", typed=True, row_labels=tuple(index), text=text)

    def blocks(self, formats: Sequence[Format]) -> Iterator[Cells]:
        stored = [name for name in dict.fromkeys(self.names) if name not in self.partition]
        done, rows = 0, self.about.num_rows
        for batch in self._batches(stored):
            columns = list(map(self._plain, batch.schema.names, batch.columns))
            for name in filter(self.partition.__contains__, self.names):
                value = pa.scalar(self.partition[name], pa.string())
                columns.append(self._plain(name, pa.chunked_array([pa.repeat(value, len(batch))])))
            if (end := done + len(batch)) > done and columns:
                yield Cells(columns, np.arange(done + 1, end + 1), end / rows)
            done = end

    def _batches(self, names: list[str]) -> Iterator[pa.Table]:
        opened = partial(ParquetFile, metadata=self.about, pre_buffer=False)
        if self.about.num_rows * len(self.names) <= limits.LOADED:
            # As one block, since joining several costs as much as reading them. Text is mostly
            # stored as codes, which need not be spelt out.
            yield opened(self.mapped, read_dictionary=self.text).read(names)
            return
        # Through a buffer, which costs time, and keeps a long row group out of memory.
        size = max(BLOCK_VALUES // max(len(names), 1), FEWEST_BLOCK_ROWS)
        with pa.OSFile(self.path) as source:
            file = opened(source, buffer_size=1 << 16)
            yield from map(pa.table, file.iter_batches(size, columns=names))

    def _plain(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """In the type that stands for all of its family."""
        if (saved := str(self.types.get(name))).startswith("period["):  # stored as a count
            counts = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
            column = pa.chunked_array([pd.arrays.PeriodArray(counts, saved).to_timestamp()])
        kind = column.type
        if name in self.factors and not pa.types.is_dictionary(kind):
            levels = column.unique().drop_null().sort()
            codes = pc.index_in(column, levels).combine_chunks()
            return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels)])
        # Decimals go through text, from which they are rounded correctly.
        if kind in (*_TEXT, pa.null()) or pa.types.is_decimal(kind):
            return column.cast(pa.string())
        return column.cast(pa.timestamp("us")) if pa.types.is_date(kind) else column
