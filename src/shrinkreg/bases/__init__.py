"""The unshrunk estimators. Pass one by name, or as an object to change its settings."""

from typing import TypeVar

from shrinkreg.bases.base import Base
from shrinkreg.bases.distribution import Distribution
from shrinkreg.bases.function import FromFunction
from shrinkreg.bases.glm.bell import Bell
from shrinkreg.bases.glm.beta import Beta
from shrinkreg.bases.glm.firth import Firth
from shrinkreg.bases.glm.gamma import Gamma
from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.glm.inverse_gaussian import InverseGaussian
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.logistic import Logistic
from shrinkreg.bases.glm.negbin import NegativeBinomial
from shrinkreg.bases.glm.poisson import Poisson
from shrinkreg.bases.glm.probit import Cloglog, Probit
from shrinkreg.bases.gls.ar1 import AR1
from shrinkreg.bases.gls.heteroscedastic import Heteroscedastic
from shrinkreg.bases.inflated.bases import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson
from shrinkreg.bases.joint.base import JointBase
from shrinkreg.bases.joint.ordinal import Ordinal
from shrinkreg.bases.links import ComplementaryLogLog, Identity, Link, Log, Logit, NormalQuantile
from shrinkreg.bases.ols import LeastSquares
from shrinkreg.bases.result import BaseFit
from shrinkreg.bases.robust.m_estimate import Bisquare, Huber
from shrinkreg.bases.robust.mm import MM
from shrinkreg.bases.support import Binary, Counts, Positive, Real, Support
from shrinkreg.bases.survival.cox import Cox
from shrinkreg.errors import SpecificationError

Kind = TypeVar("Kind", bound=type[Base])

BASES: dict[str, type[Base]] = {
    base.name: base
    for base in (
        LeastSquares,
        Huber,
        Bisquare,
        MM,
        Logistic,
        Probit,
        Cloglog,
        Firth,
        Poisson,
        NegativeBinomial,
        Bell,
        ZeroInflatedPoisson,
        ZeroInflatedNegativeBinomial,
        Gamma,
        InverseGaussian,
        Beta,
        Ordinal,
        Cox,
        AR1,
        Heteroscedastic,
    )
}
_BUILT_IN = frozenset(BASES.values())
DEFAULT_BASE: Base = LeastSquares()


def register(base: Kind) -> Kind:
    """Let a base of your own be named in `base=`, and its fits be saved and loaded.

    Args:
        base: a subclass of `Base`. Registering it again, as a notebook does, replaces it.

    Returns:
        The class, so that this can be a decorator.

    Examples:
        >>> from shrinkreg.bases import BASES, Huber, register
        >>> @register
        ... class Strict(Huber):
        ...     name = "strict"
        >>> BASES.pop("strict") is Strict
        True
    """
    name = getattr(base, "name", "") if isinstance(base, type) and issubclass(base, Base) else ""
    if not (name.isidentifier() and name.islower()):
        raise SpecificationError(
            "Register a subclass of sr.bases.Base, not an instance, with a name in lower case such "
            'as "my_base".'
        )
    if BASES.get(base.name) in _BUILT_IN:
        raise SpecificationError(
            f"'{base.name}' is a base of the package. Give yours another name."
        )
    BASES[base.name] = base
    return base


def is_built_in(base: Base) -> bool:
    """Whether any installation of the package knows it by name."""
    return type(base) in _BUILT_IN


def is_registered(base: Base) -> bool:
    """Whether its name would give it back."""
    return BASES.get(base.name) is type(base)


__all__ = [
    "AR1",
    "MM",
    "Base",
    "BaseFit",
    "Bell",
    "Beta",
    "Binary",
    "Bisquare",
    "Cloglog",
    "ComplementaryLogLog",
    "Counts",
    "Cox",
    "Distribution",
    "Firth",
    "FromFunction",
    "Gamma",
    "GeneralisedLinear",
    "Heteroscedastic",
    "Huber",
    "Identity",
    "InverseGaussian",
    "JointBase",
    "LeastSquares",
    "Likelihood",
    "Link",
    "Log",
    "Logistic",
    "Logit",
    "NegativeBinomial",
    "NormalQuantile",
    "Ordinal",
    "Poisson",
    "Positive",
    "Probit",
    "Real",
    "Support",
    "ZeroInflatedNegativeBinomial",
    "ZeroInflatedPoisson",
    "register",
]
