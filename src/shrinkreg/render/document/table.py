"""A table, and its cells and columns as the text that every writer lays out."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from itertools import groupby, pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from shrinkreg.errors import row_name
from shrinkreg.explain.wording import significant
from shrinkreg.mathematics import Mixed, join
from shrinkreg.render.document.symbols import printable

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ShownNumber:
    """A value with the text that shows it. CSV and JSON take the value, at full precision."""

    value: float
    text: str

    def __str__(self) -> str:
        return self.text


class TextCell(NamedTuple):
    text: str
    numeric: bool = False
    marked: bool = False


class TextColumn(NamedTuple):
    group: str  # a heading shared with its neighbours, or ""
    label: str
    cells: list[TextCell]
    stub: bool  # it names the rows
    kept: bool = False  # in every panel that has its group

    @property
    def numeric(self) -> bool:
        return not self.stub and any(cell.numeric for cell in self.cells)


@dataclass(frozen=True, eq=False)
class Table:
    """A frame. Its index is shown if it is named, and columns of two levels have group headings."""

    frame: pd.DataFrame
    title: str = ""
    _: KW_ONLY
    caption: str = ""  # below the table
    marked: Any = None  # booleans in the frame's shape, or by column: the cells that stand out
    mark: str = ""  # what a mark means, such as "the least MSE in its row"
    sign: str = "*"  # the mark, where there is no bold type
    digits: int = 4
    formats: Mapping[Any, Callable[[Any], str]] = field(default_factory=dict)
    labels: Mapping[Any, str | tuple[str, str]] = field(default_factory=dict)  # or with group
    names: Mapping[Any, str] = field(default_factory=dict)  # what stands for a row's label
    kept: Collection[Any] = ()  # the columns that stay beside the others if the table is divided
    label: str = ""  # for cross-references. With one, LaTeX numbers it and the title is its caption
    width: float | None = None  # of the page in LaTeX, in points; by default a plain article's

    @cached_property
    def columns(self) -> list[TextColumn]:
        """The table as text, which every writer lays out in its own way."""
        index, columns = self.frame.index, []
        for level, name in enumerate(index.names if self.has_stub else []):
            keys = [key[: level + 1] for key in index] if level < index.nlevels - 1 else None
            texts = (_name(self.names.get(v, v)) for v in index.get_level_values(level))
            cells = [
                TextCell("" if keys and row and keys[row] == keys[row - 1] else text)
                for row, text in enumerate(texts)
            ]
            columns.append(TextColumn(*self._heading(name), cells, stub=True))
        for j, name in enumerate(self.frame.columns):
            show = self.formats.get(name, partial(significant, digits=self.digits))
            pairs = zip(self.frame.iloc[:, j].tolist(), self._marks(j), strict=True)
            cells = [_cell(value, show, bool(marked)) for value, marked in pairs]
            columns.append(TextColumn(*self._heading(name), cells, False, name in self.kept))
        return columns

    @property
    def has_stub(self) -> bool:
        index = self.frame.index
        return any(name is not None for name in index.names) or index.dtype.kind not in "iu"

    @property
    def rows(self) -> list[tuple[TextCell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    def footnotes(self, sign: str) -> list[str]:
        """The meaning of the mark, if any cell has one, and the caption."""
        used = self.mark and any(cell.marked for column in self.columns for cell in column.cells)
        meaning = f"{sign} {self.mark.rstrip('.')}." if used else ""
        return list(filter(None, [meaning, self.caption]))

    def _marks(self, j: int) -> Any:
        import numpy as np

        if self.marked is None or isinstance(self.marked, Mapping):
            return (self.marked or {}).get(self.frame.columns[j], [False] * len(self.frame))
        return np.asarray(self.marked)[:, j]

    def _heading(self, name: Hashable) -> tuple[str, str]:
        label = self.labels.get(name, "" if name is None else name)
        *groups, last = label if isinstance(label, tuple) else [label]
        return join(", ", filter(None, map(_name, groups))), _name(last)


def _cell(value: Any, show: Callable[[Any], str], marked: bool) -> TextCell:
    if not isinstance(value, float):
        import pandas as pd

        if value is None or value is pd.NA or value is pd.NaT:
            return TextCell("")
        if pd.api.types.is_bool(value):
            return TextCell("yes" if value else "no", False, marked)
        if not isinstance(value, Real):
            return TextCell(printable(value), isinstance(value, ShownNumber), marked)
    return TextCell(printable(show(value)), True, marked)


def spans(columns: Sequence[TextColumn]) -> list[tuple[str, int]]:
    """Each group heading with the number of columns under it; empty if there are none."""
    runs = [(group, len(list(run))) for group, run in groupby(c.group for c in columns)]
    return runs if any(group for group, _ in runs) else []


def panels(
    columns: list[TextColumn], overflows: Callable[[list[TextColumn]], bool]
) -> list[list[TextColumn]]:
    """A table that is too wide continues below, with the rows' names and kept columns repeated."""
    stub = [column for column in columns if column.stub]
    body = columns[len(stub) :]

    def panel(chosen: list[int]) -> list[TextColumn]:
        groups = {body[j].group for j in chosen}
        return stub + [
            c for j, c in enumerate(body) if j in chosen or (c.kept and c.group in groups)
        ]

    with_others = {column.group for column in body if not column.kept}
    parts: list[list[int]] = [[]]
    for j, column in enumerate(body):
        if column.kept and column.group in with_others:
            continue
        part = parts[-1]
        if part and overflows(panel([*part, j])):
            # The columns under one heading move to the next panel together, if they fit there.
            start = len(part)
            while column.group and start and body[part[start - 1]].group == column.group:
                start -= 1
            if overflows(panel([*part[start:], j])):
                start = len(part)
            parts[-1:] = [part[:start], part[start:]]
        parts[-1].append(j)
    if len(parts) > 1 and not any(column.group for column in body):
        # The same number of panels, evenly filled, so that the last has no lone column.
        order, count = [j for part in parts for j in part], len(parts)
        ends = [math.ceil(i * len(order) / count) for i in range(count + 1)]
        even = [order[start:end] for start, end in pairwise(ends)]
        parts = parts if any(overflows(panel(part)) for part in even) else even
    return list(map(panel, parts))


def _name(value: Any) -> str:
    if isinstance(value, Mixed):
        return value
    if isinstance(value, tuple):
        return printable(row_name(value))
    return printable(f"{value:.10g}" if isinstance(value, float) else value)
