"""What a check finds, and the one piece of advice that is given for all of them together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.explain.wording import joined, option

Remedy = Mapping[str, str]  # options of `sr.fit`


class Advice(NamedTuple):
    remedy: Remedy
    sentence: str


def worded(remedy: Remedy) -> str:
    options = joined([option(**{name: v}) for name, v in remedy.items() if name != "model"])
    return f'"{remedy["model"]}" with {options}' if "model" in remedy else options


def advice(sentence: str, *remedies: Remedy) -> tuple[Advice, ...]:
    """The same sentence for each remedy, which stands in place of its {}."""
    return tuple(Advice(each, sentence.replace("{}", worded(each))) for each in remedies)


@dataclass(frozen=True)
class Check:
    name: str
    statistic: float = np.nan
    p: float = np.nan
    flagged: bool = False
    text: str = ""  # empty if there is nothing to say
    brief: str = ""  # for the headline
    rows: tuple[object, ...] = ()  # the labels of those that the text names
    answers: tuple[Advice, ...] = ()  # what could be advised, the best first
    holds_base: bool = False  # the base in use answers it, and no other should replace that one
    minor: bool = False  # it is in the headline only if it gives the advice
    remedy: Remedy = field(default_factory=dict)  # what the text does advise
    formula: str | None = None  # that it advises, which goes with any base

    @property
    def base(self) -> str | None:
        """The base that is advised, if the check is flagged."""
        return self.remedy.get("base") if self.flagged else None


def with_advice(
    checks: Sequence[Check], base: Base, works: Callable[[Remedy], bool]
) -> list[Check]:
    """Only the most pressing check that has a working answer gives advice. No base allows for
    every fault, so advice for each would send the user from one base to another and back."""
    held = any(check.holds_base for check in checks)
    for check in sorted(checks, key=lambda check: not check.flagged):
        # A mere hint is no reason to leave a base that was chosen for a fault.
        stay = held or (not check.flagged and bool(base.allows_for))
        for remedy, sentence in check.answers:
            if not (stay and "base" in remedy and check.name != "response") and works(remedy):
                advised = replace(check, text=f"{check.text} {sentence}".strip(), remedy=remedy)
                return [advised if each is check else each for each in checks]
    return list(checks)
