"""Cells as they stand in a file, and the ways in which people write that one is missing."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shrinkreg.data.files.table import Codebook
from shrinkreg.errors import listing
from shrinkreg.notice import Notice

MISSING = ("NA", "N/A", "n/a", "#N/A", "#NA", "NaN", "nan", "NULL", "null", "<NA>")
# Among labels these could be real levels, such as a treatment called "None".
_GAPS = frozenset(
    {*map(str.casefold, MISSING), "n.a.", "n.a", "none", "missing", "nd", "n.d.", "n/d", "\\n"}
    | {"", ".", "?", "-", "--", "---", "–", "—", "−", "..", "...", "…", ":"}
)


class Header(NamedTuple):
    """The top of a table."""

    names: list[str]  # "" for a column that has none
    rows: int = 0  # how many rows come before the data
    needed: int = 0  # cells that a row must have, to reach the last column of numbers
    sample: Sequence[Sequence[str]] = ()  # the first cells of some columns, for the decimal mark
    separator: str | None = None
    notices: tuple[Notice, ...] = ()
    typed: bool = False  # whether a program wrote it, with types and nulls and nothing around it
    row_labels: tuple[str, ...] = ()
    text: frozenset[str] = frozenset()  # columns that are no categories, even if they come coded
    books: Mapping[str, Codebook] = {}


class Cells(NamedTuple):
    """A block of rows. A column is text, unless it was read with a type."""

    columns: list[pa.ChunkedArray]
    rows: np.ndarray  # each row's number in the file
    progress: float = 1.0
    notices: tuple[Notice, ...] = ()  # about the rows that were skipped


def is_gap(cell: str) -> bool:
    """Whether a cell stands for a missing value in a column of numbers, dates or truths."""
    return cell.casefold() in _GAPS


def rows_named(numbers: list[int]) -> str:
    return f"{'rows' if numbers[1:] else 'row'} {listing(numbers)}"


def quoted(cell: str) -> str:
    """A cell as a message quotes it."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
