"""The transforms that a formula may use. They are parsed to plain tuples and never run as code."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import limits, polynomials
from shrinkreg.errors import SpecificationError, unknown

# A column's name, a number, or (operation, operand, ...).
Expression: TypeAlias = str | float | tuple[Any, ...]
Fitted = Mapping[Expression, polynomials.Recurrence]

FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
}
OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", np.add),
    ast.Sub: ("-", np.subtract),
    ast.Mult: ("*", np.multiply),
    ast.Div: ("/", np.divide),
    ast.Pow: ("**", np.power),
    ast.Lt: ("<", np.less),
    ast.LtE: ("<=", np.less_equal),
    ast.Gt: (">", np.greater),
    ast.GtE: (">=", np.greater_equal),
    ast.Eq: ("==", np.equal),
    ast.NotEq: ("!=", np.not_equal),
}
BINARY = dict(OPERATORS.values())
LEARNT = ("center", "scale", "poly")  # these keep what they learn from the rows that were fitted
WHOLE_TERMS = (
    "C",
    "factor",
    "relevel",
    "poly",
    "offset",
)  # these cannot stand inside another transform
ALLOWED = (*FUNCTIONS, "I", "center", "scale", *WHOLE_TERMS)

NAME = r"`[^`]*`|[^\W\d][\w.]*"
_WORDS = re.compile(
    rf"""("[^"]*"|'[^']*')|(\d[\d.]*(?:[eE][-+]?\d+)?)|({NAME})(\s*(?:\(|=(?!=)))?"""
)


def parse(text: str) -> Expression:
    """A call such as log(x + 1). A whole factor is ("C", column, baseline or "")."""
    names: list[str] = []

    def disguise(match: re.Match[str]) -> str:
        """Any column's name becomes one that Python's grammar accepts."""
        if match[3] is None or match[4]:
            return repr(match[1][1:-1]) if match[1] else re.sub(r"^(np|as)\.", "", match[0])
        names.append(match[3].strip("`"))
        return f"_{len(names) - 1}"

    try:
        tree = ast.parse(_WORDS.sub(disguise, text).replace("^", "**").strip(), mode="eval")
        return _Reader(text, names).whole(tree.body)
    except SpecificationError:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise _refusal(text, "it is not well formed") from error


def _refusal(text: str, reason: str) -> SpecificationError:
    return SpecificationError(
        f"The term '{text[:80]}' cannot be used: {reason}. "
        "If it is the name of a column, put it in backticks."
    )


class _Reader:
    def __init__(self, text: str, names: list[str]) -> None:
        self.text, self.names = text, names

    def whole(self, node: ast.expr) -> Expression:
        match node:
            case ast.Call(ast.Name("C" | "factor"), [ast.Name() as column, *rest], keywords):
                return ("C", self.number(column), self.baseline(rest, keywords))
            case ast.Call(
                ast.Name("relevel"),
                [
                    (ast.Name() as column)
                    | ast.Call(ast.Name("factor"), [ast.Name() as column], []),
                    *rest,
                ],
                keywords,
            ):
                return ("C", self.number(column), self.baseline(rest, keywords))
            case ast.Call(ast.Name("poly"), [operand, *rest], keywords):
                return self.poly(self.number(operand), rest, keywords)
            case ast.Call(ast.Name("offset"), [operand], []):
                return ("offset", self.number(operand))
        return self.number(node)

    def number(self, node: ast.expr, depth: int = 0) -> Expression:
        if depth > limits.NESTING:
            raise _refusal(self.text, f"it has more than {limits.NESTING} nested operations")
        match node:
            case ast.Name():
                return self.word(node)
            case ast.Constant(int() | float() as value) if math.isfinite(value):
                return float(value)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return (
                    "*",
                    -1.0 if isinstance(sign, ast.USub) else 1.0,
                    self.number(operand, depth + 1),
                )
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in OPERATORS:
                symbol = OPERATORS[type(op)][0]
                return (symbol, self.number(a, depth + 1), self.number(b, depth + 1))
            case ast.Call(ast.Name("log"), [operand, base], []) | ast.Call(
                ast.Name("log"), [operand], [ast.keyword("base", base)]
            ):
                return ("/", *(("log", self.number(e, depth + 2)) for e in (operand, base)))
            case ast.Constant(str()):
                raise _refusal(self.text, "only numbers can be compared; for a factor write C(x)")
            case ast.Call(ast.Name("cbind")):
                raise SpecificationError("Make the successes the response, and give trials=.")
            case ast.Call(ast.Name(name)) if name not in ALLOWED:
                raise SpecificationError(unknown("transform", name, ALLOWED))
            case ast.Call(ast.Name(name)) if name in WHOLE_TERMS:
                raise _refusal(self.text, f"{name}() takes a column and must be a whole term")
            case ast.Call(ast.Name(name), [operand], []):
                inner = self.number(operand, depth + 1)
                return inner if name == "I" else (name, inner)
        raise _refusal(
            self.text, "only columns, numbers, arithmetic and transforms of one value are allowed"
        )

    def word(self, node: ast.Name) -> str:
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
                return self.word(level)
            case [ast.Call(ast.Name("Treatment"), rest, keywords)]:
                return self.baseline(rest, keywords)
        raise _refusal(self.text, "write C(column) or C(column, base='level')")

    def poly(
        self, operand: Expression, rest: list[ast.expr], keywords: list[ast.keyword]
    ) -> Expression:
        given = {k.arg: k.value for k in keywords}
        raw = given.pop("raw", None)
        flag = self.word(raw).lower() if isinstance(raw, ast.Name) else raw or "false"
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


def operation(expression: Expression) -> str | None:
    return expression[0] if isinstance(expression, tuple) else None


def parts(expression: Expression) -> Iterator[Expression]:
    """The expression and all that it is made of, innermost first."""
    if isinstance(expression, tuple):
        for operand in expression[1 : 2 if expression[0] == "C" else None]:
            yield from parts(operand)
    yield expression


def variables(expression: Expression) -> list[str]:
    if isinstance(expression, str):
        return [expression]
    return [part for part in parts(expression) if isinstance(part, str)]


def rename(expression: Expression, find: Callable[[str], str], names: Container[str]) -> Expression:
    """With the table's own `names`. In arithmetic, pi is the number unless it is one of them."""
    if not isinstance(expression, tuple):
        return find(expression) if isinstance(expression, str) else expression
    if expression[0] == "C":
        return ("C", find(expression[1]), expression[2])
    operands = (math.pi if e == "pi" and e not in names else e for e in expression[1:])
    return (expression[0], *(rename(operand, find, names) for operand in operands))


def degree(expression: Expression) -> int:
    """The columns that a numeric expression gives."""
    return int(expression[2]) if operation(expression) in ("poly", "powers") else 1  # type: ignore[index]


def evaluate(expression: Expression, read: Callable[[str], Array], fitted: Fitted) -> Any:
    """Values of shape (n,), or (degree, n) for a polynomial. Callers check that they are finite."""
    if not isinstance(expression, tuple):
        return read(expression) if isinstance(expression, str) else expression
    name = expression[0]
    x, *rest = (np.asarray(evaluate(e, read, fitted), dtype=float) for e in expression[1:])
    with np.errstate(all="ignore"):
        if name in BINARY:
            result = BINARY[name](x, *rest)
            # A comparison must not hide an undefined value, such as the log of a negative number.
            return result + 0 * (x + rest[0]) if result.dtype == bool else result
        if name == "powers":
            return x ** np.arange(1, degree(expression) + 1)[:, None]
        if name == "poly":
            return fitted[expression].orthonormal(x)
        if name in LEARNT:
            centred = x - fitted[expression].mean
            return centred / fitted[expression].sd if name == "scale" else centred
        return FUNCTIONS[name](x)


def restore(saved: object, depth: int = 0) -> Expression:
    """An expression from JSON that may have been tampered with. Raises ValueError."""
    whole = depth == 0
    match saved if depth <= limits.NESTING + 2 else None:
        case str(name):
            return name
        case int() | float() as number if not whole and math.isfinite(number):
            return float(number)
        case ["C", str(name), str(baseline)] if whole:
            return ("C", name, baseline)
        case ["poly" | "powers" as name, operand, int() | float() as power] if (
            whole and power in range(1, limits.DEGREE + 1)
        ):
            return (name, restore(operand, depth + 1), float(power))
        case [str(name), a, b] if name in BINARY:
            return (name, restore(a, depth + 1), restore(b, depth + 1))
        case [str(name), operand] if name in (*FUNCTIONS, "center", "scale"):
            return (name, restore(operand, depth + 1))
    raise ValueError("a term is not one of the allowed transforms")
