"""A formula's text, split into columns and transforms."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from shrinkreg.arithmetic import Expression
from shrinkreg.data import limits
from shrinkreg.data.transforms import NAME, parse_transform
from shrinkreg.errors import LimitError, SpecificationError

_TOKEN = re.compile(
    rf"\s*(?:(?P<operator>%in%|\*\*|[-+*/:^()~]|\d+(?![\w.]))|(?P<name>{NAME})"
    r"(?P<call>\s*\()?|(?P<dot>\.(?!\w))|(?P<other>\S))"
)
_INSIDE_CALL = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[()]""")


class Atom(NamedTuple):
    """A column or a transform, and the text that the user wrote for it."""

    expression: Expression
    text: str


class ModelFormula(NamedTuple):
    response: Atom | None
    right: Sequence[str | Atom]  # operators, brackets, numbers and the dot are text

    @property
    def atoms(self) -> list[Atom]:
        return [token for token in self.right if isinstance(token, Atom)]


@lru_cache(maxsize=64)  # a formula of thousands of terms takes milliseconds to read
def parse(text: str) -> ModelFormula:
    if len(text) > limits.FORMULA_LENGTH:
        raise LimitError(f"The formula is past the limit of {limits.FORMULA_LENGTH:,} characters.")
    tokens = _tokens(text.rstrip())
    if tokens.count("~") != 1:
        raise SpecificationError("A formula has exactly one '~', as in 'y ~ a + b'.")
    if tokens.count(".") > limits.DOTS:
        raise LimitError(f"A formula can use '.' at most {limits.DOTS} times.")
    left, right = tokens[: tokens.index("~")], tokens[tokens.index("~") + 1 :]
    response = left[0] if left else None
    if len(left) > 1 or isinstance(response, str):
        raise SpecificationError(
            "The left of a formula is one column or one transform, such as log(y) or I(a / b). "
            "Put a name with spaces or symbols in backticks, and give a number of trials "
            "with trials=."
        )
    _refuse_bracketed_intercept(right)
    return ModelFormula(response, tuple(right))


def _refuse_bracketed_intercept(tokens: list[str | Atom]) -> None:
    """R takes (a + b - 1) to have no intercept, but the 1 would be subtracted from a + b alone."""
    depth = 0
    for before, token in pairwise(["~", *tokens]):
        depth += (token == "(") - (token == ")")
        if depth and before not in ("^", "**") and (token == "0" or (before, token) == ("-", "1")):
            raise SpecificationError("To fit no intercept, put '- 1' outside any brackets.")


def parse_offset(text: str, columns: Container[str]) -> Atom:
    """The `offset` option: a column's name, or an expression such as log(exposure)."""
    if text in columns or not re.search(r"[-+*/(`]", text):
        return Atom(text, text)
    return Atom(parse_transform(text), text)


def _tokens(text: str) -> list[str | Atom]:
    tokens: list[str | Atom] = []
    at = 0
    while match := _TOKEN.match(text, at):
        at = match.end()
        if match["other"] == "|":
            raise SpecificationError(
                "Random effects, such as (1 | g), are not fitted. Write C(g) for an effect of "
                "each group, or give groups= for clustered standard errors."
            )
        if match["other"]:
            raise SpecificationError(
                f"The formula cannot be read at '{text[match.start('other') :][:30]}'. "
                "Put a column's name in backticks if it has symbols or starts with a digit, and "
                "a comparison inside I(...)."
            )
        if match["call"]:
            at = _end_of_call(text, at)
            call = text[match.start("name") : at]
            tokens.append(Atom(parse_transform(call), call))
        elif name := match["name"]:
            if tokens and isinstance(before := tokens[-1], Atom):
                raise SpecificationError(
                    f"The formula has nothing between '{before.text}' and '{name}'. Add a '+', "
                    f"or put a name with spaces in backticks: `{before.text} {name}`."
                )
            tokens.append(Atom(name.strip("`"), name.strip("`")))
        else:
            tokens.append(match["operator"] or match["dot"])
    return tokens


def _end_of_call(text: str, at: int) -> int:
    depth = 1
    for match in _INSIDE_CALL.finditer(text, at):
        depth += (match[0] == "(") - (match[0] == ")")
        if depth == 0:
            return match.end()
    raise SpecificationError("The formula has a '(' that is never closed.")
