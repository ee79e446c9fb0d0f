"""Restrictions on the slopes, from the user's words to the coordinates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array, side_by_side
from shrinkreg.core.coordinates import Coordinates, Equations
from shrinkreg.errors import SpecificationError, listing
from shrinkreg.model.method.equations import INTERCEPT, NUMBER, independent, linear_equations


def restricted(coordinates: Coordinates, given: Any, names: Sequence[str]) -> Coordinates:
    """`given` is text such as "x1 + x2 = 1" or "x3 = 0.5 +/- 0.1" (a standard deviation), a list
    of such, or the matrices (R, r) or (R, r, covariance) with a column of R for each slope."""
    texts = [given] if isinstance(given, str) else given
    if isinstance(texts, Sequence) and all(isinstance(text, str) for text in texts):
        matrix, value, covariance = _from_text(texts, names)
    else:
        matrix, value, covariance = _from_matrices(given, len(names))
    if involved := [j for j in (0, *coordinates.free) if matrix[:, j].any()]:
        raise SpecificationError(
            "Restrictions apply to the slopes that are shrunk, and not to "
            f"{listing([INTERCEPT, *names][j] for j in involved)}. Use an offset for a known part."
        )
    sure = covariance.diagonal() == 0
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


def _from_text(texts: Sequence[str], names: Sequence[str]) -> tuple[Array, Array, Array]:
    parts = [(np.zeros((0, 1 + len(names))), np.zeros(0), np.zeros(0))]
    for text in texts:
        pieces = re.split(rf"(?:\+/-|±)\s*({NUMBER})", text)
        for equations, sd in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
            if sd or equations.strip(",; "):
                matrix, value = linear_equations(equations, names)
                parts.append((matrix, value, np.r_[np.zeros(len(value) - 1), float(sd or 0)]))
    matrix, value, sd = map(np.concatenate, zip(*parts, strict=True))
    return matrix, value, np.diag(sd**2)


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
