"""Least squares."""

from dataclasses import dataclass

from shrinkreg.bases.base import Base, BaseFit
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import RowSource


@dataclass(frozen=True)
class LeastSquares(Base):
    name = "ols"
    title = "least squares"
    source = "Legendre 1805"
    family = "linear"

    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        return BaseFit(factorise(rows))
