"""Text files of separated cells.

A clean file takes one typed read by Arrow. Any other is read in blocks, and a block that Arrow
cannot read gets a closer look, row by row.
"""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shrinkreg.data import limits
from shrinkreg.data.files.bounds import HEAD_ROWS, find_header, table_cells
from shrinkreg.data.files.cells import MISSING, Cells
from shrinkreg.data.files.numbers import are_bare_numbers, is_number
from shrinkreg.data.files.options import ReadOptions
from shrinkreg.data.files.table import Format
from shrinkreg.errors import DataError, LimitError

BLOCK_BYTES = 16 << 20
BYTES_PER_COLUMN = 40_000  # a wide table needs larger blocks, as each column has a fixed cost
MOST_BLOCK_BYTES = 128 << 20
FOOT_BYTES = 1 << 16  # at the end of a block that is not clean, these are read row by row
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
SEPARATORS = "\t;|, "

_DIGITS = re.compile(r" *[-+]?[.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)? *")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)


class Delimited:
    """An open text file: its header, then its cells in blocks."""

    def __init__(self, file: BinaryIO, path: Path, options: ReadOptions) -> None:
        self.file, self.path, self.options, self.size = file, path, options, path.stat().st_size
        compression = COMPRESSIONS.get(path.suffix.lower())
        self.stream: Any = file
        if compression or options.encoding:
            unpacked = pa.input_stream(file, compression)
            self.stream = pa.transcoding_input_stream(unpacked, options.encoding or "utf8", "utf8")
        self.unread = b""
        wanted, top = HEAD_ROWS + (options.header or 0), list[bytes]()
        while len(top) < 2 * wanted and (more := self._read(1 + BLOCK_BYTES // 1024)):
            top += bytes(more).splitlines(keepends=True)
        top[:1] = [line.removeprefix(BOM_UTF8) for line in top[:1]]
        lines = _lines(b"".join(top[: 2 * wanted]))
        if "\0" in "".join(lines[:1]):
            raise UnicodeError
        self.separator = options.separator or _separator(lines[:wanted])
        head = list(islice(self._records(lines, 1), wanted))
        if lines and not head:
            raise _open_quote(1)
        self.header = find_header([cells for cells, _ in head], options, self.separator)
        self.skipped = head[self.header.rows - 1][1] if self.header.rows else 0  # lines
        self.unread = b"".join(top[self.skipped :]) + self.unread
        self.sample = [cells for cells, _ in head[self.header.rows :]]
        values = self.size * len(self.header.names) * len(lines) / sum(map(len, lines))
        self.is_loaded = path.is_file() and self.stream is file and values <= limits.LOADED

    def _read(self, size: int) -> memoryview:
        """About this many more bytes, in whole lines. Some stay unread unless the file ends."""
        start = len(self.unread)
        data = bytearray(start + size)  # read into place, which spares a copy of the block
        data[:start], self.unread = self.unread, b""
        if (count := self.stream.readinto(memoryview(data)[start:])) < size:
            return memoryview(data)[: start + count]
        end = data.rfind(b"\n", 0, -1) + 1 or data.rfind(b"\r", 0, -2) + 1
        self.unread = bytes(memoryview(data)[end:])
        if len(self.unread) > limits.LINE_BYTES:
            raise LimitError(f"A line is longer than {limits.LINE_BYTES >> 20} MB, the limit.")
        return memoryview(data)[:end] if end else self._read(len(data))

    def blocks(self, formats: Sequence[Format]) -> Iterator[Cells]:
        types, row = self._types(formats), self.header.rows + 1
        mark = "," if any(known.decimal == "," for known in formats) else "."
        if self.is_loaded:
            with pa.memory_map(str(self.path)) as file:
                whole = self._typed(
                    _less_blank_lines(file.read_buffer()), types, mark, self.skipped
                )
            if whole:
                yield Cells(whole, np.arange(row, row + len(whole[0])))
                return
        size = min(max(BLOCK_BYTES, len(types) * BYTES_PER_COLUMN), MOST_BLOCK_BYTES)
        has_failed = self.is_loaded and self.size <= size  # as its only block would again
        while row <= (self.options.last_row or row) and (data := self._read(size)):
            progress = min(self.size and self.file.tell() / self.size, 1.0)
            if not has_failed and (columns := self._typed(data, types, mark)):
                cells, count = Cells(columns, row + np.arange(len(columns[0]))), len(columns[0])
            else:
                cells, count = self._as_text(bytes(data), row)
            yield cells._replace(progress=progress)
            row += count

    def _as_text(self, data: bytes, row: int) -> tuple[Cells, int]:
        """A block's cells, and its number of rows. Often only its end needs a closer look."""
        last, cut = not self.unread, data.rfind(b"\n", 0, -FOOT_BYTES) + 1
        body = self._typed(memoryview(data)[:cut], [pa.string()] * len(self.header.names))
        first = row + (len(body[0]) if body else 0)
        lines = _lines(data[cut:] if body else data)
        records = list(self._records(lines, first))
        foot = table_cells([cells for cells, _ in records], first, self.header, self.options, last)
        end = first + len(records)
        if unfinished := "".join(lines[records[-1][1] if records else 0 :]):
            if last and end <= (self.options.last_row or end):
                raise _open_quote(end)
            self.unread = unfinished.encode() + self.unread
        if not body:
            return foot, end - row
        pairs = zip(body, foot.columns, strict=True)
        columns = [pa.chunked_array(above.chunks + below.chunks) for above, below in pairs]
        return foot._replace(columns=columns, rows=np.r_[row:first, foot.rows]), end - row

    def _types(self, formats: Sequence[Format]) -> list[pa.DataType]:
        """Numbers or ISO dates, where the first rows have only those. With no known decimal mark,
        whole numbers."""
        rows = [row for row in self.sample if len(row) == len(formats)][: 3 + 5000 // len(formats)]
        types = [pa.string()] * len(formats)
        for j, (known, cells) in enumerate(zip(formats, zip(*rows, strict=True), strict=False)):
            if known.kind in (None, "number") and _are_digits(cells):
                types[j] = pa.float64() if known.decimal else pa.int64()
            elif known.kind in (None, "date") and not self.options.missing and _all(_ISO, cells):
                types[j] = pa.timestamp("us")
        return types

    def _typed(
        self, data: Any, types: list[Any], mark: str = ".", skip: int = 0
    ) -> list[pa.ChunkedArray] | None:
        """The columns, if every line is one row of data with cells of these types."""
        if self.separator == " ":  # Arrow cannot take a run of spaces as one
            return None
        names = list(map(str, range(len(types))))
        # Enough blocks to keep the cores busy, but each has a fixed cost for each column.
        size = max(min(1 << 20, len(data) // 4), 1 << 16, 2000 * len(names))
        with suppress(pa.ArrowInvalid):
            columns = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=size),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict(zip(names, types, strict=True)),
                    null_values=["", *MISSING],
                    decimal_point=mark,
                ),
            ).columns
            if len(columns[0]) and _is_clean(columns, self.header.names):
                return columns
        return None

    def _records(self, lines: list[str], first: int) -> Iterator[tuple[list[str], int]]:
        """Each finished row, with the number of lines up to its end."""
        reader = _reader(chain(lines, ["\n"]), self.separator)  # an open quote takes the extra line
        start = 0
        try:
            for row, cells in enumerate(reader, first):
                if (end := reader.line_num) > len(lines):
                    return
                if end > start + 1 and len(cells) > 1:
                    counts = {line.count(self.separator) + 1 for line in lines[start:end]}
                    if counts == {len(cells)}:  # whole rows have been taken for one cell
                        raise _open_quote(row)
                yield cells, end
                start = end
        except csv.Error:  # a cell is longer than any real one
            raise _open_quote(first + start) from None


def _lines(data: bytes | memoryview) -> list[str]:
    return list(io.StringIO(str(data, "utf-8"), newline=None))


def _less_blank_lines(data: pa.Buffer) -> pa.Buffer:
    """Without any at its end."""
    end = data[-100:].to_pybytes()
    return data[: len(data) - max(len(end) - len(end.rstrip(b"\r\n")) - 1, 0)]


def _are_digits(cells: Sequence[str]) -> bool:
    return any(cells) if are_bare_numbers(cells) else _all(_DIGITS, cells)


def _all(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    """Whether some are present, and all of those match."""
    present = {*cells}.difference(MISSING, [""])
    return bool(present) and all(map(pattern.fullmatch, present))


def _is_clean(columns: list[pa.ChunkedArray], names: list[str]) -> bool:
    """Whether Arrow's reading has no sign of stray quotes, empty rows, footnotes or headers."""
    texts = [column for column in columns if column.type == pa.string()]
    for chunk in (chunk for column in texts for chunk in column.chunks):
        # Arrow lets an open quote swallow lines, and keeps a quote that follows a space.
        text = bytes(chunk.buffers()[2] or b"")
        if b"\n" in text or b"\r" in text or (b'"' in text and b' "' in text):
            return False
    if len(texts) == len(columns) and pc.index(columns[-1], names[-1]).as_py() >= 0:
        return False
    if not all(column.null_count for column in columns if column.type != pa.string()):
        return True
    filled = (
        pc.not_equal(pc.utf8_trim_whitespace(c), "") if c.type == pa.string() else c.is_valid()
        for c in columns
    )
    counts = reduce(np.add, (column.to_numpy().astype(np.int32) for column in filled))
    return counts.all() and counts[-1] > min(len(columns) - 1, 1)


def _open_quote(row: int) -> DataError:
    return DataError(
        f'A quotation mark (") that opens a cell in row {row} is not closed on that row. '
        "Remove it or close it."
    )


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The mark that cuts the rows most alike, and leaves the fewest other marks in their cells."""
    if lines and (declared := re.fullmatch(r'"?sep=([\t -!#-~])"?[,;\n]*', lines[0])):
        return declared[1]
    lines = [line[:10_000] for line in lines if line.strip() and not line.startswith("# ")]

    def score(separator: str) -> tuple[bool, float]:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # from a quote that is never closed, if this is the separator
            rows.extend(row[:100] for row in _reader(lines, separator))  # as long lines were cut
        widths = list(map(len, rows))
        usual = max([width for width in widths if width > 1], key=widths.count, default=0)
        cells = [cell for row in rows[-10:] if len(row) == usual for cell in row]
        mixed = sum(bool(re.search(r'[\t;|,"]', c)) and not is_number(c.strip()) for c in cells)
        weight = (alike := widths.count(usual)) * (1 - mixed / (len(cells) + 1))
        if separator == " ":  # which occurs in any text
            return False, weight / 2 if alike > 1 else 0
        return alike > 0 and len({*widths[:-1], max(widths[0], 2)}) == 1, weight

    marks = list(filter("".join(lines).__contains__, SEPARATORS))
    if marks == [","]:
        return ","
    scores: dict[str, tuple[bool, float]] = {}
    for mark in marks:
        if mark != " " or not any(even for even, _ in scores.values()):  # else spaces cannot win
            scores[mark] = score(mark)
    return max((m for m in scores if scores[m][1]), key=scores.__getitem__, default=",")
