"""A fit's columns as its tables and plots take them: their sizes, and which go together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shrinkreg.explain.terms import by_term, is_factor
from shrinkreg.model.result import estimates_of
from shrinkreg.model.standardised import least_squares
from shrinkreg.render.summaries.spectrum import spectrum

if TYPE_CHECKING:
    from shrinkreg.model.result import Fit

MOST_WITH_LEVELS = 30  # rows of a table, beyond which it is long
FEW_LEVELS = 3  # a factor with no more coefficients is shown level by level


def controls(fit: Fit) -> list[str]:
    return [fit.design.names[j - 1] for j in fit.method.controlled(fit.design)]


def of_interest(fit: Fit) -> list[str]:
    """The columns that are not controls."""
    controlled = set(controls(fit))
    return [name for name in fit.design.names if name not in controlled]


def factors_among(fit: Fit, columns: Iterable[str]) -> dict[str, list[str]]:
    """The factors that own several of these columns, with those."""
    terms = by_term(fit.design, columns).items()
    return {term: own for term, own in terms if len(own) > 1 and is_factor(fit.design, term)}


def taken_whole(fit: Fit) -> dict[str, list[str]]:
    """The large factors of a long table, which get one row each, unless there is no other term."""
    columns = of_interest(fit)
    if len(columns) - len(spectrum(fit)) <= MOST_WITH_LEVELS or len(fit.design.terms) == 1:
        return {}
    return {term: own for term, own in factors_among(fit, columns).items() if len(own) > FEW_LEVELS}


def unlisted(fit: Fit) -> list[str]:
    """The columns that get no row of their own: those of a spectrum, of a factor that is taken
    whole, or of a factor among the controls."""
    factors = [*taken_whole(fit).values(), *factors_among(fit, controls(fit)).values()]
    return [*spectrum(fit).index, *(name for own in factors for name in own)]


def deviations(fit: Fit) -> pd.Series:
    """Each column's standard deviation, by name."""
    centred = fit.solution.prepared.base_fit.case_spread.centred
    return pd.Series(centred / _root_weight(fit), fit.design.names, dtype=float)


def spreads(fit: Fit, terms: Iterable[str]) -> pd.Series:
    """The standard deviation, over the rows, of what each term adds to the linear predictor.

    No baseline changes it, and a rare level counts for little. For a term of one column it is the
    size of the slope per standard deviation.
    """
    own = {term: np.add(fit.design.terms[term], 1) for term in terms}
    factor = least_squares(estimates_of(fit)) if own else None
    if factor is None:
        return pd.Series(np.nan, list(own), dtype=float)
    lengths = [np.linalg.norm(factor.root[1:, js] @ fit.solution.coef[js]) for js in own.values()]
    return pd.Series(lengths, list(own)) / _root_weight(fit)


def _root_weight(fit: Fit) -> float:
    """What a centred column's length is divided by to give its standard deviation."""
    total = fit.solution.prepared.base_fit.case_spread.total
    return float(np.sqrt(total * (1 - 1 / max(fit.n, 2))))
