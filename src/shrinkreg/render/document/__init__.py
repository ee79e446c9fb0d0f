"""One description of what to show, and a writer for each place where it is shown.

Every string in a document is plain text. Only the writers know markup, and each escapes all of it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shrinkreg.errors import SpecificationError, listing
from shrinkreg.notation import Prose
from shrinkreg.render.document import exports, html, latex, markdown, text
from shrinkreg.render.document.blocks import Block, Code, Facts, Heading, Notes
from shrinkreg.render.document.table import ShownNumber, Table

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Block", "Code", "Document", "Facts", "Heading", "Notes", "ShownNumber", "Table"]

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
    """What a result's `summary` returns: it prints, shows in a notebook, and exports.

    Attributes:
        title: its heading.
        blocks: paragraphs, tables and lists in reading order. None and empty ones are left out.
        notes: the warnings and notes at its end, which a command sends to standard error.
        data: what the JSON holds, where the tables and sentences will not do.
        sheet: the same for the CSV: one frame, or several by title.

    Examples:
        >>> fit = sr.fit("stack_loss ~ air_flow", sr.datasets.load("stack_loss"), "none")
        >>> summary = fit.summary(digits=3)
        >>> summary.title
        'Least squares, not shrunk: stack_loss ~ air_flow'
        >>> summary.to_csv().split(",")[:2]
        ['term', 'coef']
        >>> summary.save("table.tex")
    """

    title: str
    blocks: Iterable[Block | None] = ()
    _: KW_ONLY
    notes: Notes | None = None
    data: Mapping[str, Any] | None = None
    sheet: pd.DataFrame | dict[str, pd.DataFrame] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", tuple(filter(_shows, self.blocks)))

    @property
    def body(self) -> list[Block]:
        """Everything in reading order, from the title to the notes."""
        return [b for b in (Heading(self.title, 1), *self.blocks, self.notes) if b and _shows(b)]

    @property
    def tables(self) -> list[Table]:
        """The blocks that are tables. Each has its numbers in `frame`."""
        return [block for block in self.blocks if isinstance(block, Table)]

    def without_notes(self) -> Document:
        """The same document, less its notes and warnings."""
        return replace(self, notes=None)

    def reworded(self, change: Callable[[str], str]) -> Document:
        """The same document with other words in its paragraphs and notes.

        Args:
            change: takes each paragraph or note, and gives its new text.
        """

        def changed(block: Block | None) -> Block | None:
            if isinstance(block, Notes):
                return block.reworded(change)
            return change(block) if isinstance(block, str) else block

        notes = self.notes and self.notes.reworded(change)
        return replace(self, blocks=map(changed, self.blocks), notes=notes)

    def to_text(self, width: int = 80, colour: bool = False, encoding: str = "utf-8") -> str:
        """As plain text, for a terminal.

        Args:
            width: of the page, in characters. A table that is wider continues below.
            colour: whether to use a terminal's codes for bold type and colour.
            encoding: the terminal's. Characters that it lacks are spelt out.
        """
        return Prose(text.Page(width, colour, encoding).write(self.body))

    def to_markdown(self) -> str:
        """As GitHub's Markdown."""
        return Prose(markdown.write(self.body))

    def to_html(self, standalone: bool = False) -> str:
        """As HTML.

        Args:
            standalone: a whole page, in place of a fragment with its own styles.
        """
        return html.write(self.body, self.title if standalone else None)

    def to_latex(self, standalone: bool = False) -> str:
        """As LaTeX for pdflatex, in ASCII. A letter that it lacks is written as its code: [U+6E29].

        Args:
            standalone: a whole article, in place of a fragment that needs the packages booktabs
                and longtable.
        """
        return latex.write(self.body, standalone)

    def to_csv(self) -> str:
        """As CSV at full precision, without the notes. Several tables go each under its title."""
        if self.sheet is None:
            return exports.to_csv(self.tables)
        frames = self.sheet if isinstance(self.sheet, dict) else {"": self.sheet}
        return exports.to_csv([Table(frame, title) for title, frame in frames.items()])

    def to_json(self) -> str:
        """Strict JSON at full precision: NaN is null, and an infinity is "inf" or "-inf"."""
        return exports.to_json(self.title, self.blocks, self.data, self.notes)

    def to(self, format: str) -> str:
        """As a file of that format holds it.

        Args:
            format: "text", "markdown", "latex", "html", "csv" or "json".
        """
        if format not in FORMATS.values():
            choices = listing(FORMATS.values(), last="or")
            raise SpecificationError(f"There is no format '{format}'. Choose {choices}.")
        if format == "html":
            return self.to_html(standalone=True)
        return getattr(self, f"to_{format}")()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file. If that fails, a file already there is left as it was.

        Args:
            path: its ending names the format: .txt, .md, .tex, .html, .csv or .json.
        """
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
