"""A formula's text, split into columns and transforms, and expanded into terms."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from shrinkreg.data import expressions, limits
from shrinkreg.data.expressions import Expression
from shrinkreg.errors import LimitError, SpecificationError

Term = tuple[Expression, ...]  # the intercept is the empty one
Terms = dict[frozenset[Expression], Term]  # a:b is b:a

_TOKEN = re.compile(
    rf"\s*(?:(?P<operator>%in%|\*\*|[-+*/:^()~]|\d+(?![\w.]))|(?P<name>{expressions.NAME})"
    r"(?P<call>\s*\()?|(?P<dot>\.(?!\w))|(?P<other>\S))"
)
_INSIDE_CALL = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[()]""")
_SUM = re.compile(r"(?:[-+] )?(?:v\d+|[01])(?: [-+] (?:v\d+|[01]))*")


class Atom(NamedTuple):
    """A column or a transform, and the text that the user wrote for it."""

    expression: Expression
    text: str


class Formula(NamedTuple):
    response: Atom | None
    atoms: tuple[Atom | None, ...]  # on the right; None is the dot
    skeleton: str  # the right side with v0, v1, ... for the atoms: all that formulaic sees

    def terms(self, meanings: Sequence[Iterable[Expression]]) -> list[Term]:
        """Expand, given what each atom stands for. Main effects come first, as in R."""
        atoms = {f"v{i}": _terms((e,) for e in meaning) for i, meaning in enumerate(meanings)}
        atoms["1"] = _terms([()])
        try:
            if _SUM.fullmatch(self.skeleton):
                terms = _add_up(self.skeleton, atoms)
            else:
                terms = _expand(_syntax_tree(self.skeleton), atoms)
        except RecursionError:
            raise LimitError("The formula's brackets are nested too deeply.") from None
        return sorted(terms.values(), key=len)


@lru_cache(maxsize=64)
def parse(text: str) -> Formula:
    if len(text) > limits.FORMULA_LENGTH:
        raise LimitError(f"The formula is past the limit of {limits.FORMULA_LENGTH:,} characters.")
    tokens = _tokens(text.rstrip())
    if tokens.count("~") != 1:
        raise SpecificationError("A formula has exactly one '~', as in 'y ~ a + b'.")
    if tokens.count(None) > limits.DOTS:
        raise LimitError(f"A formula can use '.' at most {limits.DOTS} times.")
    left, right = tokens[: tokens.index("~")], tokens[tokens.index("~") + 1 :]
    response = left[0] if left else None
    if len(left) > 1 or (left and not isinstance(response, Atom)):
        raise SpecificationError(
            "The left of a formula is one column or one transform, such as log(y) or I(a / b). "
            "Put a name with spaces or symbols in backticks, and give a number of trials "
            "with trials=."
        )
    _refuse_bracketed_intercept(right)
    atoms: list[Atom | None] = []
    words = []
    for token in right:
        words.append(token if isinstance(token, str) else f"v{len(atoms)}")
        if not isinstance(token, str):
            atoms.append(token)
    return Formula(response, tuple(atoms), " ".join(words))  # type: ignore[arg-type]


def _refuse_bracketed_intercept(tokens: list[str | Atom | None]) -> None:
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
    return Atom(expressions.parse(text), text)


def _tokens(text: str) -> list[str | Atom | None]:
    tokens: list[str | Atom | None] = []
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
            tokens.append(Atom(expressions.parse(call), call))
        elif name := match["name"]:
            if tokens and isinstance(before := tokens[-1], Atom):
                raise SpecificationError(
                    f"The formula has nothing between '{before.text}' and '{name}'. Add a '+', "
                    f"or put a name with spaces in backticks: `{before.text} {name}`."
                )
            tokens.append(Atom(name.strip("`"), name.strip("`")))
        else:
            tokens.append(match["operator"])
    return tokens


def _end_of_call(text: str, at: int) -> int:
    depth = 1
    for match in _INSIDE_CALL.finditer(text, at):
        depth += (match[0] == "(") - (match[0] == ")")
        if depth == 0:
            return match.end()
    raise SpecificationError("The formula has a '(' that is never closed.")


def _terms(terms: Iterable[Term]) -> Terms:
    found: Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return found


def _join(terms: Terms, sign: str, others: Terms) -> None:
    for key, term in others.items():
        if sign == "+":
            terms.setdefault(key, term)
        else:
            terms.pop(key, None)
    limits.check_width(len(terms) - 1)


def _add_up(skeleton: str, atoms: dict[str, Terms]) -> Terms:
    """Most formulas only add and subtract, and need not wait for formulaic to load."""
    terms = dict(atoms["1"])
    words = skeleton.split() if skeleton[0] in "+-" else ["+", *skeleton.split()]
    for sign, word in zip(words[::2], words[1::2], strict=True):
        if word == "0":
            sign, word = "+" if sign == "-" else "-", "1"
        _join(terms, sign, atoms[word])
    return terms


@lru_cache(maxsize=64)
def _syntax_tree(skeleton: str) -> Any:
    from formulaic.errors import FormulaicError  # type: ignore[import-untyped]
    from formulaic.parser import DefaultFormulaParser  # type: ignore[import-untyped]

    try:
        if skeleton:
            return DefaultFormulaParser().get_ast(skeleton)
    except FormulaicError:
        pass
    raise _malformed()


def _malformed() -> SpecificationError:
    return SpecificationError(
        "The right of the formula lacks a term, an operator or a bracket. Write it like "
        "'y ~ a + b * c', with arithmetic inside I(...)."
    )


def _expand(node: Any, atoms: dict[str, Terms]) -> Terms:
    """formulaic's own expansion has no limit, and takes exponential time over a power."""
    steps = []
    while len(getattr(node, "args", ())) == 2:  # a long sum is deep on its left only
        steps.append((node.operator.symbol, node.args[1]))
        node = node.args[0]
    if hasattr(node, "args"):
        terms = _expand(node.args[0], atoms) if node.operator.symbol == "+" else {}
    elif node.token in atoms:
        terms = dict(atoms[node.token])
    else:
        raise _malformed()
    for symbol, right in reversed(steps):
        if symbol in ("^", "**"):
            terms = _power(terms, getattr(right, "token", ""))
            continue
        others = _expand(right, atoms)
        if symbol == "in":
            symbol, terms, others = "/", others, terms
        if symbol == ":":
            terms = _product(terms, others)
        elif symbol == "*":
            _join(terms, "+", others | _product(terms, others))
        elif symbol == "/":
            parents = tuple(dict.fromkeys(e for term in terms.values() for e in term))
            _join(terms, "+", _product(_terms([parents]), others))
        else:
            _join(terms, symbol, others)
    return terms


def _product(left: Terms, right: Terms) -> Terms:
    limits.check_width(len(left) * len(right) // 4)  # a product repeats many of its terms
    terms = _terms(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())
    if max(map(len, terms), default=0) > limits.ORDER:
        raise LimitError(f"An interaction can have at most {limits.ORDER} variables.")
    return terms


def _power(terms: Terms, exponent: str) -> Terms:
    if not exponent.isdecimal() or not 1 <= int(exponent[:9]) <= limits.ORDER:
        raise SpecificationError(
            f"In a formula '^' takes a whole number up to {limits.ORDER}, as in (a + b + c)^2."
        )
    if len(terms) == 1 and int(exponent) > 1:
        raise SpecificationError(
            "In a formula '^' crosses terms, so on one term it does nothing. "
            "For a power of a column write I(x^2) or poly(x, 2)."
        )
    result = terms
    for _ in range(int(exponent) - 1):
        result = _product(result, terms)
    return result
