"""Filters and rules written as text. The text is parsed and interpreted, never run as Python."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError, listing

LONGEST = 1000  # characters
DEEPEST = 60

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: lambda base, power: np.asarray(base, float) ** power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


def _over_directions(reduce: Callable[..., Array]) -> Callable[[Array], Array]:
    return lambda values: reduce(np.atleast_1d(values), axis=-1, keepdims=True)


# By name and number of arguments: max(a) is over the directions, max(a, b) is the larger.
FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    **{(f.__name__, 1): f for f in (np.sqrt, np.log, np.exp)},
    **{(f.__name__, 1): _over_directions(f) for f in (np.sum, np.mean, np.median, np.min, np.max)},
    ("abs", 1): np.abs,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}


def parse(text: str, what: str) -> ast.expr:
    """The syntax tree of one expression, which is `what` the user was to write."""
    if len(text) > LONGEST:
        raise SpecificationError(f"'{text[:40]}...' is too long: {what} has at most {LONGEST:,}.")
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise SpecificationError(f"Cannot read {text!r} as {what}.") from None


class Arithmetic:
    """Numbers, names, + - * / ** ^ and a few functions, as a function of the names."""

    def __init__(self, text: str, first: str | None = None) -> None:
        self.text, self.first = text, first
        self.tree = parse(text.replace("^", "**"), "arithmetic, such as lam / (lam + k)")
        self.variables = tuple(
            name for name in dict.fromkeys(self._names(self.tree)) if name != first
        )

    def _names(self, node: ast.expr, depth: int = 0) -> list[str]:
        """The names used, having checked that nothing but arithmetic is."""
        match node:
            case ast.Name(name):
                return [name]
            case ast.Constant(int() | float() as number) if abs(number) < 1e300:
                return []
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                parts = [left, right]
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                parts = [operand]
            case ast.Call(ast.Name(name), parts, []) if (name, len(parts)) in FUNCTIONS:
                pass
            case _:
                raise SpecificationError(
                    f"{self.text!r} is not plain arithmetic. Use numbers, names, + - * / ^ and "
                    f"the functions {listing(dict.fromkeys(f for f, _ in FUNCTIONS), most=12)}."
                )
        if depth > DEEPEST:
            raise SpecificationError(f"{self.text!r} is nested more than {DEEPEST} deep.")
        return [name for part in parts for name in self._names(part, depth + 1)]

    def __call__(self, first: Array | None = None, /, **values: Array | float) -> Array:
        with np.errstate(all="ignore"):
            return _value(self.tree, {self.first or "": first, **values})


def _value(node: Any, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Name():
            return values[node.id]
        case ast.BinOp():
            return OPERATORS[type(node.op)](_value(node.left, values), _value(node.right, values))
        case ast.UnaryOp():
            return OPERATORS[type(node.op)](_value(node.operand, values))
        case ast.Call(ast.Name(name), arguments):
            return FUNCTIONS[name, len(arguments)](*(_value(a, values) for a in arguments))
    return float(node.value)
