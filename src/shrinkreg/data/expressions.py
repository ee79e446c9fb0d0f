"""Columns and their transforms as plain tuples, which are computed but never run as code."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from shrinkreg import arithmetic
from shrinkreg.arithmetic import Expression, parts
from shrinkreg.core.arrays import EPS, Array


class Recurrence(NamedTuple):
    """The three-term recurrence of the polynomials that are orthonormal on `size` values.

    It is what center, scale and poly learn from a column, in a form that blocks of rows can merge.
    It is cut short where the values are too few and distinct to support a higher degree.
    """

    size: float
    centres: tuple[float, ...]
    spreads: tuple[float, ...]  # one fewer

    @classmethod
    def of(cls, x: Array, degree: int, weights: Array | None = None) -> Recurrence:
        weights = np.ones(len(x)) if weights is None else weights
        count = float(weights.sum())
        mean = float(weights @ x) / count
        noise, x = 4 * EPS * float(np.abs(x).max()), x - mean
        previous, current = np.zeros(1), np.sqrt(weights / count)
        centres = [float(x * current @ current)]
        spreads: list[float] = []
        for _ in range(degree):
            following = (x - centres[-1]) * current - previous
            spread = math.sqrt(following @ following)
            if not spread > noise + 1e-9 * max(spreads, default=0.0):
                break
            previous, current = spread * current, following / spread
            centres.append(float(x * current @ current))
            spreads.append(spread)
        return cls(count, tuple(mean + centre for centre in centres), tuple(spreads))

    def merge(self, other: Recurrence, degree: int) -> Recurrence:
        """Each side's Gauss quadrature has the moments of its values, as far as they matter."""
        nodes, weights = np.concatenate([self._quadrature(), other._quadrature()], axis=1)
        return Recurrence.of(nodes, degree, weights)._replace(size=self.size + other.size)

    def _quadrature(self) -> Array:
        jacobi = np.diag(np.subtract(self.centres, self.mean)) + np.diag(self.spreads, -1)
        nodes, vectors = np.linalg.eigh(jacobi)
        return np.array([nodes + self.mean, self.size * vectors[0] ** 2])

    @property
    def mean(self) -> float:
        return self.centres[0]

    @property
    def sd(self) -> float:
        return self.spreads[0] * math.sqrt(self.size / (self.size - 1))

    def orthonormal(self, x: Array) -> Array:
        """(degree, n): the columns of R's poly()."""
        columns = [np.zeros_like(x), np.full_like(x, self.size**-0.5)]
        for centre, before, spread in zip(
            self.centres, (0.0, *self.spreads), self.spreads, strict=False
        ):
            columns.append(((x - centre) * columns[-1] - before * columns[-2]) / spread)
        return np.array(columns[2:])


Fitted = Mapping[Expression, Recurrence]


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """As 0 or 1, but NaN where an operand is undefined, such as the log of a negative number."""
    return lambda a, b: compare(a, b) + 0 * (a + b)


FUNCTIONS: arithmetic.Functions = {
    **{
        (name, 1): getattr(np, name)
        for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
    },
    **arithmetic.OPERATORS,
    ("<", 2): _comparison(np.less),
    ("<=", 2): _comparison(np.less_equal),
    (">", 2): _comparison(np.greater),
    (">=", 2): _comparison(np.greater_equal),
    ("==", 2): _comparison(np.equal),
    ("!=", 2): _comparison(np.not_equal),
}
STATEFUL = ("center", "scale", "poly")  # these keep what they learn from the fitted rows
WHOLE_TERMS = ("C", "factor", "relevel", "poly", "offset")  # these stand inside no other transform


def operation(expression: Expression) -> str | None:
    return expression[0] if isinstance(expression, tuple) else None


def variables(expression: Expression) -> list[str]:
    if isinstance(expression, str):
        return [expression]
    if isinstance(expression, tuple) and expression[0] == "C":  # its other operand is a level
        return [expression[1]]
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
    if isinstance(expression, str):
        return read(expression)

    def value_of(part: Any) -> Array:
        if isinstance(part, str):
            return np.asarray(read(part), dtype=float)
        name, x = part[0], np.asarray(arithmetic.evaluate(part[1], FUNCTIONS, value_of))
        if name == "powers":
            return x ** np.arange(1, degree(part) + 1)[:, None]
        if name == "poly":
            return fitted[part].orthonormal(x)
        centred = x - fitted[part].mean
        return centred / fitted[part].sd if name == "scale" else centred

    with np.errstate(all="ignore"):
        return arithmetic.evaluate(expression, FUNCTIONS, value_of)
