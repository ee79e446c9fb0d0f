"""Every named shrinker. The API, the command, the docs and the property tests all read this."""

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import TIED
from shrinkreg.numerics.search import Domain
from shrinkreg.shrinkage.adaptive import Adaptive
from shrinkreg.shrinkage.elastic_net import ElasticNet, Lasso
from shrinkreg.shrinkage.estimator import Estimator
from shrinkreg.shrinkage.pls import PartialLeastSquares
from shrinkreg.shrinkage.shrinker import Shrinker
from shrinkreg.shrinkage.spectral import Spectral
from shrinkreg.shrinkage.submodel import Pretest, Stein

COMPONENTS = {"r": Domain(0, np.inf, whole=True)}


def _leading(lam: Array, r: Array) -> Array:
    """1 for the r largest eigenvalues, else 0. Tied ones share, since none of them comes first."""
    above = (lam[..., None, :] > lam[..., None] * (1 + TIED)).sum(axis=-1)
    level = (lam[..., None, :] >= lam[..., None] * (1 - TIED)).sum(axis=-1) - above
    return np.clip((r - above) / level, 0, 1) * (lam > 0)


def _pcr(lam: Array, r: Array) -> Array:
    """1 for the r largest lam, else 0"""
    return _leading(lam, r)


def _rk(lam: Array, r: Array, k: Array) -> Array:
    """pcr * ridge"""
    return _leading(lam, r) * FILTERS["ridge"](lam, k=k)


def _rd(lam: Array, r: Array, d: Array) -> Array:
    """pcr * liu"""
    return _leading(lam, r) * FILTERS["liu"](lam, d=d)


class Unshrunk(Estimator):
    shrinks = False


ADAPTIVE = Adaptive()
SPECTRAL = Spectral()
NONE = Unshrunk("none", "1", title="no shrinkage")

# In `roots`, w = λα²/σ², so that w / (1 + w) is the factor with the least MSE in that direction.
_FILTERS = (
    Estimator(
        "ridge",
        "lam / (lam + k)",
        title="ridge",
        source="Hoerl and Kennard 1970",
        roots={"k": "lam / w"},
        mixture=("0", "k"),
    ),
    Estimator(
        "contraction",
        "1 / (1 + k)",
        title="contraction",
        source="Mayer and Willke 1973",
        roots={"k": "1 / w"},
        mixture=("1 / (1 + k)", "1e200"),
    ),
    Estimator(
        "liu",
        "(lam + d) / (lam + 1)",
        title="Liu",
        source="Liu 1993",
        affine="d",
        roots={"d": "(w - lam) / (1 + w)"},
        mixture=("d", "1"),
    ),
    Estimator(
        "tp",
        "(lam + k * d) / (lam + k)",
        title="two-parameter",
        source="Özkale and Kaçıranlar 2007",
        affine="d",
        roots={"k": "lam / (w - d * (1 + w))", "d": "(k * w - lam) / (k * (1 + w))"},
        mixture=("d", "k"),
    ),
    Estimator(
        "mrt",
        "lam / (lam + k * (1 + d))",
        title="modified ridge-type",
        source="Lukman, Ayinde, Binuomote and Clement 2019",
        redundant="d",
        roots={"k": "lam / (w * (1 + d))", "d": "lam / (w * k) - 1"},
        mixture=("0", "k * (1 + d)"),
    ),
    Estimator(
        "kl",
        "(lam - k) / (lam + k)",
        title="Kibria-Lukman",
        source="Kibria and Lukman 2020",
        roots={"k": "lam / (1 + 2 * w)"},
        mixture=("-1", "k"),
    ),
    Estimator(
        "dk",
        "(lam - k * (1 + d)) / (lam + k * (1 + d))",
        title="Dawoud-Kibria",
        source="Dawoud and Kibria 2020",
        redundant="d",
        roots={"k": "lam / ((1 + d) * (1 + 2 * w))", "d": "lam / (k * (1 + 2 * w)) - 1"},
        mixture=("-1", "k * (1 + d)"),
    ),
    Estimator(
        "jkl",
        "((lam - k) / (lam + k))^2 * (lam + 3 * k) / (lam + k)",
        title="jackknife Kibria-Lukman",
        source="Ugwuowo et al., as given by Jegede et al. 2022",
    ),
    Estimator(
        "ntpkl",
        "(lam - k * d) / (lam + k * d) * lam / (lam + k)",
        title="new two-parameter Kibria-Lukman",
        source="Idowu et al. 2023",
        roots={"d": "lam * (lam - k * w) / (k * (lam + k * w + 2 * lam * w))"},
    ),
    Estimator(
        "mtpkl1",
        "(lam - k) / (lam + k * d) * lam / (lam + k)",
        title="first modified two-parameter Kibria-Lukman",
        source="Idowu et al. 2023",
        roots={"d": "lam / k * ((lam - k) * (1 + w) / ((lam + k) * w) - 1)"},
    ),
    Estimator(
        "mtpkl2",
        "(lam - k * d) / (lam + k) * lam / (lam + k)",
        title="second modified two-parameter Kibria-Lukman",
        source="Idowu et al. 2023",
        affine="d",
        roots={"d": "(lam - w * (lam + k)^2 / ((1 + w) * lam)) / k"},
    ),
    Estimator(
        "au_ridge",
        "1 - (k / (lam + k))^2",
        title="almost unbiased ridge",
        source="Singh, Chaubey and Dwivedi 1986",
        roots={"k": "lam * (sqrt(1 + w) + 1) / w"},
    ),
    Estimator(
        "au_liu",
        "1 - ((1 - d) / (lam + 1))^2",
        title="almost unbiased Liu",
        source="Akdeniz and Kaçıranlar 1995",
        roots={"d": "1 - (lam + 1) / sqrt(1 + w)"},
    ),
    Estimator(
        "liu_type1",
        "(lam - d) / (lam + k)",
        title="Liu-type, from least squares",
        source="Liu 2003",
        affine="d",
        roots={"k": "(lam - d * (1 + w)) / w", "d": "(lam - k * w) / (1 + w)"},
    ),
    Estimator(
        "liu_type2",
        "lam / (lam + k) * (lam + k - d) / (lam + k)",
        title="Liu-type, from ridge",
        source="Liu 2003",
        affine="d",
    ),
    Estimator(
        "liu_type3",
        "lam / (lam + 1) * (lam + k + d) / (lam + k)",
        title="k-d class",
        source="Sakallıoğlu and Kaçıranlar 2008",
        affine="d",
    ),
    Estimator(
        "yang_chang",
        "lam / (lam + k) * (lam + d) / (lam + 1)",
        title="Yang-Chang two-parameter",
        source="Yang and Chang 2010",
        affine="d",
    ),
    Estimator("pcr", _pcr, title="principal components", source="Massy 1965", domains=COMPONENTS),
    Estimator("rk", _rk, title="r-k class", source="Baye and Parker 1984", domains=COMPONENTS),
    Estimator(
        "rd",
        _rd,
        title="r-d class",
        source="Kaçıranlar and Sakallıoğlu 2001",
        domains=COMPONENTS,
        affine="d",
    ),
)

_WITH_PATHS = (Lasso(), ElasticNet(), PartialLeastSquares())

FILTERS = {estimator.name: estimator for estimator in (NONE, *_FILTERS)}
CATALOGUE: dict[str, Shrinker] = {
    shrinker.name: shrinker for shrinker in (ADAPTIVE, SPECTRAL, NONE, *_FILTERS, *_WITH_PATHS)
}
CATALOGUE |= {shrinker.name: shrinker for shrinker in (Pretest(), Stein())}
ALL = (ADAPTIVE.name, SPECTRAL.name, *FILTERS)  # what "all" stands for in a list of estimators

# The form that a name takes when the user gives parameters that only this one has.
GENERAL_FORMS = {
    "ntpkl": Estimator(
        "ntpkl",
        "(lam - k * d2) / (lam + k * d1) * lam / (lam + k)",
        title=CATALOGUE["ntpkl"].title,
        source=CATALOGUE["ntpkl"].source,
        affine="d2",
    )
}
