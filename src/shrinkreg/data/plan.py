"""Which column plays which part: a formula and its options, matched to the columns of a table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import expressions, formula
from shrinkreg.data.cleaning import RowSample, complete_rows
from shrinkreg.data.columns import is_number
from shrinkreg.data.expressions import operation, source_columns, variables
from shrinkreg.data.formula import Atom, ModelFormula
from shrinkreg.data.frames import Frame
from shrinkreg.data.matrix import model_matrix
from shrinkreg.data.recipe import Recipe
from shrinkreg.data.screening import screen
from shrinkreg.data.terms import Term, expand
from shrinkreg.errors import DataError, SpecificationError
from shrinkreg.notice import Notice


@dataclass(frozen=True)
class Plan:
    """A model in the table's own names: all that takes the table, or a block of it, to numbers.

    `make_plan` reads no rows. `learn` then adds the outcomes, and completes the recipe.
    """

    recipe: Recipe
    response: Expression | None
    roles: Mapping[str, str]  # the column of the weights, trials, groups, offset vector or extras
    constants: Mapping[str, float]  # the roles that have one value for all the rows
    notices: tuple[Notice, ...]
    outcomes: tuple[Any, Any] | None = None  # the levels of the response coded 0 and 1
    booleans: frozenset[str] = frozenset()  # the predictors that are true or false

    @cached_property
    def computed(self) -> tuple[Expression, ...]:
        """The transforms anywhere in the model."""
        everything = (self.response, *self.recipe.atoms, *self.recipe.offsets)
        return tuple(e for e in everything if isinstance(e, tuple))

    @cached_property
    def used(self) -> tuple[str, ...]:
        response = () if self.response is None else (self.response,)
        terms = (*self.recipe.atoms, *self.recipe.offsets)
        return source_columns((*response, *terms, *self.roles.values()))

    def attach(self, frame: Frame, vectors: Mapping[str, Any]) -> None:
        """Add a later block's vectors under the names that the first block's were given."""
        for role, vector in {**self.constants, **vectors}.items():
            frame.attach(str(self.response) if role == "y" else self.roles[role], vector)

    def require_usable(self, frame: Frame, text: Iterable[str] = ()) -> None:
        """Check the columns in use. Any but factors and `text` may be numbers written as text."""
        factors = (variables(e)[0] for e in self.computed if operation(e) == "C")
        frame.require_usable(self.used, {*factors, *text, self.roles.get("groups")})

    def clean(self, frame: Frame, check: bool = True) -> RowSample:
        """Drop incomplete and zero-weight rows. Without `check`, large predictors are trusted."""
        names: Iterable[str] = self.used
        if not (check or frame.small or self.computed):
            predictors = set(self.recipe.atoms).difference(self.roles.values())
            names = [name for name in names if name not in predictors or frame.has_labels(name)]
        weights = {role: self.roles[role] for role in ("weights", "trials") if role in self.roles}
        zeros = [RowSample.whole(frame).values(name, {}) == 0 for name in weights.values()]
        sample = complete_rows(frame, names, np.any(zeros, axis=0) if zeros else None)
        for role, name in weights.items():
            if (negative := sample.values(name, {}) < 0).any():
                problem = f"The {role}, '{name}', are negative"
                raise sample.refusal(negative, problem, "They must be zero or more.")
        return sample

    def encode(self, sample: RowSample) -> Rows:
        """The numbers that a base sees."""
        y = self._y(sample)
        per_row = {
            role: sample.finite(name, {}, role)
            for role, name in self.roles.items()
            if role not in ("groups", "offset")  # groups are labels; the recipe sums the offsets
        }
        weights, trials = per_row.pop("weights", None), per_row.pop("trials", None)
        if trials is not None:
            _require_successes(y, trials, sample, self.roles["trials"])
            y, weights = y / trials, trials if weights is None else weights * trials
        offset = self.recipe.offset(sample, self.roles.get("offset"))
        return Rows(model_matrix(sample, self.recipe), y, weights, offset, extra=per_row)

    def _y(self, sample: RowSample) -> Array:
        response = self.response
        if response is None:
            return np.zeros(len(sample))
        if isinstance(response, str) and self.outcomes and isinstance(self.outcomes[0], str):
            codes, levels = sample.frame[response].coded(sample.positions())
            return np.array([float(level == self.outcomes[1]) for level in levels])[codes]
        return sample.finite(response, self.recipe.fitted, self.recipe.label(response))


def _require_successes(y: Array, trials: Array, sample: RowSample, name: str) -> None:
    if (bad := trials != np.round(trials)).any():
        raise sample.refusal(bad, "The trials are not a whole number", "They are a count.")
    if (bad := (y < 0) | (y > trials) | (y != np.round(y))).any():
        raise sample.refusal(
            bad,
            f"The response is not a count between 0 and '{name}'",
            "With trials it is the number of successes, not a proportion.",
        )


def make_plan(
    model: ModelFormula, frame: Frame, roles: Mapping[str, Any], whole: bool = True
) -> Plan:
    """Vectors among the `roles` are attached to `frame`, which is `whole` or only a first block."""
    labels: dict[Expression, str] = {}

    def resolve(atom: Atom) -> Expression:
        expression = expressions.rename(atom.expression, frame.find, frame.position)
        if not variables(expression):
            raise SpecificationError(f"The term '{atom.text}' uses no column.")
        if isinstance(expression, tuple):
            labels.setdefault(expression, atom.text)
        return expression

    columns, offsets = {}, []
    for role, value in roles.items():
        if role == "offset" and isinstance(value, str):
            offsets.append(resolve(formula.parse_offset(value, frame.position)))
        else:
            columns[role] = _column_for(role, value, frame)
    response = resolve(model.response) if model.response else columns.pop("y", None)
    if "y" in roles:
        _refuse_response_in_x(frame, str(getattr(roles["y"], "name", None) or "y"), str(response))
    written = {atom: resolve(atom) for atom in model.atoms}
    _refuse_misplaced([response, *offsets], labels)

    dot: list[Any] = []
    if "." in model.right:
        wrapped = (e for e in written.values() if operation(e) in ("C", "offset"))
        taken = {*source_columns(filter(None, [response, *offsets, *wrapped])), *columns.values()}
        dot = [name for name in frame.names if name not in taken]
    meanings: dict[str | Atom, list[Expression]] = {atom: [e] for atom, e in written.items()}
    meanings["."] = dot
    terms = expand(meanings[token] if token in meanings else str(token) for token in model.right)
    intercept = () in terms
    terms = _take_offsets([term for term in terms if term], offsets, labels)
    if response is not None and (response,) in terms:
        raise SpecificationError(
            f"'{labels.get(response, response)}' is the response, so it cannot be a predictor too."
        )

    only_by_dot = {atom for term in terms for atom in term}.difference(written.values())
    left_out, notices = screen(frame, [name for name in dot if name in only_by_dot], whole)
    if left_out:
        terms = [term for term in terms if left_out.isdisjoint(term)]
    constants = {role: value for role, value in roles.items() if is_number(value)}
    recipe = Recipe(
        tuple(terms), intercept, labels, offsets=tuple(offsets), needs_offset="offset" in columns
    )
    plan = Plan(recipe, response, columns, constants, notices)
    plan.require_usable(frame)
    return plan


def _column_for(role: str, given: Any, frame: Frame) -> str:
    """The column that was named, or else the one that the given values become."""
    if isinstance(given, str):
        return frame.find(given)
    own_name = getattr(given, "name", None) if role == "y" else None
    return frame.attach(own_name if own_name and isinstance(own_name, str) else role, given)


def _refuse_misplaced(single: Iterable[Any], labels: Mapping[Expression, str]) -> None:
    for expression in single:
        if operation(expression) in ("C", "poly", "powers", "offset"):
            raise SpecificationError(f"'{labels[expression]}' cannot be a response or an offset.")


def _refuse_response_in_x(frame: Frame, predictor: str, response: str) -> None:
    if predictor not in frame.position:
        return
    a, b = frame[predictor], frame[response]
    if (
        a is not b
        and a.levels == b.levels
        and np.array_equal(a.values[:], b.values[:], equal_nan=True)
    ):
        raise DataError(f"The response '{predictor}' is among the columns of X. Drop it from X.")


def _take_offsets(
    terms: list[Term], offsets: list[Expression], labels: dict[Expression, str]
) -> list[Term]:
    """The terms without those written offset(...), which are added to `offsets`."""
    found = {e for e in labels if operation(e) == "offset"}
    for term in terms if found else ():
        if len(term) > 1 and found.intersection(term):
            raise SpecificationError("An offset cannot be part of an interaction.")
        if term[0] in found:
            offsets.append(inner := term[0][1])  # type: ignore[index]
            if isinstance(inner, tuple):
                labels.setdefault(inner, labels[term[0]].partition("(")[2][:-1])
    return [term for term in terms if term[0] not in found]


def columns_needed(model: ModelFormula, roles: Mapping[str, Any]) -> list[str] | None:
    """The names as written, or None if the table itself must be seen to know."""
    if "." in model.right or isinstance(roles.get("offset"), str):
        return None
    atoms = (atom for atom in (model.response, *model.atoms) if atom)
    names = [name for atom in atoms for name in variables(atom.expression)]
    if "pi" in names:
        return None
    return [*names, *(name for name in roles.values() if isinstance(name, str))] or None
