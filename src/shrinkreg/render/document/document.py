"""A document, and the forms that it can take."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shrinkreg.errors import SpecificationError, listing
from shrinkreg.render.document import exports, html, latex, markdown, text
from shrinkreg.render.document.blocks import Block, Facts, Heading, Notes, Table

if TYPE_CHECKING:
    import pandas as pd

FORMATS = {
    ".txt": "text",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".csv": "csv",
    ".json": "json",
}


@dataclass(frozen=True, repr=False, eq=False)
class Document:
    """Prints as text, shows as HTML in a notebook, and exports with `to_latex`, `save`, ..."""

    title: str
    blocks: Iterable[Block | None] = ()  # None and empty blocks are left out
    _: KW_ONLY
    notes: Notes | None = None  # at the end; a command sends them to standard error
    data: Mapping[str, Any] | None = None  # the JSON, where the tables and sentences will not do
    sheet: pd.DataFrame | dict[str, pd.DataFrame] | None = None  # the same for the CSV

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", tuple(filter(_shows, self.blocks)))

    @property
    def body(self) -> list[Block]:
        """Everything in reading order, from the title to the notes."""
        return [b for b in (Heading(self.title, 1), *self.blocks, self.notes) if b and _shows(b)]

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    def without_notes(self) -> Document:
        return replace(self, notes=None)

    def reworded(self, change: Callable[[str], str]) -> Document:
        """With `change` made to its paragraphs and notes."""

        def changed(block: Any) -> Any:
            if isinstance(block, Notes):
                return block.reworded(change)
            return change(block) if isinstance(block, str) else block

        return replace(self, blocks=map(changed, self.blocks), notes=changed(self.notes))

    def to_text(self, width: int = 80, colour: bool = False, encoding: str = "utf-8") -> str:
        """For a terminal. Characters that its encoding lacks are spelt out."""
        return text.Page(width, colour, encoding).write(self.body)

    def to_markdown(self) -> str:
        return markdown.write(self.body)

    def to_html(self, standalone: bool = False) -> str:
        """A fragment with its own styles, or a whole page."""
        return html.write(self.body, self.title if standalone else None)

    def to_latex(self, standalone: bool = False) -> str:
        """A fragment that needs the packages booktabs and longtable, or a whole article."""
        return latex.write(self.body, standalone)

    def to_csv(self) -> str:
        """At full precision. Several tables follow one another, each under its title."""
        if self.sheet is None:
            return exports.to_csv(self.tables)
        frames = self.sheet if isinstance(self.sheet, dict) else {"": self.sheet}
        return exports.to_csv([Table(frame, title) for title, frame in frames.items()])

    def to_json(self) -> str:
        """Strict JSON at full precision: NaN is null, and an infinity is "inf" or "-inf"."""
        return exports.to_json(self.title, self.blocks, self.data, self.notes)

    def to(self, format: str) -> str:
        """As a file of that format holds it."""
        if format not in FORMATS.values():
            choices = listing(FORMATS.values(), last="or")
            raise SpecificationError(f"There is no format '{format}'. Choose {choices}.")
        if format == "html":
            return self.to_html(standalone=True)
        return getattr(self, f"to_{format}")()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file in the format that its ending names."""
        from shrinkreg.data.files import write_atomically

        write_atomically(path, self.to(format_of(path)))

    def __repr__(self) -> str:
        return self.to_text(encoding=getattr(sys.stdout, "encoding", None) or "utf-8").rstrip()

    def _repr_html_(self) -> str:
        return self.to_html()


def format_of(path: str | os.PathLike[str]) -> str:
    if (ending := Path(path).suffix.lower()) not in FORMATS:
        raise SpecificationError(
            f"Cannot tell what to write to '{path}'. End its name in {listing(FORMATS, last='or')}."
        )
    return FORMATS[ending]


def _shows(block: Block | None) -> bool:
    match block:
        case Heading():
            return bool(block.text)
        case Table():
            return not block.frame.empty
        case Notes() | Facts():
            return bool(block.entries())
    return bool(block)
