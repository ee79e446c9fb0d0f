"""The names that papers give to a filter on a base. None of them has code of its own."""

from typing import NamedTuple


class PaperName(NamedTuple):
    meaning: str  # the options given beside the name replace those here
    title: str
    source: str


PAPER_NAMES = {
    "ols": PaperName("none(base=ols)", "least squares", "Legendre 1805"),
    "m": PaperName("none(base=huber)", "M-estimator", "Huber 1973"),
    "ridge_m": PaperName("ridge(base=huber)", "ridge-M", "Silvapulle 1991"),
    "kl_m": PaperName("kl(base=huber)", "Kibria-Lukman M (KL-M)", "Jegede et al. 2022"),
    "rjkl": PaperName("jkl(base=huber)", "robust jackknife KL (RJKL)", "Jegede et al. 2022"),
    "logistic_ridge": PaperName(
        "ridge(base=logistic)", "logistic ridge (LRR)", "Schaefer, Roi and Wolfe 1984"
    ),
    "ldk": PaperName(
        "dk(base=logistic)",
        "logistic Dawoud-Kibria (LDK)",
        "Afzal and Amanullah 2022; rules of Oladapo et al. 2023",
    ),
    "mtpe": PaperName(
        "tp(k=iterated, d=iterated)",
        "modified two-parameter (MTPE), with target or target_fraction",
        "Lukman et al. 2019",
    ),
    "modified_ridge": PaperName("ridge", "modified ridge, with target", "Swindel 1976"),
    "modified_liu": PaperName("liu", "modified Liu, with target", "Li and Yang 2012"),
    "fgls": PaperName(
        "none(base=ar1)", "feasible GLS (FGLS); or base=heteroscedastic", "Adepoju et al. 2017"
    ),
}
