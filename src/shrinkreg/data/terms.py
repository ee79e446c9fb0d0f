"""The algebra of a formula's right side: sums, crossings and nestings, expanded into terms."""

from collections import deque
from collections.abc import Iterable

from shrinkreg.arithmetic import Expression
from shrinkreg.data import limits
from shrinkreg.errors import LimitError, SpecificationError

Term = tuple[Expression, ...]  # the intercept is the empty one
Terms = dict[frozenset[Expression], Term]  # a:b is b:a
# An operator, a bracket or a number as text; or the columns and transforms that a name stands for.
Token = str | list[Expression]


def expand(tokens: Iterable[Token]) -> list[Term]:
    """Main effects come first, as in R."""
    try:
        terms = _Expansion(tokens).right_side()
    except RecursionError:
        raise LimitError("The formula's brackets are nested too deeply.") from None
    return sorted(terms.values(), key=len)


class _Expansion:
    """A method for each level of precedence, loosest first: + -, then * / %in%, then :, then ^."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self.tokens: deque[Token] = deque()
        for token in tokens:
            self.tokens.extend(["-", "1"] if token == "0" else [token])

    def take(self, *choices: str) -> Token | None:
        """The next token, if it is one of these."""
        return self.tokens.popleft() if self.tokens and self.tokens[0] in choices else None

    def right_side(self) -> Terms:
        terms = self.sum(_terms([()]))
        if self.tokens:
            raise _malformed()
        return terms

    def sum(self, terms: Terms) -> Terms:
        """Add to `terms`, and subtract from them."""
        while True:
            subtract = False
            while sign := self.take("+", "-"):
                subtract ^= sign == "-"
            others = self.crossing()
            if subtract:
                for key in others:
                    terms.pop(key, None)
            else:
                _add(terms, others)
            if not self.tokens or self.tokens[0] not in ("+", "-"):
                return terms

    def crossing(self) -> Terms:
        terms = self.interaction()
        while operator := self.take("*", "/", "%in%"):
            others = self.interaction()
            if operator == "%in%":  # b %in% a is a / b
                terms, others = others, terms
            if operator == "*":
                _add(terms, others | _product(terms, others))
            else:
                parents = tuple(dict.fromkeys(e for term in terms.values() for e in term))
                _add(terms, _product(_terms([parents]), others))
        return terms

    def interaction(self) -> Terms:
        terms = self.power()
        while self.take(":"):
            terms = _product(terms, self.power())
        return terms

    def power(self) -> Terms:
        terms = self.operand()
        return _power(terms, self.exponent()) if self.take("^", "**") else terms

    def exponent(self) -> int:
        bracketed = self.take("(")
        number = self.take(*map(str, range(1, limits.ORDER + 1)))
        if not isinstance(number, str) or (bracketed and not self.take(")")):
            raise SpecificationError(
                f"In a formula '^' takes a whole number up to {limits.ORDER}, as in (a + b + c)^2."
            )
        return int(number)

    def operand(self) -> Terms:
        token = self.tokens.popleft() if self.tokens else None
        if isinstance(token, list):
            return _terms((expression,) for expression in token)
        if token == "1":
            return _terms([()])
        if token == "(":
            terms = self.sum({})
            if self.take(")"):
                return terms
        raise _malformed()


def _terms(terms: Iterable[Term]) -> Terms:
    found: Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return found


def _add(terms: Terms, others: Terms) -> None:
    for key, term in others.items():
        terms.setdefault(key, term)
    limits.check_width(len(terms) - 1)


def _malformed() -> SpecificationError:
    return SpecificationError(
        "The right of the formula lacks a term, an operator or a bracket. Write it like "
        "'y ~ a + b * c', with arithmetic inside I(...)."
    )


def _product(left: Terms, right: Terms) -> Terms:
    limits.check_width(len(left) * len(right) // 4)  # a product repeats many of its terms
    terms = _terms(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())
    if max(map(len, terms), default=0) > limits.ORDER:
        raise LimitError(f"An interaction can have at most {limits.ORDER} variables.")
    return terms


def _power(terms: Terms, exponent: int) -> Terms:
    if len(terms) == 1 and exponent > 1:
        raise SpecificationError(
            "In a formula '^' crosses terms, so on one term it does nothing. "
            "For a power of a column write I(x^2) or poly(x, 2)."
        )
    result = terms
    for _ in range(exponent - 1):
        result = _product(result, terms)
    return result
