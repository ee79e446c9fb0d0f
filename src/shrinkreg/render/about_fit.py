"""What a fit's summary, its plots and the report all ask of it: phrases, and the columns' units."""

import numpy as np
import pandas as pd

from shrinkreg.core.factor import Spread
from shrinkreg.explain.wording import number
from shrinkreg.model.result import Fit
from shrinkreg.shrinkage.rules import Rule
from shrinkreg.shrinkage.shrinker import Shrinker


def estimator_of(fit: Fit) -> str:
    """Such as "Kibria-Lukman shrinkage of least squares"."""
    estimator, base = fit.method.estimator, fit.base.title
    if not estimator.shrinks:
        return f"{base}, not shrunk"
    return f"{title_of(estimator)} shrinkage of {base}"


def title_of(estimator: Shrinker) -> str:
    return estimator.title.removesuffix(" shrinkage") or f"'{estimator.name}'"


def tuning_of(fit: Fit) -> dict[str, str]:
    """Each parameter's value, with the rule that chose it."""
    shown = {}
    for name, value in fit.tuning.items():
        rule = fit.method.settings[name]
        shown[name] = cited(number(value, 4), rule.name if isinstance(rule, Rule) else "")
    return shown


def outcome_of(fit: Fit) -> str:
    """What a slope is a change in."""
    return fit.base.link.scale(str(fit.design.response))


def cited(text: str, source: str) -> str:
    return f"{text} ({source})" if source else text


def deviations(fit: Fit) -> pd.Series:
    """Each predictor's standard deviation, by name."""
    spread = _spread(fit)
    sizes = spread.centred / np.sqrt(spread.total * (1 - 1 / max(fit.n, 2)))
    return pd.Series(sizes, fit.design.names, dtype=float)


def indicators(fit: Fit) -> pd.Series:
    """Whether each column has the moments of zeros and ones: its mean is its mean square."""
    spread = _spread(fit)
    size = np.minimum(spread.raw / np.sqrt(spread.total), 1)
    expected = size * np.sqrt((1 - size**2) * spread.total)
    alike = np.isclose(spread.centred, expected, rtol=1e-9, atol=0)
    return pd.Series(alike, fit.design.names)


def _spread(fit: Fit) -> Spread:
    base_fit = fit.solution.prepared.base_fit
    return base_fit.spread or base_fit.information.spread
