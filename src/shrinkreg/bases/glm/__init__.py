"""Generalised linear models, fitted by maximum likelihood."""

from shrinkreg.bases.base import Base
from shrinkreg.bases.glm.firth import Firth
from shrinkreg.bases.glm.gamma import Gamma
from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.logistic import Logistic
from shrinkreg.bases.glm.negbin import NegativeBinomial
from shrinkreg.bases.glm.poisson import Poisson

BASES: tuple[type[Base], ...] = (Logistic, Firth, Poisson, NegativeBinomial, Gamma)

__all__ = ["Firth", "Gamma", "GeneralisedLinear", "Logistic", "NegativeBinomial", "Poisson"]
