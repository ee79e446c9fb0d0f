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
from shrinkreg.explain.wording import number, option, p_value

LEAST_OVERDISPERSION = 1.3


class Check(NamedTuple):
    name: str
    statistic: float = np.nan
    p: float = np.nan
    flagged: bool = False
    advised: str | None = None  # the base that the text advises
    text: str = ""  # empty if there is nothing to say
    brief: str = ""  # for the headline
    rows: tuple[object, ...] = ()  # the labels of those that the text names

    @property
    def base(self) -> str | None:
        """The base that answers it, if it is flagged and the base in use does not."""
        return self.advised if self.flagged else None

    @property
    def remedy(self) -> dict[str, str]:
        return {"base": self.advised} if self.advised else {}


def two_valued(design: Design, rows: Rows | None) -> Check | None:
    """A yes-or-no response under a base that takes it for a quantity."""
    binary = rows is not None and 0 < np.sum(rows.y == 1) == np.count_nonzero(rows.y) < len(rows)
    if not (binary or design.levels or design.has_trials):
        return None
    kind = "a share of trials" if design.has_trials else "yes or no"
    text = (
        f"The response '{design.response}' is {kind}, which calls for {option(base='logistic')}. "
        "These figures are for the predictors alone, and will change somewhat under that base."
    )
    brief = f"The response is {kind}"
    return Check("response", flagged=True, advised="logistic", text=text, brief=brief)


def small_counts(design: Design, rows: Rows, skewed: bool) -> Check | None:
    """Small counts under a base that takes them for a quantity."""
    y = rows.y
    if not (y.min() == 0 < y.max() and y.mean() < 10 and (y == np.round(y)).all()):
        return None
    text = (
        f"The response '{design.response}' takes small whole values, from zero up. If they count "
        f"events, {option(base='poisson')} suits them better."
    )
    if skewed:
        brief = "The response looks like counts"
    else:
        brief = f"If the response counts events, consider {option(base='poisson')}"
    return Check("response", flagged=skewed, advised="poisson", text=text, brief=brief)


def overdispersion(base: Base, information: Factor, nu: float) -> Check:
    """From Pearson's χ², which a base of known dispersion reports as its RSS."""
    from scipy.special import chdtrc

    ratio, p = float(information.rss / nu), float(chdtrc(nu, information.rss))
    check = Check("overdispersion", ratio, p)
    if p >= LEVEL or ratio < LEAST_OVERDISPERSION:
        return check
    text = (
        f"The response varies {number(ratio, 2)} times as much as {base.title} allows "
        f"({p_value(p)}), so the intervals are too narrow."
    )
    if (remedy := base.remedies.get("overdispersion")) is None:
        return check._replace(flagged=True, text=text)
    text, brief = f"{text} Use {option(base=remedy)}.", "The counts are overdispersed"
    return check._replace(flagged=True, advised=remedy, text=text, brief=brief)
