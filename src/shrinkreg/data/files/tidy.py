"""From blocks of cells to tables: which rows are data, and which columns can be used."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.core.arrays import Array
from shrinkreg.core.threads import map_reduce
from shrinkreg.data import limits
from shrinkreg.data.files.bounds import FOOT_ROWS, Header, footnotes
from shrinkreg.data.files.cells import Cells, quoted
from shrinkreg.data.files.columns import ColumnReader, ColumnValues
from shrinkreg.data.files.dates import Dates
from shrinkreg.data.files.names import find_column, unique_names
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.data.files.table import FileTable
from shrinkreg.data.files.totals import Totals
from shrinkreg.errors import DataError, counted, listing
from shrinkreg.notice import Notice, note

_NINES = frozenset(sign * (10**digits - 1) for digits in range(2, 8) for sign in (1, -1))


class Tidier:
    """Turns the blocks of one file into tables that agree in their columns and types."""

    def __init__(self, header: Header, options: ReadOptions, editable: bool) -> None:
        self.header = header
        self.last_row = np.inf if options.last_row is None else options.last_row
        self.editable = editable  # whether people could have typed around the table
        names, self.misnamed = unique_names(header.names)
        as_text = {find_column(name, names) for name in options.text}
        self.columns = [ColumnReader(name, options, header.mark, name in as_text) for name in names]
        self.totals = Totals(options.totals, len(names))
        self.unwanted: set[int] | None = None  # columns without a name that hold no data
        self.notes = list(header.notices)  # waiting for the next table
        self.noted: set[tuple[str, str]] = set()

    def tables(self, blocks: Iterable[Cells]) -> Iterator[FileTable]:
        """A short block joins the one before, so that the last holds all totals and footnotes."""
        held = None
        for cells in self._filled(blocks):
            if held is not None and len(cells) >= FOOT_ROWS:
                yield self._table(held, last=False)
                held = None
            held = cells if held is None else held + cells
        if held is not None and self.editable:
            held = self._skip(held, footnotes(held), "footnotes", "text below the table")
        if not held:
            raise DataError("The file has column names but no rows of data.")
        yield self._table(held, last=True)

    def _filled(self, blocks: Iterable[Cells]) -> Iterator[Cells]:
        """The blocks up to the last row asked for, without empty rows and repeats of the header."""
        for cells in blocks:
            ended = cells.rows[-1] >= self.last_row
            if ended:
                cells = cells.without(np.flatnonzero(cells.rows > self.last_row))
            if self.editable:
                blank = cells.rows_reading([""] * len(self.columns))
                cells = cells.without(blank[cells.lengths[blank] <= len(self.columns)])
                repeats = cells.rows_reading(self.header.names)
                cells = self._skip(cells, repeats, "repeated_header", "a repeat of the header")
            if len(cells):
                yield cells
            if ended:
                return

    def _skip(
        self, cells: Cells, positions: Sequence[int] | np.ndarray, code: str, what: str
    ) -> Cells:
        if len(positions):
            rows = cells.rows[positions].tolist()
            noun = "rows" if len(rows) > 1 else "row"
            self.notes.append(note(code, f"Left out {noun} {listing(rows)} as {what}.", rows))
        return cells.without(positions)

    def _table(self, cells: Cells, last: bool) -> FileTable:
        values = self._read(cells)
        totals = self.totals.find(values, cells.rows, last)
        if totals:
            cells = self._skip(cells, totals, "totals", "totals or statistics of the other rows")
            values = [column.without(totals) for column in values]
        if not cells:
            raise DataError("The file has totals but no rows of data.")
        self._refuse_ragged(cells)
        if self.unwanted is None:
            self.unwanted = self._unwanted(values)
        arrays, faults = self._arrays(values, cells.rows, self.unwanted)
        frame = pd.DataFrame(arrays, index=pd.Index(cells.rows), copy=False)
        notes = self._new_notes(set(arrays) - set(faults))
        return FileTable(frame, notes, faults, 1.0 if last else cells.progress)

    def _arrays(
        self, values: list[ColumnValues], rows: np.ndarray, unwanted: set[int]
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """The columns by name, and the reason why any of them cannot be used."""
        arrays, faults = {}, {}
        for j, (column, found) in enumerate(zip(self.columns, values, strict=True)):
            if j in unwanted:
                continue
            arrays[column.name] = found.array
            if found.text is not None and found.bad is not None and found.bad.any():
                faults[column.name] = column.fault(found.text, found.bad, rows)
                if not isinstance(column.kind, Dates):  # a model can still tell dates, to skip them
                    arrays[column.name] = found.text.to_pandas().array
            elif self.editable and column.kind is column.numbers:
                self._note_code(column.name, found.array)
        return arrays, faults | {name: why for name, why in self.misnamed.items() if name in arrays}

    def _note_code(self, name: str, values: np.ndarray) -> None:
        code = _likely_code(values)
        if code is not None and (str(code), name) not in self.noted:
            self.noted.add((str(code), name))
            text = (
                f"Column '{name}' has {code}, far from its other values, and it was read as a "
                f"number. If it stands for a missing value, use {option('missing', str(code))}."
            )
            self.notes.append(note("missing_code", text))

    def _read(self, cells: Cells) -> list[ColumnValues]:
        def read(j: int) -> list[ColumnValues]:
            return [self.columns[j].read(cells.columns[j])]

        places = range(len(self.columns))
        if len(cells) < limits.THREADED_ROWS:
            return [values for j in places for values in read(j)]
        return map_reduce(read, operator.iadd, places)

    def _refuse_ragged(self, cells: Cells) -> None:
        """A row may stop before its last remarks. Any other length may have shifted its cells."""
        numeric = [j for j, column in enumerate(self.columns) if column.kind is column.numbers]
        width, needed = len(self.columns), max(numeric, default=0) + 1
        ragged = np.flatnonzero((cells.lengths > width) | (cells.lengths < needed))
        if len(ragged):
            i = int(ragged[0])
            advice = (
                "Put quotes around a cell that holds the separator, or name the right separator "
                f"with an option such as {option('separator', ';')}."
                if cells.lengths[i] > width
                else "Give a missing value an empty cell, or if the table ends above that row, use "
                f"{option('last_row', int(cells.rows[i]) - 1)}."
            )
            raise DataError(
                f"Row {cells.rows[i]}, which starts with {quoted(cells.row(i)[0])}, has "
                f"{counted(int(cells.lengths[i]), 'cell')} where the header has {width}. {advice}"
            )

    def _unwanted(self, values: list[ColumnValues]) -> set[int]:
        """The columns without a name that are empty, or that only number or name the rows."""
        nameless = [j for j, name in enumerate(self.header.names) if not name]
        unwanted = {j for j in nameless if pd.isna(values[j].array).all()}
        for j in takewhile(lambda j: not self.header.names[j], range(len(values))):
            if _labels_rows(pd.Series(values[j].array)):
                text = f"Left out column {j + 1}, which has no name and labels the rows."
                self.notes.append(note("column_left_out", text))
                return unwanted | {j}
        return unwanted

    def _new_notes(self, usable: set[str]) -> tuple[Notice, ...]:
        """The notes not yet given. Columns whose cells were read alike share one sentence."""
        names = defaultdict(list)
        for column in self.columns:
            if column.kind is None or column.name not in usable:
                continue
            for sentence in sorted(column.kind.notes):
                if (sentence, column.name) not in self.noted:
                    self.noted.add((sentence, column.name))
                    names[sentence].append(column.name)
        waiting, self.notes = self.notes, []
        cells = (note("cell_format", text.format(listing(names[text]))) for text in names)
        return (*waiting, *cells)


def _labels_rows(column: pd.Series) -> bool:
    is_whole = column.dtype.kind != "f" or (column % 1 == 0).all()
    return bool(column.notna().all() and is_whole and (column.is_unique or _counts_up(column)))


def _counts_up(column: pd.Series) -> bool:
    """Whether it mostly rises by one, as the index of frames joined end to end does."""
    return column.dtype.kind == "f" and (column.diff() == 1).mean() > 0.5


def _likely_code(values: Array) -> int | None:
    """A number such as -999 that lies so far from the others that it may stand for missing."""
    for extreme in _NINES.intersection([np.fmin.reduce(values), np.fmax.reduce(values)]):
        rest = values[np.isfinite(values) & (values != extreme)]
        if len(rest) >= 5 and 0 < 2 * np.ptp(rest) < np.abs(rest - extreme).min():
            return int(extreme)
    return None
