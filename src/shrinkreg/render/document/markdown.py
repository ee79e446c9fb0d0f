"""Documents as GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from shrinkreg.mathematics import Mixed, join, written
from shrinkreg.render.document.blocks import Block, Code, Facts, Heading, Notes
from shrinkreg.render.document.symbols import printable
from shrinkreg.render.document.table import Table, TextCell

# An underscore inside a word means nothing, and neither does a star between spaces.
_MARKUP = re.compile(r"[\\`\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])|(?<! )\*|\*(?! )")
_LIST_ITEM = re.compile(r"^(\d*)([-+=.)])(?=[-=\s]|$)")


def write(blocks: Sequence[Block]) -> str:
    return "\n\n".join(part for block in blocks for part in _parts(block) if part) + "\n"


def escape(text: str) -> str:
    if isinstance(text, Mixed):
        return written(text, _words, lambda formula: f"${_closed(formula.tex)}$").strip()
    return _LIST_ITEM.sub(r"\1\\\2", _words(text).strip())


def _words(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _closed(tex: str) -> str:
    """A dollar after a space would not end the mathematics."""
    return tex + "{}" * tex.endswith(" ")


def _parts(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield f"{'#' * block.level} {escape(block.text)}"
        case Table():
            yield _bold(block.title)
            yield _table(block)
            yield from map(escape, block.footnotes("Bold:"))
        case Facts():
            yield "; ".join(f"{escape(name)} = {escape(value)}" for name, value in block.entries())
        case Notes():
            yield _bold(block.title)
            yield "\n".join(
                ("- **Warning.** " if warning else "- ") + escape(sentence)
                for sentence, warning in block.entries()
            )
        case Code():
            fence = "`" * max(3, 1 + max(map(len, re.findall("`*", block.text))))
            yield "\n".join([fence, *map(printable, block.text.splitlines()), fence])
        case _:
            yield escape(block)


def _table(table: Table) -> str:
    between = ": " if table.label else " "  # there is one row of headings
    rows = [
        [escape(join(between, filter(None, [c.group, c.label]))) for c in table.columns],
        ["--:" if column.numeric else ":--" for column in table.columns],
        *(list(map(_cell, row)) for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: TextCell) -> str:
    return _bold(cell.text) if cell.marked else escape(cell.text)


def _bold(text: str) -> str:
    return f"**{escape(text)}**" if text.strip() else ""
