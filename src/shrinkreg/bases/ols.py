"""Least squares."""

from dataclasses import dataclass, replace

from shrinkreg.bases.base import Base
from shrinkreg.bases.result import BaseFit
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import factorise
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import RowSource, mapped


@dataclass(frozen=True)
class LeastSquares(Base):
    """Ordinary or weighted least squares: the default base.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> round(sr.fit("y ~ .", cement, "none", base=sr.bases.LeastSquares()).sigma, 3)
        2.446
    """

    name = "ols"
    title = "least squares"
    source = "Legendre 1805"
    closed_form = True
    quick = True
    refit_when_restricted = False
    robustness = 0
    ratio_test = "likelihood-ratio tests"

    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        return BaseFit(factorise(rows))

    def likelihood_lost(
        self, fit: BaseFit, rows: RowSource, intercept: bool, kept: list[int]
    ) -> tuple[float, int]:
        whole = plain_problem(fit, intercept)
        fewer = plain_problem(self.fit(only_columns(rows, kept), intercept), intercept)
        return float(fewer.rss - whole.rss), int(whole.p - fewer.p)


def plain_problem(fit: BaseFit, intercept: bool) -> Canonical:
    """In the default coordinates."""
    coordinates = Coordinates(intercept="free" if intercept else "none")
    return canonical(fit.information, coordinates, fit.spread)


def only_columns(rows: RowSource, kept: list[int]) -> RowSource:
    return mapped(rows, lambda part: replace(part, x=part.matrix[:, kept]), len(kept))
