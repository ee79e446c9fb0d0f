"""The field: a study's estimators, crossed with its grid of k and d."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import ShrinkregError, SpecificationError, listing, unknown
from shrinkreg.model.method import OPTIONS, Method, read_call
from shrinkreg.shrinkage.arithmetic import Arithmetic
from shrinkreg.shrinkage.catalogue import CATALOGUE
from shrinkreg.shrinkage.estimator import Estimator
from shrinkreg.shrinkage.rules.closed_form import from_text
from shrinkreg.study import checks

USUAL = ("none", "adaptive", "ridge(k=hkb)", "ridge(k=gcv)", "liu(d=opt)", "kl(k=opt_min)")


class Entry(NamedTuple):
    """One estimator in the words of `sr.fit`, which unlike a `Method` can go to any worker."""

    label: str
    estimator: str | Estimator
    options: dict[str, Any]
    defaults: dict[str, Any]

    def method(self, shared: Mapping[str, Any]) -> Method:
        try:
            return Method.of(self.estimator, self.options, {**shared, **self.defaults})
        except ShrinkregError as error:
            raise type(error)(f"In the estimator {checks.brief(self.label)}: {error}") from None


@dataclass(frozen=True, eq=False)
class Field:
    labels: tuple[str, ...]
    settings: tuple[dict[str, Any], ...]  # each point of the grid of k and d, as the table has it
    entries: tuple[Entry, ...]  # distinct: one that ignores k is computed once for every k
    index: Array  # (settings, labels) into `entries`

    @staticmethod
    def of(estimators: Any, grid: Mapping[str, Any], filters: Any, rules: Any) -> Field:
        own, named_rules = _filters(filters), _rules(rules)
        if estimators is None:
            estimators = list(dict.fromkeys([*USUAL, *own]))
        written: list[Entry] = []
        for label, words in _labelled(estimators):
            written += _entries(label, words, own, named_rules)
            checks.within_limit("estimators", len(written))
        labels = [entry.label for entry in written]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise SpecificationError(
                f"The estimator '{twice[0]}' is listed twice. To tell two apart, give each a "
                'label: estimators={"first": ..., "second": ...}.'
            )
        axes = {name: checks.listed(name, v) for name, v in grid.items() if v is not None}
        size = len(written) * math.prod(map(len, axes.values()))
        checks.within_limit("estimators × values of k and d", size)
        takes = [_parameters(entry, own, named_rules) - set(entry.options) for entry in written]
        for name, values in axes.items():
            if not any(name in parameters for parameters in takes):
                raise SpecificationError(
                    f"The study gives {name}, but no estimator takes it from there: each either "
                    f"has no {name} or sets its own."
                )
            axes[name] = list({_shown(value): value for value in values}.values())

        points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        distinct: dict[tuple[Any, ...], Entry] = {}
        keys = []
        for point, (entry, parameters) in product(points, zip(written, takes, strict=True)):
            used = {name: value for name, value in point.items() if name in parameters}
            keys.append((entry.label, *map(_shown, used.values())))
            distinct[keys[-1]] = entry._replace(defaults=_ruled(used, named_rules))
        position = {key: i for i, key in enumerate(distinct)}
        return Field(
            tuple(labels),
            tuple({name: _shown(value) for name, value in point.items()} for point in points),
            tuple(distinct.values()),
            np.reshape([position[key] for key in keys], (len(points), -1)),
        )


def _parameters(entry: Entry, filters: Mapping[str, Any], rules: Mapping[str, Any]) -> set[str]:
    try:
        return set(entry.method({}).estimator.parameters)
    except SpecificationError as error:
        for words, own in (("no estimator", filters), ("no rule", rules)):
            if own and words in str(error):
                raise SpecificationError(f"{error} The study's own are {listing(own)}.") from None
        raise


def target_of(text: str, beta: Array) -> Array:
    """A target written in terms of the true slopes, such as "0.9 * beta"."""
    arithmetic = Arithmetic(text, first="beta")
    for name in arithmetic.variables:
        raise SpecificationError(f"In the target {text!r}: " + unknown("name", name, ["beta"]))
    return arithmetic(beta) + np.zeros_like(beta)


def _shown(setting: Any) -> Any:
    if checks.is_number(setting):
        return float(min(max(setting, -1e300), 1e300))
    return getattr(setting, "__name__", None) if callable(setting) else str(setting)


def _labelled(estimators: Any) -> Iterator[tuple[str | None, Any]]:
    if isinstance(estimators, Mapping) and estimators:
        yield from checks.by_name("estimators", estimators, '{"KL": "kl(k=hkb)"}').items()
        return
    items = [estimators] if _is_pair(estimators) else checks.listed("estimators", estimators)
    for item in items:
        if isinstance(item, str) and item == "all":
            yield from ((None, name) for name in CATALOGUE if name not in items)
        else:
            yield None, item


def _is_pair(words: Any) -> bool:
    return isinstance(words, tuple | list) and len(words) == 2 and isinstance(words[1], Mapping)


def _entries(
    label: str | None, words: Any, own: Mapping[str, Estimator], rules: Mapping[str, Any]
) -> list[Entry]:
    """One entry, or one for each value where a parameter is given a list."""
    estimator, beside = words if _is_pair(words) else (words, {})
    if isinstance(estimator, str):
        name, options = read_call(estimator)
        as_given, estimator = estimator, own.get(name, name)
    elif isinstance(estimator, Estimator):
        name, options, as_given = estimator.name, {}, estimator.name
        estimator = name if CATALOGUE.get(name) is estimator else estimator
    else:
        raise SpecificationError(
            'Each estimator must be words such as "kl(k=hkb)", an sr.Estimator, or a pair such as '
            f'(mine, {{"k": 0.5}}), not {checks.brief(words)}.'
        )
    options |= beside
    lists = {
        word: checks.listed(word, value)
        for word, value in options.items()
        if word not in OPTIONS and checks.is_list(value)
    }
    checks.within_limit("estimators", math.prod(map(len, lists.values())))
    entries = []
    for values in product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        if label is not None:
            shown = _call(label, chosen)
        else:
            shown = _call(name, options | chosen) if lists or beside else as_given
        entries.append(Entry(shown, estimator, _ruled(options | chosen, rules), {}))
    return entries


def _call(name: str, options: Mapping[str, Any]) -> str:
    words = (f"{word}={_shown(value)}".removesuffix(".0") for word, value in options.items())
    return f"{name}({', '.join(words)})" if options else name


def _ruled(options: Mapping[str, Any], rules: Mapping[str, Any]) -> dict[str, Any]:
    """With the user's own rules in place of their names, and numbers as doubles."""

    def setting(value: Any) -> Any:
        if isinstance(value, str):
            return rules.get(value, value)
        return _shown(value) if checks.is_number(value) else value

    return {word: value if word in OPTIONS else setting(value) for word, value in options.items()}


def _rules(rules: Any) -> dict[str, Any]:
    named = checks.by_name("rules", rules, '{"mine": "sigma2 / max(alpha^2)"}')
    for name, rule in named.items():
        if isinstance(rule, str):
            from_text(rule)
            named[name] = f"({rule})"  # arithmetic, even if it is a single name
        elif not callable(rule):
            raise SpecificationError(f"The rule '{name}' must be arithmetic or a function.")
    return named


def _filters(filters: Any) -> dict[str, Estimator]:
    if isinstance(filters, Estimator):
        filters = [filters]
    if checks.is_list(filters) and all(isinstance(item, Estimator) for item in filters):
        filters = {item.name: item for item in filters}
    named = checks.by_name("filters", filters, '{"mine": "(lam - k) / (lam + k * d)"}')
    return {read_call(name)[0]: _filter(name, words) for name, words in named.items()}


def _filter(name: str, words: Any) -> Estimator:
    """From a formula, or a table of "formula" and a [low, high] for any of its parameters."""
    if isinstance(words, Estimator):
        return words
    if not isinstance(words, Mapping):
        return Estimator(name, words)
    domains: dict[str, Any] = {}
    parameters = Estimator(name, words["formula"]).parameters if "formula" in words else ()
    for word, value in words.items():
        if word in parameters:
            if not (
                checks.is_list(value) and len(value) == 2 and all(map(checks.is_number, value))
            ):
                raise SpecificationError(f"In the filter '{name}', {word} must be [low, high].")
            domains[word] = tuple(map(_shown, value))
        elif word != "formula":
            choices = ["formula", *parameters]
            raise SpecificationError(f"In the filter '{name}': " + unknown("key", word, choices))
    return Estimator(name, words.get("formula", ""), domains=domains)
