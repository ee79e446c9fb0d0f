"""A table read from a file, and its columns by name."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shrinkreg.errors import DataError, listing, unknown

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """A file's rows, or one block of them, tidied."""

    frame: pd.DataFrame  # the index holds each row's number in the file or sheet
    notes: tuple[str, ...] = ()  # what was tidied
    faults: Mapping[str, str] = field(default_factory=dict)  # why a column cannot be used
    progress: float = 1.0  # the share of the file read so far

    def require(self, columns: Iterable[str]) -> None:
        """Refuse if one of these columns could not be read. A mess in the others is harmless."""
        for name in columns:
            if name in self.faults:
                raise DataError(self.faults[name])


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column called `name`, or else the only one that differs from it in case or padding."""
    columns = list(columns)
    if name in columns:
        return name
    matches = [column for column in columns if _folded(column) == _folded(name)]
    if len(matches) > 1:
        raise DataError(f"'{name}' could be {listing(matches, last='or')}. Give the exact name.")
    if not matches:
        raise DataError(unknown("column", name, map(str, columns)))
    return matches[0]


def _folded(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
