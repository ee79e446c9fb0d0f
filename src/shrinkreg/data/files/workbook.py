"""Spreadsheets, which must be loaded whole."""

import re
import xml.etree.ElementTree as ET
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, PasswordError

from shrinkreg.data import limits
from shrinkreg.data.files.bounds import HEAD_ROWS, find_header, table_cells
from shrinkreg.data.files.cells import Cells
from shrinkreg.data.files.names import folded
from shrinkreg.data.files.numbers import decimal_mark, is_number
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.data.files.table import Format
from shrinkreg.errors import DataError, LimitError, listing, unknown
from shrinkreg.notice import Notice, note

_ADVICE = "Save the table as CSV or Parquet, which are read in blocks."
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>')
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row r="(\d+)"[^>]* hidden="(?:1|true)"')


class Workbook:
    """One sheet of a workbook: its header, then its cells in blocks."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.options = options
        try:
            _check_size(path)
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                merges = path.suffix.lower() != ".ods"  # where the library cannot see them
                sheet, notes = _choose_sheet(book, options.sheet, merges)
            notes += _hidden_rows(path, sheet.name)
        except PasswordError:
            raise DataError(f"'{path}' has a password. Save a copy without one.") from None
        except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise DataError(
                f"'{path}' cannot be read as a workbook ({error}). If it is really a text file, "
                "give it a name that ends in .csv."
            ) from None
        cells: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        self.rows: list[list[Any]] = cells
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
            for below in self.rows[top + 1 : bottom + 1]:
                below[left : left + 1] = self.rows[top][left : left + 1]
        first = self.rows[: HEAD_ROWS + (options.header or 0)]
        if any(isinstance(cell, time | timedelta) for row in first for cell in row):
            notes += (note("cell_format", "Read durations and times of day as numbers of days."),)
        # Typed numbers say nothing of the decimal mark in those that are stored as text.
        texts = [[c for c in column if isinstance(c, str)] for column in zip(*first, strict=True)]
        self.mark = options.decimal or decimal_mark(texts, None) or "."
        header = find_header(self._text(first), options, separator=None)
        has_commas = any("," in cell and is_number(cell) for column in texts for cell in column)
        sample = texts if has_commas else header.sample
        self.header = header._replace(notices=notes + header.notices, sample=sample)

    def blocks(self, formats: Sequence[Format]) -> Iterator[Cells]:
        rows = self._text(self.rows[self.header.rows :])
        yield table_cells(rows, self.header.rows + 1, self.header, self.options, last=True)

    def _text(self, rows: list[list[Any]]) -> list[list[str]]:
        return [list(map(self._cell, row)) for row in rows]

    def _cell(self, value: object) -> str:
        """A value as text that reads back exactly, so that one clean-up serves all formats."""
        if isinstance(value, time):
            value = datetime.combine(datetime.min, value) - datetime.min
        if isinstance(value, timedelta):
            value = value / timedelta(days=1)
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", self.mark)
        return value.value if isinstance(value, CellError) else str(value)


def _choose_sheet(
    book: CalamineWorkbook, wanted: str | int | None, merges: bool
) -> tuple[CalamineSheet, tuple[Notice, ...]]:
    """The sheet asked for, or else the first visible one that holds a table, with a note."""
    if wanted is not None:
        # Text is a sheet's name if there is one such, and otherwise a position from 1.
        names = {str(place): name for place, name in enumerate(book.sheet_names, 1)}
        names |= {folded(name): name for name in book.sheet_names if isinstance(wanted, str)}
        if folded(wanted) not in names:
            raise DataError(unknown("sheet", wanted, book.sheet_names))
        return book.get_sheet_by_name(names[folded(wanted)], load_merged_cells=merges), ()
    visible = [
        about.name
        for about in book.sheets_metadata
        if about.visible == type(about.visible).Visible and about.typ == type(about.typ).WorkSheet
    ]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in visible]
    tables = [sheet for sheet in sheets if _holds_table(sheet)] or sheets[:1]
    if not tables:
        raise DataError(f"No sheet is visible. Choose one with {option('sheet', 1)}.")
    if len(tables) > 1:
        raise DataError(
            f"The sheets {listing(sheet.name for sheet in tables)} each hold a table. Choose one "
            f"with an option such as {option('sheet', tables[0].name)}."
        )
    chosen = note("sheet", f"Read the sheet '{tables[0].name}'.")
    return tables[0], (chosen,) if len(visible) > 1 else ()


def _holds_table(sheet: CalamineSheet) -> bool:
    """Whether three of its first rows have a number beside another value, as notes do not."""
    top = sheet.to_python(nrows=HEAD_ROWS) if sheet.height >= 3 else []
    rows = ([str(cell) for cell in row if cell != ""] for row in top)
    return sum(len(row) > 1 and any(map(is_number, row)) for row in rows) >= 3


def _hidden_rows(path: Path, sheet: str) -> tuple[Notice, ...]:
    """A filter hides rows and does not remove them. The library does not say which they are."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return ()
    with zipfile.ZipFile(path) as archive, suppress(KeyError, StopIteration, ET.ParseError):
        book, links = (
            ET.fromstring(archive.read(name)).iter()
            for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        entry = next(e for e in book if e.tag.endswith("}sheet") and e.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
        part = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
        if rows := list(map(int, _HIDDEN_ROW.findall(part))):
            text = f"Hidden rows were read like the others: {listing(rows)}."
            return (note("hidden_rows", f"{text} Delete them to leave them out.", rows),)
    return ()


def _check_size(path: Path) -> None:
    if path.stat().st_size > limits.WORKBOOK_BYTES:
        raise LimitError(
            f"A workbook may be at most {limits.WORKBOOK_BYTES // 10**6} MB. {_ADVICE}"
        )
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.UNPACKED_BYTES:
            limit = limits.UNPACKED_BYTES // 10**6
            raise LimitError(f"A workbook may unpack to at most {limit:,} MB. {_ADVICE}")
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                _check_span(archive, name)


def _check_span(archive: zipfile.ZipFile, name: str) -> None:
    """One stray value far from the table makes the reader allocate every cell in between."""
    with archive.open(name) as part:
        text = part.read(1 << 20)
        if (stated := _DIMENSION.search(text)) and _area(*stated.groups()) <= limits.SHEET_CELLS:
            return
        column, row = b"A", 1  # the stated span also counts cells that are only formatted
        while text:
            for letters, digits in _FILLED_CELL.findall(text):
                column, row = max(column, letters, key=lambda c: (len(c), c)), max(row, int(digits))
            if _area(column, row) > limits.SHEET_CELLS:
                raise LimitError(
                    f"A sheet has values as far as column {column.decode()} and row {row:,}, and "
                    f"may span at most {limits.SHEET_CELLS:,} cells. Clear any stray cells. "
                    f"{_ADVICE}"
                )
            more = part.read(1 << 20)
            text = more and text[-200:] + more  # overlapping, since a tag may be cut in two


def _area(letters: bytes, row: bytes | int) -> int:
    place = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return place * int(row)
