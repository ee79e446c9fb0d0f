"""Arithmetic that users write as text, in filters, rules and formulas.

The text is read by Python's grammar into plain tuples, which are interpreted. It is never run as
Python. Each kind of text has its own table of the functions that it may use.
"""

import ast
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from shrinkreg.errors import SpecificationError

# A name, a number, or (operation, operand, ...).
Expression: TypeAlias = str | float | tuple[Any, ...]
# Operators and functions, by name and number of operands, which is one or two.
Functions: TypeAlias = Mapping[tuple[str, int], Callable[..., Any]]

LONGEST = 1000  # characters

OPERATORS: Functions = {
    ("+", 2): np.add,
    ("-", 2): np.subtract,
    ("*", 2): np.multiply,
    ("/", 2): np.divide,
    ("**", 2): lambda base, power: np.asarray(base, float) ** power,
}
_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}


def syntax_tree(text: str) -> ast.expr | None:
    """The syntax of one expression, or None if the text is not one."""
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse(text: str, what: str) -> ast.expr:
    """The syntax of one short expression, which is `what` the user was to write."""
    if len(text) > LONGEST:
        raise SpecificationError(f"'{text[:40]}...' is too long: {what} has at most {LONGEST:,}.")
    if (tree := syntax_tree(text)) is None:
        raise SpecificationError(f"Cannot read {text!r} as {what}.")
    return tree


class Translator(ABC):
    """From syntax to an expression. Only names, finite numbers and `functions` get through."""

    functions: Functions
    deepest: int  # operations inside one another

    def __init__(self, text: str) -> None:
        self.text = text

    @abstractmethod
    def not_allowed(self, node: ast.expr) -> SpecificationError:
        """The refusal of syntax that is not in the table."""

    def translate(self, node: ast.expr, depth: int = 0) -> Expression:
        if depth > self.deepest:
            raise SpecificationError(
                f"{self.text[:80]!r} is nested more than {self.deepest} operations deep."
            )
        match node:
            case ast.Name(name):
                return name
            case ast.Constant(int() | float() as number) if abs(number) <= sys.float_info.max:
                return float(number)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                factor = -1.0 if isinstance(sign, ast.USub) else 1.0
                return ("*", factor, self.translate(operand, depth + 1))
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                name, operands = _SYMBOLS.get(type(operator), ""), [left, right]
            case ast.Call(ast.Name(name), operands, []):
                pass
            case _:
                raise self.not_allowed(node)
        if (name, len(operands)) not in self.functions:
            raise self.not_allowed(node)
        return (name, *(self.translate(operand, depth + 1) for operand in operands))


def parts(expression: Expression) -> Iterator[Expression]:
    """The expression and all that it is made of, innermost first."""
    if isinstance(expression, tuple):
        for operand in expression[1:]:
            yield from parts(operand)
    yield expression


def evaluate(expression: Expression, functions: Functions, value_of: Callable[[Any], Any]) -> Any:
    """`value_of` is asked for each name, and for any operation that `functions` lacks."""
    if type(expression) is not tuple:
        return expression if isinstance(expression, float) else value_of(expression)
    function = functions.get((expression[0], len(expression) - 1))
    if function is None:
        return value_of(expression)
    first = evaluate(expression[1], functions, value_of)
    if len(expression) == 2:
        return function(first)
    return function(first, evaluate(expression[2], functions, value_of))
