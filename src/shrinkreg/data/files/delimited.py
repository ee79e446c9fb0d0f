"""Text files of separated cells. Arrow parses regular stretches, and `csv` the rest."""

from __future__ import annotations

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.csv

from shrinkreg.data import limits
from shrinkreg.data.files.bounds import HEAD_ROWS, Header, find_header
from shrinkreg.data.files.cells import Cells
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.errors import DataError, LimitError

BLOCK_BYTES = 8 << 20
BYTES_PER_COLUMN = 40_000  # a wide table needs larger blocks, as each column has a fixed cost
MOST_BLOCK_BYTES = 128 << 20
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
SEPARATORS = {"\t": 1, ";": 1, "|": 1, ",": 1, " ": 0.5}  # with weights: spaces occur in any text

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class Delimited:
    """An open text file: its header, then its cells in blocks."""

    def __init__(self, file: BinaryIO, path: Path, options: ReadOptions) -> None:
        self.file, self.size, self.encoding = file, path.stat().st_size, options.encoding
        stream = pa.input_stream(file, compression=COMPRESSIONS.get(path.suffix.lower()))
        self.stream = pa.transcoding_input_stream(stream, options.encoding, "utf-8")
        self.rest = b""  # the start of a line that has not been read to its end
        self.row = 1  # the number of the next row
        wanted = HEAD_ROWS + (options.header or 0)
        text = self._read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        lines = [match[0] for match in islice(_LINE.finditer(text), 2 * wanted)]
        decoded = self._decoded(lines)
        if decoded and "\0" in decoded[0]:
            raise self._not_text("The file")
        self.separator = options.separator or _separator(decoded[:wanted])
        head = list(islice(self._records(decoded), wanted))
        if not head and decoded:
            raise self._open_quote(1)
        self.header: Header = find_header([cells for cells, _ in head], options, self.separator)
        skipped = head[self.header.rows - 1][1] if self.header.rows else 0
        self.first = text[sum(map(len, lines[:skipped])) :]
        self.row += self.header.rows

    def blocks(self) -> Iterator[Cells]:
        width = len(self.header.names)
        size = min(max(BLOCK_BYTES, width * BYTES_PER_COLUMN), MOST_BLOCK_BYTES)
        text, self.first = self.first, b""
        if size > BLOCK_BYTES or not text:
            text += self._read(size)
        while text:
            progress = min(self.file.tell() / self.size, 1.0) if self.size else 0.0
            unfinished = b""
            if columns := self._parsed_by_arrow(text, width):
                yield Cells.of_columns(columns, self.row, progress)
                self.row += len(columns[0])
            else:
                lines = text.splitlines(keepends=True)
                records = list(self._records(self._decoded(lines)))
                unfinished = b"".join(lines[records[-1][1] if records else 0 :])
                if records:
                    yield Cells.of_rows([cells for cells, _ in records], width, self.row, progress)
                self.row += len(records)
            text = self._read(size)
            if unfinished and not text:
                raise self._open_quote(self.row)
            text = unfinished + text

    def _read(self, size: int) -> bytes:
        """About `size` bytes of whole lines, or nothing at the end of the file."""
        while True:
            try:
                new = self.stream.read(size)
            except UnicodeError:
                raise self._not_text("The file") from None
            # A final \r may be half of a line's end.
            end = new.rfind(b"\n") + 1 or new.rfind(b"\r", 0, -1) + 1
            if end or not new:
                text, self.rest = b"".join([self.rest, memoryview(new)[:end]]), new[end:]
                return text if len(new) == size or not new else text + self._read(size)
            self.rest += new
            if len(self.rest) > limits.LINE_BYTES:
                raise LimitError(f"A line is longer than {limits.LINE_BYTES >> 20} MB, the limit.")

    def _parsed_by_arrow(self, text: bytes, width: int) -> list[pa.ChunkedArray] | None:
        """The columns, if every line is one row of `width` cells."""
        has_quotes = b'"' in text
        if self.separator == " " or (has_quotes and f'{self.separator} "'.encode() in text):
            return None
        names = list(map(str, range(width)))
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=max(len(text) // 8 + 1, 1 << 20)
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    check_utf8=not text.isascii(),
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes:
            # Arrow lets a quote that is never closed swallow the lines after it.
            body = text.removesuffix(b"\n")
            last = body[body.rfind(b"\n") + 1 :]
            if table.num_rows != body.count(b"\n") + 1 or last.count(b'"') % 2:
                return None
        return table.columns

    def _decoded(self, lines: list[bytes]) -> list[str]:
        try:
            return [line.decode() for line in lines]
        except UnicodeDecodeError as error:
            raise self._not_text(f"Row {self.row + lines.index(error.object)}") from None

    def _records(self, lines: list[str]) -> Iterator[tuple[list[str], int]]:
        """Each finished row, with the number of lines up to its end."""
        reader = _reader(chain(lines, ["\n"]), self.separator)  # an open quote takes the extra line
        start = 0
        try:
            for row, cells in enumerate(reader, self.row):
                end = reader.line_num
                if end > len(lines):
                    return
                if end > start + 1 and len(cells) > 1:
                    counts = {line.count(self.separator) + 1 for line in lines[start:end]}
                    if counts == {len(cells)}:  # whole rows have been taken for one cell
                        raise self._open_quote(row)
                yield cells, end
                start = end
        except csv.Error:
            raise DataError(
                f"A cell near row {self.row + start} is longer than {csv.field_size_limit():,} "
                "characters. Look there for a quotation mark that is never closed."
            ) from None

    def _open_quote(self, row: int) -> DataError:
        return DataError(
            f'A quotation mark (") that opens a cell in row {row} is not closed on that row. '
            "Remove it or close it."
        )

    def _not_text(self, where: str) -> DataError:
        return DataError(
            f"{where} is not text in the encoding '{self.encoding}'. Save the file as CSV in "
            f"UTF-8, or name its encoding, as in {option('encoding', 'cp1252')} for Excel's plain "
            "CSV in western languages, or utf-16 for its Unicode text."
        )


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The mark that cuts the most lines into one same number of cells."""
    if lines and (declared := re.fullmatch(r'"?sep=([\t -!#-~])"?[,;\r\n]*', lines[0])):
        return declared[1]
    lines = [line[:10_000] for line in lines if not line.startswith("# ")]

    def score(separator: str) -> float:
        if not any(separator in line for line in lines):
            return 0
        # Long lines were cut, so they say only that they have many cells.
        widths = (min(len(next(_reader([line], separator), ())), 200) for line in lines)
        counts = Counter(width for width in widths if width > 1)
        return SEPARATORS[separator] * max(counts.values(), default=0)

    scores = {separator: score(separator) for separator in SEPARATORS}
    return max(scores, key=scores.__getitem__) if max(scores.values()) >= 1 else ","
