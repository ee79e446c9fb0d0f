"""Documents as LaTeX. The output is ASCII, and compiles with pdflatex.

The escaping is our own because pylatexenc's commands for many letters (ą, «, Cyrillic) need font
packages, and a fragment must compile in any article.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from shrinkreg.notation import SYMBOLS, greek_name
from shrinkreg.render.document.blocks import Block, Code, Facts, Heading, Notes
from shrinkreg.render.document.symbols import EXPONENT, printable
from shrinkreg.render.document.table import Table, TextCell, TextColumn, panels, spans

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\begin{document}"""
LINE_LENGTH = 90  # the characters that fit across a page
MOST_UNBROKEN_ROWS = 35  # a table of more rows may break across pages

_LONG_WORD = re.compile(r"\S{20,}")  # TeX would not break such a name at its underscores
_BREAK = "\u200b"  # a space of no width
_SPECIAL = {
    _BREAK: r"\allowbreak{}",
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # which \\ and \item would take as their own
    **{"\\": r"\textbackslash{}", "~": r"\ensuremath{\sim}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"},
    **{'"': "''", "“": "``", "”": "''", "‘": "`", "’": "'", "–": "--", "—": "---"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ı": r"\i{}"},
    **{"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "£": r"\pounds{}"},
    **{"€": r"\texteuro{}", "‰": r"\textperthousand{}", "§": r"\S{}"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328",
        "`'^~=u.\"rHvdcc",
        strict=True,
    )
)
_MATHS_ACCENTS = {"\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}
# TeX has no commands for the Greek letters that look like Latin ones.
_LOOKALIKES = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))


def write(blocks: Sequence[Block], standalone: bool) -> str:
    parts = [part for block in blocks for part in _parts(block) if part]
    if standalone:
        return "\n\n".join([PREAMBLE, *parts, "\\end{document}\n"])
    return "\n\n".join([r"% Needs \usepackage{booktabs,longtable}", *parts]) + "\n"


def escape(text: str) -> str:
    text = re.sub(r"(^|[\s(])'(?=\S)", r"\1‘", printable(text))
    text = _LONG_WORD.sub(lambda word: word[0].replace("_", f"_{_BREAK}"), text)
    letters = re.findall(r".[\u0300-\u036f]*|-", unicodedata.normalize("NFC", text))
    return "".join(
        "-{}" if letter == following == "-" else _letter(letter)  # or two would make a dash
        for letter, following in zip(letters, [*letters[1:], ""], strict=False)
    )


def _letter(letter: str) -> str:
    """One character, with any accents on it, in commands that need no package."""
    if letter in _SPECIAL or letter.isascii():
        return _SPECIAL.get(letter, letter)
    if letter in SYMBOLS:
        return rf"\ensuremath{{{SYMBOLS[letter][1]}}}"
    if letter in _LOOKALIKES:
        return _LOOKALIKES[letter]
    if len(letter) == 1 and (name := greek_name(letter)):
        return rf"\ensuremath{{\{name}}}"
    return _from_parts(letter)


def _from_parts(letter: str) -> str:
    """A raised, lowered or accented letter, built from the plain one; failing that, its code."""
    parts = unicodedata.normalize("NFKD", letter)
    plain, accent = parts[:-1], parts[-1]
    if script := re.match("<(super|sub)>", unicodedata.decomposition(letter[0])):
        return rf"\text{script[1]}script{{{escape(parts)}}}"
    if len(plain) == 1 and greek_name(plain) and accent in _MATHS_ACCENTS:
        return rf"\ensuremath{{\{_MATHS_ACCENTS[accent]}{{{escape(plain)}}}}}"
    if plain and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{escape(plain)}}}"
    if parts.isascii() or (len(parts) == 1 and parts != letter):
        return escape(parts)
    return "".join(f"{{[}}U+{ord(character):04X}{{]}}" for character in letter)


def _parts(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield rf"\{'sub' * (block.level - 1)}section*{{{escape(block.text)}}}"
        case Table():
            yield _bold(block.title)
            yield from ("\n".join(_table(panel)) for panel in panels(block.columns, _overflows))
            for footnote in block.footnotes("Bold:"):
                yield rf"{{\footnotesize {escape(footnote)}\par}}"
        case Facts():
            yield "; ".join(f"{escape(name)}~=~{escape(value)}" for name, value in block.entries())
        case Notes():
            yield _bold(block.title)
            items = (
                (r"\item \textbf{Warning.} " if warning else r"\item ") + escape(sentence)
                for sentence, warning in block.entries()
            )
            yield "\n".join([r"\begin{itemize}", *items, r"\end{itemize}"])
        case Code():
            yield from (rf"\texttt{{{escape(line)}}}" for line in block.text.splitlines())
        case _:
            yield escape(block)


def _bold(text: str) -> str:
    return rf"\textbf{{{escape(text)}}}\nopagebreak" if text else ""


def _size(column: TextColumn) -> int:
    return 2 + max(map(_length, [column.label, *(cell.text for cell in column.cells)]))


def _wrapped_size(column: TextColumn) -> int:
    return _size(column) if column.numeric else min(_size(column), LINE_LENGTH // 3)


def _length(text: str) -> int:
    """In ordinary letters: a capital is half as wide again, and an exponent gains "×10"."""
    return len(text) + sum(map(str.isupper, text)) // 2 + bool(EXPONENT.search(text))


def _overflows(columns: list[TextColumn]) -> bool:
    """Only figures can run off the page, since a column of words wraps."""
    return columns[-1].numeric and sum(map(_wrapped_size, columns)) > LINE_LENGTH


def _layout(columns: list[TextColumn]) -> str:
    """Long columns of words wrap, and share what the others leave of the line."""
    sizes = list(map(_size, columns))
    wraps = [
        sum(sizes) > LINE_LENGTH and not c.numeric and _size(c) > LINE_LENGTH // 4 for c in columns
    ]
    wanted = sum(size for size, wrap in zip(sizes, wraps, strict=True) if wrap)
    left = max(LINE_LENGTH - sum(sizes) + wanted - 3 * sum(wraps), LINE_LENGTH // 4) / LINE_LENGTH
    return "".join(
        rf"p{{{left * size / wanted:.2f}\linewidth}}" if wrap else "r" if column.numeric else "l"
        for column, size, wrap in zip(columns, sizes, wraps, strict=True)
    )


def _table(columns: list[TextColumn]) -> Iterator[str]:
    long = len(columns[0].cells) > MOST_UNBROKEN_ROWS
    opening = r"\begin{longtable}[l]" if long else r"\noindent\begin{tabular}"
    yield f"{opening}{{{_layout(columns)}}}"
    yield r"\toprule"
    if groups := spans(columns):
        heads, rules, start = [], "", 1
        for group, count in groups:
            heads.append(
                rf"\multicolumn{{{count}}}{{{'c' if count > 1 else 'r'}}}{{{escape(group)}}}"
            )
            rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}" if group and count > 1 else ""
            start += count
        yield rf"{' & '.join(heads)} \\ {rules}"
    yield rf"{' & '.join(escape(column.label) for column in columns)} \\"
    yield r"\midrule\endhead" if long else r"\midrule"
    for row in zip(*(column.cells for column in columns), strict=True):
        yield rf"{' & '.join(map(_cell, row))} \\"
    yield r"\bottomrule"
    yield r"\end{longtable}" if long else r"\end{tabular}"


def _cell(cell: TextCell) -> str:
    text = cell.text
    if cell.numeric:
        text = EXPONENT.sub(_power, text).replace("-", "−")
    return rf"\textbf{{{escape(text)}}}" if cell.marked else escape(text)


def _power(found: re.Match[str]) -> str:
    return "×10" + found[1].translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
