"""What kind of values a column holds, decided once for the whole file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shrinkreg.data.files import dates
from shrinkreg.data.files.cells import MISSING, Mask, distinct, emptied, is_gap, quoted
from shrinkreg.data.files.labels import TRUTHS, Booleans, Labels
from shrinkreg.data.files.numbers import Numbers, parse_number
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.errors import DataError

Kind = Numbers | dates.Dates | Booleans | Labels

JUDGED_CELLS = 2000  # cells from which a column's kind is judged
_REGIONS = frozenset({"EU", "EMEA", "APAC", "APJ", "LATAM", "MEA", "MENA"})


@dataclass(frozen=True)
class ColumnValues:
    """One column of one block."""

    array: Any  # as the frame will hold it
    text: pa.ChunkedArray | None = None  # the cells, unless they were all plain numbers
    bad: Mask | None = None  # the cells that do not suit the column

    def without(self, positions: list[int]) -> ColumnValues:
        keep = np.ones(len(self.array), dtype=bool)
        keep[positions] = False
        array = self.array[keep]
        if array.dtype == "boolean" and not array.isna().any():
            array = array.to_numpy(dtype=bool)
        text = None if self.text is None else self.text.filter(pa.array(keep))
        return ColumnValues(array, text, None if self.bad is None else self.bad[keep])


class ColumnReader:
    """Reads a column's blocks in order. The first that has any values settles its kind."""

    def __init__(self, name: str, options: ReadOptions, mark: str | None, as_text: bool) -> None:
        self.name = name
        self.options = options
        self.numbers = Numbers(options.decimal or mark, options.decimal is not None)
        self.kind: Kind | None = None
        self.missing = options.missing if as_text else MISSING + options.missing
        self.began = False
        if as_text:
            self.kind = Labels(checked=False)

    def read(self, cells: pa.ChunkedArray) -> ColumnValues:
        if cells.type != pa.string():
            return self._typed(cells)
        began, self.began = self.began, True
        maybe_numbers = self.kind in (None, self.numbers) and cells.null_count < len(cells)
        if maybe_numbers and (plain := self.numbers.plain(cells)) is not None:
            self.kind = self.numbers
            return ColumnValues(self._without_codes(plain))
        text = emptied(cells, self.missing)
        # Blocks already handed out had this column as numbers, all missing.
        self.kind = self.kind or (self.numbers if began else self._kind_of(text))
        if not began and isinstance(self.kind, Labels) and self._has_region_na(cells, text):
            self.missing = tuple(word for word in self.missing if word != "NA")
            self.kind.notes.add("Read 'NA' as a region, not as missing, in {}.")
            text = emptied(cells, self.missing)
        array, bad = (self.kind or self.numbers).read(text)
        return ColumnValues(self._without_codes(array), text, bad)

    def _has_region_na(self, cells: pa.ChunkedArray, text: pa.ChunkedArray) -> bool:
        """Whether NA stands among the codes of world regions, in a column with no other gap."""
        if not text.null_count or "NA" in self.options.missing or "NA" not in self.missing:
            return False
        found = set(emptied(cells, ()).unique().to_pylist())
        return not _REGIONS.isdisjoint(found) and found & {None, *MISSING} == {"NA"}

    def _typed(self, cells: pa.ChunkedArray) -> ColumnValues:
        """A column whose type the file states."""
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            return ColumnValues(self._without_codes(cells.to_numpy()))
        if pa.types.is_boolean(cells.type) and cells.null_count:
            return ColumnValues(pd.array(cells.to_pylist(), dtype="boolean"))
        is_factor = pa.types.is_dictionary(cells.type) and cells.type.value_type == pa.string()
        return ColumnValues(cells.to_pandas().array, cells.cast(pa.string()) if is_factor else None)

    def _without_codes(self, array: Any) -> Any:
        """-999 stands for missing however it is written."""
        codes = [n.readings.get(".") for n in map(parse_number, self.options.missing) if n]
        if not codes or array.dtype.kind not in "fiu":
            return array
        return np.where(np.isin(array, [code for code in codes if code is not None]), np.nan, array)

    def _kind_of(self, text: pa.ChunkedArray) -> Kind | None:
        if text.null_count == len(text):
            return None
        mostly = _mostly(text)
        if mostly(parse_number):
            return self.numbers
        if mostly(lambda cell: cell.casefold() in TRUTHS):
            return Booleans()
        if mostly(dates.readings):
            return dates.Dates(self.options.date_order)
        return Labels(checked=True)

    def fault(self, text: pa.ChunkedArray, bad: Mask, rows: np.ndarray) -> str:
        """The refusal for the first of the `bad` cells, which do not suit the column."""
        first = int(bad.argmax())
        cell, row = text[first].as_py(), rows[first]
        fault = (
            f"{_where(self.name, cell, row, int(bad.sum()))}, "
            f"{(self.kind or self.numbers).complaint(cell)} "
            f"To take the column's cells as labels, as they are, use {option('text', self.name)}."
        )
        if first and row > rows[first - 1] + 1:  # after a gap, it may start another table
            fault += f" If the table ends above it, use {option('last_row', int(rows[first - 1]))}."
        return fault


def _where(name: str, cell: str, row: object, count: int) -> str:
    others = f" (the first of {count:,} such cells)" if count > 1 else ""
    return f"Column '{name}' has {quoted(cell)} in row {row}{others}"


def _mostly(text: pa.ChunkedArray) -> Callable[[Callable[[str], object]], bool]:
    """A test of whether half of the cells, or half of many different cells, are of some kind."""
    filled = text.drop_null()
    cells, codes = distinct(filled.take(np.arange(0, len(filled), 1 + len(filled) // JUDGED_CELLS)))
    known = [i for i, cell in enumerate(cells) if not is_gap(cell)]
    counts = np.bincount(codes)[known]

    def test(is_of_kind: Callable[[str], object]) -> bool:
        passed = np.array([bool(is_of_kind(cells[i])) for i in known], dtype=bool)
        by_cells = passed.any() and 2 * counts[passed].sum() >= counts.sum()
        return bool(by_cells or (passed.sum() >= 5 and passed.mean() >= 0.5))

    return test


def refuse_mistyped(name: str, column: pd.Series) -> None:
    """Refuse a frame's text column that is numbers but for a few cells."""
    text = emptied(pa.chunked_array([pa.array(column.astype("string"), pa.string())]), ())
    if text.null_count == len(text) or not _mostly(emptied(text, MISSING))(parse_number):
        return
    cells, codes = distinct(text)
    bad = np.flatnonzero(np.array([*(not parse_number(cell) for cell in cells), False])[codes])
    if len(bad):
        raise DataError(
            f"{_where(name, cells[codes[bad[0]]], column.index[bad[0]], len(bad))}, which is not a "
            "number, though the column holds numbers. Correct the cell or set it to NaN. If the "
            'column is a factor, convert it with .astype("category").'
        )
