"""A method: every choice that makes an estimator, checked, and apart from any data."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, get_args

import numpy as np

from shrinkreg.bases import BASES, DEFAULT_BASE, Base
from shrinkreg.bases.function import FromFunction
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates, Intercept, Scale
from shrinkreg.core.status import Status
from shrinkreg.data import Design
from shrinkreg.data.types import Source
from shrinkreg.engine import BaseCache, Prepared, prepare
from shrinkreg.errors import SpecificationError, listing, unknown
from shrinkreg.model.method.calls import from_call, read_call
from shrinkreg.model.method.columns import Columns, redundant
from shrinkreg.model.method.equations import restricted
from shrinkreg.model.method.paper_names import PAPER_NAMES
from shrinkreg.shrinkage.catalogue import CATALOGUE, GENERAL_FORMS
from shrinkreg.shrinkage.rules import Rule, resolve
from shrinkreg.shrinkage.shrinker import Shrinker

OPTIONS = (
    "base",
    "scale",
    "intercept",
    "free",
    "controls",
    "target",
    "target_fraction",
    "restrictions",
)


@dataclass(frozen=True)
class Method:
    estimator: Shrinker
    settings: Mapping[str, Rule | Array]  # one for each of the estimator's parameters
    base: Base
    scale: Scale = "unit"
    intercept: Intercept = "free"
    free: tuple[str, ...] = ()
    target: Any = None  # a value for each coefficient or each slope, or values by name
    target_fraction: float = 0.0
    restrictions: Any = None
    controls: tuple[str, ...] = ()  # terms that are free, and are never findings

    @staticmethod
    def of(
        estimator: str | Shrinker = "adaptive",
        options: Mapping[str, Any] | None = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> Method:
        """From the words of `sr.fit`. An option of None is not given.

        `defaults` yield to the string and to `options`.
        """
        options = given_options(options)
        if isinstance(estimator, str):
            estimator, options = _look_up(estimator, options)
        elif not isinstance(estimator, Shrinker):
            raise SpecificationError(
                f"The estimator must be a name or an sr.Estimator, not {type(estimator).__name__}."
            )
        options = given_options(defaults) | options
        for word in options:
            if word not in OPTIONS and word not in estimator.parameters:
                raise SpecificationError(stray_option(estimator, word))
        settings = {
            name: resolve(estimator, name, options.get(name, estimator.defaults[name]))
            for name in estimator.parameters
        }
        return Method(
            estimator,
            settings,
            base=base_of(options.get("base", DEFAULT_BASE)),
            scale=_one_of("scale", options.get("scale", "unit"), get_args(Scale)),
            intercept=_one_of("intercept", options.get("intercept", "free"), get_args(Intercept)),
            free=as_names(options.get("free", ())),
            controls=as_names(options.get("controls", ())),
            target=options.get("target"),
            target_fraction=_fraction(options),
            restrictions=options.get("restrictions"),
        )

    @property
    def label(self) -> str:
        """The shrinker, its rules and its base as one string, such as "kl(k=hkb, base=huber)"."""
        words = [
            f"{name}={setting.name if isinstance(setting, Rule) else f'{setting:g}'}"
            for name, setting in self.settings.items()
        ]
        if self.base != DEFAULT_BASE:
            words.append(f"base={self.base.label}")
        return f"{self.estimator.name}({', '.join(words)})" if words else self.estimator.name

    def __reduce__(self) -> tuple[Any, ...]:
        """Listed shrinkers and rules are pickled by name, since they are compared by identity."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        fields["settings"] = {
            name: rule.name if isinstance(rule, Rule) and rule.definition else rule
            for name, rule in self.settings.items()
        }
        if self.estimator in (*CATALOGUE.values(), *GENERAL_FORMS.values()):
            fields["estimator"] = self.estimator.name
        return _unpickled, (fields,)

    def prepare(self, design: Design, cache: BaseCache | None = None) -> Prepared:
        """The base, fitted to the design in this method's coordinates."""
        fitted = cache.prepare if cache else partial(prepare, design.rows)
        coordinates = self.coordinates(design)
        prepared = fitted(self.base, coordinates)
        if not (self.controls and prepared.problem.status & Status.FREE_ALIASED):
            return prepared
        # Controls may overlap, as regions do with their states. Only what they span matters, so
        # the columns that add nothing to it are set aside.
        asked = {0, *Columns(design).find("free", self.free)}
        in_order = sorted(coordinates.split(len(design.names))[0], key=lambda j: j not in asked)
        spare = redundant(design, in_order) - asked
        free = tuple(j for j in coordinates.free if j not in spare)
        return fitted(
            self.base, dataclasses.replace(coordinates, free=free, spare=tuple(sorted(spare)))
        )

    def controlled(self, model: Design | Sequence[str]) -> tuple[int, ...]:
        """The coefficients of the controls, where the intercept is 0 and is never one."""
        return tuple(j for j in Columns(model).find("controls", self.controls) if j)

    def coordinates(self, model: Design | Sequence[str]) -> Coordinates:
        """For a design, or for plain predictors with these names."""
        structure = model.structure if isinstance(model, Design) else None
        if not (self.free or self.controls) and self.target is None and self.restrictions is None:
            return Coordinates(self.scale, self.intercept, terms=structure)
        columns = Columns(model)
        controls = set(columns.find("controls", self.controls))
        # A baseline or an origin mixes a control with its lower terms, so those are free too.
        terms = (
            [t for t in structure.terms if controls.intersection(t.columns)] if structure else []
        )
        free = controls.union(columns.find("free", self.free), *(term.lower for term in terms))
        if 0 in free and self.intercept != "free":
            raise SpecificationError('To leave the intercept free, use intercept="free".')
        target = None if self.target is None else self._target(columns)
        plain = Coordinates(
            self.scale, self.intercept, tuple(sorted(free - {0})), target, terms=structure
        )
        if self.restrictions is None:
            return plain
        pooled = dataclasses.replace(plain, pooled=self.estimator.pools_restrictions)
        return restricted(pooled, self.restrictions, columns.names)

    def _target(self, columns: Columns) -> Array:
        width = len(columns.names)
        target = np.zeros(1 + width)
        try:
            if hasattr(self.target, "items"):
                for name, value in self.target.items():
                    target[columns.find("target", [str(name)])] = value
            elif np.size(self.target) == 1 + width and self.intercept != "none":
                target[:] = self.target
            else:
                target[1:] = self.target
        except SpecificationError:
            raise
        except (TypeError, ValueError):
            target[0] = np.nan
        if not np.isfinite(target).all():
            raise SpecificationError(
                f"The target must be {width} finite numbers, one for each predictor, or numbers by "
                "column name."
            )
        return target


def _unpickled(fields: dict[str, Any]) -> Method:
    estimator, settings = fields["estimator"], fields["settings"]
    if isinstance(estimator, str):
        estimator, _ = _look_up(estimator, settings)
    rules = {n: resolve(estimator, n, s) if isinstance(s, str) else s for n, s in settings.items()}
    return dataclasses.replace(Method(**fields), estimator=estimator, settings=rules)


def base_of(base: str | Base | Callable[..., Any]) -> Base:
    """From a name, which may carry the base's settings: "huber(c=1.5)"; or from a function."""
    if callable(base) and not isinstance(base, type):
        return FromFunction(base)
    return base if isinstance(base, Base) else from_call("base", base, BASES)


def given_options(options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Without those that are None."""
    return {word: value for word, value in (options or {}).items() if value is not None}


def require_given_once(text: object, written: Mapping[str, Any], beside: Mapping[str, Any]) -> None:
    """Refuse an option that is both `written` in an estimator's text and given `beside` it."""
    if twice := sorted(written.keys() & beside.keys()):
        raise SpecificationError(f"{listing(twice)} is given both in {text!r} and beside it.")


def as_names(given: Any) -> tuple[str, ...]:
    """From one name, or several."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [given]))


def _look_up(text: str, options: dict[str, Any]) -> tuple[Shrinker, dict[str, Any]]:
    name, written = read_call(text)
    require_given_once(text, written, options)
    options = given_options(written) | options
    if name in PAPER_NAMES:
        name, implied = read_call(PAPER_NAMES[name].meaning)
        options = implied | options
    if name in BASES and name not in CATALOGUE:
        raise SpecificationError(f"'{name}' is a base, not an estimator: use base={name}.")
    if name not in CATALOGUE:
        raise SpecificationError(unknown("estimator", name, [*CATALOGUE, *PAPER_NAMES]))
    general = GENERAL_FORMS.get(name)
    if general and options.keys() >= set(general.parameters) - set(CATALOGUE[name].parameters):
        return general, options
    return CATALOGUE[name], options


def stray_option(estimator: Shrinker, word: str) -> str:
    """The message for an option that the estimator does not take."""
    if word in ("k", "d", "r", "d1", "d2"):
        takes = listing(estimator.parameters) or 'none: name one that does, such as "ridge"'
        return f"The estimator '{estimator.name}' has no parameter '{word}'. It takes {takes}."
    return unknown("option", word, [*estimator.parameters, *OPTIONS, *Source.__annotations__])


def _one_of(option: str, value: object, choices: tuple[str, ...]) -> Any:
    if (word := str(value).lower()) not in choices:
        raise SpecificationError(f"{option} must be {listing(choices, last='or')}, not {value!r}.")
    return word


def _fraction(options: Mapping[str, Any]) -> float:
    fraction = options.get("target_fraction", 0.0)
    if not (isinstance(fraction, Real) and 0 <= float(fraction) <= 1):
        raise SpecificationError(f"target_fraction must be from 0 to 1, not {fraction!r}.")
    if fraction and "target" in options:
        raise SpecificationError("Give target or target_fraction, not both.")
    return float(fraction)
