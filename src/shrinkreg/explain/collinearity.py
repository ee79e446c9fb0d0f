"""How collinear a problem's columns are, for a fit's messages and for the analyses alike."""

from collections.abc import Callable, Sequence

import numpy as np

from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.errors import listing

MODERATE_VIF = 5
HIGH_VIF = 10
EXTREME_VIF = 1e8  # the columns agree to four digits, which is seldom meant


def inflation_factors(problem: Canonical, factors: Array | float = 1.0) -> Array:
    """The VIF of each shrunk column, in the base's own metric; under a filter, Marquardt's."""
    squares = problem.vectors**2
    return ratio(factors**2, problem.lam) @ squares.T * (squares @ problem.lam)


def shrunk_names(problem: Canonical, predictors: Sequence[str]) -> list[str]:
    names = [INTERCEPT, *predictors]
    return [names[j] for j in problem.shrunk]


def dependence(
    problem: Canonical, predictors: Sequence[str], listed: Callable[[list[str]], str] = listing
) -> str:
    """Why the base estimate is not unique, with the columns that take part."""
    if problem.wide:
        return (
            f"There are more predictors ({len(predictors):,}) than the rows ({int(problem.n):,}) "
            "can determine."
        )
    loose = ~problem.estimable()
    loose[problem.shrunk] &= problem.inverse_lengths > 0
    columns = [predictors[j] for j in np.flatnonzero(loose[1 : 1 + len(predictors)]).tolist()]
    named = listed(columns)
    if loose[0]:
        return (
            f"A combination of {named} is constant: they add up to the intercept, and are aliased."
        )
    if loose[1 + len(predictors) :].any():  # such as thresholds, which stand in for an intercept
        return f"A combination of {named} is constant, so they are aliased."
    if len(columns) == 2:
        return f"'{columns[1]}' repeats '{columns[0]}', up to units and rounding: they are aliased."
    return f"Up to rounding, {named} depend exactly on each other, and are aliased."
