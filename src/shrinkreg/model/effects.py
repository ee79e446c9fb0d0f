"""A fit in the terms that people report: ratios, marginal effects, and a robust fit's weights."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import LimitError, SpecificationError, listing, warn
from shrinkreg.inference.intervals import constant
from shrinkreg.inference.normal import Interval, check_level
from shrinkreg.model.contrasts import Averages, averages, empty_cells
from shrinkreg.model.estimates import FALLBACK, Per, ratio_table
from shrinkreg.model.result import Fit, estimates_of

if TYPE_CHECKING:
    import pandas as pd

MOST_COLUMNS = 5_000  # each effect has a gradient over all of them


def ratios(fit: Fit, per: Per | None = None, level: float = 0.95) -> pd.DataFrame:
    """Odds, rate, mean or hazard ratios, with the fit's default intervals and p-values.

    Args:
        fit: from `sr.fit`, on a base with a logit or log link.
        per: the rise in a predictor that its ratio refers to: a number or "sd", for every
            predictor or by name, as in {"age": 10, "income": "sd"}. The default is 1.
        level: of the intervals.

    Returns:
        A row for each predictor, with `ratio`, `lower`, `upper` and `p_value`, after `per` if that
        is given.

    Examples:
        >>> biopsy = sr.datasets.load("breast_biopsy")
        >>> fit = sr.fit("malignant ~ thickness", biopsy, "none", base="logistic")
        >>> sr.ratios(fit).ratio.round(2).to_dict()
        {'thickness': 2.54}
    """
    return ratio_table(estimates_of(fit), fit.table(level), per)


def robust_weights(fit: Fit) -> pd.DataFrame:
    """What a robust base made of each row.

    Args:
        fit: from `sr.fit`, on a base such as "huber" or "mm".

    Returns:
        Under each row's own label, the unshrunk fit's `residual`, that residual `scaled` by the
        robust scale (and by the row's case weight), and the `weight`, from 1 down to 0, that the
        row was given for it.

    Examples:
        >>> fit = sr.fit("stack_loss ~ .", sr.datasets.load("stack_loss"), base="huber")
        >>> int((sr.robust_weights(fit).weight < 1).sum())
        3
    """
    import pandas as pd

    estimates = estimates_of(fit)
    columns = estimates.prepared.base_fit.row_weights(estimates.findings.context)
    return fit.design.as_given(pd.DataFrame(columns, estimates.row_labels))


def marginal_effects(fit: Fit, elasticity: bool = False, level: float = 0.95) -> pd.DataFrame:
    """Each variable's effect on the expected response, averaged over the rows.

    The effect is a slope; for a factor or a 0/1 variable, the change from its baseline. It passes
    through every transform and interaction that uses the variable, with the offset held fixed.
    With `elasticity`, it is the percentage change for a rise of 1%, for numeric variables only.
    The intervals and p-values are the base's, by the delta method. Where it has none, the
    intervals are widened posterior ones, as in `conf_int`.

    Args:
        fit: from `sr.fit`.
        elasticity: give percentage changes in place of slopes.
        level: of the intervals.

    Returns:
        A row for each variable or level, with `effect` or `elasticity`, `lower`, `upper` and
        `p_value`.

    Examples:
        >>> fit = sr.fit("y ~ x1 + x2", sr.datasets.load("portland_cement"), "none")
        >>> sr.marginal_effects(fit).effect.round(3).to_dict()
        {'x1': 1.468, 'x2': 0.662}
    """
    import pandas as pd

    check_level(level)
    estimates = estimates_of(fit)
    if fit.base.censored:
        raise SpecificationError(
            "Censored times have no mean for a variable to move. Use sr.ratios for the hazard "
            "ratios, or predict with times= for the chances of survival."
        )
    if (width := len(fit.design.names)) > MOST_COLUMNS:
        raise LimitError(
            f"The model has {width:,} columns, and for marginal effects the limit is "
            f"{MOST_COLUMNS:,}. Use fewer predictors, or the coefficients' own table."
        )
    predictor = fit._predictor
    normal, coef = predictor.normal, predictor.coef
    both = coef[None] if normal is None else np.stack([coef, normal.estimate])
    found = averages(fit.design, fit.base, both, elasticity)
    estimate, gradients = found.effects[0], found.gradients

    limits, p = np.full((2, len(estimate)), np.nan), np.nan * estimate
    guessed, label = np.ones(len(estimate), bool), FALLBACK
    if normal is not None:
        delta = replace(
            estimates.normal.of(gradients[1]),
            estimate=found.effects[1],
            # Any effect on a curved mean leans a little on each fixed effect, which is no harm.
            blind=normal.of(found.linear).blind,
        )
        limits[:], p, guessed = (
            delta.interval(level),
            delta.p_values(),
            predictor.unseen(gradients[1]),
        )
        kind = f"{estimates.covariance_name or ''} delta-method".lstrip()
        label = f"the {kind} intervals of {fit.base.title}"
        if fit.method.estimator.shrinks:
            label += ", widened to take in the shrunk estimate"
        label += estimates.caveat
        if withheld := _picked(found.labels, delta.withheld):
            label += f"; none for {listing(withheld, most=4)}, since each {estimates.why_withheld}"
    unknown, cause = _undetermined(fit, found, guessed)
    guessed &= ~unknown
    if not fit.method.estimator.shrinks:
        estimate = np.where(guessed | unknown, np.nan, estimate)
    elif guessed.any():
        about = predictor.guessed_limits(gradients[0, guessed], level)
        limits[:, guessed] = np.array(about) + (estimate - gradients[0] @ coef)[guessed]
        if normal is not None:
            label += f"; {FALLBACK} for {listing(_picked(found.labels, guessed), most=4)}"
    limits[:, unknown], p[unknown | guessed] = np.nan, np.nan
    if lacking := listing(_picked(found.labels, unknown), most=4) if unknown.any() else "":
        warn(f"There is no interval or p-value for the effect of {lacking}, since {cause}.")
        label += f"; none for {lacking}, since {cause}"

    name = "elasticity" if elasticity else "effect"
    columns = {name: estimate, **Interval(*limits).including(estimate)._asdict(), "p_value": p}
    frame = pd.DataFrame(columns, pd.Index(found.labels, name="variable"))
    title = "average elasticities" if elasticity else "average marginal effects"
    frame.attrs = {"level": level, "label": f"{title}, with {label}"}
    return frame


def _undetermined(fit: Fit, found: Averages, guessed: Array) -> tuple[Array, str]:
    """The effects that need an empty cell or a constant column, and which that is."""
    constants = np.flatnonzero(constant(estimates_of(fit).prepared)[1:])  # and spare controls
    sizes = np.abs(found.linear).max(axis=-1)
    needed = np.abs(found.linear[:, 1 + constants]) > 1e-9 * sizes[:, None]
    unknown = needed.any(axis=-1)
    if cells := list(empty_cells(fit.design)) if (unknown | guessed).any() else []:
        crossed = np.isin(found.variables, [name for cell in cells for name in cell])
        if fit._predictor.normal is not None:  # else it is for want of rows that all are guessed
            unknown |= guessed & crossed
        if (unknown & crossed).any():
            named = (" with ".join(f"{k} = '{v}'" for k, v in cell.items()) for cell in cells)
            return unknown, f"no row has {', or '.join(named)}"
    names = _picked([fit.design.names[j] for j in constants], needed.any(axis=0))
    return unknown, f"{listing(names)} never varies by itself" if names else ""


def _picked(labels: list[str], chosen: Array) -> list[str]:
    return [labels[j] for j in np.flatnonzero(chosen)]
