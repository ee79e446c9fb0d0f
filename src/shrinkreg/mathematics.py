"""Labels that the user marks as mathematics.

A label is read as a small part of TeX and written afresh for each place where it is shown. None of
its source is passed on, so it can run no command but those listed here.
"""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Self

from shrinkreg.errors import SpecificationError, listing, require_known
from shrinkreg.notation import greek_name

LONGEST = 200  # characters of source
DEEPEST = 7  # braces and commands inside each other
WIDEST = 20  # ems: mathematics is never broken across lines

_LIKE_LATIN = "ΑΒΕΖΗΙΚΜΝΟΡΤΧο"  # TeX has no commands for these
LETTERS = {
    name: letter
    for letter in map(chr, range(ord("Α"), ord("ω") + 1))
    if letter not in _LIKE_LATIN + "ς" and (name := greek_name(letter))
} | {"varepsilon": "ε", "vartheta": "ϑ", "varphi": "φ", "varrho": "ϱ", "ell": "ℓ"}
SIGNS = {"infty": "∞", "prime": "′", "top": "⊤", "partial": "∂", "ldots": "…", "sum": "Σ"}
OPERATORS = {
    **{"times": "×", "cdot": "·", "pm": "±", "ast": "*", "star": "⋆", "circ": "∘", "dagger": "†"},
    **{"leq": "≤", "geq": "≥", "neq": "≠", "approx": "≈", "sim": "~", "to": "→", "mid": "|"},
}
FUNCTIONS = ("min", "max", "log", "ln", "exp", "det")
ACCENTS = {
    **{"hat": "\u0302", "widehat": "\u0302", "tilde": "\u0303", "widetilde": "\u0303"},
    **{"bar": "\u0304", "overline": "\u0305", "dot": "\u0307", "check": "\u030c"},
    "breve": "\u0306",
}
FONTS = ("mathrm", "mathit", "mathbf", "mathsf", "boldsymbol")
COMMANDS = (*ACCENTS, *FONTS, "text", "frac", "sqrt", *FUNCTIONS, *OPERATORS, *SIGNS, *LETTERS)

_SYMBOLS = LETTERS | SIGNS | OPERATORS
_TYPED = {symbol: name for name, symbol in reversed(_SYMBOLS.items()) if symbol != "~"}
_SPACES = ("\\,", "\\;", "\\ ", "~")
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|.", re.DOTALL)


class Formula(NamedTuple):
    """Mathematics in each of its forms. `tex` is for Matplotlib and Markdown."""

    plain: str = ""
    latex: str = ""  # needs no package
    tex: str = ""
    html: str = ""
    width: float = 0  # in ems, or a little more


class Mixed(str):
    """Text with mathematics in it. As a string, it is what a terminal shows."""

    parts: tuple[str | Formula, ...]

    def __new__(cls, *parts: str | Formula) -> Self:
        flat = [part for whole in parts for part in getattr(whole, "parts", [whole])]
        text = super().__new__(cls, "".join(getattr(part, "plain", part) for part in flat))
        text.parts = tuple(flat)
        return text


def join(separator: str, texts: Iterable[str]) -> str:
    """As `str.join`, but mathematics stays marked."""
    parts = [part for text in texts for part in (separator, text)][1:]
    return Mixed(*parts) if any(isinstance(part, Mixed) for part in parts) else "".join(parts)


def written(text: Mixed, words: Callable[[str], str], formula: Callable[[Formula], str]) -> str:
    return "".join(formula(p) if isinstance(p, Formula) else words(p) for p in text.parts)


def labels_of(math: object, names: Iterable[str]) -> dict[str, str]:
    """The option `math`, which gives the mathematics that stands for some of these names."""
    if math is None:
        return {}
    if not isinstance(math, Mapping):
        raise SpecificationError(r"math must give a label for each name: {'KL': r'\hat\beta_k'}.")
    require_known("name", math, list(names), "In math: ")
    labels: dict[str, str] = {}
    for name, source in math.items():
        try:
            labels[name] = read(source)
        except SpecificationError as error:
            raise SpecificationError(f"In the mathematics for '{name}': {error}") from None
    return labels


def read(source: object) -> Mixed:
    return Mixed(formula_of(source))


def formula_of(source: object) -> Formula:
    if not isinstance(source, str) or not source.strip() or len(source) > LONGEST:
        raise SpecificationError(f"Give TeX as text, of 1 to {LONGEST} characters.")
    if not source.isprintable():
        raise SpecificationError(
            r"It has a control character, as \b or \t becomes in double quotes. Write "
            r"'\beta' in a study file, and r'\beta' in Python."
        )
    reader = _Reader(source)
    formula = reader.sequence()
    if reader.tokens:
        raise SpecificationError("A } has no { before it.")
    if not formula.plain.strip():
        raise SpecificationError("It shows nothing.")
    if formula.width > WIDEST:
        raise SpecificationError("It is too wide for a table's heading. Shorten it.")
    return formula._replace(plain=unicodedata.normalize("NFC", formula.plain))


class _Reader:
    def __init__(self, source: str) -> None:
        self.tokens = _TOKEN.findall(source)[::-1]  # the next one is last
        self.upright, self.depth = False, 0

    def peek(self) -> str:
        while self.tokens and self.tokens[-1] == " ":
            self.tokens.pop()
        return self.tokens[-1] if self.tokens else ""

    def sequence(self) -> Formula:
        parts, scripts = [], ""
        while (token := self.peek()) not in ("", "}"):
            if token == "'":
                self.tokens[-1:] = ["\\prime", "^"]
            elif token not in ("_", "^"):
                parts.append(self.atom())
                scripts = ""
            elif token in scripts or not parts:
                raise SpecificationError(f"Each {token} needs its own symbol before it.")
            else:
                scripts += self.tokens.pop()
                parts.append(_script(token, self.argument(token)))
        return _joined(parts)

    def argument(self, of: str) -> Formula:
        token = self.peek()
        formula = Formula() if token in ("", "}", "_", "^") else self.atom(braced=False)
        if not formula.plain.strip():
            raise SpecificationError(f"{of} needs something after it, as in {of}{{k}}.")
        return formula

    def atom(self, braced: bool = True) -> Formula:
        if self.depth == DEEPEST:
            raise SpecificationError(f"It is nested more than {DEEPEST} deep.")
        self.depth += 1
        formula = self.symbol(braced)
        self.depth -= 1
        return formula

    def symbol(self, braced: bool) -> Formula:
        token = self.tokens.pop()
        if token == "{":
            inner = self.sequence()
            self.close()
            return _around(inner, "{%s}") if braced else inner
        if token in _SPACES:
            return Formula(" ", "\\ ", "\\ ", " ", 0.35)
        if token.startswith("\\") or token in _TYPED:
            return self.command(_TYPED.get(token, token[1:]))
        return _character(token, self.upright)

    def close(self) -> None:
        if not self.tokens:
            raise SpecificationError("A { has no } after it.")
        self.tokens.pop()

    def command(self, name: str) -> Formula:
        command = f"\\{name}"
        if name not in COMMANDS:
            raise SpecificationError(
                f"{command} is not allowed. A label may use Greek letters and "
                f"{listing(COMMANDS[: -len(LETTERS)], most=99)}.".replace("'", "")
            )
        if name in _SYMBOLS or name in FUNCTIONS:
            shown = _SYMBOLS.get(name, name)
            width = 0.8 * len(shown) + 0.6 * (name not in LETTERS)
            return Formula(shown, f"{command} ", f"{command} ", shown, width)
        if name == "text":
            return self.words()
        outside, self.upright = self.upright, self.upright or name in ("mathrm", "mathbf", "mathsf")
        inner, self.upright = self.argument(command), outside
        if name == "frac":
            return _fraction(inner, self.argument(command))
        return _applied(name, inner)

    def words(self) -> Formula:
        if self.peek() != "{":
            raise SpecificationError(r"\text needs braces, as in \text{ridge}.")
        self.tokens.pop()
        parts = []
        while self.tokens and self.tokens[-1] != "}":
            token = self.tokens.pop()
            if token.startswith("\\"):
                raise SpecificationError(rf"{token} is not allowed in \text.")
            if token in (" ", "-"):  # a space and a hyphen, which mathematics lacks
                latex, tex = (r"\ ", r"\ ") if token == " " else (r"\mbox{-}", r"\text{-}")
                parts.append(Formula(token, latex, tex, token, 0.35))
            else:
                parts.append(_character(token, upright=True))
        self.close()
        return _around(_joined(parts), r"\mathrm{%s}")


def _character(character: str, upright: bool) -> Formula:
    if character.isascii() and character.isalnum():
        shown = character if upright or character.isdigit() else f"<i>{character}</i>"
        width = 1.1 if character in "MWm" else 0.9 if character.isupper() else 0.62
        return Formula(character, character, character, shown, width)
    if character not in "+-=<>()[],./:;!":
        advice = " Leave out the dollars: all of it is mathematics." if character == "$" else ""
        raise SpecificationError(f"The character {character} is not allowed.{advice}")
    # In Markdown that lacks mathematics, these must not start a tag or a link.
    tex = {"<": "< ", "[": "{[}", "]": "{]}"}.get(character, character)
    shown = html.escape(character).replace("-", "−")
    return Formula(character, tex, tex, shown, 1.35 if character in "+-=<>:" else 0.5)


def _joined(parts: list[Formula]) -> Formula:
    plain, latex, tex, shown = ("".join(str(part[i]) for part in parts) for i in range(4))
    return Formula(plain, latex, tex, shown.replace("</i><i>", ""), sum(p.width for p in parts))


def _around(inner: Formula, template: str) -> Formula:
    latex, tex = (re.sub(r"(?<=[a-z]) $", "", form) for form in (inner.latex, inner.tex))
    if latex.startswith(tuple(f"\\{name}{{" for name in ACCENTS)) and re.search("[_^]", latex):
        latex += "{}"  # or TeX would drop the braces, and take a script after them for a second
    return inner._replace(latex=template % latex, tex=template % tex)


def _grouped(text: str, plain: str) -> str:
    """In brackets, unless it is one word."""
    return text if re.fullmatch(r"[\w\u0300-\u036f]+|.", plain) else f"({text})"


def _script(sign: str, inner: Formula) -> Formula:
    tag = "sub" if sign == "_" else "sup"
    if sign == "^" and set(inner.plain) == {"′"}:  # the character is raised already
        return _around(inner, "^{%s}")
    return _around(inner, sign + "{%s}")._replace(
        plain=sign + _grouped(inner.plain, inner.plain),
        html=f"<{tag}>{inner.html}</{tag}>",
        width=0.8 * inner.width,
    )


def _fraction(above: Formula, below: Formula) -> Formula:
    return Formula(
        "/".join(_grouped(part.plain, part.plain) for part in (above, below)),
        rf"\frac{{{above.latex}}}{{{below.latex}}}",
        rf"\frac{{{above.tex}}}{{{below.tex}}}",
        "/".join(_grouped(part.html, part.plain) for part in (above, below)),
        max(above.width, below.width) + 0.3,
    )


def _in_bold(token: re.Match[str]) -> str:
    is_letter = len(token[0]) == 1 or token[1] in LETTERS
    return rf"\boldsymbol{{{token[0]}}}" if is_letter else token[0]


def _applied(name: str, inner: Formula) -> Formula:
    """An accent, a root or a font."""
    formula = _around(inner, rf"\{name}{{%s}}")
    if mark := ACCENTS.get(name):
        shown = re.sub(r"((?:</\w+>)*)$", rf"{mark}\1", inner.html, count=1)
        return formula._replace(plain=inner.plain + mark, html=shown)
    if name == "sqrt":
        plain, shown = ("√" + _grouped(form, inner.plain) for form in (inner.plain, inner.html))
        return formula._replace(plain=plain, html=shown, width=inner.width + 0.9)
    if name == "boldsymbol":  # which LaTeX lacks without amsmath, and Matplotlib has for letters
        tex = re.sub(r"\\boldsymbol{.*?}|\\([A-Za-z]+)|[A-Za-z]", _in_bold, inner.tex)
        formula = formula._replace(latex=rf"\mbox{{\boldmath${inner.latex}$}}", tex=f"{{{tex}}}")
    if name in ("mathbf", "boldsymbol"):
        return formula._replace(html=f"<b>{inner.html}</b>", width=1.2 * inner.width)
    return formula
