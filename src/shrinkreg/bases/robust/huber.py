"""Huber's M-estimate."""

from dataclasses import dataclass

from shrinkreg.bases.robust.m_estimate import MEstimate
from shrinkreg.bases.robust.psi import Clipped


@dataclass(frozen=True)
class Huber(MEstimate):
    """Limits the pull of outliers in the response, but not of outliers in the predictors.

    Args:
        c: residuals beyond this many scales are down-weighted. The default keeps 95% of the
            efficiency of least squares under normal errors.
        iterations: a fit that has not converged after this many fails.
        stop_after: instead reweight at most this many times and keep the result, converged or not.
            20 gives what MASS::rlm does by default.
    """

    name = "huber"
    title = "Huber's M-estimate"
    source = "Huber 1973"
    psi = Clipped()

    c: float = 1.345
