"""Columns and their transforms as plain tuples, which are computed but never run as code."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from shrinkreg import arithmetic
from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import EPS, Array
from shrinkreg.data.splines import SPLINES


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


Fitted = Mapping[Expression, Any]  # a Recurrence, or a spline's Knots


class Lag(NamedTuple):
    """A column as it was some periods before."""

    column: str
    periods: int

    @property
    def name(self) -> str:
        """That of the lagged column, once it is added to the table."""
        return f"lag({self.column}, {self.periods})" if self.periods else self.column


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
STATEFUL = ("center", "scale", "poly", *SPLINES)  # these keep what they learn from the fitted rows
CURVES = ("poly", "powers", *SPLINES)  # these give several columns
WHOLE_TERMS = ("C", "factor", "relevel", "poly", *SPLINES, "offset")  # inside no other transform


def operation(expression: Expression) -> str | None:
    return expression[0] if isinstance(expression, tuple) else None


def _reads(expression: Expression, back: int = 0) -> Iterator[Lag]:
    match expression:
        case str():
            yield Lag(expression, back)
        case ("lag", operand, periods):
            yield from _reads(operand, back + int(periods))
        case ("C", operand, _baseline):
            yield from _reads(operand, back)
        case (_, *operands):
            for operand in operands:
                yield from _reads(operand, back)


def variables(expression: Expression) -> list[str]:
    """The columns that it reads. Each lag of a column is a variable of its own."""
    return [expression] if isinstance(expression, str) else [x.name for x in _reads(expression)]


def all_variables(expressions: Iterable[Expression]) -> tuple[str, ...]:
    """The variables of them all, each once."""
    return tuple({name: None for e in expressions for name in variables(e)})


def source_columns(expressions: Iterable[Expression]) -> tuple[str, ...]:
    """The table's own columns behind those variables, each once."""
    names = ([e] if isinstance(e, str) else [x.column for x in _reads(e)] for e in expressions)
    return tuple({name: None for each in names for name in each})


def lags_in(expressions: Iterable[Expression]) -> tuple[Lag, ...]:
    computed = (e for e in expressions if isinstance(e, tuple))
    return tuple({lag: None for e in computed for lag in _reads(e) if lag.periods})


def bare_variable(expression: Expression | None) -> str | None:
    """Its name, if the expression is a column or a lag of one."""
    if isinstance(expression, tuple) and expression[0] == "lag":
        return bare_variable(expression[1]) and variables(expression)[0]
    return expression if isinstance(expression, str) else None


def rename(expression: Expression, find: Callable[[str], str], names: Container[str]) -> Expression:
    """With the table's own `names`. In arithmetic, pi is the number unless it is one of them."""
    if not isinstance(expression, tuple):
        return find(expression) if isinstance(expression, str) else expression
    if expression[0] == "C":
        return ("C", rename(expression[1], find, names), expression[2])
    operands = (math.pi if e == "pi" and e not in names else e for e in expression[1:])
    return (expression[0], *(rename(operand, find, names) for operand in operands))


def degree(expression: Expression) -> int:
    """The columns that a numeric expression gives."""
    return int(expression[2]) if operation(expression) in CURVES else 1  # type: ignore[index]


def evaluate(
    expression: Expression, read: Callable[[str], Array], fitted: Fitted, back: int = 0
) -> Any:
    """Values (n,), or (degree, n) for a curve, `back` periods ago. They may not be finite."""
    if isinstance(expression, str) and not back:
        return read(expression)

    def value_of(part: Any) -> Array:
        if isinstance(part, str):
            return np.asarray(read(Lag(part, back).name), dtype=float)
        if part[0] == "lag":
            return evaluate(part[1], read, fitted, back + int(part[2]))
        name, x = part[0], np.asarray(arithmetic.evaluate(part[1], FUNCTIONS, value_of))
        if name == "powers":
            return x ** np.arange(1, degree(part) + 1)[:, None]
        if name == "poly":
            return fitted[part].orthonormal(x)
        if name in SPLINES:
            return fitted[part].columns(x, natural=name == "ns")
        centred = x - fitted[part].mean
        return centred / fitted[part].sd if name == "scale" else centred

    with np.errstate(all="ignore"):
        return arithmetic.evaluate(expression, FUNCTIONS, value_of)
