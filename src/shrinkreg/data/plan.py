"""Which column plays which part: a formula and its options, matched to the columns of a table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression, parts
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import expressions, formula, value_labels
from shrinkreg.data.cleaning import RowSample, column_ends, complete_rows
from shrinkreg.data.columns import is_number, level_name
from shrinkreg.data.expressions import (
    CURVES,
    STATEFUL,
    Lag,
    all_variables,
    lags_in,
    operation,
    source_columns,
    variables,
)
from shrinkreg.data.formula import Atom, ModelFormula
from shrinkreg.data.frames import Frame
from shrinkreg.data.matrix import further_columns, model_matrix
from shrinkreg.data.missing_codes import with_likely_codes
from shrinkreg.data.recipe import Recipe
from shrinkreg.data.screening import screen
from shrinkreg.data.survival import EventStatus
from shrinkreg.data.terms import Term, expand
from shrinkreg.data.timeline import LABELS
from shrinkreg.errors import DataError, SpecificationError
from shrinkreg.notice import Notice

SIZES = ("weights", "counts", "trials")  # a row with 0 in any of these is left out
STATUS = "Surv's status"  # the role of the second part of a y that is given as sr.Surv
MOST_COUNTED = 1e15  # doubles hold every whole number up to about here


@dataclass(frozen=True)
class Plan:
    """A model in the table's own names: all that takes the table, or a block of it, to numbers.

    `make_plan` reads no rows. `learn` then adds the outcomes and the mean weight, and completes
    the recipe.
    """

    recipe: Recipe
    response: Expression | None
    roles: Mapping[str, str]  # the column of each of LABELS, SIZES, an offset vector and extras
    constants: Mapping[str, float]  # the roles that have one value for all the rows
    notices: tuple[Notice, ...]
    outcomes: tuple[Any, Any] | None = None  # the levels of the response coded 0 and 1
    order: tuple[str, ...] | None = None  # the levels in a response written ordered(y, ...)
    grades: tuple[str, ...] | None = None  # three or more ordered levels, coded from 1
    booleans: frozenset[str] = frozenset()  # the predictors that are true or false
    event: str | None = None  # the level of the response that is to be coded 1
    failures: Expression | None = None  # of a response written cbind(successes, failures)
    status: EventStatus | None = None  # of a response written Surv(time, status)
    mean_weight: float = 1.0  # the weights are divided by it, so that their scale never matters

    @property
    def has_trials(self) -> bool:
        return "trials" in self.roles or self.failures is not None

    @property
    def bare_offset(self) -> str | None:
        """The offset as a formula would have it, if there is one and no log was taken in it."""
        offsets = [*self.recipe.offsets, *filter(None, [self.roles.get("offset")])]
        if len(offsets) != 1 or any(
            (operation(e) or "").startswith("log") for e in parts(offsets[0])
        ):
            return None
        label = self.recipe.label(offsets[0])
        return label if isinstance(offsets[0], tuple) or label.isidentifier() else f"`{label}`"

    @cached_property
    def computed(self) -> tuple[Expression, ...]:
        """The transforms anywhere in the model."""
        everything = (self.response, self.failures, *self.recipe.atoms, *self.recipe.offsets)
        return tuple(e for e in everything if isinstance(e, tuple))

    @cached_property
    def lags(self) -> tuple[Lag, ...]:
        return lags_in(self.computed)

    @cached_property
    def _numbers(self) -> tuple[Expression, ...]:
        status = None if self.status is None else self.status.expression
        response = (e for e in (self.response, self.failures, status) if e is not None)
        others = (name for role, name in self.roles.items() if role not in LABELS)
        return (*response, *self.recipe.atoms, *self.recipe.offsets, *others)

    @cached_property
    def encoded(self) -> tuple[str, ...]:
        """The columns from which the rows' numbers are made."""
        return source_columns(self._numbers)

    @cached_property
    def used(self) -> tuple[str, ...]:
        """Those, and the columns that only label the rows."""
        labels = [self.roles[role] for role in LABELS if role in self.roles]
        return source_columns((*self.encoded, *labels)) if labels else self.encoded

    @cached_property
    def needed(self) -> tuple[str, ...]:
        """What a row must have. A column that enters only by its lags may be missing in it."""
        if not self.lags:
            return self.used
        return all_variables((*self._numbers, *self.roles.values()))

    @property
    def _as_factors(self) -> tuple[str, ...]:
        return source_columns(e for e in self.computed if operation(e) == "C")

    def attach(self, frame: Frame, vectors: Mapping[str, Any]) -> None:
        """Add a later block's vectors under the names that the first block's were given."""
        for role, vector in {**self.constants, **vectors}.items():
            frame.attach(str(self.response) if role == "y" else self.roles[role], vector)

    def require_usable(self, frame: Frame, text: Iterable[str] = ()) -> None:
        """Check the columns in use. Any but factors and `text` may be numbers written as text."""
        labels = self.used[len(self.encoded) :]
        frame.require_usable(self.used, {*self._as_factors, *text, *labels})

    def clean(self, frame: Frame, check: bool = True, unreached: Array | None = None) -> RowSample:
        """Drop incomplete and zero-weight rows. Without `check`, a large array is trusted."""
        # Named columns are searched for codes such as -999, which also shows those without gaps.
        ends = column_ends(frame, self.encoded) if frame.named else {}
        sound = {name for name, (least, most) in ends.items() if -np.inf < least <= most < np.inf}
        if not (check or frame.named or frame.small or self.computed or self.recipe.zero_terms):
            predictors = set(self.recipe.predictors).difference(self.roles.values())
            sound = {name for name in predictors if not frame.has_labels(name)}
        names = [name for name in self.needed if name not in sound]
        sizes = {role: self.roles[role] for role in SIZES if role in self.roles}
        whole = RowSample.whole(frame)
        zeros = [whole.values(name, {}) == 0 for name in sizes.values()]
        if self.response is not None and self.failures is not None:
            zeros.append(
                (whole.values(self.response, {}) == 0) & (whole.values(self.failures, {}) == 0)
            )
        sample = complete_rows(frame, names, np.any(zeros, axis=0) if zeros else None, unreached)
        for role, name in sizes.items():
            if (negative := sample.values(name, {}) < 0).any():
                problem = f"The {role}, '{name}', are negative"
                raise sample.refusal(negative, problem, "They must be zero or more.")
        factors = set(self._as_factors)
        return with_likely_codes(sample, {n: ends[n] for n in ends if n not in factors})

    def encode(self, sample: RowSample) -> Rows:
        """The numbers that a base sees."""
        y, trials, counts = self._y(sample), self.trials(sample), self.counts(sample)
        per_row = {
            role: sample.finite(name, {}, role)
            for role, name in self.roles.items()
            if role not in (*LABELS, "trials", "counts", "offset")  # the recipe sums the offsets
        }
        if self.status:
            per_row["status"] = self.status.encode(sample)
        if (weights := per_row.pop("weights", None)) is not None:
            weights = weights / self.mean_weight
        if trials is not None:
            y, weights = y / trials, trials if weights is None else weights * trials
        offset = self.recipe.offset(sample, self.roles.get("offset"))
        x = model_matrix(sample, self.recipe)
        per_row |= further_columns(sample, self.recipe)
        return Rows(x, y, weights, offset, counts, per_row, trials, counted=counts is not None)

    def counts(self, sample: RowSample) -> Array | None:
        """Fractions are refused: they are most often sampling weights, which count nothing."""
        if (name := self.roles.get("counts")) is None:
            return None
        counts = sample.finite(name, {}, "counts")
        if (bad := _not_counts(counts) | (counts > MOST_COUNTED)).any():
            raise sample.refusal(
                bad,
                f"The counts, '{name}', are not whole numbers up to {MOST_COUNTED:g}",
                "They say how many rows each row stands for. For sampling weights, use weights=.",
            )
        return counts

    def trials(self, sample: RowSample) -> Array | None:
        """Of each row, once its successes are known to be a count of some of them."""
        if self.failures is not None:
            successes = self._y(sample)
            failures = sample.finite(self.failures, {}, self.recipe.label(self.failures))
            if (bad := _not_counts(successes) | _not_counts(failures)).any():
                problem = "The successes and failures in cbind() are not both counts"
                raise sample.refusal(bad, problem, "They must be whole, and zero or more.")
            return successes + failures
        if (name := self.roles.get("trials")) is None:
            return None
        successes, trials = self._y(sample), sample.finite(name, {}, "trials")
        if (bad := _not_counts(trials)).any():
            raise sample.refusal(bad, "The trials are not a whole number", "They are a count.")
        if (bad := _not_counts(successes) | (successes > trials)).any():
            raise sample.refusal(
                bad,
                f"The response is not a count between 0 and '{name}'",
                "With trials it is the number of successes, not a proportion.",
            )
        return trials

    def _y(self, sample: RowSample) -> Array:
        response = self.response
        if response is None:
            return np.zeros(len(sample))
        if isinstance(response, str) and self.grades:
            codes, levels = sample.frame[response].coded(sample.positions())
            ranks = {level: rank for rank, level in enumerate(self.grades, 1)}
            return np.array([float(ranks.get(level, 0)) for level in levels])[codes]
        if isinstance(response, str) and self.outcomes and isinstance(self.outcomes[0], str):
            codes, levels = sample.frame[response].coded(sample.positions())
            return np.array([float(level == self.outcomes[1]) for level in levels])[codes]
        return sample.finite(response, self.recipe.fitted, self.recipe.label(response))


def _not_counts(values: Array) -> Array:
    return (values < 0) | (values != np.round(values))


def make_plan(
    model: ModelFormula, frame: Frame, roles: Mapping[str, Any], whole: bool = True
) -> Plan:
    """Vectors among the `roles` are attached to `frame`, which is `whole` or only a first block."""
    labels: dict[Expression, str] = {}
    as_codes: set[Expression] = set()  # I(x), where x alone would stand for its value labels

    def resolve(atom: Atom) -> Expression:
        expression = expressions.rename(atom.expression, frame.find, frame.position)
        if not variables(expression):
            raise SpecificationError(f"The term '{atom.text}' uses no column.")
        is_wrapped = isinstance(expression, str) and re.match(r"I\s*\(", atom.text)
        if is_wrapped and value_labels.labels_of(frame, str(expression)):
            as_codes.add(expression := ("*", expression, 1.0))
        if isinstance(expression, tuple):
            labels.setdefault(expression, atom.text)
        return expression

    columns, offsets = {}, []
    for role, value in roles.items():
        if role == "offset" and isinstance(value, str):
            offsets.append(resolve(formula.parse_offset(value, frame.position)))
        elif role != "event":
            columns[role] = _column_for(role, value, frame)
    response = resolve(model.response) if model.response else columns.pop("y", None)
    for role, column in (("y", response), (STATUS, columns.get(STATUS))):
        if role in roles:
            name = str(getattr(roles[role], "name", None) or role)
            _refuse_response_in_x(frame, name, str(column))
    written = {atom: resolve(atom) for atom in model.atoms}
    status: Expression | None = columns.pop(STATUS, None)
    outcome, failures = response, None
    if isinstance(response, tuple) and response[0] == "cbind":
        if "trials" in roles:
            raise SpecificationError(
                f"'{labels[response]}' gives the trials already, so leave out trials=."
            )
        response, failures = _two_parts(response, labels, ("successes", "failures"))
    elif isinstance(response, tuple) and response[0] == "Surv":
        response, status = _two_parts(response, labels, ("time", "status"))
    _refuse_misplaced([response, *offsets], labels)

    def expanded(tokens: Sequence[str | Atom]) -> list[Term]:
        meanings: dict[Any, list[Any]] = {t: [written[t]] for t in tokens if isinstance(t, Atom)}
        if "." in tokens:
            wrapped = (
                e for (e,) in meanings.values() if operation(e) in ("C", "offset") or e in as_codes
            )
            taken = {
                *source_columns(filter(None, [outcome, *offsets, *wrapped])),
                *columns.values(),
            }
            meanings["."] = [name for name in frame.names if name not in taken]
        return expand(meanings[token] if token in meanings else str(token) for token in tokens)

    terms = expanded(model.right)
    intercept = () in terms
    terms = _take_offsets([term for term in terms if term], offsets, labels)
    zeros = _of_zeros(expanded(model.zeros)) if model.zeros else []
    for part in (response, status):
        if part is not None and (part,) in (*terms, *zeros):
            raise SpecificationError(
                f"'{labels.get(part, part)}' is the response, so it cannot be a predictor too."
            )

    if any(known.book for known in frame.formats.values()):
        # A status keeps its labels, so that event= can name one.
        measured = response if status is not None and not isinstance(status, tuple) else outcome
        is_level = isinstance(outcome, str) and status is None
        numbers = [*offsets, *(name for role, name in columns.items() if role != "groups")]
        _apply_value_labels(frame, [*terms, *zeros], numbers if is_level else [measured, *numbers])
    only_by_dot = {atom for term in (*terms, *zeros) for atom in term}.difference(written.values())
    dot = [name for name in frame.names if name in only_by_dot] if only_by_dot else []
    left_out, notices = screen(frame, dot, whole)
    if left_out:
        terms, zeros = ([t for t in part if left_out.isdisjoint(t)] for part in (terms, zeros))
    constants = {role: value for role, value in roles.items() if is_number(value)}
    recipe = Recipe(
        tuple(terms),
        intercept,
        labels,
        offsets=tuple(offsets),
        needs_offset="offset" in columns,
        zero_terms=tuple(zeros),
    )
    event = _event(roles.get("event"))
    constants.pop("event", None)
    plan = Plan(recipe, response, columns, constants, notices, event=event, failures=failures)
    plan = replace(plan, order=model.order)
    if status is not None:
        frame.require_usable(variables(status))
        coded = EventStatus.of(status, recipe.label(status), frame, event)
        plan = replace(plan, status=coded, event=None, notices=(*notices, *coded.notices))
    elif event is not None and (plan.has_trials or not isinstance(response, str)):
        raise SpecificationError(
            "event= chooses a level of a response that is a column with two values. It has no "
            "meaning for a transform, or for successes out of trials."
        )
    if clashes := {lag.name for lag in plan.lags}.intersection(plan.used if plan.lags else ()):
        raise SpecificationError(f"The column '{min(clashes)}' has the name of a lag. Rename it.")
    plan.require_usable(frame)
    return replace(
        plan, notices=(*plan.notices, *value_labels.notices(frame, plan.encoded, response))
    )


def _apply_value_labels(frame: Frame, terms: list[Term], numbers: list[Any]) -> None:
    """Labelled codes stay numbers where the model computes with them."""
    atoms = {atom for term in terms for atom in term}
    computed = source_columns(e for e in atoms if operation(e) not in (None, "C"))
    for name in atoms.intersection(computed):
        if value_labels.is_factor(frame, str(name)):
            raise SpecificationError(
                f"The labels of '{name}' make it a factor, but the formula also computes with "
                f"it. Write I({name}) to use its codes as numbers, or C({name}) for the factor."
            )
    factors = source_columns(e for e in atoms if operation(e) == "C")
    value_labels.make_factors(frame, {*computed, *source_columns(filter(None, numbers))}, factors)


def _of_zeros(terms: list[Term]) -> list[Term]:
    if () not in terms or any(operation(atom) == "offset" for term in terms for atom in term):
        raise SpecificationError(
            "The part of a formula after '|' always has an intercept, and never an offset. Leave "
            "out any '- 1', and write an exposure there as a predictor, such as log(years)."
        )
    return [term for term in terms if term]


def _event(level: Any) -> str | None:
    if level is None:
        return None
    if not (isinstance(level, str | np.bool_) or is_number(level)):
        raise SpecificationError('event= is one level of the response, such as event="case".')
    return level_name(level.item() if isinstance(level, np.generic) else level)


def _two_parts(
    response: Any, labels: dict[Expression, str], titles: tuple[str, str]
) -> tuple[Expression, Expression]:
    """Of cbind() or Surv()."""
    text = labels.pop(response)
    for part, title in zip(response[1:], titles, strict=True):
        if not variables(part) or any(operation(e) in (*STATEFUL, "lag") for e in parts(part)):
            raise SpecificationError(
                f"The {title} in '{text}' must be a column, or arithmetic on columns."
            )
        if isinstance(part, tuple):
            labels.setdefault(part, f"{title} of {text}")
    return response[1], response[2]


def _column_for(role: str, given: Any, frame: Frame) -> str:
    """The column that was named, or else the one that the given values become."""
    if isinstance(given, str):
        return frame.find(given)
    own_name = getattr(given, "name", None) if role in ("y", STATUS) else None
    return frame.attach(own_name if own_name and isinstance(own_name, str) else role, given)


def _refuse_misplaced(single: Iterable[Any], labels: Mapping[Expression, str]) -> None:
    for expression, text in labels.items():
        if operation(expression) in ("cbind", "Surv"):
            raise SpecificationError(f"'{text}' can only be the response.")
    for expression in single:
        if operation(expression) in ("C", *CURVES, "offset"):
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
    if model.has_dot or isinstance(roles.get("offset"), str):
        return None
    atoms = (atom for atom in (model.response, *model.atoms) if atom)
    names = source_columns(atom.expression for atom in atoms)
    if "pi" in names:
        return None
    return [*names, *(name for name in roles.values() if isinstance(name, str))] or None


def label_columns(model: ModelFormula, roles: Mapping[str, Any]) -> list[str]:
    """The names, as written, of the groups and the columns in C(). A reader keeps these as they
    are written, as a double would make one label of 3.1 and 3.10."""
    expressions = [atom.expression for atom in (model.response, *model.atoms) if atom]
    factors = source_columns(e for e in expressions if operation(e) == "C")
    groups = [roles["groups"]] if isinstance(roles.get("groups"), str) else []
    as_numbers = source_columns(e for e in expressions if operation(e) != "C")
    return [name for name in (*factors, *groups) if name not in as_numbers]
