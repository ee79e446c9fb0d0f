"""A transform's text, such as log(x + 1), read by Python's grammar into an expression."""

from __future__ import annotations

import ast
import re

from shrinkreg.arithmetic import Expression, Translator, syntax_tree
from shrinkreg.data import limits
from shrinkreg.data.expressions import FUNCTIONS, WHOLE_TERMS
from shrinkreg.errors import SpecificationError, unknown

_NAMED_FUNCTIONS = [name for name, _ in FUNCTIONS if name.isidentifier()]
ALLOWED = (*_NAMED_FUNCTIONS, "I", "center", "scale", *WHOLE_TERMS)

NAME = r"`[^`]*`|[^\W\d][\w.]*"
_WORDS = re.compile(
    rf"""("[^"]*"|'[^']*')|(\d[\d.]*(?:[eE][-+]?\d+)?)|({NAME})(\s*(?:\(|=(?!=)))?"""
)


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
            case ast.Call(ast.Name("C" | "factor"), [ast.Name() as column, *rest], keywords):
                return ("C", self.translate(column), self.baseline(rest, keywords))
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
            case ast.Call(ast.Name("poly"), [operand, *rest], keywords):
                return self.poly(self.translate(operand), rest, keywords)
            case ast.Call(ast.Name("offset"), [operand], []):
                return ("offset", self.translate(operand))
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
        return super().translate(node, depth)

    def not_allowed(self, node: ast.expr) -> SpecificationError:
        match node:
            case ast.Constant(str()):
                return _refusal(self.text, "only numbers can be compared; for a factor write C(x)")
            case ast.Call(ast.Name("cbind")):
                return SpecificationError("Make the successes the response, and give trials=.")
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
