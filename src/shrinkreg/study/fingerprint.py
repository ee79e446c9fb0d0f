"""A digest of everything that decides a cell's results, the user's functions and data included.

It errs one way only: two equal definitions may differ, which costs time, but never the reverse.
"""

import dataclasses
import hashlib
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

PACKAGE = Path(__file__).parents[1]
INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@cache
def _code_of_package() -> bytes:
    """The maths itself, which a researcher may be editing between runs."""
    digest = hashlib.sha256(np.__version__.encode())
    for layer in ("core", "bases", "shrinkage", "model", "study"):
        for file in sorted((PACKAGE / layer).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.digest()


def fingerprint(value: object) -> str | None:
    """None if `value` holds something whose state cannot be read, such as an open file."""
    digest = hashlib.sha256(_code_of_package())
    try:
        _Describer(SimpleNamespace(write=digest.update)).dump(value)
    except Exception:  # an object's own __reduce__ may raise anything
        return None
    return digest.hexdigest()


class _Describer(pickle.Pickler):
    """Pickle's walk over an object, but seeing the user's code by what it does, not by its name."""

    def __init__(self, sink: Any) -> None:
        super().__init__(sink, protocol=4)
        self.fast = True  # no references back, which would tell equal objects from identical ones
        self.seen: dict[int, tuple[int, object]] = {}
        self.words: set[str] = set()  # the names that the user's code mentions

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):  # whose order changes from run to run
            return ["set", *sorted(value, key=repr)]
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars, value.co_argcount)
            return [value.co_code, value.co_consts, value.co_exceptiontable, *names]
        if isinstance(value, FunctionType | ModuleType | type):
            return self._definition(value)
        if isinstance(value, staticmethod | classmethod | property):
            return [type(value).__name__, getattr(value, "__func__", None) or value.fget]  # type: ignore[union-attr]
        if isinstance(value, MappingProxyType):
            return dict(value)
        if callable(value) and not isinstance(value, np.ufunc) and hasattr(value, "__wrapped__"):
            return [type(value).__qualname__, value.__wrapped__]  # as from functools.cache
        if dataclasses.is_dataclass(value) and type(value).__module__.startswith("shrinkreg."):
            fields = dataclasses.fields(value)  # without what it has cached
            return [type(value), *(getattr(value, field.name) for field in fields)]
        return None

    def _definition(self, value: Any) -> Any:
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if _is_installed(str(home)) and not getattr(value, "__closure__", None):
            version = getattr(sys.modules.get(home.partition(".")[0]), "__version__", "")
            return f"{home}:{getattr(value, '__qualname__', '')}:{version}"
        if isinstance(value, ModuleType):  # only what some code has named, which it does first
            used = sorted(self.words & vars(value).keys())
            fresh = [name for name in used if hash((id(value), name)) not in self.seen]
            self.seen |= {hash((id(value), name)): (0, value) for name in fresh}
            return [home, {name: vars(value)[name] for name in fresh}]
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if _is_behaviour(k, v)}
            return [value.__qualname__, value.__bases__, members]
        self.words |= (names := set(_names(value.__code__)))
        used = [] if _is_installed(str(home)) else sorted(names & value.__globals__.keys())
        imported = [sys.modules[name] for name in sorted(names) if _is_users(name)]
        return [
            value.__code__,
            (value.__defaults__, value.__kwdefaults__, vars(value), imported),
            [cell.cell_contents for cell in value.__closure__ or ()],
            {name: value.__globals__[name] for name in used},
        ]


def _is_behaviour(name: str, member: object) -> bool:
    special = name.startswith(("__", "_abc_")) or hasattr(member, "__objclass__")
    return isinstance(member, FunctionType) or not special


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str):  # as in getattr(module, "name")
            yield constant


def _is_users(module: str) -> bool:
    """A module that a function may import for itself."""
    return module in sys.modules and not _is_installed(module)


def _is_installed(module: str) -> bool:
    package = module.partition(".")[0]
    if package == "shrinkreg" or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module != "__main__" and file.startswith(INSTALLED)
