"""One file, or several with the same columns, loaded if they are small and else read in blocks."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from shrinkreg.data import files, limits
from shrinkreg.data.blocks.passes import (
    BlockTask,
    InOrder,
    RowBlock,
    Spool,
    located,
    require_same_columns,
)
from shrinkreg.data.files.names import folded, for_columns
from shrinkreg.data.files.options import option
from shrinkreg.data.files.table import joined
from shrinkreg.data.record import format_fault
from shrinkreg.errors import DataError


def open_paths(
    given: Any, options: Any, columns: Sequence[str] | None, load: bool, labels: Iterable[str] = ()
) -> tuple[RowBlock, InOrder | None]:
    """The first block and the source of them all; or, if small or to `load`, all as one block.

    The columns in `labels` keep their digits as they are written.
    """
    listed = Listed.of(given, options, dict.fromkeys(labels, files.Format("label")))
    blocks = listed.blocks(columns)
    first = next(blocks)
    values = _values(first)
    if load or values <= limits.LOADED or len(first.data.columns) > limits.BLOCK_COLUMNS:
        limits.check_loadable(values)
        return RowBlock(joined(map(listed.labelled, chain([first], blocks)))), None
    return first, _Files(listed, 8 * values, first, blocks)


def load_paths(given: Any, options: Any, like: Mapping[str, files.Format]) -> files.FileTable:
    """All the rows as one table, with these columns read like those of an earlier one."""
    listed = Listed.of(given, options, like)
    blocks = listed.blocks(None)
    first = next(blocks)
    limits.check_file_values(_values(first))
    return joined(map(listed.labelled, chain([first], blocks)))


def _values(first: RowBlock) -> float:
    return first.data.size / (first.progress or 1.0)  # a pipe does not say how long it is


@dataclass(frozen=True)
class Listed:
    """The files of one table, and how they are read."""

    paths: list[str]
    root: Path  # the folder that holds them all
    options: Any
    like: Mapping[str, files.Format]

    @staticmethod
    def of(given: Any, options: Any, like: Mapping[str, files.Format]) -> "Listed":
        """From a path, a pattern, a folder of Parquet files, or a list of those."""
        patterns = given if isinstance(given, list | tuple) else [given]
        patterns = [os.path.expanduser(pattern) for pattern in patterns]  # noqa: PTH111
        paths = [path for pattern in patterns for path in _expand(pattern)]
        root = Path(os.path.commonpath(map(_folder, patterns)))
        return Listed(paths, root, options, {**_text_partitions(paths, root), **like})

    def blocks(self, columns: Sequence[str] | None) -> Iterator[RowBlock]:
        """Those that have rows, or else one that has none."""
        found = False
        for block in self._read(columns):
            if len(block.data.rows):
                found = True
                yield block
        if not found:
            yield replace(block, progress=1.0)

    def _read(self, columns: Sequence[str] | None) -> Iterator[RowBlock]:
        """Each file is read in the formats that those before it have shown."""
        sizes = [max(size, 1) for size, *_ in _versions(self.paths)]
        done, total, names = 0, sum(sizes), None
        shown: dict[str, files.Format] = {}
        for path, size in zip(self.paths, sizes, strict=True):
            where, before = f"'{path}'" if self.paths[1:] else "", shown
            like = {**self.like, **before}
            with located(where):
                for table in files.read_blocks(path, self.options, columns, like, self.root):
                    if len(table.rows):
                        names = names or list(table.columns)
                        require_same_columns(names, table.columns, where)
                        shown = {**table.formats} | {
                            n: before[n] | f for n, f in table.formats.items() if n in before
                        }
                    faults = _format_faults(before, table) | _label_faults(like, table)
                    table = replace(table, faults={**faults, **table.faults})
                    yield RowBlock(table, where, progress=(done + size * table.progress) / total)
            done += size

    def labelled(self, block: RowBlock) -> files.FileTable:
        """Among several files, a row is known by its file, below the root, and its number."""
        table = block.data
        if not block.where:
            return table
        import pandas as pd

        file = Path(os.path.relpath(block.where[1:-1], self.root)).as_posix()
        index = pd.MultiIndex.from_product([[file], table.rows])
        faults = {name: f"In {block.where}: {why}" for name, why in table.faults.items()}
        return replace(table, rows=index, faults=faults)


def _format_faults(before: Mapping[str, files.Format], table: files.FileTable) -> dict[str, str]:
    """These are refusals only if the column is used. Zero is the same in any unit."""
    found = {
        name: format_fault(name, before[name], now, "the files before it")
        for name, now in table.formats.items()
        if name in before and name in table.columns
    }
    return {n: why for n, why in found.items() if why and any(table.frame[n].dropna())}


def _label_faults(like: Mapping[str, files.Format], table: files.FileTable) -> dict[str, str]:
    """A scale that was recoded between two files cannot be matched by its codes."""
    faults = {}
    for name, known in for_columns(like, table.formats).items():
        if (
            known.book
            and (book := table.formats[name].book)
            and table.options.labelled != "numbers"
        ):
            codes = {label: code for code, label in known.book.labels.items()}
            for code, label in book.labels.items():
                before = known.book.labels.get(code, label)
                if folded(before) != folded(label) or codes.get(label, code) != code:
                    faults[name] = (
                        f"Column '{name}' labels {code} as '{label}', which an earlier file did "
                        f"not. Code them alike, or use {option('labelled', 'numbers')} to go by "
                        "the codes alone."
                    )
    return faults


def _is_pattern(path: str) -> bool:
    return bool(re.search(r"[*?[]", path)) and not os.path.exists(path)  # noqa: PTH110


def _folder(pattern: str) -> Path:
    """The deepest that is named in full."""
    path = Path(os.path.abspath(pattern))  # noqa: PTH100 (Path's own keeps "..")
    return next((folder for folder in (path, *path.parents) if os.path.isdir(folder)), path)  # noqa: PTH112


def _expand(pattern: str) -> list[str]:
    matches = glob.glob(pattern, recursive=True) if _is_pattern(pattern) else [pattern]  # noqa: PTH207
    if not matches:
        raise DataError(f"No file matches '{pattern}'.")
    paths = {path for match in matches for path in _parquet_files(match)}
    # The order matters to a time series, so part2 comes before part10.
    return sorted(paths, key=lambda name: (re.sub(r"\d+", lambda m: m[0].zfill(20), name), name))


def _parquet_files(path: str) -> list[str]:
    """Those of a folder, but for the ones that its writer marks as its own. Else the path."""
    inside = glob.glob("**/*.parquet", root_dir=path, recursive=True) if os.path.isdir(path) else []  # noqa: PTH112, PTH207
    own = re.compile(r"(^|[/\\])_[^=/\\]*([/\\]|$)")  # such as _temporary
    return [os.path.join(path, name) for name in inside if not own.search(name)] or [path]  # noqa: PTH118


def _text_partitions(paths: list[str], root: Path) -> dict[str, files.Format]:
    """A folder shows only one value of its column, so whether that holds text is judged here."""
    folders = {part for path in paths for part in Path(os.path.relpath(path, root)).parts[:-1]}
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    words = re.compile(r"(?!__HIVE|[Tt]rue$|[Ff]alse$).*[A-Za-z]")
    return {unquote(name): files.Format("text") for name, v in pairs if words.match(unquote(v))}


def _versions(paths: list[str]) -> list[tuple[int, int, int]]:
    found = (Path(path).stat() if os.path.isfile(path) else None for path in paths)  # noqa: PTH113
    return [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) if s else (0, 0, 0) for s in found]


class _Files(InOrder):
    """Parsing is slow, so a job of several passes keeps the parsed blocks, if there is room."""

    def __init__(
        self, listed: Listed, size: float, first: RowBlock, rest: Iterator[RowBlock]
    ) -> None:
        super().__init__(first, rest)
        self._listed = replace(listed, paths=list(map(os.path.abspath, listed.paths)))
        self._bytes, self._versions = size, _versions(listed.paths)
        self._spool: Spool | None = None

    def read(self, task: BlockTask[Any]) -> Iterator[RowBlock]:
        if self._spool:
            yield from self._spool
            return
        if _versions(self._listed.paths) != self._versions:
            raise DataError("The data's file has changed or gone since it was read. Fit again.")
        keep = task.again or task.number > 1
        has_room = keep and shutil.disk_usage(tempfile.gettempdir()).free > 2 * self._bytes
        spool = Spool() if has_room else None
        blocks = self._unread if task.number == 1 else self._listed.blocks(task.columns)
        for block in blocks:
            if spool:
                spool.append(block)
            yield block
        self._spool = spool
