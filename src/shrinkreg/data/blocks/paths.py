"""One file, or several with the same columns, loaded if they are small and else read in blocks."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from shrinkreg.data import files, limits
from shrinkreg.data.blocks.passes import (
    BlockTask,
    InOrder,
    RowBlock,
    Spool,
    located,
    require_same_columns,
)
from shrinkreg.data.files.table import joined
from shrinkreg.errors import DataError


def open_paths(
    given: Any, options: Any, columns: Sequence[str] | None, load: bool
) -> tuple[RowBlock, InOrder | None]:
    """The first block and the source of them all; or, if small or to `load`, all as one block."""
    patterns = given if isinstance(given, list | tuple) else [given]
    paths = [path for pattern in patterns for path in _expand(pattern)]
    blocks = _read(paths, options, columns)
    first = next(blocks)
    frame = first.data.frame
    values = frame.size / (first.progress or 1.0)  # a pipe does not say how long it is
    if load or values <= limits.LOADED or frame.shape[1] > limits.BLOCK_COLUMNS:
        limits.check_loadable(values)
        tables = (_labelled(block) for block in chain([first], blocks))
        return RowBlock(joined(tables)), None
    return first, _Files(paths, options, 8 * values, first, blocks)


def _expand(pattern: Any) -> list[str]:
    path = os.path.expanduser(pattern)  # noqa: PTH111 (Path's own raises on an unknown user)
    if not re.search(r"[*?[]", path) or os.path.exists(path):  # noqa: PTH110
        return [path]
    matches = glob.glob(path, recursive=True)  # noqa: PTH207 (Path's takes no absolute pattern)
    if not matches:
        raise DataError(f"No file matches '{pattern}'.")
    # The order matters to a time series, so part2 comes before part10.
    return sorted(matches, key=lambda name: (re.sub(r"\d+", lambda m: m[0].zfill(20), name), name))


def _read(paths: list[str], options: Any, columns: Sequence[str] | None) -> Iterator[RowBlock]:
    sizes = [max(size, 1) for size, *_ in _versions(paths)]
    done, total, names = 0, sum(sizes), None
    for path, size in zip(paths, sizes, strict=True):
        where = f"'{path}'" if paths[1:] else ""
        with located(where):
            for table in files.read_blocks(path, options, columns):
                names = table.frame.columns if names is None else names
                require_same_columns(names, table.frame.columns, where)
                yield RowBlock(table, where, progress=(done + size * table.progress) / total)
        done += size


def _labelled(block: RowBlock) -> files.FileTable:
    """Among several files, a row is known by its file and its number."""
    table = block.data
    if not block.where:
        return table
    import pandas as pd

    index = pd.MultiIndex.from_product([[block.where[1:-1]], table.frame.index])
    faults = {name: f"In {block.where}: {why}" for name, why in table.faults.items()}
    return replace(table, frame=table.frame.set_axis(index), faults=faults)


def _versions(paths: list[str]) -> list[tuple[int, int, int]]:
    found = (Path(path).stat() if os.path.isfile(path) else None for path in paths)  # noqa: PTH113
    return [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) if s else (0, 0, 0) for s in found]


class _Files(InOrder):
    """Parsing is slow, so a job of several passes keeps the parsed blocks, if there is room."""

    def __init__(
        self, paths: list[str], options: Any, size: float, first: RowBlock, rest: Iterator[RowBlock]
    ) -> None:
        super().__init__(first, rest)
        self._paths, self._options, self._bytes = list(map(os.path.abspath, paths)), options, size
        self._versions = _versions(paths)
        self._spool: Spool | None = None

    def read(self, task: BlockTask[Any]) -> Iterator[RowBlock]:
        if self._spool:
            yield from self._spool
            return
        if _versions(self._paths) != self._versions:
            raise DataError("The data's file has changed or gone since it was read. Fit again.")
        keep = task.again or task.number > 1
        has_room = keep and shutil.disk_usage(tempfile.gettempdir()).free > 2 * self._bytes
        spool = Spool() if has_room else None
        blocks = (
            self._unread if task.number == 1 else _read(self._paths, self._options, task.columns)
        )
        for block in blocks:
            if spool:
                spool.append(block)
            yield block
        self._spool = spool
