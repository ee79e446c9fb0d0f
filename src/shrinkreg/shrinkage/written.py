"""Filters and rules written as text, such as lam / (lam + k), and the functions they may use."""

import ast
from collections.abc import Callable

import numpy as np

from shrinkreg import arithmetic
from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError, listing


def _over_directions(reduce: Callable[..., Array]) -> Callable[[Array], Array]:
    return lambda values: reduce(np.atleast_1d(values), axis=-1, keepdims=True)


# max(a) is over the directions, and max(a, b) is the larger.
FUNCTIONS: arithmetic.Functions = {
    **arithmetic.OPERATORS,
    **{(f.__name__, 1): f for f in (np.sqrt, np.log, np.exp)},
    **{(f.__name__, 1): _over_directions(f) for f in (np.sum, np.mean, np.median, np.min, np.max)},
    ("abs", 1): np.abs,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}


class _FilterTranslator(arithmetic.Translator):
    functions = FUNCTIONS
    deepest = 60

    def not_allowed(self, node: ast.expr) -> SpecificationError:
        names = dict.fromkeys(name for name, _ in FUNCTIONS if name.isidentifier())
        return SpecificationError(
            f"{self.text!r} is not plain arithmetic. Use numbers, names, + - * / ^ and "
            f"the functions {listing(names, most=12)}."
        )


class Arithmetic:
    """Text as a function of the names in it. The name `first` is passed by position."""

    def __init__(self, text: str, first: str | None = None) -> None:
        self.text, self.first = text, first
        tree = arithmetic.parse(text.replace("^", "**"), "arithmetic, such as lam / (lam + k)")
        self.expression = _FilterTranslator(text).translate(tree)
        names = (part for part in arithmetic.parts(self.expression) if isinstance(part, str))
        self.variables = tuple(name for name in dict.fromkeys(names) if name != first)

    def __call__(self, first: Array | None = None, /, **values: Array | float) -> Array:
        named = {self.first or "": first, **values}
        with np.errstate(all="ignore"):
            return arithmetic.evaluate(self.expression, FUNCTIONS, named.__getitem__)
