"""Characters that need care: the unprintable, and notation that terminals and pdflatex lack."""

import re
import unicodedata

# Control characters, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
EXPONENT = re.compile(r"(?<=\d)e(-?\d+)")  # as `significant` writes it, for writers that raise it

# Each symbol in ASCII, and in LaTeX's mathematics.
SYMBOLS = {
    "−": ("-", "{}-"),
    "×": ("x", r"\times"),
    "·": ("*", r"\cdot"),
    "÷": ("/", r"\div"),
    "±": ("+/-", r"\pm"),
    "≈": ("~", r"\approx"),
    "≤": ("<=", r"\leq"),
    "≥": (">=", r"\geq"),
    "≠": ("!=", r"\neq"),
    "∞": ("inf", r"\infty"),
    "√": ("sqrt ", r"\surd"),
    "∝": ("~", r"\propto"),
    "→": ("->", r"\rightarrow"),
    "†": ("!", r"\dagger"),
    "•": ("-", r"\bullet"),
    "°": ("deg", r"{}^\circ"),
    "′": ("'", "{}'"),
    "‖": ("|", r"\|"),
    "ᵀ": ("'", r"{}^\top"),
    "⁻": ("^-", "{}^-"),
    "µ": ("mu", r"\mu"),
}
PUNCTUATION = {"–": "-", "—": "--", "─": "-", "…": "...", "‘": "'", "’": "'", "“": '"', "”": '"'}


def printable(text: object) -> str:
    """One line in which nothing can act on a terminal: an escape is spelt out as \\x1b."""
    if (line := str(text)).isprintable():
        return line
    line = re.sub("[\t\n\r\u2028\u2029]+", " ", line)
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line)


def greek_name(character: str) -> str | None:
    """As TeX spells it: "lambda", "Sigma"."""
    if not ("α" <= character <= "ω" or "Α" <= character <= "Ρ" or "Σ" <= character <= "Ω"):
        return None
    name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
    return name.title() if character.isupper() else name


def spelt(text: str, encoding: str) -> str:
    """The text with a stand-in for each character that the encoding lacks."""
    return "".join(c if c.encode(encoding, "ignore") else _stand_in(c) for c in text)


def _stand_in(character: str) -> str:
    if character in SYMBOLS:
        return SYMBOLS[character][0]
    letters = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return PUNCTUATION.get(character) or greek_name(character) or letters or ascii(character)[1:-1]
