"""Regression with correlated predictors: a diagnosis, stable coefficients and honest intervals.

Examples:
    >>> import shrinkreg as sr
    >>> fit = sr.fit("employed ~ .", sr.datasets.load("longley"))
    >>> len(fit.coef)
    7
"""

from importlib import import_module

from shrinkreg.version import __version__ as __version__

# Public names load on first use, so that importing the package costs nothing. Editors and type
# checkers read the same names in __init__.pyi.
_HOMES = {
    "errors": (
        "DataError",
        "EstimationError",
        "LimitError",
        "ShrinkregError",
        "ShrinkregWarning",
        "SpecificationError",
    ),
    "notice": ("Notice",),
    "shrinkage.estimator": ("Estimator",),
    "shrinkage.shrinker": ("Shrinker",),
    "shrinkage.shrunk": ("Solved",),
    "data.survival": ("Surv",),
    "model.fitting": ("fit",),
    "model.external": ("ShrunkModel", "shrink"),
    "model.result": ("Fit",),
    "model.bayesian.posterior": ("BayesianFit", "bayes"),
    "model.saving.reading": ("load",),
    "model.saving.saved": ("SavedFit",),
    "model.effects": ("marginal_effects", "ratios", "robust_weights"),
    "model.likelihood_ratio": ("likelihood_ratio",),
    "model.prediction.forecasting": ("forecast",),
    "analysis.diagnosis": ("Diagnosis", "diagnose"),
    "analysis.comparison": ("Comparison", "compare"),
    "analysis.importance": ("Importance", "importance"),
    "analysis.dominance": ("Dominance", "dominance"),
    "analysis.paths": ("Path", "path"),
    "analysis.selection": ("Selection", "select"),
    "analysis.validation": ("Validation", "validate"),
    "study": ("Simulation", "Study", "simulate"),
    "study.papers": ("reproduce",),
    "render.report": ("Report", "report"),
}
_MODULES = ("bases", "datasets")
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = [*_HOME_OF, *_MODULES]


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
