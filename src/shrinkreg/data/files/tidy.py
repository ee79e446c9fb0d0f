"""From blocks of cells to tables: which rows are data, and which columns can be used."""

from __future__ import annotations

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from shrinkreg.core.threads import map_reduce
from shrinkreg.data.files.cells import Cells, Mask, shown
from shrinkreg.data.files.columns import Column, Values
from shrinkreg.data.files.dates import Dates
from shrinkreg.data.files.header import Header
from shrinkreg.data.files.numbers import likely_code, number
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.data.files.table import Table, find_column
from shrinkreg.data.files.totals import Totals
from shrinkreg.errors import DataError, listing

FOOT_ROWS = 60  # the last block has at least this many, so that it holds all totals and footnotes
THREADED_ROWS = 2000  # shorter columns are read before a thread could be woken

_WORDS = re.compile(r"[^\W\d]|```|\x1a")  # or a closing code fence, or DOS's end of file
_FOOTNOTE = re.compile(r"(data )?(sources?|notes?|quelle|fuente) ?\d*:|[*#†‡]+ |©", re.IGNORECASE)


class Tidier:
    """Turns the blocks of one file into tables that agree in their columns and types."""

    def __init__(self, header: Header, options: ReadOptions, by_hand: bool) -> None:
        self.header = header
        self.last_row = np.inf if options.last_row is None else options.last_row
        self.by_hand = by_hand  # whether people could have typed around the table
        names, self.misnamed = _unique_names(header.names)
        as_text = {find_column(name, names) for name in options.text}
        self.columns = [Column(name, options, header.mark, name in as_text) for name in names]
        self.totals = Totals(options.totals, len(names))
        self.unwanted: set[int] | None = None  # columns without a name that hold no data
        self.notes = list(header.notes)  # waiting for the next table
        self.noted: set[tuple[str, str]] = set()

    def tables(self, blocks: Iterable[Cells]) -> Iterator[Table]:
        held = None
        for cells in self._filled(blocks):
            if held is not None and len(cells) >= FOOT_ROWS:
                yield self._table(held, last=False)
                held = None
            held = cells if held is None else held + cells
        if held is not None and self.by_hand:
            held = self._without_footnotes(held)
        if not held:
            raise DataError("The file has column names but no rows of data.")
        yield self._table(held, last=True)

    def _filled(self, blocks: Iterable[Cells]) -> Iterator[Cells]:
        """The blocks up to the last row asked for, without empty rows and repeats of the header."""
        for cells in blocks:
            ended = cells.rows[-1] >= self.last_row
            if ended:
                cells = cells.without(np.flatnonzero(cells.rows > self.last_row))
            if self.by_hand:
                blank = cells.rows_reading([""] * len(self.columns))
                cells = cells.without(blank[cells.lengths[blank] <= len(self.columns)])
                repeats = cells.rows_reading(self.header.names)
                cells = self._skip(cells, repeats, "a repeat of the header")
            if len(cells):
                yield cells
            if ended:
                return

    def _skip(self, cells: Cells, positions: Sequence[int] | np.ndarray, what: str) -> Cells:
        if len(positions):
            rows = cells.rows[positions].tolist()
            self.notes.append(f"Left out row{'s' * (len(rows) > 1)} {listing(rows)} as {what}.")
        return cells.without(positions)

    def _without_footnotes(self, cells: Cells) -> Cells:
        end = len(cells)
        while end > max(len(cells) - FOOT_ROWS, 1) and _is_footnote(cells, end - 1):
            end -= 1
        return self._skip(cells, list(range(end, len(cells))), "text below the table")

    def _table(self, cells: Cells, last: bool) -> Table:
        values = self._read(cells)
        totals = self.totals.find(values, cells.rows, last)
        if totals:
            cells = self._skip(cells, totals, "totals or statistics of the other rows")
            values = [_without(column, totals) for column in values]
        if not cells:
            raise DataError("The file has totals but no rows of data.")
        self._refuse_ragged(cells)
        if self.unwanted is None:
            self.unwanted = self._unwanted(cells, values)
        arrays, faults = {}, {}
        for j, (column, found) in enumerate(zip(self.columns, values, strict=True)):
            if j in self.unwanted:
                continue
            arrays[column.name] = found.array
            if found.text is not None and found.bad is not None and found.bad.any():
                faults[column.name] = _fault(column, found.text, found.bad, cells.rows)
                if not isinstance(column.kind, Dates):  # a model can still tell dates, to skip them
                    arrays[column.name] = found.text.to_pandas().array
            elif self.by_hand and column.kind is column.numbers:
                self._note_code(column.name, found.array)
        frame = pd.DataFrame(arrays, index=pd.Index(cells.rows), copy=False)
        faults |= {name: why for name, why in self.misnamed.items() if name in arrays}
        notes = self._new_notes(set(arrays) - set(faults))
        return Table(frame, notes, faults, 1.0 if last else cells.progress)

    def _note_code(self, name: str, values: np.ndarray) -> None:
        code = likely_code(values)
        if code is not None and (str(code), name) not in self.noted:
            self.noted.add((str(code), name))
            self.notes.append(
                f"Column '{name}' has {code}, far from its other values, and it was read as a "
                f"number. If it stands for a missing value, use {option('missing', str(code))}."
            )

    def _read(self, cells: Cells) -> list[Values]:
        def read(j: int) -> list[Values]:
            return [self.columns[j].read(cells.columns[j])]

        places = range(len(self.columns))
        if len(cells) < THREADED_ROWS:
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
                f"Row {cells.rows[i]}, which starts with {shown(cells.row(i)[0])}, has "
                f"{cells.lengths[i]} cell{'s' * int(cells.lengths[i] > 1)} where the header has "
                f"{width}. {advice}"
            )

    def _unwanted(self, cells: Cells, values: list[Values]) -> set[int]:
        """The columns without a name that are empty, or that only number or name the rows."""
        unwanted = set()
        for j, name in enumerate(self.header.names):
            if name:
                break
            column = pd.Series(values[j].array)
            is_whole = column.dtype.kind != "f" or (column % 1 == 0).all()
            if column.notna().all() and is_whole and (column.is_unique or _counts_up(column)):
                unwanted.add(j)
                self.notes.append(
                    f"Left out column {j + 1}, which has no name and labels the rows."
                )
                break
        nameless = (j for j, name in enumerate(self.header.names) if not name)
        return unwanted | {j for j in nameless if pd.isna(values[j].array).all()}

    def _new_notes(self, usable: set[str]) -> tuple[str, ...]:
        columns = defaultdict(list)
        for column in self.columns:
            for note in sorted(column.kind.notes) if column.kind and column.name in usable else ():
                if (note, column.name) not in self.noted:
                    self.noted.add((note, column.name))
                    columns[note].append(column.name)
        notes, self.notes = self.notes, []
        return (*notes, *(note.format(listing(names)) for note, names in columns.items()))


def _fault(column: Column, text: pa.ChunkedArray, bad: Mask, rows: np.ndarray) -> str:
    first = int(bad.argmax())
    fault = column.fault(text[first].as_py(), rows[first], int(bad.sum()))
    if first and rows[first] > rows[first - 1] + 1:  # after a gap, it may start another table
        fault += f" If the table ends above it, use {option('last_row', int(rows[first - 1]))}."
    return fault


def _is_footnote(cells: Cells, position: int) -> bool:
    row = cells.row(position)
    filled = [j for j, cell in enumerate(row) if cell]
    if len(row) == 1 or not filled:
        return False
    first = row[filled[0]]
    if len(filled) == 1:  # a level that other rows have is a row whose other values are missing
        is_level = cells.columns[filled[0]].index(first).as_py() not in (-1, position)
        return bool(_WORDS.search(first)) and not (number(first) or is_level)
    # A remark that holds the separator spills into other cells, but is no row of numbers.
    numeric = [cell for above, cell in zip(cells.row(0), row, strict=True) if number(above)]
    spills = cells.lengths[position] != len(row) or not any(map(number, numeric))
    return bool(_FOOTNOTE.match(first)) and spills


def _counts_up(column: pd.Series) -> bool:
    """Whether it mostly rises by one, as the index of frames joined end to end does."""
    return column.dtype.kind == "f" and (column.diff() == 1).mean() > 0.5


def _without(values: Values, positions: list[int]) -> Values:
    keep = np.ones(len(values.array), dtype=bool)
    keep[positions] = False
    array = values.array[keep]
    if array.dtype == "boolean" and not array.isna().any():
        array = array.to_numpy(dtype=bool)
    text = None if values.text is None else values.text.filter(pa.array(keep))
    return Values(array, text, None if values.bad is None else values.bad[keep])


def _unique_names(given: list[str]) -> tuple[list[str], dict[str, str]]:
    """A different name for each column, and why those without one of their own cannot be used."""
    places = defaultdict(list)
    for j, name in enumerate(given):
        places[name].append(j + 1)
    names, faults = [], {}
    for place, name in enumerate(given, 1):
        unique = name
        if not name or place != places[name][0]:
            unique = f"{name} (column {place})".lstrip()
            while unique in places:
                unique += "'"
        names.append(unique)
        if not name:
            faults[unique] = (
                f"Column {place} has values but no name. Name it, or list the predictors that you "
                "want in a formula."
            )
        elif len(places[name]) > 1:
            faults[unique] = (
                f"Columns {listing(places[name])} have the same name, '{name}'. Rename one of them."
            )
    return names, faults
