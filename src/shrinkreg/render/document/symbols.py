"""The field's notation, for terminals and for pdflatex, which know little but ASCII."""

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
