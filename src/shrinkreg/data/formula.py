"""A formula's text, split into columns and transforms. Python's grammar reads the transforms."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from shrinkreg.arithmetic import Expression, Translator, syntax_tree
from shrinkreg.data import limits
from shrinkreg.data.expressions import FUNCTIONS, WHOLE_TERMS, bare_variable, operation
from shrinkreg.data.splines import SPLINES
from shrinkreg.errors import LimitError, SpecificationError, unknown

_NAMED_FUNCTIONS = [name for name, _ in FUNCTIONS if name.isidentifier()]
ALLOWED = (*_NAMED_FUNCTIONS, "I", "center", "scale", "lag", "diff", *WHOLE_TERMS)
DIFF_DEPTH = 8  # what a difference counts for in a term's nesting, since it doubles its operand
ORDERED = "write ordered(column, 'lowest level', ..., 'highest level') as the whole response"
SURVIVAL_TERMS = {  # what R's survival package has, and what to do without it
    "Surv": "cannot be used. Write Surv(time, status) as the whole response: late entry, "
    "(start, stop] rows and left or interval censoring are not fitted.",
    "strata": "cannot be used: there is one baseline hazard. Fit each stratum by itself, or make "
    "it a predictor with C().",
    "cluster": "is not a term here. Give the clusters as groups=.",
}

NAME = r"`[^`]*`|[^\W\d][\w.]*"
_WORDS = re.compile(
    rf"""("[^"]*"|'[^']*')|(\d[\d.]*(?:[eE][-+]?\d+)?)|({NAME})(\s*(?:\(|=(?!=)))?"""
)
_TOKEN = re.compile(
    rf"\s*(?:(?P<operator>%in%|\*\*|[-+*/:^()~|]|\d+(?![\w.]))|(?P<name>{NAME})"
    r"(?P<call>\s*\()?|(?P<dot>\.(?!\w))|(?P<other>\S))"
)
_INSIDE_CALL = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[()]""")
_LAG_RANGE = re.compile(
    r"lag\s*\((.*),\s*(?:[kn]\s*=\s*)?(\d{1,9})\s*:\s*(\d{1,9})\s*\)", re.DOTALL
)


class Atom(NamedTuple):
    """A column or a transform, and the text that the user wrote for it."""

    expression: Expression
    text: str


class ModelFormula(NamedTuple):
    response: Atom | None
    right: Sequence[str | Atom]  # operators, brackets, numbers and the dot are text
    text: str = ""  # as the user wrote it, if it was written
    order: tuple[str, ...] | None = None  # the levels in a response written ordered(y, ...)
    zeros: Sequence[str | Atom] = ()  # after a '|': what predicts a count's extra zeros

    @property
    def atoms(self) -> list[Atom]:
        return [token for token in (*self.right, *self.zeros) if isinstance(token, Atom)]

    @property
    def has_dot(self) -> bool:
        return "." in self.right or "." in self.zeros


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
            "Put a name with spaces or symbols in backticks, and write successes out of trials "
            "as cbind(successes, failures)."
        )
    _refuse_bracketed_intercept(right)
    for atom in (token for token in right if isinstance(token, Atom)):
        if operation(atom.expression) == "ordered":
            raise _refusal(atom.text, "ordered() is for the response; for a factor write C(x)")
    right, zeros = _split_at_bar(right)
    model = ModelFormula(response, tuple(right), text.strip(), zeros=tuple(zeros))
    if response and isinstance(call := response.expression, tuple) and call[0] == "ordered":
        column, *order = map(str, call[1:])
        return model._replace(response=Atom(column, column), order=tuple(order))
    return model


def around_bar(text: str) -> tuple[str, str]:
    """A formula's text before its '|', and the rest, which may be empty."""
    first, *zeros = re.split(r"\s*\|(?=(?:[^`]*`[^`]*`)*[^`]*$)", text, maxsplit=1)
    return first, " |".join(["", *zeros])


def _split_at_bar(tokens: list[str | Atom]) -> tuple[list[str | Atom], list[str | Atom]]:
    if "|" not in tokens:
        return tokens, []
    before, after = tokens[: tokens.index("|")], tokens[tokens.index("|") + 1 :]
    if before.count("(") > before.count(")"):
        raise SpecificationError(
            "Random effects, such as (1 | g), are not fitted. Write C(g) for an effect of "
            "each group, or give groups= for clustered standard errors."
        )
    if "|" in after or not (before and after):
        raise SpecificationError(
            "A formula has at most one '|', between the predictors of a count and those of its "
            "extra zeros, as in 'y ~ a + b | c'. For a part with none, write 1."
        )
    return before, after


def all_against(response: str | None) -> ModelFormula:
    """`response ~ .`, whatever characters the name has."""
    return ModelFormula(None if response is None else Atom(response, response), ["."])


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
        if match["other"]:
            raise SpecificationError(
                f"The formula cannot be read at '{text[match.start('other') :][:30]}'. "
                "Put a column's name in backticks if it has symbols or starts with a digit, and "
                "a comparison inside I(...)."
            )
        if match["call"]:
            at = _end_of_call(text, at)
            tokens += _call(text[match.start("name") : at])
            limits.check_width(len(tokens) // (2 * limits.ORDER))  # ranges make many from little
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


def _call(text: str) -> list[str | Atom]:
    """A range of lags, lag(x, 0:2), is the sum (x + lag(x, 1) + lag(x, 2))."""
    if not (found := _LAG_RANGE.fullmatch(text)):
        return [Atom(parse_transform(text), text)]
    operand, (first, last) = found[1].strip(), sorted(map(int, found.groups()[1:]))
    inner = parse_transform(f"lag({operand}, {max(last, 1)})")[1]  # type: ignore[index]
    tokens: list[str | Atom] = []
    for k in range(first, last + 1):
        label = operand if not k and _is_one_call(operand) else f"lag({operand}, {k})"
        tokens += ["+", Atom(("lag", inner, float(k)) if k else inner, label)]
    return ["(", *tokens[1:], ")"]


def _is_one_call(text: str) -> bool:
    start = _TOKEN.match(text)
    return bool(start and start["call"] and _end_of_call(text, start.end()) == len(text))


def _end_of_call(text: str, at: int) -> int:
    depth = 1
    for match in _INSIDE_CALL.finditer(text, at):
        depth += (match[0] == "(") - (match[0] == ")")
        if depth == 0:
            return match.end()
    raise SpecificationError("The formula has a '(' that is never closed.")


def parse_transform(text: str) -> Expression:
    """A whole factor is ("C", column, baseline or "")."""
    names: list[str] = []

    def disguise(match: re.Match[str]) -> str:
        """Any column's name becomes one that Python's grammar accepts."""
        string, _number, name, is_called = match.groups()
        if string:
            return repr(string[1:-1])
        if name is None or is_called:
            return re.sub(r"^(np|as)\.", "", match[0])
        names.append(name.strip("`"))
        return f"_{len(names) - 1}"

    tree = syntax_tree(_WORDS.sub(disguise, text).replace("^", "**"))
    if tree is None and re.search(r"\blag\b.*\d\s*:\s*\d", text[:1000]):
        raise _refusal(text, "a range of lags goes outermost, as in lag(log(x), 0:4)")
    if tree is None:
        raise _refusal(text, "it is not well formed")
    return _TermTranslator(text, names).term(tree)


def _refusal(text: str, reason: str) -> SpecificationError:
    return SpecificationError(
        f"The term '{text[:80]}' cannot be used: {reason}. "
        "If it is the name of a column, put it in backticks."
    )


class _TermTranslator(Translator):
    """Accepts only the syntax that a transform may have. `names` are those behind _0, _1, ..."""

    functions = FUNCTIONS
    deepest = limits.NESTING

    def __init__(self, text: str, names: list[str]) -> None:
        super().__init__(text)
        self.names = names

    def term(self, node: ast.expr) -> Expression:
        match node:
            case ast.Call(ast.Name("C" | "factor"), [operand, *rest], keywords) if bare_variable(
                lagged := self.translate(operand)
            ):
                return ("C", lagged, self.baseline(rest, keywords))
            case ast.Call(
                ast.Name("relevel"),
                [
                    (ast.Name() as column)
                    | ast.Call(ast.Name("factor"), [ast.Name() as column], []),
                    *rest,
                ],
                keywords,
            ):
                return ("C", self.translate(column), self.baseline(rest, keywords))
            case ast.Call(ast.Name("ordered"), [ast.Name() as column, *levels], []):
                return ("ordered", self.translate(column), *map(self.level, levels))
            case ast.Call(ast.Name("poly"), [operand, *rest], keywords):
                return self.poly(self.translate(operand), rest, keywords)
            case ast.Call(ast.Name("ns" | "bs" as kind), [operand, *rest], keywords):
                return (kind, self.translate(operand), *self.spline(kind, rest, keywords))
            case ast.Call(ast.Name("offset"), [operand], []):
                return ("offset", self.translate(operand))
            case ast.Call(ast.Name("cbind"), [successes, failures], []):
                return ("cbind", self.translate(successes), self.translate(failures))
            case ast.Call(ast.Name("Surv"), [time, status], []) | ast.Call(
                ast.Name("Surv"), [time], [ast.keyword("event", status)]
            ):
                return ("Surv", self.translate(time), self.translate(status))
        return self.translate(node)

    def translate(self, node: ast.expr, depth: int = 0) -> Expression:
        match node if depth <= self.deepest else None:
            case ast.Name() as column:
                return self.name(column)
            case ast.Call(ast.Name("log"), [operand, base], []) | ast.Call(
                ast.Name("log"), [operand], [ast.keyword("base", base)]
            ):
                return ("/", *(("log", self.translate(e, depth + 2)) for e in (operand, base)))
            case ast.Call(ast.Name("I"), [operand], []):
                return self.translate(operand, depth + 1)
            case ast.Call(ast.Name("center" | "scale" as name), [operand], []):
                return (name, self.translate(operand, depth + 1))
            case ast.Call(ast.Name("lag"), [operand, *rest], keywords):
                inner, periods = self.translate(operand, depth + 1), self.periods(rest, keywords, 0)
                return ("lag", inner, periods) if periods else inner
            case ast.Call(ast.Name("diff"), [operand, *rest], keywords):
                inner = self.translate(operand, depth + DIFF_DEPTH)
                return ("-", inner, ("lag", inner, self.periods(rest, keywords, 1)))
        return super().translate(node, depth)

    def periods(self, rest: list[ast.expr], keywords: list[ast.keyword], least: int) -> float:
        named = [k.value for k in keywords if k.arg in ("k", "n", "lag")]
        match [*rest, *named] if len(named) == len(keywords) else None:
            case []:
                return 1.0
            case [ast.Constant(int(periods))] if least <= periods <= limits.LAG:
                return float(periods)
        raise _refusal(
            self.text,
            f"write lag(x), lag(x, 2), lag(x, 0:4), diff(x) or diff(x, 12), with a whole number of "
            f"periods back, up to {limits.LAG:,}",
        )

    def spline(self, kind: str, rest: list[ast.expr], keywords: list[ast.keyword]) -> list[float]:
        """Its number of columns, and then any knots that are given."""
        found: list[float] = []
        match [*(("df", value) for value in rest), *((k.arg, k.value) for k in keywords)]:
            case [("df", ast.Constant(int(columns)))] if columns <= limits.SPLINE_COLUMNS:
                found = [float(columns)]
            case [("knots", ast.Call(ast.Name("c"), knots, []) | ast.List(knots))]:
                found = [float(SPLINES[kind] + len(knots)), *sorted(map(self.number, knots))]
            case [("knots", knot)]:
                found = [SPLINES[kind] + 1.0, self.number(knot)]
        if found and SPLINES[kind] <= found[0] <= limits.SPLINE_COLUMNS:
            return found
        raise _refusal(
            self.text,
            f"write {kind}(x, 4), with {SPLINES[kind]} to {limits.SPLINE_COLUMNS} columns, or "
            f"{kind}(x, knots=c(10, 20))",
        )

    def number(self, node: ast.expr) -> float:
        match self.translate(node):
            case float(value):
                return value
            case ("*", float(sign), float(value)):
                return sign * value
        raise _refusal(self.text, "its knots must be numbers, as in knots=c(10, 20)")

    def not_allowed(self, node: ast.expr) -> SpecificationError:
        match node:
            case ast.Constant(str()) if self.text.startswith("Surv"):
                return _refusal(self.text, "write Surv(time, status), and give the label as event=")
            case ast.Constant(str()):
                return _refusal(self.text, "only numbers can be compared; for a factor write C(x)")
            case ast.Call(ast.Name("cbind")):
                return _refusal(self.text, "write cbind(successes, failures) as the whole response")
            case ast.Call(ast.Name("ordered")):
                return _refusal(self.text, ORDERED)
            case ast.Call(ast.Name(name)) if name in SURVIVAL_TERMS:
                return SpecificationError(f"'{self.text[:80]}' {SURVIVAL_TERMS[name]}")
            case ast.Call(ast.Name(name)) if name not in ALLOWED:
                return SpecificationError(unknown("transform", name, ALLOWED))
            case ast.Call(ast.Name(name)) if name in WHOLE_TERMS:
                return _refusal(self.text, f"{name}() takes a column and must be a whole term")
        return _refusal(
            self.text, "only columns, numbers, arithmetic and transforms of one value are allowed"
        )

    def name(self, node: ast.Name) -> str:
        if not re.fullmatch(r"_\d+", node.id) or int(node.id[1:]) >= len(self.names):
            raise _refusal(self.text, "it is not well formed")
        return self.names[int(node.id[1:])]

    def level(self, node: ast.expr) -> str:
        if not isinstance(node, ast.Constant | ast.UnaryOp | ast.Name):
            raise _refusal(self.text, ORDERED)
        return self.baseline([node], [])

    def baseline(self, rest: list[ast.expr], keywords: list[ast.keyword]) -> str:
        named = [k.value for k in keywords if k.arg in ("base", "baseline", "ref", "reference")]
        match [*rest, *named] if len(named) == len(keywords) else None:
            case []:
                return ""
            case [ast.Constant(str() | int() | float() as level)]:
                return str(level).removesuffix(".0") if isinstance(level, float) else str(level)
            case [ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as level))]:
                return str(-level).removesuffix(".0")
            case [ast.Name() as level]:
                return self.name(level)
            case [ast.Call(ast.Name("Treatment"), rest, keywords)]:
                return self.baseline(rest, keywords)
        raise _refusal(self.text, "write C(column) or C(column, base='level')")

    def poly(
        self, operand: Expression, rest: list[ast.expr], keywords: list[ast.keyword]
    ) -> Expression:
        given = {k.arg: k.value for k in keywords}
        raw = given.pop("raw", None)
        flag = self.name(raw).lower() if isinstance(raw, ast.Name) else raw or "false"
        match [*rest, *given.values()]:
            case [ast.Constant(int(degree))] if (
                1 <= degree <= limits.DEGREE
                and flag in ("true", "t", "false", "f")
                and {*given} <= {"degree"}
            ):
                return ("powers" if flag in ("true", "t") else "poly", operand, float(degree))
        raise _refusal(
            self.text, f"write poly(x, 2) or poly(x, 2, raw=True), up to degree {limits.DEGREE}"
        )
