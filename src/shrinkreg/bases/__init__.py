"""The unshrunk estimators. Pass one by name, or as an object to change its settings."""

from shrinkreg.bases import glm, gls, robust
from shrinkreg.bases.base import Base, BaseFit
from shrinkreg.bases.glm import Firth, Gamma, Logistic, NegativeBinomial, Poisson
from shrinkreg.bases.gls import AR1, Heteroscedastic
from shrinkreg.bases.ols import LeastSquares
from shrinkreg.bases.robust import MM, Bisquare, Huber

_ALL: tuple[type[Base], ...] = (LeastSquares, *robust.BASES, *glm.BASES, *gls.BASES)
BASES = {base.name: base for base in _ALL}

__all__ = [
    "AR1",
    "BASES",
    "MM",
    "Base",
    "BaseFit",
    "Bisquare",
    "Firth",
    "Gamma",
    "Heteroscedastic",
    "Huber",
    "LeastSquares",
    "Logistic",
    "NegativeBinomial",
    "Poisson",
]
