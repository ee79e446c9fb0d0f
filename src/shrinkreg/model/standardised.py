"""Coefficients in standard deviations, so that those of different columns can be compared."""

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, ratio
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.errors import DataError
from shrinkreg.model.estimates import Estimates


def standardised(fit: Estimates) -> Array:
    """The change for a rise of one standard deviation, or for a factor's level.

    It is in standard deviations of a measured response, and otherwise on the link's scale. A power
    or product is first cleared of its lower terms, which then hold their average effect, so no
    origin matters. The intercept's is 0, and an auxiliary coefficient has none.
    """
    design, base_fit = fit.design, fit.prepared.base_fit
    slopes = slice(1, 1 + len(design.names))
    coef, spread = fit.solution.coef[slopes].copy(), base_fit.case_spread
    total = fit.sd_divisor
    steps = spread.centred[: len(coef)] / total
    terms = design.structure.terms if design.structure else ()
    higher = sorted((term for term in terms if term.lower), key=lambda term: len(term.lower))
    result = np.full(len(fit.solution.coef), np.nan)
    unit = 1.0
    if higher or fit.method.base.additive:
        if (factor := least_squares(fit)) is None:
            return result
        centred, shares = factor.root[1:, 1:], []
        for term in higher:
            own, lower = np.subtract(term.columns, 1), np.subtract(term.lower, 1)
            lengths = column_norms(centred[:, lower])
            scaled = np.linalg.lstsq(ratio(centred[:, lower], lengths), centred[:, own])[0]
            shares.append((own, lower, share := ratio(scaled, lengths[:, None])))
            steps[own] = column_norms(centred[:, own] - centred[:, lower] @ share) / total
        for own, lower, share in reversed(shares):
            coef[lower] += share @ coef[own]
        if fit.method.base.additive:
            unit = np.sqrt(factor.rss + factor.response[1:] @ factor.response[1:]) / total
    steps[[j - 1 for term in terms if term.factor for j in term.columns]] = 1
    result[0], result[slopes] = 0, ratio(coef * steps, np.asarray(unit))
    return fit.unless_aliased(result)


def least_squares(fit: Estimates) -> Factor | None:
    """Under the case weights alone. None if it needs rows that a pickle has left behind."""
    if fit.method.base.closed_form:
        return fit.prepared.base_fit.information
    try:
        return factorise(fit.design.rows)
    except DataError:
        return None
