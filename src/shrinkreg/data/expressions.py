"""Columns and their transforms as plain tuples, which are computed but never run as code."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data import polynomials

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
STATEFUL = ("center", "scale", "poly")  # these keep what they learn from the fitted rows
WHOLE_TERMS = ("C", "factor", "relevel", "poly", "offset")  # these stand inside no other transform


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


def source_columns(expressions: Iterable[Expression]) -> tuple[str, ...]:
    """The variables of them all, each once."""
    return tuple({name: None for e in expressions for name in variables(e)})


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
        if name in STATEFUL:
            centred = x - fitted[expression].mean
            return centred / fitted[expression].sd if name == "scale" else centred
        return FUNCTIONS[name](x)
