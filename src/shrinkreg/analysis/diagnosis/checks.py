"""Checks of whether the data call for another base, and those of them that read the response.

A check is flagged only if chance is an unlikely cause and the effect is large enough to matter, so
that neither a small sample nor a huge one raises false alarms.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis.outliers import LEVEL
from shrinkreg.bases import Base
from shrinkreg.core.factor import Factor
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.explain.wording import number, p_value

OVERDISPERSION = 1.3


class Check(NamedTuple):
    name: str
    statistic: float
    p: float
    flagged: bool = False
    base: str | None = None  # that answers it, where the base in use does not
    text: str = ""  # empty if there is nothing to say
    brief: str = ""  # for the headline


def use(base: str) -> str:
    return f'base="{base}"'


def two_valued(design: Design, rows: Rows | None) -> Check | None:
    """A yes-or-no response under a base that takes it for a quantity."""
    binary = rows is not None and 0 < np.sum(rows.y == 1) == np.count_nonzero(rows.y) < len(rows)
    if not (binary or design.levels or design.has_trials):
        return None
    kind = "a share of trials" if design.has_trials else "yes or no"
    text = (
        f"The response '{design.response}' is {kind}, which calls for {use('logistic')}. "
        "These figures are for the predictors alone, and will change somewhat under that base."
    )
    return Check("response", np.nan, np.nan, True, "logistic", text, f"The response is {kind}")


def small_counts(design: Design, rows: Rows, skewed: bool) -> Check | None:
    """Small counts under a base that takes them for a quantity."""
    y = rows.y
    if not (y.min() == 0 < y.max() and y.mean() < 10 and (y == np.round(y)).all()):
        return None
    text = (
        f"The response '{design.response}' takes small whole values, from zero up. If they count "
        f"events, {use('poisson')} suits them better."
    )
    if not skewed:
        brief = f"If the response counts events, consider {use('poisson')}"
        return Check("response", np.nan, np.nan, text=text, brief=brief)
    brief = "The response looks like counts"
    return Check("response", np.nan, np.nan, True, "poisson", text, brief)


def overdispersion(base: Base, information: Factor, nu: float) -> Check:
    """From Pearson's χ², which a base of known dispersion reports as its RSS."""
    from scipy.special import chdtrc

    ratio, p = float(information.rss / nu), float(chdtrc(nu, information.rss))
    check = Check("overdispersion", ratio, p)
    if p >= LEVEL or ratio < OVERDISPERSION:
        return check
    text = (
        f"The response varies {number(ratio, 2)} times as much as {base.title} allows "
        f"({p_value(p)}), so the intervals are too narrow."
    )
    if base.name != "poisson":
        return check._replace(flagged=True, text=text)
    text, brief = f"{text} Use {use('negbin')}.", "The counts are overdispersed"
    return check._replace(flagged=True, base="negbin", text=text, brief=brief)
