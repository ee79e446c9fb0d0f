"""One view of every kind of table in memory: named columns of equal length."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import files, limits
from shrinkreg.data.columns import Column, as_column, is_a
from shrinkreg.errors import DataError

SMALL = 500_000  # values: below this a copy is harmless, and faster than avoiding one


class Frame:
    """Columns are converted when first asked for, so an unused one can hold anything."""

    def __init__(
        self,
        names: tuple[str, ...],
        source: Any,
        length: int,
        labels: Any = None,
        matrix: Array | None = None,
    ) -> None:
        self.names = names
        self.source = source  # a pandas frame, or the columns by position
        self.length = length
        self.labels = labels  # a pandas index, or None where rows have only positions
        self.matrix = matrix  # all the columns, where they already form one real array
        self.table: files.Table | None = None  # the file that these rows were read from
        self.named = True  # False where the names are ours: x1, x2, ...
        self._columns: dict[str, Column] = {}

    @cached_property
    def position(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @property
    def small(self) -> bool:
        return self.length * len(self.names) <= SMALL

    @property
    def notes(self) -> tuple[str, ...]:
        return () if self.table is None else self.table.notes

    @property
    def index(self) -> Sequence[Any]:
        return range(self.length) if self.labels is None else self.labels

    def find(self, name: str) -> str:
        return name if name in self.position else files.find_column(name, self.names)

    def in_matrix(self, name: str) -> bool:
        return self.matrix is not None and name in self.position

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = as_column(name, self._values(name), lazy=not self.small)
        return self._columns[name]

    def _values(self, name: str) -> Any:
        if self.matrix is not None:
            return self.matrix[:, self.position[name]]
        if isinstance(self.source, list):
            return self.source[self.position[name]]
        if len(self.position) < len(self.names):
            self._require_unique([name])
        label = self._source_labels[self.position[name]]
        return self.source[label]

    @cached_property
    def _source_labels(self) -> list[Any]:
        return self.source.columns.tolist()

    def has_dates(self, name: str) -> bool:
        return not self.in_matrix(name) and self[name].kind == "date"

    def admit(self, names: Sequence[str], text: Container[str | None] = ()) -> None:
        """Refuse a column that is ambiguous or was misread. Those not meant as `text` may be
        numbers written as text.
        """
        self._require_unique(names)
        if self.table is not None:
            own = (self.names[self.position[name]] for name in names if name in self.position)
            self.table.require(own)
        for name in names:
            if name not in text and not self.in_matrix(name):
                self._number_text(name)

    def _require_unique(self, names: Sequence[str]) -> None:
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
        values = as_vector(name, values)
        if len(values) != self.length:
            raise DataError(
                f"'{name}' has {len(values):,} values, but the data have {self.length:,} rows."
            )
        if labels is not None and self.table is None:
            self.labels = _same_labels(name, self.labels, labels)
        while name in self.position or name in self._columns:
            name += "_"
        self._columns[name] = as_column(name, values)
        return name

    def _number_text(self, name: str) -> None:
        """Read a text column as numbers if all of it is, and refuse it if nearly all of it is."""
        column = self[name]
        # A file's reader has seen to this, unless files that disagree have been joined.
        if column.kind != "text" or (self.table and self._values(name).dtype != object):
            return
        try:
            numbers = np.array([*map(float, column.levels), np.nan])
            self._columns[name] = Column(numbers[column.values[:]])
        except ValueError:
            if any(character.isdigit() for level in column.levels for character in level):
                import pandas as pd

                text = np.array([*column.levels, None], dtype=object)[column.values[:]]
                files.refuse_mistyped(name, pd.Series(text, index=self.labels))


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


@lru_cache(maxsize=16)
def default_names(count: int) -> tuple[str, ...]:
    limits.check_width(count)
    return tuple(f"x{j + 1}" for j in range(count))


def as_frame(data: Any) -> Frame:
    """A table that was read, a pandas, Polars or Arrow frame, a dict of columns, or an array."""
    if isinstance(data, files.Table):
        frame = _from_pandas(data.frame)
        frame.table = data
        return frame
    if is_a(data, "pandas", "DataFrame"):
        return _from_pandas(data)
    if is_a(data, "pandas", "Series") or is_a(data, "polars", "Series"):
        frame = _from_mapping({"x1" if data.name in (None, "") else data.name: data})
        frame.named = data.name not in (None, "")
        return frame
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if is_a(data, "polars", "LazyFrame"):
        data = data.collect()
    if is_a(data, "polars", "DataFrame"):
        columns = [column.to_arrow() for column in data.get_columns()]
        return Frame(tuple(data.columns), columns, data.height)
    if is_a(data, "pyarrow", "Table", "RecordBatch"):
        return Frame(tuple(data.column_names), list(data.columns), data.num_rows)
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        import pandas as pd

        return _from_pandas(pd.DataFrame(list(data)))
    return _from_array(data)


def column_names(data: Any) -> tuple[str, ...]:
    """A pandas frame's column labels, as text."""
    labels = data.columns.tolist()
    return tuple(".".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in labels)


def _from_pandas(data: Any) -> Frame:
    frame = Frame(column_names(data), data, len(data), data.index, _one_array(data))
    frame.named = data.columns.dtype.kind != "i" or [*data.columns] != [*range(data.shape[1])]
    return frame


def _one_array(data: Any) -> Array | None:
    """A frame of plain numbers as one array, if that is small or is how pandas holds it."""
    kinds = set(data.dtypes.tolist())
    if not data.size or not all(isinstance(k, np.dtype) and k.kind in "fiu" for k in kinds):
        return None
    if data.size <= SMALL or len(data) <= data.shape[1]:  # a wide fit needs a copy in any case
        return data.to_numpy()
    first = data.iloc[:2]
    return data.to_numpy() if np.shares_memory(first.to_numpy(), first.to_numpy()) else None


def _from_mapping(data: Mapping[Any, Any]) -> Frame:
    """Single values are repeated, so that {"dose": [1, 2], "soil": "clay"} is two rows."""
    names, labels = tuple(map(str, data)), None
    columns = []
    for name, values in zip(names, data.values(), strict=True):
        if is_a(values, "pandas", "Series"):
            labels = _same_labels(name, labels, values.index)
        single = isinstance(values, str) or not hasattr(values, "__len__")
        columns.append((single, as_vector(name, [values] if single else values)))
    lengths = {len(v): name for name, (single, v) in zip(names, columns, strict=True) if not single}
    if len(lengths) > 1:
        (a, first), (b, second) = list(lengths.items())[:2]
        raise DataError(f"Column '{first}' has {a:,} values, but '{second}' has {b:,}.")
    length = next(iter(lengths), 1)
    return Frame(names, [v.repeat(length) if one else v for one, v in columns], length, labels)


def _from_array(data: Any) -> Frame:
    if hasattr(data, "toarray"):
        raise DataError("X is a sparse matrix, and only dense data are fitted. Pass X.toarray().")
    array = _as_array("X", data)
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2):
        given = f"{array.ndim} dimensions" if array.ndim else f"type {type(data).__name__}"
        raise DataError(f"The data must be a table, a path, or an array of rows, not of {given}.")
    array = array[:, None] if array.ndim == 1 else array
    names = default_names(array.shape[1])
    if array.dtype.kind in "fiub" and not np.ma.is_masked(array):
        frame = Frame(names, None, len(array), matrix=np.asarray(array))
    else:
        frame = Frame(names, list(array.T), len(array))
    frame.named = False
    return frame


def as_vector(name: str, values: Any) -> Any:
    """One value a row, as something that `as_column` takes."""
    if is_a(values, "pandas", "DataFrame") and values.shape[1] == 1:
        return values.iloc[:, 0]
    if is_a(values, "polars", "DataFrame") and values.width == 1:
        values = values.to_series()
    if is_a(values, "polars", "Series"):
        return values.to_arrow()
    if is_a(values, "pandas", "Series") or is_a(values, "pyarrow", "Array", "ChunkedArray"):
        return values
    if is_a(values, "pandas", "Categorical"):
        import pandas as pd

        return pd.Series(values)
    array = _as_array(name, values)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise DataError(
            f"'{name}' must have one value for each row, but its shape is {array.shape}."
        )
    return array.reshape(-1)


def _as_array(name: str, values: Any) -> Array:
    try:
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    except (ValueError, TypeError) as error:
        raise DataError(f"The rows of '{name}' differ in length.") from error
    # NumPy would turn the numbers and NaNs beside a string into strings too.
    return np.array(values, dtype=object) if array.dtype.kind == "U" else array


def _same_labels(name: str, ours: Any, theirs: Any) -> Any:
    if ours is not None and not ours.equals(theirs):
        raise DataError(
            f"The index of '{name}' differs from that of the other data, so the rows could be "
            "paired by label or by position. Use .reindex(...) for the first, or .to_numpy() "
            "for the second."
        )
    return theirs
