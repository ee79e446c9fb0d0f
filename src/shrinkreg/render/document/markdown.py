"""Documents as GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from shrinkreg.render.document.blocks import Block, Code, Facts, Heading, Notes
from shrinkreg.render.document.symbols import printable
from shrinkreg.render.document.table import Table, TextCell

# An underscore inside a word means nothing, and neither does a star between spaces.
_MARKUP = re.compile(r"[\\`\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])|(?<! )\*|\*(?! )")
_LIST_ITEM = re.compile(r"^(\d*)([-+=.)])(?=[-=\s]|$)")


def write(blocks: Sequence[Block]) -> str:
    return "\n\n".join(part for block in blocks for part in _parts(block) if part) + "\n"


def escape(text: str) -> str:
    return _LIST_ITEM.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", printable(text).strip()))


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
    rows = [
        [escape(f"{column.group} {column.label}") for column in table.columns],
        ["--:" if column.numeric else ":--" for column in table.columns],
        *(list(map(_cell, row)) for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: TextCell) -> str:
    return _bold(cell.text) if cell.marked else escape(cell.text)


def _bold(text: str) -> str:
    return f"**{escape(text)}**" if text.strip() else ""
