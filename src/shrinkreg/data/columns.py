"""One column or vector from any library, as numbers or coded labels. Numbers are not copied."""

import re
import sys
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import DataError, SpecificationError, unknown

Kind = Literal["number", "boolean", "date", "text", "category"]
Positions = slice | Array  # an array of positions is increasing


@dataclass(frozen=True)
class ArrowNumbers:
    """Numbers in several chunks or with nulls, converted a few rows at a time."""

    values: Any

    def __getitem__(self, rows: Positions) -> Array:
        if isinstance(rows, slice):
            return self.values[rows].to_numpy(zero_copy_only=False)
        return self.values.take(rows).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Text:
    """A column of text as codes into its cells, so that each different one is looked at once."""

    codes: Array
    cells: list[str]  # "" where missing. One may be listed twice.
    dtype = np.dtypes.StringDType()

    def __len__(self) -> int:
        return len(self.codes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array([cell or None for cell in self.cells], dtype=object)[self.codes]


class DataColumn(NamedTuple):
    """Numbers with NaN where missing (dates in days), or codes into `levels` with -1."""

    values: Array | ArrowNumbers
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    ranked: bool = False  # the order of the levels was declared to mean something

    @property
    def labelled(self) -> bool:
        return self.kind in ("text", "category")

    def missing(self) -> Array:
        values = self.values[:]
        return values < 0 if self.labelled else values != values

    def coded(self, rows: Positions) -> tuple[Array, tuple[str, ...]]:
        """These rows as codes and levels, whatever the column holds."""
        if self.labelled:
            return self.values[rows], self.levels
        distinct, codes = np.unique(self.values[rows], return_inverse=True)
        if self.kind == "boolean":
            distinct = distinct.astype(bool)
        elif self.kind == "date":
            seconds = np.round(np.nan_to_num(distinct) * 86400).astype("datetime64[s]")
            distinct = np.datetime_as_string(seconds, unit="auto")
        return codes, tuple(map(level_name, distinct.tolist()))


def level_name(value: object) -> str:
    """3 and 3.0 are one level, since a gap or a file format can turn one into the other."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def level_called(event: str, levels: tuple[str, ...], response: str) -> str:
    """The command gives it as text, so 2.0 stands for 2, and true for True."""
    if event in levels:
        return event
    for level in levels:
        if event.casefold() == level.casefold() or event == f"{level}.0":
            return level
    raise SpecificationError("In event: " + unknown(f"level of '{response}' called", event, levels))


def natural_order(level: str) -> tuple[float, str, str]:
    """A key that sorts numbers by size, then words whatever their case."""
    number = re.fullmatch(r"-?\d+([.,]\d+)?(e[-+]\d+)?", level)
    return (float(level.replace(",", ".")) if number else np.inf, level.casefold(), level)


def is_a(value: object, module: str, *types: str) -> bool:
    """`isinstance`, without importing a library that the user has not imported."""
    library = sys.modules.get(module)
    return any(isinstance(value, getattr(library, name, ())) for name in types)


def as_column(name: str, values: Any, lazy: bool = False) -> DataColumn:
    """A NumPy, pandas, Polars or Arrow vector. With `lazy`, numbers are converted when read."""
    if isinstance(values, np.ndarray):
        return _from_numpy(name, values)
    if isinstance(values, Text):
        return _labels(values.codes, tuple(values.cells), "text")
    if is_a(values, "polars", "Series"):
        if str(values.dtype) == "Object":
            return _from_numpy(name, values.to_numpy())
        if is_a(values.dtype, "polars", "Enum"):  # whose order older versions do not tell Arrow
            codes = values.to_physical().cast(int).fill_null(-1).to_numpy()
            return _labels(codes, tuple(values.dtype.categories), "category", ranked=True)
        wide = str(values.dtype).endswith("Int128")  # which Arrow lacks
        values = (values.cast(float) if wide else values).to_arrow()
    if not is_a(values, "pandas", "Series"):
        return _from_arrow(name, values, lazy)
    if isinstance(values.dtype, np.dtype):
        return _from_numpy(name, values.to_numpy())
    if values.dtype == "category":
        levels = tuple(map(level_name, values.cat.categories.tolist()))
        return _labels(values.array.codes, levels, "category", bool(values.cat.ordered))
    if values.dtype.name.startswith("period"):
        return _from_numpy(name, values.dt.start_time.to_numpy())
    if not hasattr(values.array, "__arrow_array__") and values.dtype.kind != "M":
        return _from_numpy(name, values.to_numpy())
    import pyarrow as pa

    return _from_arrow(name, pa.array(values), lazy)


def as_labels(name: str, values: Any) -> DataColumn:
    """A vector of numbers as labels, with all their digits."""
    cells = values.to_pylist() if hasattr(values, "to_pylist") else values
    cells = cells.tolist() if hasattr(cells, "tolist") else list(cells)
    words = [level_name(cell) if is_number(cell) and cell == cell else "" for cell in cells]
    return _from_objects(name, np.array(words, dtype=object))


def _from_numpy(name: str, values: Array) -> DataColumn:
    kind = values.dtype.kind
    if isinstance(values, np.ma.MaskedArray):
        column = _from_numpy(name, values.data)
        if not np.ma.is_masked(values):
            return column
        gap = -1 if column.labelled else np.nan
        return column._replace(values=np.where(values.mask, gap, column.values[:]))
    if kind in "fiub":
        return DataColumn(values, "boolean" if kind == "b" else "number")
    if kind == "M":
        seconds = values.astype("datetime64[us]") - np.datetime64(0, "us")
        return DataColumn(seconds / np.timedelta64(1, "D"), "date")
    if kind == "m":
        return DataColumn(values.astype("timedelta64[us]") / np.timedelta64(1, "D"))
    if kind in "OUST":
        return _from_objects(name, values.astype(object, copy=False))
    raise _unusable(name, values.dtype)


def _from_objects(name: str, values: Array) -> DataColumn:
    import pandas as pd

    gaps = pd.isna(values)
    present = values[~gaps]
    holds = pd.api.types.infer_dtype(present)
    try:
        if holds in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
            numbers = np.where(gaps, np.nan, values).astype(float)
            return DataColumn(numbers, "boolean" if holds == "boolean" else "number")
        if holds in ("date", "datetime", "datetime64"):
            codes, distinct = pd.factorize(values)
            # One by one, as together they may have to lie between the years 1677 and 2262.
            moments = [*(pd.Timestamp(moment).asm8 for moment in distinct), None]
            return _from_numpy(name, np.array(moments, "datetime64[us]")[codes])
        codes, distinct = pd.factorize(values)
    except (TypeError, ValueError, OverflowError) as error:
        raise _unusable(name, type(present[0]).__name__) from error
    if holds == "complex":
        raise _unusable(name, holds)
    return _labels(codes, tuple(map(level_name, distinct)), "text")


def _from_arrow(name: str, values: Any, lazy: bool) -> DataColumn:
    import pyarrow as pa

    kind, types = values.type, pa.types
    if types.is_floating(kind) or types.is_integer(kind):
        return DataColumn(ArrowNumbers(values) if lazy and _copies(values) else _numpy(values))
    if types.is_boolean(kind):
        return DataColumn(_numpy(values.cast(pa.int8())), "boolean")
    if types.is_decimal(kind) or types.is_null(kind):
        return DataColumn(_numpy(values.cast(pa.float64())))
    if types.is_date(kind) or types.is_timestamp(kind) or types.is_duration(kind):
        return _from_numpy(name, _numpy(values))
    if types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        raise _unusable(name, kind)
    declared = types.is_dictionary(kind)
    if not declared:
        values = values.cast(pa.large_string()) if types.is_string_view(kind) else values
        values = values.dictionary_encode()
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    codes = _numpy(values.indices.cast(pa.int32()).fill_null(-1))
    levels = tuple(map(level_name, values.dictionary.to_pylist()))
    if declared and not kind.ordered:  # listed as they were met, which must not pick the baseline
        order = sorted(range(len(levels)), key=lambda code: natural_order(levels[code]))
        codes, levels = np.append(np.argsort(order), -1)[codes], tuple(levels[i] for i in order)
    return _labels(codes, levels, "category" if declared else "text", declared and kind.ordered)


def _numpy(values: Any) -> Array:
    return values.to_numpy(zero_copy_only=False)


def _copies(values: Any) -> bool:
    return values.null_count > 0 or getattr(values, "num_chunks", 1) > 1


def _labels(codes: Array, levels: tuple[str, ...], kind: Kind, ranked: bool = False) -> DataColumn:
    """Levels that read the same are one level, padding aside, and a blank one is missing."""
    levels = tuple(map(str.strip, levels))
    distinct = dict.fromkeys(filter(None, levels))
    if len(distinct) < len(levels):
        place = {level: code for code, level in enumerate(distinct)}
        codes = np.array([*(place.get(level, -1) for level in levels), -1], np.int32).take(codes)
    if not distinct:
        return DataColumn(np.full(len(codes), np.nan))
    return DataColumn(codes, kind, tuple(distinct), ranked)


def _unusable(name: str, kind: object) -> DataError:
    return DataError(
        f"Column '{name}' holds values of type {kind}, which are neither real numbers nor "
        "labels. Convert it, or leave it out of the model."
    )


def only_column(values: Any) -> Any:
    """The column of a frame that has one, which keeps its name. Anything else is unchanged."""
    if is_a(values, "pandas", "DataFrame") and values.shape[1] == 1:
        return values.iloc[:, 0]
    if is_a(values, "polars", "LazyFrame"):
        values = values.collect()
    if is_a(values, "polars", "DataFrame") and values.width == 1:
        return values.to_series()
    return values


def is_number(value: Any) -> bool:
    return isinstance(value, Real)


def is_single(values: Any) -> bool:
    """Whether it is one value, to stand for every row."""
    return isinstance(values, str) or not getattr(values, "ndim", hasattr(values, "__len__"))


def as_vector(name: str, values: Any) -> Any:
    """One value a row, as something that `as_column` takes."""
    values = only_column(values)
    if is_a(values, "pandas", "Series") or is_a(values, "polars", "Series"):
        return values
    if is_a(values, "pyarrow", "Array", "ChunkedArray"):
        return values
    if is_a(values, "pandas", "Categorical"):
        import pandas as pd

        return pd.Series(values)
    array = as_array(name, values)
    if array.ndim != 1 and array.shape[1:] != (1,):
        found = f"its shape is {array.shape}" if array.ndim else f"has type {type(values).__name__}"
        raise DataError(f"'{name}' must have one value for each row, but {found}.")
    return array.reshape(-1)


def as_array(name: str, values: Any) -> Array:
    if hasattr(values, "toarray"):
        raise DataError(f"'{name}' is sparse, and only dense data are fitted. Pass its .toarray().")
    first = values[0] if isinstance(values, list | tuple) and values else values
    masked = is_a(first, "numpy.ma", "MaskedArray")
    try:
        array = np.ma.asarray(values) if masked else np.asarray(values)
    except (ValueError, TypeError) as error:
        raise DataError(f"The rows of '{name}' differ in length.") from error
    if array.dtype.kind == "U" and first is not values:
        # NumPy has turned the numbers and NaNs beside a string into strings too.
        return np.array(values, dtype=object)
    return array


def same_labels(name: str, ours: Any, theirs: Any) -> Any:
    if ours is not None and not ours.equals(theirs):
        raise DataError(
            f"The index of '{name}' differs from that of the other data, so the rows could be "
            "paired by label or by position. Use .reindex(...) for the first, or .to_numpy() "
            "for the second."
        )
    return theirs
