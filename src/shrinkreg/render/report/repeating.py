"""The command, or failing that the Python, that makes a report again."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from numbers import Real
from pathlib import Path
from typing import Any

from shrinkreg import datasets
from shrinkreg.bases import Base, is_built_in
from shrinkreg.core.rows import Rows
from shrinkreg.data.files import expanded
from shrinkreg.model.method import OPTIONS
from shrinkreg.model.result import Fit
from shrinkreg.render.flags import flag_for
from shrinkreg.shrinkage.catalogue import CATALOGUE, GENERAL_FORMS
from shrinkreg.shrinkage.rules import Rule

DEFAULTS = {
    "estimator": "adaptive",
    "base": "ols",
    "scale": "unit",
    "intercept": "free",
    "target_fraction": 0,
    "level": 0.95,
    "method": "default",
}
REPEATABLE = ("controls", "free", "restrictions", "missing", "text")
NO_FLAG = ("d1", "d2")
UNKNOWN = object()  # a value that cannot be written out, such as a frame


class Call:
    """The arguments of `sr.report`, less the options that are at their defaults."""

    def __init__(self, model: object, data: Any, options: Mapping[str, Any]) -> None:
        self.model = model if isinstance(model, str) else None
        self.has_data = data is not None
        self.options = _not_default(options)
        self.file = _file_name(data)

    @staticmethod
    def of_fit(fit: Fit, display: Mapping[str, Any]) -> Call:
        """The call that would make this fit, as far as the fit remembers it."""
        method, design = fit.method, fit.design
        if not isinstance(rows := design.rows, Rows):
            return Call(UNKNOWN, None, display)
        listed = method.estimator in (*CATALOGUE.values(), *GENERAL_FORMS.values())
        options = {"estimator": method.estimator.name if listed else UNKNOWN}
        options |= {name: _setting(setting) for name, setting in method.settings.items()}
        options |= {name: getattr(method, name) for name in OPTIONS}
        if fit.textbook:
            options["cov"] = "model"
        if cov := fit.covariance:
            options["cov"] = cov.kind if cov.lags is None else f"{cov.kind}(lags={cov.lags})"
        if rows.weights is not None:
            options["trials" if design.has_trials else "weights"] = UNKNOWN
        offset_outside_formula = len(design.recipe.offsets) > design.formula.count("offset(")
        if design.recipe.needs_offset or offset_outside_formula:
            options["offset"] = UNKNOWN
        if design.groups is not None:
            options["groups"] = UNKNOWN
        return Call(design.formula, UNKNOWN, {**options, **display})

    def command(self, output: str) -> str | None:
        """None if the data or an option cannot be typed on a command line."""
        if self.file is None or not isinstance(self.model, str):
            return None
        options = dict(self.options)
        read = options.pop("read", {})
        options |= _not_default(read if isinstance(read, Mapping) else asdict(read))
        flags = []
        for name, value in options.items():
            for each in _flag_values(name, value):
                if name in NO_FLAG or not isinstance(each, str | Real):
                    return None
                flags += [flag_for(name), str(each)]
        flags += ["-o", _shareable(output)]
        arguments = [self.file, self.model]
        like_a_flag = any(argument.startswith("-") for argument in arguments)
        words = [*flags, "--", *arguments] if like_a_flag else [*arguments, *flags]
        if os.name == "nt" and any(re.search(r'["$`%]', word) for word in words):
            return None  # cmd and PowerShell do not agree on how to quote these
        return " ".join(map(quoted, ["shrinkreg", "report", *words]))

    def python(self, output: str) -> str:
        """What cannot be written out is left to a variable with the argument's name."""
        if isinstance(self.model, str):
            data = repr(self.file) if self.file else "data"
            if self.file in datasets.names():
                data = f"sr.datasets.path({data})"
            words = [repr(self.model), data]
        else:
            words = ["X", "y"] if self.has_data else ["fit"]
        words += [f"{name}={_literal(value) or name}" for name, value in self.options.items()]
        return f"sr.report({', '.join(words)}).save({_shareable(output)!r})"


def quoted(word: str) -> str:
    """Double quotes mean the same in every shell, Windows's too, so use them where they do."""
    if re.fullmatch(r"[\w./:=+-]+", word, re.ASCII):
        return word
    return shlex.quote(word) if os.name != "nt" and re.search(r'["$`\\!]', word) else f'"{word}"'


def _file_name(data: object) -> str | None:
    """As the command takes it: a bundled data set goes by its name."""
    if not isinstance(data, str | os.PathLike):
        return None
    bundled = (name for name in datasets.names() if datasets.path(name) == data)
    return next(bundled, _shareable(os.fspath(data)))


def _shareable(path: str) -> str:
    """A report is sent to others, so it shows no full path."""
    return Path(path).name if expanded(path).is_absolute() else path


def _not_default(options: Mapping[str, Any]) -> dict[str, Any]:
    """In one order however they were given, so that the call makes the very same page."""
    kept = {}
    for name in sorted(options, key=lambda name: (name != "estimator", name)):
        value = options[name]
        if isinstance(value, Base):
            value = value.label if is_built_in(value) else UNKNOWN
        comparable = isinstance(value, str | Real | tuple)
        if not (value is None or (comparable and value in (DEFAULTS.get(name), ()))):
            kept[name] = value
    return kept


def _flag_values(name: str, value: Any) -> Sequence[object]:
    """One for each time that the option's flag is given."""
    if name == "target":
        by_name = hasattr(value, "items")
        return [f"{column}={float(b)!r}" for column, b in value.items()] if by_name else [UNKNOWN]
    return value if name in REPEATABLE and isinstance(value, list | tuple) else [value]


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
