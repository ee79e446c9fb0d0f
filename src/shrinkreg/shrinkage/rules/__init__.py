"""Rules choose a shrinker's parameters from the data. They are keyed by shrinker and parameter."""

from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.shrinkage.catalogue import CATALOGUE
from shrinkreg.shrinkage.rules.balanced import BALANCED
from shrinkreg.shrinkage.rules.closed_form import K_RULES, LIU_RULES
from shrinkreg.shrinkage.rules.criteria import CRITERIA
from shrinkreg.shrinkage.rules.directions import ITERATED, KIBRIA_LUKMAN, PER_DIRECTION
from shrinkreg.shrinkage.rules.rule import Criterion, Formula, Loss, Rule, Task, Written
from shrinkreg.shrinkage.rules.written import VARIABLES, from_function, from_text
from shrinkreg.shrinkage.shrinker import Shrinker

# What a user may give for a parameter: a number, a rule's name, arithmetic, or a function of the
# canonical problem.
Setting = float | str | Callable[..., Any]

# Each group of rules, with the parameter and shrinker that it is for.
GROUPS: tuple[tuple[str, tuple[Rule, ...], Callable[[Shrinker, str], bool]], ...] = (
    ("any parameter", CRITERIA, lambda estimator, name: True),
    ("k or d", PER_DIRECTION, lambda estimator, name: not estimator.domain(name).whole),
    (
        "k",
        K_RULES + KIBRIA_LUKMAN,
        lambda estimator, name: name[0] == "k" and not estimator.selects,
    ),
    ("d", LIU_RULES, lambda estimator, name: name.startswith("d")),
    ("k and d of tp", (ITERATED,), lambda estimator, name: estimator.name == "tp"),
    ("l1", (BALANCED,), lambda estimator, name: name == "l1"),
)
_PLAIN: dict[str, Rule] = {rule.name: rule for rule in K_RULES + LIU_RULES}  # of the problem alone
_RULES = {rule.name for _, group, _ in GROUPS for rule in group}
_FOR_FILTERS = {rule.name for _, group, _ in GROUPS for rule in group if rule.needs_filter}


@lru_cache(maxsize=256)
def rules_for(estimator: Shrinker, name: str) -> dict[str, Rule]:
    """The named rules that can choose this parameter of this shrinker."""
    rules = {r.name: r for _, group, suits in GROUPS if suits(estimator, name) for r in group}
    rules = {
        word: rule for word, rule in rules.items() if estimator.linear or not rule.needs_filter
    }
    rules["press"] = rules["loo"]
    if estimator.name == "liu":  # the same minimiser, in a closed form that is not clipped
        rules["gcv"] = rules["cl"]
    return rules


def resolve(estimator: Shrinker, name: str, setting: Setting) -> Rule | Array:
    """The rule or number that a setting stands for."""
    _require_parameter(estimator, name)
    others = [other for other in estimator.parameters if other != name]
    if callable(setting):
        return from_function(setting, others, _PLAIN | rules_for(estimator, name))
    if isinstance(setting, str):
        rules, text = rules_for(estimator, name), setting.strip()
        word = text.lower()
        if word in rules:
            return rules[word]
        if not estimator.linear and word in _FOR_FILTERS:
            raise SpecificationError(
                f"The rule '{word}' works on a filter's factors, as a function of lam and the "
                f"parameters alone, and '{estimator.name}' has none. Use 'auto', 'cv' or 'gcv', "
                f"or give {name} as a number."
            )
        if word.isidentifier() and word not in ("inf", "infinity", *VARIABLES, *others):
            raise SpecificationError(
                unknown(f"rule for {name} of '{estimator.name}' named", setting, rules)
                + " `shrinkreg list` shows them all."
            )
        try:
            setting = float(word)
        except ValueError:
            return from_text(text, others, _PLAIN | rules)
    if isinstance(setting, bool) or not isinstance(setting, Real):
        raise SpecificationError(
            f"{name} must be one number, a rule's name or a function, not {setting!r}."
        )
    value = np.asarray(float(setting))
    if np.isnan(value):
        raise SpecificationError(f"{name} is NaN. Give a number or a rule's name.")
    if estimator.domain(name).whole and (value < 0 or value != np.round(value)):
        raise SpecificationError(f"{name} counts components: give a whole number, not {setting}.")
    return value


def _require_parameter(estimator: Shrinker, name: str) -> None:
    """A name that means something else would otherwise be tuned, with no word."""
    word = name.lower()
    if word in CATALOGUE:
        formula = CATALOGUE[word].formula
        advice = "Write out its factor" + (f", which is {formula}." if formula else ".")
    elif word in _RULES:
        advice = f'Write k in its place, and give k="{word}".'
    else:
        return
    raise SpecificationError(
        f"'{estimator.name}' would tune '{name}' as a parameter, but that is the name of "
        f"{'an estimator' if word in CATALOGUE else 'a rule'}. {advice}"
    )


__all__ = [
    "GROUPS",
    "Criterion",
    "Formula",
    "Loss",
    "Rule",
    "Setting",
    "Task",
    "Written",
    "resolve",
]
