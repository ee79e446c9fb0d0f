"""One view of every kind of table in memory: named columns of equal length."""

import os
import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import files, limits
from shrinkreg.data.columns import (
    DataColumn,
    as_array,
    as_column,
    as_labels,
    as_vector,
    is_a,
    is_number,
    is_single,
    same_labels,
)
from shrinkreg.errors import DataError
from shrinkreg.notice import Notice, note


@dataclass(eq=False, repr=False)
class Frame:
    """Columns are converted when first asked for, so an unused one can hold anything."""

    names: tuple[str, ...]
    source: Any  # a pandas frame, or the columns by position
    length: int
    labels: Any = None  # a pandas index, or None where rows have only positions
    matrix: Array | None = None  # all the columns, where they already form one real array
    runs: dict[int, Array] = field(default_factory=dict)  # else those that form part of one
    table: files.FileTable | None = None  # the file that these rows were read from
    named: bool = True  # False where the names are ours: x1, x2, ...
    formats: dict[str, files.Format] = field(default_factory=dict)  # of columns read from text
    _columns: dict[str, DataColumn] = field(default_factory=dict)
    _faults: dict[str, str] = field(default_factory=dict)  # of columns whose text was misread
    _notices: list[Notice] = field(default_factory=list)

    @cached_property
    def position(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @property
    def small(self) -> bool:
        return self.length * len(self.names) <= limits.COPIED_VALUES

    @property
    def notices(self) -> tuple[Notice, ...]:
        return (*(() if self.table is None else self.table.notices), *self._notices)

    @property
    def index(self) -> Sequence[Any]:
        return range(self.length) if self.labels is None else self.labels

    def find(self, name: str) -> str:
        return name if name in self.position else files.find_column(name, self.names)

    def plain(self, name: str) -> bool:
        """Whether it is known to hold numbers without being looked at."""
        place = self.position.get(name)
        return place is not None and (self.matrix is not None or place in self.runs)

    def has_dates(self, name: str) -> bool:
        return not self.plain(name) and self[name].kind == "date"

    def has_booleans(self, name: str) -> bool:
        return not self.plain(name) and self[name].kind == "boolean"

    def has_labels(self, name: str) -> bool:
        return not self.plain(name) and self[name].labelled

    def __getitem__(self, name: str) -> DataColumn:
        if name not in self._columns:
            self._columns[name] = as_column(name, self._values(name), lazy=not self.small)
        return self._columns[name]

    def _values(self, name: str) -> Any:
        if self.matrix is not None:
            return self.matrix[:, self.position[name]]
        if isinstance(self.source, list):
            return self.source[self.position[name]]
        if len(self.position) < len(self.names):
            self.require_unique([name])
        place = self.position[name]
        return self.runs[place] if place in self.runs else self.source[self._source_labels[place]]

    @cached_property
    def _source_labels(self) -> list[Any]:
        return self.source.columns.tolist()

    def __setitem__(self, name: str, column: DataColumn) -> None:
        """Put a column in place of the source's, which is left as it is."""
        if self.matrix is not None:
            self.runs, self.matrix = dict(enumerate(self.matrix.T)), None
            self.source = list(self.runs.values()) if self.source is None else self.source
        self.runs.pop(self.position.get(name, -1), None)
        self._columns[name] = column

    def require_usable(self, names: Sequence[str], text: Container[str | None] = ()) -> None:
        """Refuse a column that is ambiguous or was misread.

        Those not meant as `text` may be numbers or dates written as text, and are converted.
        """
        self.require_unique(names)
        for name in names:
            if name in text:
                self._keep_digits(name)
            else:
                self.interpret(name)
            if self._faults or self.table is not None:
                own = self.names[self.position[name]] if name in self.position else name
                if fault := (self.table and self.table.faults.get(own)) or self._faults.get(name):
                    raise DataError(fault)

    def interpret(self, name: str) -> None:
        """Read a frame's text as a file's would be. Any refusal waits until the column is used."""
        if self.plain(name) or self[name].kind != "text":
            return
        # Files that disagree about a column are joined as objects.
        if name in self.formats and self._values(name).dtype != object:
            return
        if re.search(r"\d", "".join(self[name].levels)):
            values, self.formats[name], fault = files.read_cells(name, self[name], self.index)
            if fault:
                self._faults[name] = fault
            elif values is not None:
                self[name] = as_column(name, np.asarray(values))
            if self.formats[name].unit == "%":
                text = f"Read percentages as fractions (5% is 0.05) in '{name}'."
                self._notices.append(note("cell_format", text))

    def _keep_digits(self, name: str) -> None:
        """Labels that are whole numbers too long for a double become text."""
        if name not in self.position or self.source is None or self[name].kind != "number":
            return
        if (np.abs(self[name].values[:]) >= 2**53).any():
            source, place = self.source, self.position[name]
            values = source[place] if isinstance(source, list) else source.iloc[:, place]
            self[name] = as_labels(name, values)

    def require_unique(self, names: Sequence[str]) -> None:
        if len(set(self.names)) < len(self.names):
            counts = Counter(self.names)
            if twice := [name for name in names if counts[name] > 1]:
                raise DataError(
                    f"{counts[twice[0]]} columns are named '{twice[0]}'. Rename all but one."
                )

    def alias(self, sources: Mapping[str, str]) -> None:
        """Let each of these columns answer to another name."""
        self.position.update({name: self.position[source] for name, source in sources.items()})

    def attach(self, name: str, values: Any) -> str:
        """Add a vector given beside the table, and return the name that it is kept under."""
        labels = values.index if is_a(values, "pandas", "Series", "DataFrame") else None
        values = as_vector(name, np.full(self.length, values) if is_number(values) else values)
        if len(values) != self.length:
            raise DataError(
                f"'{name}' has {len(values):,} values, but the data have {self.length:,} rows."
            )
        if labels is not None and self.table is None:
            self.labels = same_labels(name, self.labels, labels)
        while name in self.position or name in self._columns:
            name += "_"
        self._columns[name] = as_column(name, values)
        return name


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def default_names(count: int) -> tuple[str, ...]:
    limits.check_width(count)
    return tuple(f"x{j + 1}" for j in range(count))


def as_frame(data: Any) -> Frame:
    """A table that was read, a pandas, Polars or Arrow frame, a dict of columns, or an array."""
    if isinstance(data, files.FileTable):
        return _from_file(data)
    if is_a(data, "pandas", "DataFrame"):
        return _from_pandas(data)
    if is_a(data, "pandas", "Series") or is_a(data, "polars", "Series"):
        named = data.name not in (None, "")
        return replace(_from_mapping({data.name if named else "x1": data}), named=named)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if is_a(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_a(data, "polars", "DataFrame"):
        return Frame(tuple(data.columns), data.get_columns(), data.height)
    if is_a(data, "pyarrow", "Table", "RecordBatch"):
        return Frame(tuple(data.column_names), list(data.columns), data.num_rows)
    if isinstance(data, list | tuple) and data and _is_record(data[0]):
        import pandas as pd

        return _from_pandas(pd.DataFrame(list(data)))
    return _from_array(data)


def _is_record(row: Any) -> bool:
    return isinstance(row, Mapping) or hasattr(row, "_fields") or is_a(row, "pandas", "Series")


def column_names(data: Any) -> tuple[str, ...]:
    """A pandas frame's column labels, as text."""
    labels = data.columns.tolist()
    return tuple(".".join(map(str, n)).rstrip(".") if type(n) is tuple else str(n) for n in labels)


def _from_file(table: files.FileTable) -> Frame:
    columns, length = list(table.columns.values()), len(table.rows)
    runs = {j: c for j, c in enumerate(columns) if type(c) is np.ndarray and c.dtype.kind in "fiu"}
    frame = Frame(tuple(table.columns), columns, length, table.rows, table=table)
    if length and 0 < len(runs) == len(columns) and (frame.small or length <= len(columns)):
        frame.matrix = np.array(columns).T
    elif length:
        frame.runs = runs
    frame.formats = dict(table.formats)
    return frame


def _from_pandas(data: Any) -> Frame:
    matrix = _one_array(data)
    runs = _runs(data) if matrix is None else {}
    named = data.columns.dtype.kind != "i" or [*data.columns] != [*range(data.shape[1])]
    return Frame(column_names(data), data, len(data), data.index, matrix, runs, named=named)


def _runs(data: Any) -> dict[int, Array]:
    """Adjacent columns of one type are taken together: pandas is slow to give them one by one."""
    runs: dict[int, Array] = {}
    start = 0
    for _, same in groupby(data.dtypes.tolist(), key=lambda kind: getattr(kind, "num", None)):
        stop = start + len(list(same))
        if stop - start >= limits.ADJACENT_COLUMNS:
            array = _one_array(data, slice(start, stop))
            runs.update(() if array is None else enumerate(array.T, start))
        start = stop
    return runs


def _one_array(data: Any, columns: slice = slice(None)) -> Array | None:
    """Columns of plain numbers as one array, if that is small or is how pandas holds them."""
    kinds = data.dtypes.tolist()[columns]
    size = len(data) * len(kinds)
    if not size or not all(isinstance(k, np.dtype) and k.kind in "fiu" for k in set(kinds)):
        return None

    def converted(frame: Any) -> Array:
        return frame.iloc[:, columns].to_numpy()

    wide = len(data) <= len(kinds)  # a wide fit needs a copy in any case
    if wide or size <= limits.COPIED_VALUES:
        return converted(data)
    first = data.iloc[:2]  # two conversions share their memory only if neither is a copy
    return converted(data) if np.shares_memory(converted(first), converted(first)) else None


def _from_mapping(data: Mapping[Any, Any]) -> Frame:
    """Single values are repeated, so that {"dose": [1, 2], "soil": "clay"} is two rows."""
    names, labels = tuple(map(str, data)), None
    columns, name_by_length = [], {}
    for name, values in zip(names, data.values(), strict=True):
        if is_a(values, "pandas", "Series"):
            labels = same_labels(name, labels, values.index)
        single = is_single(values)
        vector = as_vector(name, [values] if single else values)
        columns.append((vector, single))
        if not single:
            name_by_length[len(vector)] = name
    if len(name_by_length) > 1:
        (a, first), (b, second), *_ = name_by_length.items()
        raise DataError(f"Column '{first}' has {a:,} values, but '{second}' has {b:,}.")
    length = next(iter(name_by_length), 1)
    vectors = [vector.repeat(length) if single else vector for vector, single in columns]
    return Frame(names, vectors, length, labels)


def _from_array(data: Any) -> Frame:
    array = as_array("X", data)
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2):
        given = f"{array.ndim} dimensions" if array.ndim else f"type {type(data).__name__}"
        raise DataError(f"The data must be a table, a path, or an array of rows, not of {given}.")
    array = array[:, None] if array.ndim == 1 else array
    names = default_names(array.shape[1])
    if array.dtype.kind in "fiub" and not np.ma.is_masked(array):
        return Frame(names, None, len(array), matrix=np.asarray(array), named=False)
    return Frame(names, list(array.T), len(array), named=False)
