"""Generalised linear models, fitted by maximum likelihood."""

from shrinkreg.bases.base import Base
from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.logistic import Logistic
from shrinkreg.bases.glm.poisson import Poisson

BASES: tuple[type[Base], ...] = (Logistic, Poisson)

__all__ = ["BASES", "GeneralisedLinear", "Logistic", "Poisson"]
