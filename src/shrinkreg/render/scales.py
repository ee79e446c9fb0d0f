"""Coefficients in units that can be set side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.core.factor import Spread
    from shrinkreg.model.result import Fit


def deviations(fit: Fit) -> pd.Series:
    """Each predictor's standard deviation, by term; NaN for the intercept."""
    spread = _spread(fit)
    sizes = spread.centred / np.sqrt(spread.total * (1 - 1 / max(fit.n, 2)))
    return fit.named(np.append(np.nan, sizes), "sd")


def indicators(fit: Fit) -> pd.Series:
    """Whether each column has the moments of zeros and ones: its mean is its mean square."""
    spread = _spread(fit)
    size = np.minimum(spread.raw / np.sqrt(spread.total), 1)
    expected = size * np.sqrt((1 - size**2) * spread.total)
    alike = np.isclose(spread.centred, expected, rtol=1e-9, atol=0)
    return fit.named(np.append(False, alike), "indicator")


def _spread(fit: Fit) -> Spread:
    base_fit = fit.solution.prepared.base_fit
    return base_fit.spread or base_fit.information.spread
