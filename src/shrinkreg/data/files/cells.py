"""Cells as they stand in a file, and the ways in which people write that one is missing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

MISSING = ("NA", "N/A", "n/a", "#N/A", "#NA", "NaN", "nan", "NULL", "null", "<NA>", "\\N", ".", "?")
# Among labels these could be real levels, such as a treatment called "None".
_GAPS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "#n/a", "nan", "null", "none", "missing", "nd", "n.d.", "n/d"}
    | {"-", "--", "---", "–", "—", "−", "..", "...", "…", ":"}
)


@dataclass(frozen=True)
class Cells:
    """A block of rows. A column is text, with null for an empty cell, unless the file types it."""

    columns: list[pa.ChunkedArray]
    rows: NDArray[np.int64]  # each row's number in the file
    lengths: NDArray[np.int64]  # how many cells each row came with
    progress: float = 1.0

    @classmethod
    def of_columns(cls, columns: list[pa.ChunkedArray], first: int, progress: float) -> Cells:
        rows = np.arange(first, first + len(columns[0]))
        return cls(columns, rows, np.full(len(rows), len(columns)), progress)

    @classmethod
    def of_rows(
        cls, records: Sequence[list[str]], width: int, first: int, progress: float
    ) -> Cells:
        """From rows of any length, which are cut or padded to `width`."""
        lengths = np.array([len(record) for record in records], dtype=np.int64)
        fitted = list(records)
        for i in np.flatnonzero(lengths != width).tolist():
            record = records[i]
            if not "".join(record[width:]).strip():
                lengths[i] = min(len(record), width)
            fitted[i] = record[:width] + [""] * (width - len(record))
        columns = [
            pa.chunked_array([[cell or None for cell in column]], pa.string())
            for column in zip(*fitted, strict=True)
        ]
        return cls(columns, np.arange(first, first + len(records)), lengths, progress)

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, later: Cells) -> Cells:
        columns = [
            pa.chunked_array(a.chunks + b.chunks, a.type)
            for a, b in zip(self.columns, later.columns, strict=True)
        ]
        rows, lengths = np.r_[self.rows, later.rows], np.r_[self.lengths, later.lengths]
        return Cells(columns, rows, lengths, later.progress)

    def without(self, positions: Sequence[int] | NDArray[np.intp]) -> Cells:
        if not len(positions):
            return self
        keep = np.ones(len(self), dtype=bool)
        keep[positions] = False
        columns = [column.filter(keep) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[keep], lengths=self.lengths[keep])

    def row(self, position: int) -> list[str]:
        cells = (column[position].as_py() for column in self.columns)
        return ["" if cell is None else str(cell).strip() for cell in cells]

    def rows_reading(self, record: Sequence[str]) -> NDArray[np.intp]:
        """The positions of the rows that hold just these cells, padding aside."""
        found = np.arange(len(self))
        for column, cell in zip(self.columns, record, strict=True):
            if not len(found):
                break
            part = column if len(found) == len(self) else column.take(found)
            found = found[mask(pc.equal(pc.utf8_trim_whitespace(part).fill_null(""), cell))]
        return found


def mask(condition: pa.ChunkedArray) -> Mask:
    """An Arrow condition for NumPy. It is false in an empty cell."""
    return condition.fill_null(False).to_numpy()


def emptied(text: pa.ChunkedArray, spellings: Sequence[str]) -> pa.ChunkedArray:
    """The cells without their padding, and null where they are one of the `spellings`."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(["", *spellings], text.type)), None, text)


def is_gap(cell: str) -> bool:
    """Whether a cell stands for a missing value in a column of numbers, dates or truths."""
    return cell.casefold() in _GAPS


def cast_or_none(text: pa.ChunkedArray, kind: pa.DataType) -> NDArray[Any] | None:
    """The values at Arrow's speed, if it can read every cell."""
    try:
        text[:32].cast(kind)  # a cast pays for every cell on which it fails, so try a few first
        return text.cast(kind).to_numpy()
    except pa.ArrowInvalid:
        return None


def distinct(text: pa.ChunkedArray) -> tuple[list[str], NDArray[np.intp]]:
    """The different cells, so that each is read once, and every row's place among them, or -1."""
    coded = text.combine_chunks().dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy()


def quoted(cell: str) -> str:
    """A cell as a message quotes it."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
