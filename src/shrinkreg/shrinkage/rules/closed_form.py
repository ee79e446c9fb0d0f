"""The literature's formulas for ridge's k and Liu's d."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.shrinkage.rules.directions import WORDS, summarise
from shrinkreg.shrinkage.rules.rule import Formula, Task
from shrinkreg.shrinkage.shrinker import Values

Function = Callable[[Canonical], Array]


def formula(name: str, definition: str, source: str, function: Function) -> Formula:
    """A rule that depends on the problem alone, whichever shrinker it tunes."""
    return Formula(name, definition, source, partial(_on_problem, function))


def _on_problem(function: Function, task: Task, name: str, others: Values) -> Array:
    return function(task.problem.untied)


def _per_length(c: Canonical) -> Array:
    return c.sigma2 / dot(c.alpha, c.alpha)


def _per_fit(c: Canonical) -> Array:
    return c.sigma2 / c.z2.sum(axis=-1)


def _hkb(c: Canonical) -> Array:
    return c.p * _per_length(c)


def _r(c: Canonical) -> Array:
    return c.sigma2[..., None] / c.alpha**2


def _q2(c: Canonical) -> Array:
    top = c.lam[..., :1]
    return top / (c.nu[..., None] + top / _r(c))


def vifs(c: Canonical) -> Array:
    """(..., shrunk) the variance inflation factors."""
    squares = c.vectors**2
    return times(squares, ratio(1, c.lam)) * times(squares, c.lam)


_COMPONENTS: dict[str, Function] = {
    "r": _r,
    "√r": lambda c: _r(c) ** 0.5,
    "1/√r": lambda c: _r(c) ** -0.5,
    "q": lambda c: _q2(c) ** 0.5,
    "1/q": lambda c: _q2(c) ** -0.5,
    "q²": _q2,
}


def _reduced(name: str, summary: str, component: str, source: str) -> Formula:
    meaning = "r = σ²/α²" if "r" in component else "q² = λ₁σ²/(νσ² + λ₁α²)"
    definition = f"{WORDS.get(summary, summary)} of {component}, where {meaning}"
    return formula(
        name, definition, source, lambda c: summarise(summary, _COMPONENTS[component](c), c)
    )


_MUNIZ_2009, _MUNIZ_2012 = "Muniz and Kibria 2009", "Muniz, Kibria, Månsson and Shukur 2012"

K_RULES = (
    _reduced("hk", "min", "r", "Hoerl and Kennard 1970"),
    formula("hkb", "pσ²/Σα²", "Hoerl, Kennard and Baldwin 1975", _hkb),
    formula("sqrt_hkb", "√hkb", "Jegede et al. 2022", lambda c: np.sqrt(_hkb(c))),
    formula("thisted", "(p − 2)σ²/Σα²", "Thisted 1976", lambda c: (c.p - 2) * _per_length(c)),
    formula("ds", "σ²/Σα²", "Dwivedi and Srivastava 1978", _per_length),
    formula("lw", "pσ²/Σλα²", "Lawless and Wang 1976", lambda c: c.p * _per_fit(c)),
    formula(
        "lw_modified",
        "(p − 2)σ²/Σλα²",
        "Venables and Ripley 2002",
        lambda c: (c.p - 2) * _per_fit(c),
    ),
    formula(
        "hsl",
        "σ²Σ(λα)²/(Σλα²)²",
        "Hocking, Speed and Lynn 1976",
        lambda c: _per_fit(c) * dot(c.lam, c.z2) / c.z2.sum(axis=-1),
    ),
    _reduced("ks", "min", "q²", "Khalaf and Shukur 2005"),
    _reduced("kibria_am", "mean", "r", "Kibria 2003"),
    _reduced("kibria_gm", "geometric", "r", "Kibria 2003"),
    _reduced("kibria_med", "median", "r", "Kibria 2003"),
    _reduced("km2", "max", "1/√r", _MUNIZ_2009),
    _reduced("km3", "max", "√r", _MUNIZ_2009),
    _reduced("km4", "geometric", "1/√r", _MUNIZ_2009),
    _reduced("km5", "geometric", "√r", _MUNIZ_2009),
    _reduced("km6", "median", "1/√r", _MUNIZ_2009),
    _reduced("km8", "max", "1/q", _MUNIZ_2012),
    _reduced("km9", "max", "q", _MUNIZ_2012),
    _reduced("km10", "geometric", "1/q", _MUNIZ_2012),
    _reduced("km11", "geometric", "q", _MUNIZ_2012),
    _reduced("km12", "median", "1/q", _MUNIZ_2012),
    formula(
        "kd",
        "max(0, hkb − 1/(n max VIF))",
        "Dorugade and Kashid 2010",
        lambda c: np.maximum(0, _hkb(c) - 1 / (c.n * vifs(c).max(axis=-1))),
    ),
    formula("kad4", "2 hkb/λ₁", "Dorugade 2014", lambda c: 2 * _hkb(c) / c.lam[..., 0]),
)


def _liu(c: Canonical, weights: Array) -> Array:
    """The d that minimises an unbiased estimate of the error, weighted so by direction."""
    variance = dot(weights, ratio(1, c.lam * (c.lam + 1)))
    return 1 - c.sigma2 * variance / dot(weights, (c.alpha / (c.lam + 1)) ** 2)


LIU_RULES = (
    formula(
        "mm",
        "1 − σ²Σ[1/(λ(λ + 1))]/Σ[α²/(λ + 1)²]",
        "Liu 1993",
        lambda c: _liu(c, np.ones_like(c.lam)),
    ),
    formula("cl", "1 − σ²Σ[1/(λ + 1)]/Σ[λα²/(λ + 1)²]", "Liu 1993", lambda c: _liu(c, c.lam)),
)
