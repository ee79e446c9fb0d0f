"""The command, or failing that the Python, that makes a report again."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from shrinkreg import datasets
from shrinkreg.bases import Base
from shrinkreg.core.rows import Rows
from shrinkreg.model.method import OPTIONS
from shrinkreg.render.flags import as_flags, as_in_the_file, flag_for
from shrinkreg.shrinkage.catalogue import CATALOGUE, GENERAL_FORMS
from shrinkreg.shrinkage.rules import Rule

if TYPE_CHECKING:
    from shrinkreg.model.result import Fit

DEFAULTS = {
    "estimator": "adaptive",
    "base": "ols",
    "scale": "unit",
    "intercept": "free",
    "target_fraction": 0,
    "level": 0.95,
    "method": "default",
}
REPEATABLE = ("free", "restrictions", "missing", "text")
NO_FLAG = ("r", "d1", "d2")
UNKNOWN = object()  # a value that cannot be written out, such as a frame


@dataclass(frozen=True)
class Call:
    model: Any
    data: Any
    options: Mapping[str, Any]  # of the fit
    display: Mapping[str, Any]  # of the report

    @staticmethod
    def of_fit(fit: Fit, display: Mapping[str, Any]) -> Call:
        """The call that would make this fit, as far as the fit remembers it."""
        method, design, cov = fit.method, fit.design, fit.covariance
        if not isinstance(rows := design.rows, Rows):
            return Call(UNKNOWN, None, {}, display)
        named = method.estimator in (*CATALOGUE.values(), *GENERAL_FORMS.values())
        options = {"estimator": method.estimator.name if named else UNKNOWN}
        options |= {name: _setting(setting) for name, setting in method.settings.items()}
        options |= {name: getattr(method, name) for name in OPTIONS}
        options["cov"] = cov and cov.kind + f"(lags={cov.lags})" * (cov.lags is not None)
        outside_formula = len(design.recipe.offsets) > design.formula.count("offset(")
        vectors = {
            "trials" if design.has_trials else "weights": rows.weights is not None,
            "offset": design.recipe.needs_offset or outside_formula,
            "groups": design.groups is not None,
        }
        options |= {role: UNKNOWN for role, used in vectors.items() if used}
        return Call(design.formula, UNKNOWN, options, display)

    @property
    def file(self) -> str | None:
        if not isinstance(self.data, str | os.PathLike):
            return None
        bundled = (name for name in datasets.names() if datasets.path(name) == self.data)
        return next(bundled, os.fspath(self.data))

    def reword(self, text: str) -> str:
        """Advice in the words of the way that repeats the report."""
        text = as_in_the_file(text) if self.file else text
        return as_flags(text) if self.command("") else text

    def command(self, output: str) -> str | None:
        """None if the data or an option cannot be typed on a command line."""
        given = self._given
        read = given.pop("read", {})
        given |= _not_default(asdict(read) if is_dataclass(read) else read)  # type: ignore[arg-type]
        flags = [*(f for pair in given.items() for f in _flags(*pair)), ("-o", output)]
        if self.file is None or not isinstance(self.model, str) or None in flags:
            return None
        arguments = [self.file, self.model]
        options = [word for flag in flags for word in flag or ()]
        like_a_flag = any(argument.startswith("-") for argument in arguments)
        words = [*options, "--", *arguments] if like_a_flag else [*arguments, *options]
        return " ".join(map(quoted, ["shrinkreg", "report", *words]))

    def python(self, output: str) -> str:
        source = ["fit"] if self.data is None else ["X", "y"]
        if isinstance(self.model, str):
            source = [repr(self.model), repr(os.fspath(self.data)) if self.file else "data"]
        words = [f"{name}={_literal(value) or name}" for name, value in self._given.items()]
        return f"sr.report({', '.join([*source, *words])}).save({output!r})"

    @property
    def _given(self) -> dict[str, Any]:
        options = sorted(self.options.items(), key=lambda pair: (pair[0] != "estimator", pair[0]))
        return _not_default({**dict(options), **self.display})


def quoted(word: str) -> str:
    """Double quotes mean the same in every shell, Windows's too, so use them where they do."""
    if shlex.quote(word) == word or re.search(r'["$`\\!]', word):
        return shlex.quote(word)
    return f'"{word}"'


def _not_default(options: Mapping[str, Any]) -> dict[str, Any]:
    kept = {}
    for name, value in options.items():
        value = _base_in_words(value) if isinstance(value, Base) else value
        plain = isinstance(value, str | Real | tuple)
        if value is not None and not (plain and value in (DEFAULTS.get(name), ())):
            kept[name] = value
    return kept


def _base_in_words(base: Base) -> str:
    usual = asdict(type(base)())
    settings = [f"{name}={value!r}" for name, value in asdict(base).items() if value != usual[name]]
    return f"{base.name}({', '.join(settings)})" if settings else base.name


def _flags(name: str, value: Any) -> Iterator[tuple[str, str] | None]:
    values = value if name in REPEATABLE and isinstance(value, list | tuple) else [value]
    if name == "target":
        by_name = hasattr(value, "items")
        values = [f"{column}={float(b)!r}" for column, b in value.items()] if by_name else [UNKNOWN]
    for each in values:
        typed = isinstance(each, str | Real) and name not in NO_FLAG
        yield (flag_for(name), str(each)) if typed else None


def _literal(value: Any) -> str | None:
    """Python for a short value made of words and numbers."""
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return repr(value) if len(value) <= 20 and all(map(_literal, items)) else None
    if isinstance(value, str):
        return repr(value)
    return str(value) if isinstance(value, Real) else None


def _setting(setting: Any) -> Any:
    if not isinstance(setting, Rule):
        return float(setting)
    return setting.name if setting.definition else UNKNOWN  # the user's own function has none
