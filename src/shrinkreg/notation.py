"""Notation that some terminals and pdflatex lack, and its stand-ins."""

import sys
import unicodedata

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


class Prose(str):
    """Text that `print` can always show.

    On Windows a redirected output has no σ or ≈, and printing one is an error. There these are
    spelt out, but only by `str` and `repr`: the text itself keeps them.
    """

    def __str__(self) -> str:
        return spelt(self[:], getattr(sys.stdout, "encoding", None) or "utf-8")

    def __repr__(self) -> str:
        return repr(str(self))

    def __format__(self, spec: str) -> str:
        return format(self[:], spec)


def greek_name(character: str) -> str | None:
    """As TeX spells it: "lambda", "Sigma"."""
    if not ("α" <= character <= "ω" or "Α" <= character <= "Ρ" or "Σ" <= character <= "Ω"):
        return None
    name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
    return name.title() if character.isupper() else name


def spelt(text: str, encoding: str) -> str:
    """The text with a stand-in for each character that the encoding lacks."""
    if text.isascii() or encoding.lower().startswith("utf"):
        return text
    return "".join(c if c.encode(encoding, "ignore") else _stand_in(c) for c in text)


def _stand_in(character: str) -> str:
    if character in SYMBOLS:
        return SYMBOLS[character][0]
    letters = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return PUNCTUATION.get(character) or greek_name(character) or letters or ascii(character)[1:-1]
