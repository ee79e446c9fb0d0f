"""`sr.dominance`: whether one fit has the smaller mean squared error, as a matrix or a number."""

from typing import Any

from shrinkreg.analysis.dominance.pairing import Pair
from shrinkreg.analysis.dominance.result import Dominance
from shrinkreg.model.result import Fit

__all__ = ["Dominance", "dominance"]


def dominance(a: Fit, b: Fit, *, beta: Any = None, sigma: Any = None) -> Dominance:
    """Test whether fit `a` beats fit `b`, by the criteria of the papers' theorems.

    `a` wins in the matrix sense if MSEM(b) − MSEM(a) is positive semi-definite: it then estimates
    every combination of the coefficients at least as well. It wins in the scalar sense if the
    trace of that is positive. The filters are held fixed, as the theorems hold them.

    Args:
        a, b: fits to the same data.
        beta: the true coefficients in data units, in order or by name. Without them the base
            estimate stands in, and the verdict is repeated over draws from the posterior.
        sigma: the true error scale; or one for each fit, if their bases differ.
    """
    return Dominance(Pair.of(a, b, beta, sigma))
