"""A study's estimators, crossed with its grid of k and d."""

from __future__ import annotations

import math
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from shrinkreg import checks
from shrinkreg.arithmetic import LONGEST
from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError, listing, require_known, unknown
from shrinkreg.model.method import OPTIONS, Method, base_of, read_call
from shrinkreg.model.method.lineup import (
    Entry,
    Estimators,
    is_pair,
    read_entries,
    require_distinct_labels,
    write_call,
)
from shrinkreg.shrinkage.catalogue import ALL
from shrinkreg.shrinkage.estimator import Arithmetic, Estimator
from shrinkreg.shrinkage.rules import Criterion
from shrinkreg.shrinkage.shrinker import Shrinker
from shrinkreg.study import limits

WORD = re.compile(r"\b[^\W\d]\w*\b(?!\s*\()")  # a name in arithmetic, other than a function's
USUAL = ("none", "adaptive", "ridge(k=hkb)", "ridge(k=gcv)", "liu(d=opt)", "kl(k=opt_min)")


@dataclass(frozen=True, eq=False)
class Lineup:
    """The estimators at each point of the grid of k and d."""

    labels: tuple[str, ...]
    settings: tuple[dict[str, Any], ...]  # each point of the grid, as the table shows it
    entries: tuple[Entry, ...]  # distinct: one that ignores k is computed once for every k
    index: Array  # (settings, labels) into `entries`
    left_to_default: dict[str, list[str]]  # by label, the parameters that a default rule tunes
    parameters: tuple[str, ...]  # of all the estimators

    @staticmethod
    def of(
        estimators: Any, tuning: Mapping[str, Any], tied: Any, filters: Any, rules: Any
    ) -> Lineup:
        own_filters, own_rules = _filters(filters), OwnRules(rules)
        listed = _listed_entries(estimators, own_filters, own_rules)
        takes = [_open_parameters(entry, own_filters, own_rules) for entry in listed]
        points = _tuning_grid(tuning, tied, takes)
        left = {
            entry.label: names
            for entry, parameters in zip(listed, takes, strict=True)
            if (names := [n for n, is_rule in parameters.items() if is_rule and n not in points[0]])
        }

        entries: list[Entry] = []
        positions: dict[tuple[Any, ...], int] = {}
        index = np.empty((len(points), len(listed)), int)
        for (row, point), (column, entry) in product(enumerate(points), enumerate(listed)):
            used = {name: value for name, value in point.items() if name in takes[column]}
            key = (entry.label, *map(_shown, used.values()))
            if key not in positions:
                positions[key] = len(entries)
                options = {**entry.options, **own_rules.resolved(used)}
                if options.get("base"):  # another process may not know it by name
                    options["base"] = base_of(options["base"])
                entries.append(replace(entry, options=options))
            index[row, column] = positions[key]

        shown = tuple({name: _shown(value) for name, value in point.items()} for point in points)
        used_filters = [entry.estimator for entry in entries]
        if idle := [name for name, own in own_filters.items() if own not in used_filters]:
            raise _unused("filter", idle[0], idle[0])
        if idle := [name for name in own_rules.named if name not in own_rules.used]:
            raise _unused("rule", idle[0], f"ridge(k={idle[0]})")
        parameters = dict.fromkeys(name for entry in listed for name in entry.method({}).settings)
        labels = tuple(entry.label for entry in listed)
        return Lineup(labels, shown, tuple(entries), index, left, tuple(parameters))


def _unused(kind: str, name: str, example: str) -> SpecificationError:
    return SpecificationError(
        f"No estimator uses the {kind} '{name}'. Add one such as \"{example}\" to estimators, or "
        f"leave the {kind} out."
    )


def _listed_entries(
    estimators: Estimators | None, filters: Mapping[str, Shrinker], rules: OwnRules
) -> list[Entry]:
    if estimators is None:
        estimators = list(dict.fromkeys([*USUAL, *filters]))
    labelled = isinstance(estimators, Mapping)
    if labelled:
        limits.by_name("estimators", estimators, '{"KL": "kl(k=hkb)"}')
    else:
        estimators = list(_with_all_spelt_out(estimators))
    entries = []
    for entry in read_entries(estimators, filters):
        for label, options in _one_for_each_value(entry, labelled):
            entries.append(replace(entry, label=label, options=rules.resolved(options)))
        limits.within_limit("estimators", len(entries))
    require_distinct_labels(entries)
    return entries


def _with_all_spelt_out(estimators: Any) -> Iterator[Any]:
    items = [estimators] if is_pair(estimators) else limits.listed("estimators", estimators)
    for item in items:
        if isinstance(item, str) and item == "all":
            yield from (name for name in ALL if name not in items)
        elif is_pair(item):  # so that its label shows k=1 for 1 and for 1.0
            yield item[0], {word: _whole_as_int(value) for word, value in item[1].items()}
        else:
            yield item


def _one_for_each_value(entry: Entry, labelled: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """The label and options of each estimator in words such as "kl(k=[0.1, 0.5])"."""
    lists = {
        word: limits.listed(word, value)
        for word, value in entry.options.items()
        if word not in OPTIONS and limits.is_list(value)
    }
    limits.within_limit("estimators", math.prod(map(len, lists.values())))
    for values in product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        options = {**entry.options, **chosen}
        if not chosen:
            yield entry.label, options
        elif labelled:
            yield _label(entry.label, chosen), options
        else:
            yield _label(getattr(entry.estimator, "name", str(entry.estimator)), options), options


def _label(name: str, options: Mapping[str, Any]) -> str:
    return write_call(name, {word: _whole_as_int(value) for word, value in options.items()})


def _whole_as_int(value: Any) -> Any:
    return int(value) if checks.is_number(value) and abs(value) < 1e16 and value % 1 == 0 else value


def _open_parameters(entry: Entry, filters: Mapping[str, Any], rules: OwnRules) -> dict[str, bool]:
    """Those that the estimator does not set for itself, and whether a rule would choose each."""
    if isinstance(entry.estimator, Method):
        return {}
    try:
        settings = entry.method({}).settings
        return {n: isinstance(s, Criterion) for n, s in settings.items() if n not in entry.options}
    except SpecificationError as error:
        if own := [*filters, *rules.named]:  # one of which may be what was meant
            raise SpecificationError(f"{error} The study's own are {listing(own)}.") from None
        raise


def _tuning_grid(
    tuning: Mapping[str, Any], tied: Any, takes: list[dict[str, bool]]
) -> list[dict[str, Any]]:
    """Each distinct combination of k and d, given the parameters that each estimator takes."""
    given = {name: values for name, values in tuning.items() if values is not None}
    tied = limits.by_name("tied", tied, '{"k": [0.1, 0.5], "d": [0.2, 0.8]}')
    for name in [*given, *tied]:
        if name in given and name in tied:
            raise SpecificationError(f"Give {name} on its own or in tied, not both.")
        if not any(name in parameters for parameters in takes):
            raise SpecificationError(
                f"The study gives {name}, but no estimator takes it from there: each either "
                f"has no {name} or sets its own."
            )
    axes = [_in_step(group) for group in (*({name: given[name]} for name in given), tied) if group]
    limits.within_limit("estimators × values of k and d", len(takes) * math.prod(map(len, axes)))
    points = (_worked_out(dict(ChainMap(*parts[::-1]))) for parts in product(*axes))
    return list({tuple(map(_shown, point.values())): point for point in points}.values())


def _in_step(group: Mapping[str, Any]) -> list[dict[str, Any]]:
    lists = [limits.listed(name, values) for name, values in group.items()]
    if len({len(values) for values in lists}) > 1:
        raise SpecificationError(f"In tied, {listing(group)} must have equally many values.")
    return [dict(zip(group, values, strict=True)) for values in zip(*lists, strict=True)]


def _worked_out(point: dict[str, Any]) -> dict[str, Any]:
    """With a number for a setting such as d = "1 - k", which an estimator without k can take."""
    numbers = {name: _shown(value) for name, value in point.items() if checks.is_number(value)}
    for name, value in point.items():
        if isinstance(value, str) and numbers.keys() & set(WORD.findall(value)):
            arithmetic = Arithmetic(value)
            if numbers.keys() >= set(arithmetic.variables):
                point[name] = float(f"{np.ravel(arithmetic(**numbers))[0]:.15g}")
    return point


def target_of(text: str, beta: Array) -> Array:
    """A target written in terms of the true slopes, such as "0.9 * beta"."""
    arithmetic = Arithmetic(text, first="beta")
    require_known("name", arithmetic.variables, ["beta"], f"In the target {text!r}: ")
    return arithmetic(beta) + np.zeros_like(beta)


def _shown(setting: Any) -> Any:
    """A value of k or d as the table has it."""
    if checks.is_number(setting):
        return float(min(max(setting, -1e300), 1e300))
    return getattr(setting, "__name__", None) if callable(setting) else str(setting)


class OwnRules:
    """The study's rules by name. One that is arithmetic may be a part of those after it."""

    def __init__(self, rules: Any) -> None:
        self.named: dict[str, Any] = {}
        self.used: set[str] = set()
        example = '{"mine": "sigma2 / max(alpha^2)"}'
        for name, rule in limits.by_name("rules", rules, example).items():
            if isinstance(rule, str):
                Arithmetic(rule := self._spelt_out(rule))
                rule = f"({rule})"  # arithmetic, even if it is a single name
            elif not callable(rule):
                raise SpecificationError(f"The rule '{name}' must be arithmetic or a function.")
            self.named[name] = rule

    def resolved(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """With numbers as doubles, and these rules in place of their names."""
        return {w: value if w in OPTIONS else self._setting(value) for w, value in options.items()}

    def _setting(self, value: Any) -> Any:
        if not isinstance(value, str):
            return _shown(value) if checks.is_number(value) else value
        if value not in self.named:
            return self._spelt_out(value)
        self.used.add(value)
        return self.named[value]

    def _spelt_out(self, text: str) -> str:
        def in_full(word: re.Match[str]) -> str:
            if callable(rule := self.named.get(word[0], word[0])):
                raise SpecificationError(
                    f"The rule '{word[0]}' is a function, so arithmetic such as {text!r} cannot "
                    "use it. Write both as arithmetic, or both as one function."
                )
            self.used.add(word[0])
            return rule

        return WORD.sub(in_full, text) if len(text) <= LONGEST else text


def _filters(filters: Any) -> dict[str, Shrinker]:
    if isinstance(filters, Shrinker):
        filters = [filters]
    if limits.is_list(filters) and all(isinstance(item, Shrinker) for item in filters):
        filters = {item.name: item for item in filters}
    named = limits.by_name("filters", filters, '{"mine": "(lam - k) / (lam + k * d)"}')
    return {read_call(name)[0]: _filter(name, words) for name, words in named.items()}


def _filter(name: str, words: Any) -> Shrinker:
    """From a formula, or a table of "formula" and a [low, high] for any of its parameters."""
    if isinstance(words, Shrinker):
        return words
    if not isinstance(words, Mapping):
        return Estimator(name, words)
    domains: dict[str, Any] = {}
    parameters = Estimator(name, words["formula"]).parameters if "formula" in words else ()
    for word, value in words.items():
        if word in parameters:
            if not (
                limits.is_list(value) and len(value) == 2 and all(map(checks.is_number, value))
            ):
                raise SpecificationError(f"In the filter '{name}', {word} must be [low, high].")
            domains[word] = tuple(map(_shown, value))
        elif word != "formula":
            choices = ["formula", *parameters]
            raise SpecificationError(f"In the filter '{name}': " + unknown("key", word, choices))
    return Estimator(name, words.get("formula", ""), domains=domains)
