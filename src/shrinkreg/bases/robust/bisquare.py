"""Tukey's bisquare M-estimate."""

from dataclasses import dataclass

from shrinkreg.bases.robust.m_estimate import MEstimate
from shrinkreg.bases.robust.psi import Biweight


@dataclass(frozen=True)
class Bisquare(MEstimate):
    """Ignores gross outliers in the response. It starts from least squares, so outliers in the
    predictors can still capture it.

    Args:
        c: residuals beyond this many scales get no weight. The default keeps 95% of the efficiency
            of least squares under normal errors.
        iterations, stop_after: as for `Huber`.
    """

    name = "bisquare"
    title = "the bisquare M-estimate"
    source = "Beaton and Tukey 1974"
    psi = Biweight()

    c: float = 4.685
