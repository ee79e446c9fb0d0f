"""Regression with correlated predictors: a diagnosis, stable coefficients and honest intervals.

import shrinkreg as sr

frame = sr.datasets.load("longley")
print(sr.fit("employed ~ .", frame).summary())
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Public names load on first use, so that importing the package costs nothing.
_HOMES = {
    "errors": (
        "DataError",
        "EstimationError",
        "LimitError",
        "ShrinkregError",
        "ShrinkregWarning",
        "SpecificationError",
    ),
    "shrinkage.estimator": ("Estimator",),
    "model.fitting": ("fit",),
    "model.result": ("Fit",),
    "model.bayesian": ("bayes",),
    "model.saving": ("load",),
    "model.inference.effects": ("marginal_effects", "ratios"),
    "model.inference.likelihood": ("likelihood_ratio",),
    "model.prediction.forecasting": ("forecast",),
    "model.families.robust": ("robust_weights",),
    "analysis.diagnosis": ("diagnose",),
    "analysis.comparison": ("compare",),
    "analysis.dominance": ("dominance",),
    "analysis.paths": ("path",),
    "study": ("Study", "simulate"),
    "study.papers": ("reproduce",),
    "render.report": ("report",),
}
_MODULES = ("bases", "datasets")
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = [*_HOME_OF, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
