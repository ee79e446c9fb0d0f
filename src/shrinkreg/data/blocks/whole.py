"""New rows from any source that can be fitted, as one table."""

import os
import re
from collections.abc import Container, Iterator
from typing import Any

from shrinkreg.data import limits
from shrinkreg.data.blocks.iterators import gathered
from shrinkreg.data.blocks.passes import stacked
from shrinkreg.data.columns import is_a
from shrinkreg.data.frames import is_path


def are_paths(data: Any, levels: Container[str]) -> bool:
    """A list of text could also be a factor's values, or one row."""
    if not (isinstance(data, list | tuple) and data and all(map(is_path, data))):
        return is_path(data)
    first = os.fspath(data[0])
    named = re.search(r"\.[a-z]\w*$|\*", first, re.IGNORECASE) or os.path.isdir(first)  # noqa: PTH112
    return not isinstance(data[0], str) or (bool(named) and first not in levels)


def in_memory(data: Any) -> Any:
    """A Dask collection computed, or several frames joined. Anything else is as it was."""
    if is_a(data, "dask.array", "Array") or is_a(data, "dask.dataframe", "DataFrame", "Series"):
        rows, *columns = (
            size.compute() if hasattr(size, "compute") else size for size in data.shape
        )
        limits.check_new_rows(rows, columns[0] if columns else 1)
        return data.compute()
    several = isinstance(data, list | tuple) and data and hasattr(data[0], "columns")
    if not (several or isinstance(data, Iterator)):
        return data
    parts, values = [], 0
    for block in gathered(data):
        parts.append(block.data)
        values += block.data.size
        limits.check_new_rows(values // max(block.data.shape[1], 1), block.data.shape[1])
    return stacked(parts)
