"""Rules choose a shrinker's parameters from the data. They are keyed by shrinker and parameter."""

from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.shrinkage.rules.closed_form import K_RULES, LIU_RULES, formula, from_text
from shrinkreg.shrinkage.rules.criteria import CRITERIA
from shrinkreg.shrinkage.rules.directions import ITERATED, KIBRIA_LUKMAN, PER_DIRECTION
from shrinkreg.shrinkage.rules.rule import Criterion, Formula, Loss, Rule, Task
from shrinkreg.shrinkage.shrinker import Shrinker

# What a user may give for a parameter: a number, a rule's name, arithmetic, or a function of the
# canonical problem.
Setting = float | str | Callable[[Any], Any]

# Each group of rules, with the parameter and shrinker that it is for.
GROUPS: tuple[tuple[str, tuple[Rule, ...], Callable[[Shrinker, str], bool]], ...] = (
    ("any parameter", CRITERIA, lambda estimator, name: True),
    ("k or d", PER_DIRECTION, lambda estimator, name: not estimator.domain(name).whole),
    ("k", K_RULES + KIBRIA_LUKMAN, lambda estimator, name: name.startswith("k")),
    ("d", LIU_RULES, lambda estimator, name: name.startswith("d")),
    ("k and d of tp", (ITERATED,), lambda estimator, name: estimator.name == "tp"),
)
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
    if callable(setting):
        return formula(getattr(setting, "__name__", "function"), "", "", setting)
    if isinstance(setting, str):
        rules, text = rules_for(estimator, name), setting.strip()
        word = text.lower()
        if word in rules:
            return rules[word]
        if not estimator.linear and word in _FOR_FILTERS:
            raise SpecificationError(
                f"The rule '{word}' works on a filter's factors, and '{estimator.name}' has none. "
                f"Use 'auto', 'cv' or 'gcv', or give {name} as a number."
            )
        if word.isidentifier() and word not in ("inf", "infinity"):
            raise SpecificationError(
                unknown(f"rule for {name} of '{estimator.name}' named", setting, rules)
                + " `shrinkreg list` shows them all."
            )
        try:
            setting = float(word)
        except ValueError:
            return formula(text, text, "", from_text(text))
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


__all__ = ["GROUPS", "Criterion", "Formula", "Loss", "Rule", "Setting", "Task", "resolve"]
