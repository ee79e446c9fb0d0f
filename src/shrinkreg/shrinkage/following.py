"""Parameters that are not plain numbers to settle in turn: one whose rule uses another that is
still to be chosen, and one that has a value for each direction."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.errors import SpecificationError, listing
from shrinkreg.shrinkage.estimator import Estimator
from shrinkreg.shrinkage.own import apply_shrinker
from shrinkreg.shrinkage.rules import Written
from shrinkreg.shrinkage.shrinker import Shrinker, Values
from shrinkreg.shrinkage.shrunk import Shrunk


class ByDirectionError(SpecificationError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"The rule for {name} gives a value for each direction, which only a filter's k or d "
            "can take. Reduce them to one with min, max, mean, median or sum."
        )

    def __reduce__(self) -> tuple[object, ...]:
        return SpecificationError, self.args


class Following(Shrinker):
    """A shrinker whose written rules follow its other parameters, wherever a search takes those."""

    def __init__(self, shrinker: Shrinker, rules: Mapping[str, Written]) -> None:
        self.shrinker, self.name, self.domains = shrinker, shrinker.name, shrinker.domains
        try:
            order = TopologicalSorter({n: rule.uses for n, rule in rules.items()}).static_order()
            self.rules = {name: rules[name] for name in order if name in rules}
        except CycleError:
            raise SpecificationError(
                f"The rules for {listing(rules)} use each other. Write one without the other."
            ) from None

    def follow(self, problem: Canonical, values: Values) -> tuple[Values, Values]:
        """Each rule's value (..., 1) or (..., m), within its domain and as the rule gave it."""
        known, given = {name: value[..., None] for name, value in values.items()}, {}
        for name, rule in self.rules.items():
            parts = {word: known[f"{word} for {name}"] for word in rule.parts}
            given[name] = rule.function(problem, known | parts)
            known[name] = np.clip(given[name], *self.domain(name)[:2])
        return {name: known[name] for name in given}, given

    def solve(self, problem: Canonical, values: Values) -> Shrunk:
        numbers, by_direction = split(self.follow(problem, values)[0])
        own = {name: values[name] for name in self.shrinker.parameters if name in values} | numbers
        if not by_direction:
            return apply_shrinker(self.shrinker, problem, own)
        counts = [name for name in by_direction if self.domain(name).whole]
        if counts or not isinstance(self.shrinker, Estimator):
            raise ByDirectionError(min(counts or by_direction))
        return self.shrinker.solve(problem, own, **by_direction)

    def needs_unique_base(self, values: Values) -> Array:
        """Any number above 0 stands for what the rules give."""
        own = {name: values.get(name, np.asarray(0.5)) for name in self.shrinker.parameters}
        return self.shrinker.needs_unique_base(own)


def split(values: Values) -> tuple[dict[str, Array], dict[str, Array]]:
    """Those with one number for each member, (...), and those with one for each direction."""
    numbers = {name: value[..., 0] for name, value in values.items() if value.shape[-1] == 1}
    return numbers, {name: value for name, value in values.items() if name not in numbers}
