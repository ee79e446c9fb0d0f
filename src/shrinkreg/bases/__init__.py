"""The unshrunk estimators. Pass one by name, or as an object to change its settings."""

from shrinkreg.bases import glm, gls, robust
from shrinkreg.bases.base import Base, BaseFit
from shrinkreg.bases.ols import LeastSquares

BASES: dict[str, type[Base]] = {
    base.name: base for base in (LeastSquares, *robust.BASES, *glm.BASES, *gls.BASES)
}

__all__ = ["BASES", "Base", "BaseFit", "LeastSquares"]
