"""From a path to tidy tables."""

from pathlib import Path
from typing import Any

import pandas as pd

from shrinkreg.data.files.options import ReadOptions
from shrinkreg.data.files.table import Table, find_column
from shrinkreg.errors import DataError


def whole(path: Any, options: ReadOptions) -> Table:
    try:
        if Path(path).suffix == ".parquet":
            frame, first = pd.read_parquet(path), 1
        else:
            frame, first = pd.read_csv(path, float_precision="round_trip"), 2
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read '{path}': {error}") from None
    return Table(frame.set_axis(pd.RangeIndex(first, first + len(frame))))


def blocks(path: Any, options: ReadOptions, columns: Any) -> Any:
    frame = whole(path, options).frame
    yield Table(frame if columns is None else frame[[find_column(c, frame) for c in columns]])


def refuse_mistyped(name: str, column: pd.Series) -> None:
    column = column.dropna()
    bad = pd.to_numeric(column, errors="coerce").isna()
    if 0 < bad.mean() < 0.5:
        raise DataError(f"Column '{name}' holds numbers, but row {bad.idxmax()} does not.")
