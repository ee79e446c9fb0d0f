"""A digest of everything that decides a cell's results, the user's functions and data included.

It errs one way only: two equal definitions may differ, which costs time, but never the reverse.
"""

import dataclasses
import dis
import hashlib
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

PACKAGE = Path(__file__).parents[1]
INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def _code_of_package() -> bytes:
    """The maths itself, which a researcher may be editing between runs."""
    digest = hashlib.sha256(np.__version__.encode())
    for layer in (
        "core",
        "numerics",
        "bases",
        "shrinkage",
        "engine",
        "inference",
        "model",
        "study",
    ):
        for file in sorted((PACKAGE / layer).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.digest()


CODE = _code_of_package()  # as it was when imported


def fingerprint(value: object) -> str | None:
    """None if `value` holds something whose state cannot be read, such as an open file."""
    digest = hashlib.sha256(CODE)
    describer = _Describer(SimpleNamespace(write=digest.update))
    try:
        describer.dump(value)
        while members := describer.unread_members():
            describer.dump(members)
    except Exception:  # an object's own __reduce__ may raise anything
        return None
    return digest.hexdigest()


class _Describer(pickle.Pickler):
    """Pickle's walk over an object, but seeing the user's code by what it does, not by its name."""

    def __init__(self, sink: Any) -> None:
        super().__init__(sink, protocol=4)
        self.fast = True  # no references back, which would tell equal objects from identical ones
        self.seen: dict[object, int] = {}
        self.words: set[str] = set()  # the names that the user's code mentions
        self.modules: dict[ModuleType, set[str]] = {}  # the user's, with the members already read

    def unread_members(self) -> list[tuple[str, object]]:
        """Of the user's modules, whatever any of their code names."""
        members = []
        for module, read in self.modules.items():
            fresh = self.words & vars(module).keys() - read
            members += [(name, vars(module)[name]) for name in sorted(fresh)]
            read |= fresh
        return members

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):  # whose order changes from run to run
            return ["set", *sorted(value, key=repr)]
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars, value.co_argcount)
            return [value.co_code, value.co_consts, value.co_exceptiontable, *names]
        if isinstance(value, FunctionType | ModuleType | type):
            return self._definition(value)
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, MappingProxyType):
            return dict(value)
        if hasattr(value, "cache_info") or isinstance(value, staticmethod | classmethod):
            return [type(value), value.__wrapped__]
        if dataclasses.is_dataclass(value) and type(value).__module__.startswith("shrinkreg."):
            fields = dataclasses.fields(value)  # without what it has cached
            return [type(value), *(getattr(value, field.name) for field in fields)]
        return None

    def _definition(self, value: Any) -> Any:
        if isinstance(value, FunctionType):  # a wrapper's __module__ is that of what it wraps
            home = str(value.__globals__.get("__name__"))
        else:
            home = str(value.__name__ if isinstance(value, ModuleType) else value.__module__)
        installed = _is_installed(home)
        if installed and not getattr(value, "__closure__", None):
            version = getattr(sys.modules.get(home.partition(".")[0]), "__version__", "")
            return f"{home}:{getattr(value, '__qualname__', '')}:{version}"
        if isinstance(value, ModuleType):
            self.modules.setdefault(value, set())
            return home
        if value in self.seen:
            return self.seen[value]
        self.seen[value] = len(self.seen)
        if isinstance(value, type):
            members = {k: v for k, v in sorted(vars(value).items()) if _is_behaviour(k, v)}
            return [value.__name__, value.__bases__, members]
        names = [] if installed else sorted(set(_names(value.__code__)))
        self.words.update(names)
        return [
            value.__code__,
            (value.__defaults__, value.__kwdefaults__, vars(value)),
            [cell.cell_contents for cell in value.__closure__ or ()],
            {name: value.__globals__[name] for name in names if name in value.__globals__},
            [] if installed else [import_module(name) for name in _imports(value.__code__)],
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


def _imports(code: CodeType) -> Iterator[str]:
    """The modules that a function imports for itself."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imports(constant)


def _is_installed(module: str) -> bool:
    package = module.partition(".")[0]
    if (file := getattr(sys.modules.get(module), "__file__", None)) is None:
        return package in sys.stdlib_module_names
    return package == "shrinkreg" or (module != "__main__" and file.startswith(INSTALLED))
