"""A recipe in JSON's types. What is read back is checked, since a file may have been altered."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from functools import partial
from typing import Any, TypeVar

from shrinkreg.arithmetic import Expression, parts
from shrinkreg.data import expressions, limits
from shrinkreg.data.clock import WRITINGS, Clock
from shrinkreg.data.coding import Coding
from shrinkreg.data.columns import level_name, natural_order
from shrinkreg.data.expressions import FUNCTIONS, STATEFUL, Recurrence, operation
from shrinkreg.data.files import Format, ReadOptions
from shrinkreg.data.files.table import Codebook
from shrinkreg.data.lags import History
from shrinkreg.data.record import KEPT_OPTIONS, Record
from shrinkreg.data.splines import SPLINES, Knots
from shrinkreg.data.timeline import LABELS
from shrinkreg.errors import DataError, LimitError

C = TypeVar("C", bound=Coding)

VERSION = 2
KINDS = (None, "number", "date", "boolean", "text", "label")


def dump(coding: Coding, record: Record) -> dict[str, Any]:
    saved = {part.name: _lists(getattr(coding, part.name)) for part in fields(Coding)}
    options = {name: _lists(getattr(record.options, name)) for name in KEPT_OPTIONS}
    kept = asdict(record) | {"options": options, "trials": _lists(record.trials)}
    kept["bare"] = {name: list(sizes) for name, sizes in record.bare.items()}
    kept["history"] |= {name: list(kept["history"][name]) for name in ("ticks", "units")}
    return {"version": VERSION, **saved, "record": kept}


def load(kind: type[C], saved: Any) -> tuple[C, Record]:
    try:
        if saved["version"] not in (1, VERSION):
            raise ValueError(f"only versions up to {VERSION} can be read")
        coding = kind(
            terms=_terms(saved["terms"]),
            intercept=typed(bool, saved["intercept"]),
            labels={_expression(e): _text(label) for e, label in saved["labels"]},
            levels={_expression(e): _items(levels, _text) for e, levels in saved["levels"]},
            fitted={_expression(e): _state(e, state) for e, state in saved["fitted"]},
            offsets=_items(saved["offsets"], partial(_expression, depth=1)),
            needs_offset=typed(bool, saved["needs_offset"]),
            dates=_items(saved.get("dates", []), _text),
            zero_terms=_terms(saved.get("zero_terms", [])),
        )
        _validate(coding)
        _validate(coding.zeros)
        record = _implied(coding) if saved["version"] == 1 else _record(saved["record"])
        if record.history.ticks and {lag.column for lag in coding.lags} - {*record.history.values}:
            raise ValueError("its last rows lack a column")
    except LimitError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"The saved recipe is damaged: {reason}.") from error
    limits.check_width(len(coding.layout.names) + len(coding.zeros.layout.names))
    return coding, record


def _terms(saved: Any) -> tuple[tuple[Expression, ...], ...]:
    return tuple(_items(term, _expression) for term in typed(list, saved))


def _book(saved: Any) -> Codebook | None:
    if saved is None:
        return None
    labels = {code: _text(label) for code, label in typed(dict, saved["labels"]).items()}
    return Codebook(labels, [[float(low), float(high)] for low, high in saved["missing"]])


def _record(saved: Any) -> Record:
    formats = {
        name: Format(**typed(dict, known) | {"book": _book(known.get("book"))})
        for name, known in typed(dict, saved["formats"]).items()
    }
    for known in formats.values():
        ReadOptions(decimal=known.decimal, date_order=known.date_order)  # which checks them
        if known.kind not in KINDS or not isinstance(known.unit, str | None):
            raise ValueError("a column's format is not valid")
    if not 0 < (mean_weight := float(saved["mean_weight"])) < math.inf:
        raise ValueError("its mean weight is not a positive number")
    return Record(
        formats,
        ReadOptions(**{name: saved["options"][name] for name in KEPT_OPTIONS}),
        {name: (float(a), float(b)) for name, (a, b) in typed(dict, saved["bare"]).items()},
        None if saved["weights"] is None else _text(saved["weights"]),
        mean_weight,
        None if saved["trials"] is None else _trials(saved["trials"]),
        _history(**saved["history"]),
    )


def _history(clock: Any, columns: Any, ticks: Any, units: Any, values: Any) -> History:
    cell = partial(typed, str | float | None)
    history = History(
        None if clock is None else checked_clock(clock),
        {
            role: None if name is None else _text(name)
            for role, name in typed(dict, columns).items()
        },
        _items(ticks, float),
        _items(units, _text),
        {name: _items(cells, cell) for name, cells in typed(dict, values).items()},
    )
    lengths = set(map(len, [history.ticks, history.units, *history.values.values()]))
    timed = (clock is not None) == ("time" in history.columns)
    if len(lengths) > 1 or not timed or {*history.columns} - {*LABELS}:
        raise ValueError("the order of its lags is not valid")
    return history


def checked_clock(saved: Any) -> Clock:
    writing, calendar = saved["writing"], _text(saved["calendar"])
    hour, step = float(saved["hour"]), float(saved["step"])
    known = writing in WRITINGS and re.fullmatch("|months|(?!0{7})[01]{7}", calendar)
    if not (known and math.isfinite(hour) and 1e-300 <= step < math.inf):
        raise ValueError("its 'clock' is not one that is known")
    return Clock(writing, calendar, hour, step, typed(bool, saved["even"]))


def _trials(saved: Any) -> Expression:
    trials = _expression(saved, depth=1)
    if any(operation(part) in (*STATEFUL, "lag") for part in parts(trials)):
        raise ValueError("its trials are not arithmetic on columns")
    return trials


def _implied(coding: Coding) -> Record:
    """Version 1 has no record. Its levels show which columns held text, and no unit is known."""
    formats = dict.fromkeys(coding.variables, Format())
    formats |= dict.fromkeys(coding.dates, Format("date"))
    for name, levels in coding.factors.items():
        if not all(map(_names_a_value, levels)):
            formats[name] = Format("text")
    return Record(formats)


def _names_a_value(level: str) -> bool:
    """Whether it is what a number, a date or a truth value is called as a level."""
    if re.fullmatch(r"True|False|\d{4}-\d\d-\d\d(T.*)?", level):
        return True
    return math.isfinite(value := natural_order(level)[0]) and level_name(value) == level


def _validate(coding: Coding) -> None:
    limits.check_width(len(coding.terms))
    if len(set(map(frozenset, coding.terms))) < len(coding.terms) or not all(
        0 < len(term) == len(set(term)) <= limits.ORDER for term in coding.terms
    ):
        raise ValueError("a term is empty, repeated or too long")
    atoms = set(coding.atoms)
    for e, levels in coding.levels.items():
        factor = e in atoms and (operation(e) == "C" or expressions.bare_variable(e))
        if not (factor and 0 < len(levels) == len(set(levels)) <= limits.LEVELS):
            raise ValueError("a factor's levels are not valid")
    for e in (*coding.atoms, *coding.offsets):
        described = isinstance(e, str) or (e in coding.labels and expressions.variables(e))
        if not described or (operation(e) == "C" and e not in coding.levels):
            raise ValueError("a term lacks its column, its name or its levels")
        for part in parts(e):
            if operation(part) in STATEFUL:
                state, kind = coding.fitted[part], str(operation(part))
                degree = SPLINES[kind] + len(state.inner) if kind in SPLINES else len(state.spreads)
                if operation(part) != "center" and degree != expressions.degree(part):
                    raise ValueError("a transform's state does not match its degree")


def _expression(saved: object, depth: int = 0) -> Expression:
    whole = depth == 0
    match saved if depth <= limits.NESTING + 2 else None:
        case str(name):
            return name
        case int() | float() as number if not whole and math.isfinite(number):
            return float(number)
        case ["C", operand, str(baseline)] if whole:
            if expressions.bare_variable(variable := _expression(operand, depth + 1)):
                return ("C", variable, baseline)
        case ["lag", operand, int() | float() as periods] if 1 <= periods <= limits.LAG:
            return ("lag", _expression(operand, depth + 1), float(int(periods)))
        case ["ns" | "bs" as name, operand, int() | float() as columns, *knots] if (
            whole and columns in range(1, limits.SPLINE_COLUMNS + 1)
        ):
            return (name, _expression(operand, depth + 1), float(columns), *_items(knots, float))
        case ["poly" | "powers" as name, operand, int() | float() as power] if (
            whole and power in range(1, limits.DEGREE + 1)
        ):
            return (name, _expression(operand, depth + 1), float(power))
        case [str(name), a, b] if (name, 2) in FUNCTIONS:
            return (name, _expression(a, depth + 1), _expression(b, depth + 1))
        case [str(name), operand] if (name, 1) in FUNCTIONS or name in ("center", "scale"):
            return (name, _expression(operand, depth + 1))
    raise ValueError("a term is not one of the allowed transforms")


def _lists(value: Any) -> Any:
    """A mapping becomes a list of pairs, since its keys are not text."""
    if isinstance(value, Mapping):
        value = tuple(value.items())
    return [_lists(item) for item in value] if isinstance(value, tuple) else value


def typed(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(
            f"a {type(value).__name__} stands where a {getattr(kind, '__name__', 'value')} should"
        )
    return value


def _text(value: Any) -> str:
    return typed(str, value)


def _items(values: Any, read: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(map(read, typed(list, values)))


def _state(transform: Any, saved: Any) -> Recurrence | Knots:
    if transform[0] not in SPLINES:
        return _recurrence(*saved)
    least, inner, most = saved
    if not (knots := Knots(float(least), _items(inner, float), float(most))).valid:
        raise ValueError("a spline's knots are not in order")
    return knots


def _recurrence(count: Any, centres: Any, spreads: Any) -> Recurrence:
    state = Recurrence(float(count), tuple(map(float, centres)), tuple(map(float, spreads)))
    finite = all(map(math.isfinite, (state.size, *state.centres, *state.spreads)))
    sized = state.size >= len(state.centres) == len(state.spreads) + 1
    if not (finite and sized and min(state.spreads, default=1) > 0):
        raise ValueError("a transform's state is not valid")
    return state
