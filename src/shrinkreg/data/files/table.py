"""A table read from a file, and blocks of one joined together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from shrinkreg.data import limits
from shrinkreg.data.columns import Text
from shrinkreg.data.files.options import DEFAULTS, ReadOptions
from shrinkreg.errors import DataError
from shrinkreg.notice import Notice, texts

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Codebook:
    """What a file says of a column: the label of each code, and the ranges that are missing."""

    labels: dict[str, str] = field(default_factory=dict)
    missing: list[list[float]] = field(default_factory=list)

    def __or__(self, other: Codebook | None) -> Codebook:
        return replace(self, labels=other.labels | self.labels) if other else self

    def without_missing(self, values: np.ndarray) -> np.ndarray:
        for low, high in self.missing:
            values = np.where((low <= values) & (values <= high), np.nan, values)
        return values


@dataclass(frozen=True)
class Format:
    """How the cells of a column are written. Whatever they have not shown is None.

    Attributes:
        kind: what they hold. "text" is labels as they stand. "label" asks for the usual reading,
            except that numbers keep their digits, so that 3.1 is not 3.10.
        unit: "%", a currency, or "" for plain numbers.
        decimal: the decimal mark.
        date_order: the order of day, month and year.
        book: its value labels and missing codes, in a file of SPSS, Stata or SAS.
    """

    kind: Literal["number", "date", "boolean", "text", "label"] | None = None
    unit: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    book: Codebook | None = None

    def __or__(self, other: Format) -> Format:
        """What this one knows, and where it knows nothing, what the other does."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        known = Format(*(theirs if ours is None else ours for ours, theirs in pairs))
        return replace(known, book=self.book | other.book) if self.book else known


PLAIN = Format("number", "")  # bare numbers


@dataclass(frozen=True, eq=False)
class FileTable:
    """A file's rows, or one block of them, tidied.

    Attributes:
        columns: the values of each column. `frame` has them as a pandas frame.
        rows: each row's number in the file or sheet.
        notices: what was tidied. `notes` has their texts.
        faults: for each column that could not be read, the reason.
        progress: the share of the file read so far.
        formats: how each column is written.
        options: those that the file was read with.
        row_labels: the columns that the file itself marks as labels of its rows.

    Examples:
        >>> from shrinkreg.data.files import read_table
        >>> table = read_table(sr.datasets.path("portland_cement"))
        >>> table.frame.shape, table.faults
        ((13, 5), {})
    """

    columns: Mapping[str, Any]
    rows: pd.Index
    notices: tuple[Notice, ...] = ()
    faults: Mapping[str, str] = field(default_factory=dict)
    progress: float = 1.0
    formats: Mapping[str, Format] = field(default_factory=dict)
    options: ReadOptions = DEFAULTS
    row_labels: tuple[str, ...] = ()

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A copy of the columns, with `rows` as its index."""
        import pandas as pd

        columns = {name: _series(values) for name, values in self.columns.items()}
        return pd.DataFrame(columns, index=range(len(self.rows))).set_axis(self.rows)

    @property
    def size(self) -> int:
        """The number of values."""
        return len(self.rows) * len(self.columns)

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
    tables, values = [], 0
    for table in parts:
        tables.append(table)
        values += table.size
        limits.check_file_values(values / (table.progress or 1.0))  # as there will be at the end
    if len(tables) == 1:
        return tables[0]
    first, *rest = filled = [table for table in tables if len(table.rows)] or tables[:1]
    columns = {name: _end_to_end([t.columns[name] for t in filled]) for name in first.columns}
    rows = first.rows.append([table.rows for table in rest])
    notices = tuple(dict.fromkeys(notice for table in tables for notice in table.notices))
    faults = {name: why for table in reversed(tables) for name, why in table.faults.items()}
    formats: dict[str, Format] = {}
    for table in tables:
        formats |= {name: formats.get(name, f) | f for name, f in table.formats.items()}
    return FileTable(columns, rows, notices, faults, 1.0, formats, first.options, first.row_labels)


def _end_to_end(parts: list[Any]) -> Any:
    import pandas as pd

    if all(isinstance(part, Text) for part in parts):
        starts = accumulate((len(part.cells) for part in parts), initial=0)
        codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
        return Text(np.concatenate(codes), [cell for part in parts for cell in part.cells])
    if all(isinstance(part, np.ndarray) and part.dtype.kind in "fiu" for part in parts):
        return np.concatenate(parts)
    column = pd.concat(map(_series, parts), ignore_index=True)
    # Blocks need not list the same levels.
    return column.astype("category") if parts[0].dtype.name == "category" else column


def _series(values: Any) -> pd.Series:
    import pandas as pd

    return pd.Series(np.asarray(values) if isinstance(values, Text) else values, copy=False)
