"""The rules that users write, as arithmetic or as functions."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array, side_by_side
from shrinkreg.core.canonical import Canonical
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.shrinkage.estimator import DATA, REDUCTIONS, Arithmetic, datum
from shrinkreg.shrinkage.own import apply_rule
from shrinkreg.shrinkage.rules.closed_form import vifs
from shrinkreg.shrinkage.rules.rule import Rule, Written
from shrinkreg.shrinkage.shrinker import Values

VARIABLES = ("lam", *DATA, "vif")
OF_THE_BASE = {"alpha", "sigma2", "vif"}  # which need a unique base estimate


def from_text(text: str, others: Iterable[str], named: Mapping[str, Rule]) -> Written:
    """Such as "p * sigma2 / sum(alpha^2)". It may use the `others` parameters and `named` rules."""
    arithmetic = Arithmetic(text)
    uses, parts = _sorted_out(text, arithmetic.variables, others, named)
    if "vif" in _unreduced(arithmetic.expression):
        raise SpecificationError(
            f"In the rule {text!r}, vif has a value for each predictor, and not for each "
            "direction. Reduce them to one, as in max(vif)."
        )
    needs_base = not OF_THE_BASE.isdisjoint(arithmetic.variables)
    needs_base |= any(part.needs_base for part in parts.values())
    return Written(text, text, partial(_of_text, arithmetic), uses, parts, needs_base)


def from_function(
    function: Callable[..., Any], others: Iterable[str], named: Mapping[str, Rule]
) -> Written:
    """Of one sample's problem. Its further arguments are names, as in arithmetic."""
    name, others = getattr(function, "__name__", "function"), tuple(others)
    words = tuple(
        argument.name
        for argument in list(inspect.signature(function).parameters.values())[1:]
        if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
        and argument.default is argument.empty
    )
    uses, parts = _sorted_out(name, words, others, named)
    return Written(name, "", partial(_of_function, function, words), uses, parts)


def _sorted_out(
    rule: str, words: Iterable[str], others: Iterable[str], named: Mapping[str, Rule]
) -> tuple[tuple[str, ...], dict[str, Rule]]:
    """The other parameters among the words, and the named rules."""
    uses = tuple(name for name in others if name in words)
    rest = [word for word in words if word not in (*uses, *VARIABLES)]
    for word in (word for word in rest if word not in named):
        choices = [*VARIABLES, *others, *named]
        raise SpecificationError(f"In the rule {rule!r}: " + unknown("name", word, choices))
    return uses, {word: named[word] for word in rest}


def _unreduced(expression: Expression) -> set[str]:
    """The names that reach the result without passing through a sum, a maximum or the like."""
    if not isinstance(expression, tuple):
        return {expression} if isinstance(expression, str) else set()
    if (expression[0], len(expression) - 1) in REDUCTIONS:
        return set()
    return set().union(*map(_unreduced, expression[1:]))


def _values(words: Iterable[str], problem: Canonical, given: Values) -> dict[str, Array]:
    def value(word: str) -> Array:
        return vifs(problem) if word == "vif" else datum(problem, word)

    return {word: given[word] if word in given else value(word) for word in words}


def _of_text(arithmetic: Arithmetic, problem: Canonical, given: Values) -> Array:
    """Over the directions that exist: a constant column leaves an empty one, which comes last."""
    values, m = _values(arithmetic.variables, problem, given), problem.lam.shape[-1]
    try:
        result = np.atleast_1d(arithmetic(**values))
    except SpecificationError:
        raise
    except ValueError:
        raise SpecificationError(
            f"The rule {arithmetic.text!r} pairs predictors with directions, whose numbers differ "
            "here. Reduce vif first, as in max(vif)."
        ) from None
    for rank in np.unique(problem.p[(problem.p < m) & (problem.p > 0)]):
        existing = {name: value[..., :rank] for name, value in values.items()}
        if "vif" in values:  # a constant column's is 0
            existing["vif"] = np.sort(values["vif"])[..., -rank:]
        part = side_by_side(np.atleast_1d(arithmetic(**existing)), np.zeros(m - rank))
        result = np.where((problem.p == rank)[..., None], part[..., : result.shape[-1]], result)
    return result


def _of_function(
    function: Callable[..., Any], words: Iterable[str], problem: Canonical, given: Values
) -> Array:
    return apply_rule(function, problem, _values(words, problem, given))
