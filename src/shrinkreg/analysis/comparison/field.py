"""The methods to compare, from the user's words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from shrinkreg.analysis.inputs import options_of
from shrinkreg.analysis.solver import caution, preparation_key
from shrinkreg.errors import LimitError, SpecificationError
from shrinkreg.model.method.method import OPTIONS, Method, given_options, stray_option
from shrinkreg.model.result import Fit
from shrinkreg.shrinkage.catalogue import ADAPTIVE
from shrinkreg.shrinkage.estimator import Estimator

Entry = str | Estimator | Fit | tuple[str | Estimator, Mapping[str, Any]]

MOST_ESTIMATORS = 1_000
# Each shape of filter once, under the rule that suits it best, and ridge under the usual rules too.
# Under `auto`, dk is kl and mrt is ridge.
DEFAULT = (
    "adaptive",
    "none",
    "ridge",
    "ridge(k=hkb)",
    "ridge(k=gcv)",
    "liu",
    "tp",
    "kl",
    "jkl",
    "mtpkl2",
    "pcr",
)


class Field(NamedTuple):
    methods: dict[str, Method]
    judges: list[Method]  # the default estimator on each base; the first that exists judges all

    @staticmethod
    def of(estimators: Any, options: Mapping[str, Any], fit: Fit | None) -> Field:
        given = given_options(options)
        shared = options_of(fit) | {w: v for w, v in given.items() if w in OPTIONS}
        tuning = {word: value for word, value in given.items() if word not in OPTIONS}
        judge = Method.of(ADAPTIVE, None, shared | {"target_fraction": None})
        if estimators is None:  # GCV is for an unknown dispersion
            rule = "evidence" if judge.base.known_dispersion else "gcv"
            estimators = [name.replace("gcv", rule) for name in DEFAULT]
        methods = _methods(_labelled(estimators), shared, tuning)
        if fit and not any(_same(fit.method, method) for method in methods.values()):
            label = fit.method.label
            methods[f"{label}, as fitted" if label in methods else label] = fit.method
        bases = [judge.base] if "base" in shared else [method.base for method in methods.values()]
        bases = sorted(dict.fromkeys(bases), key=caution, reverse=True)
        return Field(methods, [replace(judge, base=base) for base in bases])


def _methods(
    entries: list[tuple[str, Entry]], shared: Mapping[str, Any], tuning: Mapping[str, Any]
) -> dict[str, Method]:
    own = [entry for _, entry in entries if isinstance(entry, Estimator)]
    methods: dict[str, Method] = {}
    for label, entry in entries:
        method = _method(entry, shared, tuning, own)
        if label in methods and not _same(method, methods[label]):
            raise SpecificationError(
                f"Two different estimators are both called '{label}'. Give them as a dict, "
                "with a label for each."
            )
        methods[label] = method
    taken = {name for method in methods.values() for name in method.estimator.parameters}
    if strays := [word for word in tuning if word not in taken]:
        raise SpecificationError(stray_option(next(iter(methods.values())).estimator, strays[0]))
    return methods


def _labelled(estimators: Any) -> list[tuple[str, Entry]]:
    if isinstance(estimators, Mapping):
        entries = [(str(label), entry) for label, entry in estimators.items()]
    else:
        single = isinstance(estimators, str) or not isinstance(estimators, Iterable)
        entries = [(_label(entry), entry) for entry in ([estimators] if single else estimators)]
    if not entries:
        raise SpecificationError("Name at least one estimator, or leave the list out.")
    if len(entries) > MOST_ESTIMATORS:
        raise LimitError(
            f"{len(entries):,} estimators are more than the {MOST_ESTIMATORS:,} that can be "
            "compared at once. For many values of k or d, use sr.path."
        )
    return entries


def _label(entry: object) -> str:
    match entry:
        case str():
            return entry.strip()
        case Estimator():
            return entry.name
        case Fit():
            return entry.method.label
        case (str() | Estimator() as estimator, Mapping() as options):
            words = (
                f"{w}={getattr(v, '__name__', getattr(v, 'name', v))}" for w, v in options.items()
            )
            return f"{_label(estimator)}({', '.join(words)})"
    raise SpecificationError(
        f"An estimator must be a name, an sr.Estimator or a fit, not {type(entry).__name__}."
    )


def _method(
    entry: Entry, shared: Mapping[str, Any], tuning: Mapping[str, Any], own: list[Estimator]
) -> Method:
    if isinstance(entry, Fit):
        return entry.method
    estimator, options = entry if isinstance(entry, tuple) else (entry, None)
    method = Method.of(estimator, options, shared, own)
    taken = {word: value for word, value in tuning.items() if word in method.estimator.parameters}
    return Method.of(estimator, options, {**shared, **taken}, own) if taken else method


def _same(a: Method, b: Method) -> bool:
    return (
        a.estimator == b.estimator
        and preparation_key(a) == preparation_key(b)
        and a.target_fraction == b.target_fraction
        and all(a.settings[name] == b.settings[name] for name in a.settings)
    )
