"""A study's estimators, crossed with its grid of k and d."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from shrinkreg import checks
from shrinkreg.core.arrays import Array
from shrinkreg.errors import SpecificationError, listing, unknown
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

USUAL = ("none", "adaptive", "ridge(k=hkb)", "ridge(k=gcv)", "liu(d=opt)", "kl(k=opt_min)")


@dataclass(frozen=True, eq=False)
class Lineup:
    """The estimators at each point of the grid of k and d."""

    labels: tuple[str, ...]
    settings: tuple[dict[str, Any], ...]  # each point of the grid, as the table shows it
    entries: tuple[Entry, ...]  # distinct: one that ignores k is computed once for every k
    index: Array  # (settings, labels) into `entries`
    left_to_default: dict[str, list[str]]  # by label, the parameters that a default rule tunes

    @staticmethod
    def of(estimators: Any, tuning: Mapping[str, Any], filters: Any, rules: Any) -> Lineup:
        own_filters, own_rules = _filters(filters), _rules(rules)
        listed = _listed_entries(estimators, own_filters, own_rules)
        takes = [_open_parameters(entry, own_filters, own_rules) for entry in listed]
        points = _tuning_grid(tuning, takes)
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
                options = {**entry.options, **_resolved(used, own_rules)}
                if options.get("base"):  # another process may not know it by name
                    options["base"] = base_of(options["base"])
                entries.append(Entry(entry.label, entry.estimator, options))
            index[row, column] = positions[key]

        shown = tuple({name: _shown(value) for name, value in point.items()} for point in points)
        _require_used("filter", own_filters, [entry.estimator for entry in entries])
        _require_used("rule", own_rules, [v for entry in entries for v in entry.options.values()])
        return Lineup(tuple(entry.label for entry in listed), shown, tuple(entries), index, left)


def _require_used(kind: str, own: Mapping[str, object], used: list[object]) -> None:
    for name, item in own.items():
        if not any(item is each for each in used):
            example = name if kind == "filter" else f"ridge(k={name})"
            raise SpecificationError(
                f"No estimator uses the {kind} '{name}'. Add one such as \"{example}\" to "
                f"estimators, or leave the {kind} out."
            )


def _listed_entries(
    estimators: Estimators | None, filters: Mapping[str, Shrinker], rules: Mapping[str, Any]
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
            entries.append(Entry(label, entry.estimator, _resolved(options, rules)))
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


def _open_parameters(
    entry: Entry, filters: Mapping[str, Any], rules: Mapping[str, Any]
) -> dict[str, bool]:
    """Those that the estimator does not set for itself, and whether a rule would choose each."""
    if isinstance(entry.estimator, Method):
        return {}
    try:
        settings = entry.method({}).settings
        return {n: isinstance(s, Criterion) for n, s in settings.items() if n not in entry.options}
    except SpecificationError as error:
        if own := [*filters, *rules]:  # one of which may be what was meant
            raise SpecificationError(f"{error} The study's own are {listing(own)}.") from None
        raise


def _tuning_grid(tuning: Mapping[str, Any], takes: list[dict[str, bool]]) -> list[dict[str, Any]]:
    """Each distinct combination of k and d, given the parameters that each estimator takes."""
    axes = {name: limits.listed(name, given) for name, given in tuning.items() if given is not None}
    size = len(takes) * math.prod(map(len, axes.values()))
    limits.within_limit("estimators × values of k and d", size)
    for name, values in axes.items():
        if not any(name in parameters for parameters in takes):
            raise SpecificationError(
                f"The study gives {name}, but no estimator takes it from there: each either "
                f"has no {name} or sets its own."
            )
        axes[name] = list({_shown(value): value for value in values}.values())
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def target_of(text: str, beta: Array) -> Array:
    """A target written in terms of the true slopes, such as "0.9 * beta"."""
    arithmetic = Arithmetic(text, first="beta")
    for name in arithmetic.variables:
        raise SpecificationError(f"In the target {text!r}: " + unknown("name", name, ["beta"]))
    return arithmetic(beta) + np.zeros_like(beta)


def _shown(setting: Any) -> Any:
    """A value of k or d as the table has it."""
    if checks.is_number(setting):
        return float(min(max(setting, -1e300), 1e300))
    return getattr(setting, "__name__", None) if callable(setting) else str(setting)


def _resolved(options: Mapping[str, Any], rules: Mapping[str, Any]) -> dict[str, Any]:
    """With numbers as doubles, and the user's own rules in place of their names."""
    resolved = dict(options)
    for word, value in options.items():
        if word in OPTIONS:
            continue
        if isinstance(value, str):
            resolved[word] = rules.get(value, value)
        elif checks.is_number(value):
            resolved[word] = _shown(value)
    return resolved


def _rules(rules: Any) -> dict[str, Any]:
    named = limits.by_name("rules", rules, '{"mine": "sigma2 / max(alpha^2)"}')
    for name, rule in named.items():
        if isinstance(rule, str):
            Arithmetic(rule)
            named[name] = f"({rule})"  # arithmetic, even if it is a single name
        elif not callable(rule):
            raise SpecificationError(f"The rule '{name}' must be arithmetic or a function.")
    return named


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
