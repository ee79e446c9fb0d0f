"""The algebra of a formula's right side: sums, crossings and nestings, expanded into terms."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from shrinkreg.data import limits
from shrinkreg.data.expressions import Expression
from shrinkreg.errors import LimitError, SpecificationError

Term = tuple[Expression, ...]  # the intercept is the empty one
Terms = dict[frozenset[Expression], Term]  # a:b is b:a

_SUM = re.compile(r"(?:[-+] )?(?:v\d+|[01])(?: [-+] (?:v\d+|[01]))*")


def expand(skeleton: str, meanings: Sequence[Iterable[Expression]]) -> list[Term]:
    """`meanings` are what v0, v1, ... stand for. Main effects come first, as in R."""
    atoms = {f"v{i}": _terms((e,) for e in meaning) for i, meaning in enumerate(meanings)}
    atoms["1"] = _terms([()])
    try:
        if _SUM.fullmatch(skeleton):
            terms = _add_up(skeleton, atoms)
        else:
            terms = _expand(_syntax_tree(skeleton), atoms)
    except RecursionError:
        raise LimitError("The formula's brackets are nested too deeply.") from None
    return sorted(terms.values(), key=len)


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
