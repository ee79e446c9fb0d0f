"""A transform's text, such as log(x + 1), read by Python's grammar into an expression."""

from __future__ import annotations

import ast
import math
import re

from shrinkreg.data import limits
from shrinkreg.data.expressions import FUNCTIONS, OPERATORS, WHOLE_TERMS, Expression
from shrinkreg.errors import SpecificationError, unknown

ALLOWED = (*FUNCTIONS, "I", "center", "scale", *WHOLE_TERMS)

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

    try:
        tree = ast.parse(_WORDS.sub(disguise, text).replace("^", "**").strip(), mode="eval")
        return _Parser(text, names).term(tree.body)
    except SpecificationError:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise _refusal(text, "it is not well formed") from error


def _refusal(text: str, reason: str) -> SpecificationError:
    return SpecificationError(
        f"The term '{text[:80]}' cannot be used: {reason}. "
        "If it is the name of a column, put it in backticks."
    )


class _Parser:
    """Accepts only the syntax that a transform may have. `names` are those behind _0, _1, ..."""

    def __init__(self, text: str, names: list[str]) -> None:
        self.text, self.names = text, names

    def term(self, node: ast.expr) -> Expression:
        match node:
            case ast.Call(ast.Name("C" | "factor"), [ast.Name() as column, *rest], keywords):
                return ("C", self.numeric(column), self.baseline(rest, keywords))
            case ast.Call(
                ast.Name("relevel"),
                [
                    (ast.Name() as column)
                    | ast.Call(ast.Name("factor"), [ast.Name() as column], []),
                    *rest,
                ],
                keywords,
            ):
                return ("C", self.numeric(column), self.baseline(rest, keywords))
            case ast.Call(ast.Name("poly"), [operand, *rest], keywords):
                return self.poly(self.numeric(operand), rest, keywords)
            case ast.Call(ast.Name("offset"), [operand], []):
                return ("offset", self.numeric(operand))
        return self.numeric(node)

    def numeric(self, node: ast.expr, depth: int = 0) -> Expression:
        if depth > limits.NESTING:
            raise _refusal(self.text, f"it has more than {limits.NESTING} nested operations")
        match node:
            case ast.Name():
                return self.name(node)
            case ast.Constant(int() | float() as value) if math.isfinite(value):
                return float(value)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                factor = -1.0 if isinstance(sign, ast.USub) else 1.0
                return ("*", factor, self.numeric(operand, depth + 1))
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in OPERATORS:
                symbol = OPERATORS[type(op)][0]
                return (symbol, self.numeric(a, depth + 1), self.numeric(b, depth + 1))
            case ast.Call(ast.Name("log"), [operand, base], []) | ast.Call(
                ast.Name("log"), [operand], [ast.keyword("base", base)]
            ):
                return ("/", *(("log", self.numeric(e, depth + 2)) for e in (operand, base)))
            case ast.Constant(str()):
                raise _refusal(self.text, "only numbers can be compared; for a factor write C(x)")
            case ast.Call(ast.Name("cbind")):
                raise SpecificationError("Make the successes the response, and give trials=.")
            case ast.Call(ast.Name(name)) if name not in ALLOWED:
                raise SpecificationError(unknown("transform", name, ALLOWED))
            case ast.Call(ast.Name(name)) if name in WHOLE_TERMS:
                raise _refusal(self.text, f"{name}() takes a column and must be a whole term")
            case ast.Call(ast.Name(name), [operand], []):
                inner = self.numeric(operand, depth + 1)
                return inner if name == "I" else (name, inner)
        raise _refusal(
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
