"""A table read from a file, and blocks of one joined together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shrinkreg.data import limits
from shrinkreg.errors import DataError
from shrinkreg.notice import Notice, texts

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class FileTable:
    """A file's rows, or one block of them, tidied.

    Attributes:
        frame: the rows. The index holds each one's number in the file or sheet.
        notices: what was tidied. `notes` has their texts.
        faults: for each column that could not be read, the reason.
        progress: the share of the file read so far.

    Examples:
        >>> from shrinkreg.data.files import read_table
        >>> table = read_table(sr.datasets.path("portland_cement"))
        >>> table.frame.shape, table.faults
        ((13, 5), {})
    """

    frame: pd.DataFrame
    notices: tuple[Notice, ...] = ()
    faults: Mapping[str, str] = field(default_factory=dict)
    progress: float = 1.0

    @property
    def notes(self) -> tuple[str, ...]:
        """What was tidied, as sentences."""
        return tuple(texts(self.notices, "note"))

    def require(self, columns: Iterable[str]) -> None:
        """Refuse if one of these columns could not be read. A mess in the others is harmless."""
        for name in columns:
            if name in self.faults:
                raise DataError(self.faults[name])


def joined(parts: Iterable[FileTable]) -> FileTable:
    """Blocks with the same columns as one table, if that is within the limit."""
    import pandas as pd

    tables, values = [], 0
    for table in parts:
        tables.append(table)
        values += table.frame.size
        limits.check_file_values(values)
    if len(tables) == 1:
        return tables[0]
    frame = pd.concat([table.frame for table in tables])
    for name, kind in tables[0].frame.dtypes.items():
        if isinstance(kind, pd.CategoricalDtype):  # blocks need not list the same levels
            frame[name] = frame[name].astype("category")
    notices = tuple(notice for table in tables for notice in table.notices)
    first_faults = {name: why for table in reversed(tables) for name, why in table.faults.items()}
    return FileTable(frame, notices, first_faults)
