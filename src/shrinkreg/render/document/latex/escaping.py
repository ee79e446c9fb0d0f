"""Any text as ASCII that pdflatex prints, and never runs.

The escaping is our own because pylatexenc's commands for many letters (ą, «, Cyrillic) need font
packages, and a fragment must compile in any article.
"""

import re
import unicodedata

from shrinkreg.mathematics import Mixed, written
from shrinkreg.notation import SYMBOLS, greek_name
from shrinkreg.render.document.symbols import printable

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


def escape(text: str) -> str:
    if isinstance(text, Mixed):
        return written(text, escape, lambda formula: f"${formula.latex}$")
    text = re.sub(r"(^|[\s(])'(?=\S)", r"\1‘", printable(text))
    text = _LONG_WORD.sub(lambda word: word[0].replace("_", f"_{_BREAK}"), text)
    letters = re.findall(r".[\u0300-\u036f]*|-", unicodedata.normalize("NFC", text))
    return "".join(
        "-{}" if letter == following == "-" else _letter(letter)  # or two would make a dash
        for letter, following in zip(letters, [*letters[1:], ""], strict=False)
    )


def prose(text: str) -> str:
    """For a caption or a note, in which no line should end inside "n = 30"."""
    return escape(text).replace(" = ", "~=~")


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
