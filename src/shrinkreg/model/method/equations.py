"""Linear equations in the coefficients, such as "x1 + 2 * x2 = 1"; restrictions, and bounds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, ratio, side_by_side
from shrinkreg.core.coordinates import Coordinates, Equations
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.errors import SpecificationError, listing, unknown

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
SENSES = {"=": 0, ">": 1, "≥": 1, "<": -1, "≤": -1}  # each may be followed by "="


def linear_equations(equations: str | Sequence[str], names: Sequence[str]) -> tuple[Array, Array]:
    """R (equations, 1 + p) and r in R β = r, for predictors with these names.

    Equations are separated by commas or semicolons, and one without "=" equals 0. A name is
    written as it stands or in backticks; the longest that fits is taken.
    """
    matrix, value, unequal = _relations(equations, names)
    if unequal.any():
        raise SpecificationError(
            'This needs equations, such as "x1 = 0". An inequality can only be a restriction.'
        )
    return matrix, value


def _relations(given: str | Sequence[str], names: Sequence[str]) -> tuple[Array, Array, Array]:
    """R and r, and which rows are R β ≥ r and not R β = r."""
    terms = [INTERCEPT, *names]
    texts = [given] if isinstance(given, str) else given
    found = [relation for text in texts for relation in _read(str(text), terms)]
    if not found:
        raise SpecificationError('No equation is given. Write one as in "x1 + x2 = 1".')
    rows, senses = map(np.array, zip(*found, strict=True))
    rows = np.where(senses[:, None] < 0, 0.0 - rows, rows)
    return rows[:, :-1], 0.0 - rows[:, -1], senses != 0


def independent(matrix: Array) -> int:
    """How many of the equations are independent, whatever the units of the coefficients."""
    return int(np.linalg.matrix_rank(ratio(matrix, column_norms(matrix))))


def written(row: Array, value: float, names: Sequence[str]) -> str:
    """One equation as text, for predictors with these names."""
    terms = [INTERCEPT, *names]

    def term(j: np.intp) -> str:
        size = "" if abs(row[j]) == 1 else f"{abs(row[j]):g} * "
        return f"{'-' if row[j] < 0 else '+'} {size}{terms[j]}"

    return f"{' '.join(map(term, np.flatnonzero(row))).removeprefix('+ ')} = {value:g}"


def _read(text: str, terms: list[str]) -> list[tuple[Array, int]]:
    """Each relation's multipliers and then its constant, all moved to the left; and its sense."""
    rows: list[tuple[Array, int]] = []
    sides: list[Array] = []
    senses: list[int] = []
    pending = []
    for token in [*_tokens(text, terms), ";"]:
        if token not in (*SENSES, ",", ";"):
            pending.append(token)
            continue
        if pending or sides or token in SENSES:
            sides.append(_sum(pending, len(terms), text))
        pending = []
        if token in SENSES:
            senses.append(SENSES[str(token)])
        elif sides:
            lefts = sides if any(senses) else sides[:1] * len(sides)  # as in "0 <= x <= 1"
            gaps = [left - right for left, right in zip(lefts, sides[1:], strict=False)]
            rows += zip(gaps or sides, senses or [0], strict=True)
            sides, senses = [], []
    if not all(row[:-1].any() and np.isfinite(row).all() for row, _ in rows):
        raise SpecificationError(f"{text!r} must name a coefficient, and use finite numbers.")
    return rows


def _tokens(text: str, terms: list[str]) -> list[int | float | str]:
    """Operators as text, numbers as floats, and names as their positions."""
    named = sorted((term for term in terms if term and term in text), key=len, reverse=True)
    escaped = "|".join(map(re.escape, named)) or "(?!)"
    signs = "-+*/,;" + "".join(SENSES)
    pattern = rf"`({escaped})`|({escaped})(?![\w.])|({NUMBER})|([{signs}])=?|([^{signs}\s]+)"
    folded = [term.casefold() for term in terms]
    tokens: list[int | float | str] = []
    for quoted, name, number, operator, other in re.findall(pattern, text):
        if other and folded.count(word := other.strip("`").casefold()) != 1:
            raise SpecificationError(f"In {text!r}: " + unknown("coefficient", other, terms))
        if number or operator:
            tokens.append(operator or float(number))
        else:
            tokens.append(folded.index(word) if other else terms.index(quoted or name))
    return tokens


def _sum(tokens: list[int | float | str], width: int, text: str) -> Array:
    """One side of an equation. Its grammar is checked on its shape: "2 * a - b" is "1*x-x"."""
    shape = "".join({int: "x", float: "1"}.get(type(token), str(token)) for token in tokens)
    term = r"(?:(?:1(?:/1)?\*?)?x(?:[*/]1)?|1(?:/1)?)"
    if not re.fullmatch(rf"[-+]?{term}(?:[-+]{term})*", shape):
        raise SpecificationError(
            f'Cannot read {text!r} as linear equations, such as "x1 + 2 * x2 = 1, x3 = x4".'
        )
    row = np.zeros(width + 1)
    for match in re.finditer(r"[-+]?[^-+]+", shape):
        position, size = width, -1.0 if match[0][0] == "-" else 1.0
        for at in range(*match.span()):
            if isinstance(token := tokens[at], int):
                position = token
            elif isinstance(token, float):
                size *= (1 / token if token else np.inf) if shape[at - 1] == "/" else token
        row[position] += size
    return row


def restricted(coordinates: Coordinates, given: Any, names: Sequence[str]) -> Coordinates:
    """`given` is text such as "x1 + x2 = 1" or "x3 = 0.5 +/- 0.1" (a standard deviation) or
    "x4 >= 0", a list of such, or the matrices (R, r) or (R, r, covariance) with a column of R for
    each slope."""
    texts = [given] if isinstance(given, str) else given
    if isinstance(texts, Sequence) and all(isinstance(text, str) for text in texts):
        matrix, value, covariance, unequal = _from_text(texts, names)
    else:
        matrix, value, covariance = _from_matrices(given, len(names))
        unequal = np.zeros(len(value), bool)
    if involved := [j for j in (0, *coordinates.free) if matrix[:, j].any()]:
        raise SpecificationError(
            "Restrictions apply to the slopes that are shrunk, and not to "
            f"{listing([INTERCEPT, *names][j] for j in involved)}. Use an offset for a known part."
        )
    sure = covariance.diagonal() == 0
    if unequal.any():
        _require_possible(matrix[sure], value[sure], unequal[sure])
        coordinates = replace(coordinates, bounds=Equations(matrix[unequal], value[unequal]))
        matrix, value, sure = matrix[~unequal], value[~unequal], sure[~unequal]
        covariance = covariance[~unequal][:, ~unequal]
    exact = Equations(matrix[sure], value[sure]) if sure.any() else None
    if exact and independent(exact.matrix) < sure.sum():
        raise SpecificationError("The restrictions repeat or contradict each other. Remove one.")
    if sure.all():
        return replace(coordinates, exact=exact)
    try:
        whiten = np.linalg.inv(np.linalg.cholesky(covariance[~sure][:, ~sure]))
    except np.linalg.LinAlgError:
        raise SpecificationError(
            "The restrictions' covariance must be positive definite."
        ) from None
    stochastic = Equations(whiten @ matrix[~sure], whiten @ value[~sure])
    return replace(coordinates, exact=exact, stochastic=stochastic)


def _require_possible(matrix: Array, value: Array, unequal: Array) -> None:
    from scipy.optimize import linprog

    matrix = ratio(matrix, column_norms(matrix))  # the solver's tolerances are absolute
    value = ratio(value, np.abs(value).max())
    below, equal = (-matrix[unequal], -value[unequal]), (matrix[~unequal], value[~unequal])
    if not linprog(np.zeros(matrix.shape[1]), *below, *equal, bounds=(None, None)).success:
        raise SpecificationError("The restrictions contradict each other. Remove or loosen one.")


def _from_text(texts: Sequence[str], names: Sequence[str]) -> tuple[Array, Array, Array, Array]:
    parts = [(np.zeros((0, 1 + len(names))), np.zeros(0), np.zeros(0), np.zeros(0, bool))]
    for text in texts:
        pieces = re.split(rf"(?:\+/-|±)\s*({NUMBER})", text)
        for equations, sd in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
            if sd or equations.strip(",; "):
                matrix, value, unequal = _relations(equations, names)
                if sd and unequal[-1]:
                    raise SpecificationError(f"In {text!r}: only an equation can have a +/-.")
                sds = np.r_[np.zeros(len(value) - 1), float(sd or 0)]
                parts.append((matrix, value, sds, unequal))
    matrix, value, sds, unequal = map(np.concatenate, zip(*parts, strict=True))
    return matrix, value, np.diag(sds**2), unequal


def _from_matrices(given: Any, width: int) -> tuple[Array, Array, Array]:
    try:
        matrix, value, *rest = (np.asarray(part, float) for part in given)
        value = value.reshape(-1)
        matrix = matrix.reshape(len(value), width)
        (covariance,) = rest or [np.zeros(())]
        if covariance.ndim < 2:
            covariance = np.diag(np.broadcast_to(covariance, value.shape))
        if np.isfinite(np.c_[matrix, value, covariance.reshape(len(value), len(value))]).all():
            return side_by_side(np.zeros(1), matrix), value, covariance
    except (TypeError, ValueError):
        pass
    raise SpecificationError(
        'Give restrictions as text, such as "x1 + x2 = 1" or "x3 = 0.5 +/- 0.1", or as (R, r) or '
        f"(R, r, covariance), where R has {width} columns, one for each slope."
    )
