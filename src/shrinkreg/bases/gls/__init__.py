"""Feasible generalised least squares: bases that estimate the errors' covariance first."""

from shrinkreg.bases.base import Base
from shrinkreg.bases.gls.ar1 import AR1
from shrinkreg.bases.gls.heteroscedastic import Heteroscedastic

BASES: tuple[type[Base], ...] = (AR1, Heteroscedastic)
