"""Documents as HTML, for notebooks and for the report."""

import html
from collections.abc import Iterator, Sequence

from shrinkreg.mathematics import Mixed, written
from shrinkreg.render.document.blocks import Block, Code, Facts, Heading, Notes
from shrinkreg.render.document.symbols import EXPONENT, JOINTS, printable
from shrinkreg.render.document.table import Table, TextCell, TextColumn, spans

LONG_NAME = 20  # letters: on a phone, a longer one leaves no room for figures beside it
# Colours are inherited, so that a notebook's dark theme works.
STYLE = """
.shrinkreg{line-height:1.5;overflow-wrap:break-word}
.shrinkreg h1{font-size:1.25em}.shrinkreg h2{font-size:1.1em}.shrinkreg h3{font-size:1em}
.shrinkreg p,.shrinkreg li{max-width:48em}
.shrinkreg .scroll{overflow-x:auto;margin:.6em 0}
.shrinkreg table{border-collapse:collapse;font-variant-numeric:tabular-nums;margin:0;
border-top:1.5px solid;border-bottom:1.5px solid;table-layout:auto}
.shrinkreg th,.shrinkreg td{padding:.25em .7em;text-align:left;vertical-align:top}
.shrinkreg thead th{vertical-align:bottom;font-weight:600}
.shrinkreg thead tr:last-child{border-bottom:1px solid}
.shrinkreg tbody th{font-weight:400}
.shrinkreg .group{text-align:center;
background:linear-gradient(#8888,#8888) bottom/88% 1px no-repeat}
.shrinkreg sup,.shrinkreg sub{line-height:0}
.shrinkreg .number{text-align:right}.shrinkreg td.number{white-space:nowrap}
.shrinkreg .name{display:inline-block;max-width:100%;vertical-align:top}
.shrinkreg .marked{font-weight:700;background:#e69f0026}
.shrinkreg .caption{font-size:.88em;opacity:.8}
.shrinkreg .facts{display:flex;flex-wrap:wrap;gap:.3em 1.8em;margin:.8em 0}
.shrinkreg dt,.shrinkreg dd{float:none;width:auto;margin:0;padding:0}
.shrinkreg dt{font-size:.85em;font-weight:400;opacity:.8}.shrinkreg dd{font-weight:600}
.shrinkreg pre{white-space:pre-wrap}
"""


def write(blocks: Sequence[Block], title: str | None) -> str:
    """With a title, a whole page."""
    body = f'<div class="shrinkreg tex2jax_ignore mathjax_ignore">\n{fragment(blocks)}</div>\n'
    if title is None:
        return f"<style>{STYLE}</style>\n{body}"
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(printable(title))}</title>\n"
        f"<style>body{{font-family:system-ui,sans-serif;margin:min(2em,4vw)}}{STYLE}</style>\n{body}</html>\n"
    )


def fragment(blocks: Sequence[Block]) -> str:
    return "".join(f"{part}\n" for block in blocks for part in _parts(block) if part)


def escape(text: str) -> str:
    if isinstance(text, Mixed):
        return written(text, escape, lambda formula: formula.html)
    return " ".join(map(_word, printable(text).split(" ")))


def _word(word: str) -> str:
    """A long name moves whole to the next line. If it is wider than that, it breaks at a joint."""
    if len(word) <= LONG_NAME or len(parts := JOINTS.split(word)) == 1:
        return _verbatim(word)
    return f'<span class="name">{"<wbr>".join(map(_verbatim, parts))}</span>'


def _verbatim(text: str) -> str:
    # A notebook reads $...$ as mathematics unless the dollars lie in different elements.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(text)}</{name}>" if text else ""


def _parts(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield _tag(f"h{block.level}", block.text)
        case Table():
            yield _tag("h3", block.title, f' id="{html.escape(block.label)}"' * bool(block.label))
            yield from _table(block)
            yield from (_tag("p", text, ' class="caption"') for text in block.footnotes("Bold:"))
        case Facts():
            pairs = (f"<div>{_tag('dt', a)}{_tag('dd', b)}</div>" for a, b in block.entries())
            yield f'<dl class="facts">{"".join(pairs)}</dl>'
        case Notes():
            yield _tag("h3", block.title)
            yield "<ul>"
            for sentence, warning in block.entries():
                lead = "<strong>Warning.</strong> " if warning else ""
                yield f"<li>{lead}{escape(sentence)}</li>"
            yield "</ul>"
        case Code():
            lines = "\n".join(map(_verbatim, block.text.splitlines()))
            yield f"<pre><code>{lines}</code></pre>"
        case _:
            yield _tag("p", block)


def _table(table: Table) -> Iterator[str]:
    yield '<div class="scroll"><table><thead>'
    if groups := spans(table.columns):
        heads = (
            f'<th colspan="{count}"{_classes(group=bool(group) and count > 1, number=count == 1)}>'
            f"{escape(group)}</th>"
            for group, count in groups
        )
        yield f"<tr>{''.join(heads)}</tr>"
    heads = (f"<th{_classes(number=c.numeric)}>{escape(c.label)}</th>" for c in table.columns)
    yield f"<tr>{''.join(heads)}</tr></thead><tbody>"
    for row in table.rows:
        yield f"<tr>{''.join(map(_cell, row, table.columns))}</tr>"
    yield "</tbody></table></div>"


def _cell(cell: TextCell, column: TextColumn) -> str:
    if column.stub:
        return f'<th scope="row">{escape(cell.text)}</th>'
    text = escape(cell.text)
    if cell.numeric:
        text = EXPONENT.sub(r"×10<sup>\1</sup>", text).replace("-", "−")
    return f"<td{_classes(number=column.numeric, marked=cell.marked)}>{text}</td>"


def _classes(**wanted: bool) -> str:
    names = " ".join(name for name, on in wanted.items() if on)
    return f' class="{names}"' if names else ""
