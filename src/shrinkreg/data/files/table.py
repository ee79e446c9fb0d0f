"""A table read from a file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shrinkreg.errors import DataError
from shrinkreg.notice import Notice, texts

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """A file's rows, or one block of them, tidied."""

    frame: pd.DataFrame  # the index holds each row's number in the file or sheet
    notices: tuple[Notice, ...] = ()  # what was tidied
    faults: Mapping[str, str] = field(default_factory=dict)  # why a column cannot be used
    progress: float = 1.0  # the share of the file read so far

    @property
    def notes(self) -> tuple[str, ...]:
        """What was tidied, as sentences."""
        return tuple(texts(self.notices, "note"))

    def require(self, columns: Iterable[str]) -> None:
        """Refuse if one of these columns could not be read. A mess in the others is harmless."""
        for name in columns:
            if name in self.faults:
                raise DataError(self.faults[name])
