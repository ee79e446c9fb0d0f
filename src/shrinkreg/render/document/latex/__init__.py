"""Documents as LaTeX. The output is ASCII, and compiles with pdflatex in a plain article."""

from collections.abc import Iterator, Sequence

from shrinkreg.render.document.blocks import Block, Code, Facts, Heading, Notes
from shrinkreg.render.document.latex.escaping import escape, prose
from shrinkreg.render.document.latex.tables import MAKE_ROOM, floats, in_place
from shrinkreg.render.document.table import Table

PREAMBLE = r"""\documentclass{article}
\usepackage{booktabs,longtable,graphicx}
\begin{document}"""


def write(blocks: Sequence[Block], standalone: bool) -> str:
    parts = [part for block in blocks for part in _parts(block) if part]
    if standalone:
        return article([r"\setlength{\parskip}{1ex}", *parts])
    return "\n\n".join([r"% Needs \usepackage{booktabs,longtable}", *parts]) + "\n"


def article(parts: Sequence[str]) -> str:
    return "\n\n".join([PREAMBLE, *parts, "\\end{document}\n"])


def figure(file: str, caption: str, label: str) -> str:
    """A float for a picture that was drawn at the size at which it is to be printed."""
    lines = [
        r"% Needs \usepackage{graphicx}",
        MAKE_ROOM,
        r"\begin{figure}[!htbp]\centering\sloppy",
        rf"\includegraphics{{{file}}}",
        rf"\caption{{{prose(caption)}}}\label{{{label}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def _parts(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield rf"\{'sub' * (block.level - 1)}section*{{\raggedright {escape(block.text)}}}"
        case Table() if block.label:
            yield from floats(block)
        case Table():
            yield _bold(block.title)
            yield from in_place(block)
            for footnote in block.footnotes("Bold:"):
                yield _ragged(rf"\footnotesize {escape(footnote)}")
        case Facts():
            facts = (f"{escape(name)}~=~{escape(value)}" for name, value in block.entries())
            yield _ragged("; ".join(facts))
        case Notes() if block.for_author:
            yield "\n".join(f"% Note: {escape(sentence)}" for sentence, _ in block.entries())
        case Notes():
            yield _bold(block.title)
            items = (
                (r"\item \textbf{Warning.} " if warning else r"\item ") + escape(sentence)
                for sentence, warning in block.entries()
            )
            yield "\n".join([r"\begin{itemize}\raggedright", *items, r"\end{itemize}"])
        case Code():
            yield from (rf"\texttt{{{escape(line)}}}" for line in block.text.splitlines())
        case _:
            yield _ragged(escape(block))


def _bold(text: str) -> str:
    return _ragged(rf"\textbf{{{escape(text)}}}") + r"\nopagebreak" if text else ""


def _ragged(paragraph: str) -> str:
    """Justified lines overflow at a long name or formula, which TeX cannot hyphenate."""
    return rf"{{\raggedright {paragraph}\par}}"
