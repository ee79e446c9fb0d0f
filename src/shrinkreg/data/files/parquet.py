"""Parquet files, whose columns come named and typed."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from shrinkreg.data import limits
from shrinkreg.data.files.bounds import Header
from shrinkreg.data.files.cells import Cells
from shrinkreg.data.files.names import clean_name, find_column

BLOCK_VALUES = 4_000_000
FEWEST_BLOCK_ROWS = 1000


class Parquet:
    """A Parquet file: its header, then its cells in blocks."""

    def __init__(self, path: Path, wanted: list[str] | None) -> None:
        self.file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
        fields = [f for f in self.file.schema_arrow if not f.name.startswith("__index_level_")]
        if wanted is not None:
            names = [clean_name(field.name) for field in fields]
            chosen = {find_column(name, names) for name in wanted}
            # Text is read even if unwanted, since it is what marks a row as a total.
            fields = [
                field
                for field, name in zip(fields, names, strict=True)
                if name in chosen or _plain_type(field.type) == pa.string()
            ]
        self.stored_names = [field.name for field in fields]
        self.header = Header([clean_name(name) for name in self.stored_names], mark=".")
        self.values = self.file.metadata.num_rows * len(fields)

    def blocks(self) -> Iterator[Cells]:
        if not self.values:
            return
        # A file that will be loaded is one block: joining blocks costs as much as reading them.
        values = self.values if self.values <= limits.LOADED else BLOCK_VALUES
        size = max(values // len(self.stored_names), FEWEST_BLOCK_ROWS)
        done = 0
        for batch in self.file.iter_batches(size, columns=list(dict.fromkeys(self.stored_names))):
            columns = [_plain(pa.chunked_array([column])) for column in batch.columns]
            yield Cells.of_columns(
                columns, done + 1, (done + len(batch)) / self.file.metadata.num_rows
            )
            done += len(batch)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """The type that stands for all of its family."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain_type(kind.value_type), kind.ordered)
    # Decimals go through text, from which they are rounded correctly.
    if kind in (pa.large_string(), pa.string_view(), pa.null()) or pa.types.is_decimal(kind):
        return pa.string()
    return pa.timestamp("us") if pa.types.is_date(kind) else kind


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = _plain_type(column.type)
    return column if kind == column.type else column.cast(kind)
