"""From blocks of cells to tables that agree in their columns and types."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from shrinkreg.core.threads import map_reduce
from shrinkreg.data import limits
from shrinkreg.data.files.cells import Cells, Header, rows_named
from shrinkreg.data.files.columns import ColumnReader, ColumnValues
from shrinkreg.data.files.names import find_column, for_columns, unique_names
from shrinkreg.data.files.numbers import decimal_mark
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.data.files.table import FileTable, Format
from shrinkreg.data.files.totals import find_totals
from shrinkreg.errors import listing
from shrinkreg.notice import note, warning


class Tidier:
    """Reads the blocks of one file, each column by a reader of its own."""

    def __init__(self, header: Header, options: ReadOptions, like: Mapping[str, Format]) -> None:
        self.header, self.options = header, options
        names, self.misnamed = unique_names(header.names)
        like = for_columns(like, names)
        expected = next(filter(None, (known.decimal for known in like.values())), None)
        shown = Format(decimal=decimal_mark(header.sample, header.separator, expected))
        starts = {name: shown | known for name, known in like.items()}
        options = replace(options, text=tuple(find_column(name, names) for name in options.text))
        starts |= dict.fromkeys(options.text, Format("text"))
        self.columns = [ColumnReader(n, options, starts.get(n, shown), header) for n in names]
        self.unwanted: set[int] | None = None  # columns without a name that hold no data
        self.sums = np.zeros(len(names))
        self.notices = list(header.notices)

    def tables(self, blocks: Iterable[Cells]) -> Iterator[FileTable]:
        """At least one table, which is empty if the file has only a header."""
        filled = self._filled(blocks)
        empty = Cells([pa.chunked_array([], pa.string())] * len(self.columns), np.arange(0))
        for cells, following in pairwise(chain([next(filled, empty)], filled, [empty])):
            yield self._table(cells, last=following is empty)

    def _filled(self, blocks: Iterable[Cells]) -> Iterator[Cells]:
        last_row = self.options.last_row
        for cells in blocks:
            self.notices += cells.notices
            if last_row is not None and (cells.rows > last_row).any():
                yield _kept(cells, cells.rows <= last_row)
                return
            if len(cells.rows):
                yield cells

    def _table(self, cells: Cells, last: bool) -> FileTable:
        unread = list(map(copy, self.columns))
        values, choice = self._read(cells), self.options.totals
        searched = (drop := choice == "drop") or not (choice or self.header.typed)
        if searched and (totals := find_totals(values, cells.rows, self.sums, last, drop)):
            numbers = cells.rows[totals].tolist()
            remedy = f"To keep every row, use {option('totals', 'keep')}."
            text = f"Left out {rows_named(numbers)} as totals or statistics. {remedy}"
            self.notices.append((note if choice else warning)("totals", text, numbers))
            self.columns = unread  # a word such as "Total" says nothing of its column
            values = self._read(cells := _kept(cells, ~np.isin(cells.rows, numbers)))
        if self.unwanted is None:
            self.unwanted = self._unwanted(values)
        arrays, faults, formats, remarks = {}, {}, {}, defaultdict(list)
        for j, (column, found) in enumerate(zip(self.columns, values, strict=True)):
            if j in self.unwanted:
                continue
            name = column.name
            arrays[name] = found.array if found.bad is None else found.text
            formats[name] = replace(column.format, book=self.header.books.get(name))
            if fault := self.misnamed.get(name) or column.fault(found, cells.rows):
                faults[name] = fault
            for sentence in () if fault else sorted(column.notes):
                remarks[sentence].append(name)
        notes = (note("cell_format", text.format(listing(remarks[text]))) for text in remarks)
        notices, progress = (*self.notices, *notes), 1.0 if last else cells.progress
        rows, labels = pd.Index(cells.rows, copy=False), self.header.row_labels
        return FileTable(arrays, rows, notices, faults, progress, formats, self.options, labels)

    def _read(self, cells: Cells) -> list[ColumnValues]:
        def read(j: int) -> list[ColumnValues]:
            return [self.columns[j].read(cells.columns[j])]

        places = range(len(self.columns))
        if len(cells.rows) < limits.THREADED_ROWS:
            return [values for j in places for values in read(j)]
        return map_reduce(read, operator.iadd, places)

    def _unwanted(self, values: list[ColumnValues]) -> set[int]:
        """The columns without a name that are empty, or that come first and label the rows."""
        nameless = [j for j, name in enumerate(self.header.names) if not name]
        unwanted = {j for j in nameless if pd.isna(np.asarray(values[j].array)).all()}
        first = min(set(range(len(values))) - unwanted, default=0)
        if first in nameless and _labels_rows(pd.Series(np.asarray(values[first].array))):
            text = f"Left out column {first + 1}, which has no name and labels the rows."
            self.notices.append(note("column_left_out", text))
            unwanted.add(first)
        return unwanted


def _kept(cells: Cells, keep: np.ndarray) -> Cells:
    return cells._replace(columns=[c.filter(keep) for c in cells.columns], rows=cells.rows[keep])


def _labels_rows(column: pd.Series) -> bool:
    """Whether all differ, or mostly rise by one, as the index of frames joined end to end does."""
    if column.dtype.kind not in "fi":
        return column.is_unique
    return (column % 1 == 0).all() and (column.is_unique or (column.diff() == 1).mean() > 0.5)
