"""A study's definition as bytes: to send to another process, or to tell whether it has changed.

cloudpickle writes out the functions of a script or notebook, with the closures and globals that
they use, but those of an imported module only by name. A name says nothing of what a module holds
after an edit, so here the user's own modules are written out too.
"""

import dataclasses
import dis
import functools
import hashlib
import io
import os
import pickle
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

PACKAGE = Path(__file__).parents[1]
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
KNOWN_LIBRARIES = {"shrinkreg", "numpy", "cloudpickle", *sys.stdlib_module_names}

# Entries of a namespace that tell where and when it was loaded, and not what it does.
INCIDENTAL = {
    *("__file__", "__cached__", "__path__", "__loader__", "__spec__", "__builtins__"),
    *("__warningregistry__", "_cloudpickle_submodules"),
}


def package_digest() -> bytes:
    """Of NumPy's version and shrinkreg's code, which a researcher may be editing between runs."""
    sha = hashlib.sha256(np.__version__.encode())
    for file in sorted(PACKAGE.rglob("*.py")):
        sha.update(file.read_bytes())
    return sha.digest()


IMPORTED_PACKAGE = package_digest()


class Digest(NamedTuple):
    sha: bytes
    foreign: bool  # it holds code that may read what no pickle shows, such as a file


def digest(value: object) -> Digest | None:
    """Equal in any process for equal definitions. None if `value` cannot be pickled.

    Two equal definitions may now and then differ, which costs time. The reverse would be wrong.
    """
    pickler = _StablePickler(buffer := io.BytesIO())
    try:
        pickler.dump(value)
    except Exception:  # an object's own __reduce__ may raise anything
        return None
    libraries = repr(sorted(pickler.versions.items())).encode()
    sha = hashlib.sha256(IMPORTED_PACKAGE + libraries + buffer.getvalue())
    return Digest(sha.digest(), pickler.foreign)


def self_contained(value: object) -> bytes:
    """A pickle that runs the same code in a new process, whatever the user's files now hold."""
    _SelfContainedPickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class _OwnCodePickler(cloudpickle.Pickler):
    """Writes out the user's own code, where cloudpickle would give only its name."""

    def reducer_override(self, value: Any) -> Any:
        if not _is_own(home := _home(value)):
            return super().reducer_override(value)
        if isinstance(value, ModuleType):
            return ModuleType, (home,), _without_incidentals(vars(value))
        if hasattr(type(value), "cache_info"):
            return functools.cache, (value.__wrapped__,)
        module = sys.modules.get(home)
        if module is None or home in cloudpickle.list_registry_pickle_by_value():
            return super().reducer_override(value)
        cloudpickle.register_pickle_by_value(module)
        try:
            return super().reducer_override(value)
        finally:
            cloudpickle.unregister_pickle_by_value(module)


class _SelfContainedPickler(_OwnCodePickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType) and any(_is_own(m.__name__) for m in _imported_by(value)):
            raise pickle.PicklingError("a function imports one of the user's modules for itself")
        return super().reducer_override(value)


class _StablePickler(_OwnCodePickler):
    """Leaves out what differs from one process to the next. Its output is only ever hashed."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.versions: dict[str, str] = {}  # of the libraries that are pickled by name
        self.foreign = False

    def persistent_id(self, value: Any) -> Any:
        """A stand-in for a built-in type, to which `reducer_override` does not apply."""
        if type(value) is str:  # pickle would tell two equal strings from one used twice
            return value.encode(errors="surrogatepass")
        if isinstance(value, set | frozenset):  # whose order follows the hash seed
            return ["set", *sorted(value, key=repr)]
        if type(value) is dict and not INCIDENTAL.isdisjoint(value):
            return _without_incidentals(value)
        if isinstance(value, CodeType):  # a notebook's cell has a new file name in each session
            placeless = value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
            variables = [os.environ.get(c) for c in value.co_consts if _could_be_variable(c)]
            return [self.dispatch_table[CodeType](placeless)[1], _imported_by(value), variables]
        if isinstance(value, functools.cached_property):  # which holds a lock
            return [value.func]
        return None

    def reducer_override(self, value: Any) -> Any:
        home = _home(value)
        library = home.partition(".")[0]
        self.foreign |= callable(value) and library not in KNOWN_LIBRARIES
        if not _is_own(home):
            self.versions[library] = str(getattr(sys.modules.get(library), "__version__", ""))
        elif isinstance(value, type):  # cloudpickle would add a random tag
            return type, (value.__name__, value.__bases__), _members(value)
        if _is_library_wrapper(value):  # whose globals are the library's, and may not be picklable
            return object, (), (value.__code__, value.__closure__, value.__defaults__)
        if library == "shrinkreg" and dataclasses.is_dataclass(type(value)):
            # Its fields define it. What it has cached depends on whether it has been used.
            return type(value), tuple(getattr(value, f.name) for f in dataclasses.fields(value))
        return super().reducer_override(value)


def _home(value: object) -> str:
    """The name of the module that defines it."""
    if isinstance(value, ModuleType):
        return value.__name__
    return getattr(value, "__module__", None) or type(value).__module__


def _is_own(module: str) -> bool:
    """Whether it is the user's Python code, and not shrinkreg or an installed library."""
    if (file := getattr(sys.modules.get(module), "__file__", None)) is None:
        return module.partition(".")[0] not in sys.stdlib_module_names
    return module == "__main__" or (file.endswith(".py") and not _is_installed(file))


@functools.cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    in_packages = {"site-packages", "dist-packages"}.intersection(path.parts)
    return (
        bool(in_packages) or path.is_relative_to(PACKAGE) or path.is_relative_to(STANDARD_LIBRARY)
    )


def _is_library_wrapper(value: object) -> bool:
    """Such as a function under `@np.errstate(...)`, which holds the user's own in its closure."""
    return (
        isinstance(value, FunctionType)
        and value.__closure__ is not None
        and _is_installed(value.__code__.co_filename)
    )


def _could_be_variable(constant: object) -> bool:
    """Whether it could name a variable of the environment."""
    return isinstance(constant, str) and constant.isidentifier()


def _imported_by(code: CodeType) -> list[ModuleType]:
    """What a function imports when it is called, which is not among its globals."""
    if _is_installed(code.co_filename):
        return []
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]
    return [__import__(name, fromlist=code.co_names) for name in names]


def _without_incidentals(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in namespace.items() if name not in INCIDENTAL}


def _members(cls: type) -> dict[str, Any]:
    """A class's methods and constants, without Python's own bookkeeping."""
    return {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType | staticmethod | classmethod)
        or not (name.startswith(("__", "_abc_")) or hasattr(member, "__objclass__"))
    }
