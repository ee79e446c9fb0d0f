"""No files import each other in a circle, and nothing outside `bases` asks which base it has."""

import ast
import graphlib
import re
from pathlib import Path

import grimp
import pytest

from shrinkreg.bases import BASES

SOURCE = Path(__file__).parents[1] / "src" / "shrinkreg"


def within(module, package):
    return f"{module}.".startswith(f"{package}.")


def imports(package):
    """What each file imports, for types or inside a function too.

    Importing a module also runs the `__init__` of each package around it, unless the importer is
    itself in that package.
    """
    graph = grimp.build_graph(package, exclude_type_checking_imports=False, cache_dir=None)
    found = {}
    for module in graph.modules:
        direct = graph.find_modules_directly_imported_by(module)
        around = {name[:at] for name in direct for at, letter in enumerate(name) if letter == "."}
        found[module] = direct | {name for name in around if not within(module, name)}
    return found


def cycles(imported):
    """Circles of imports, as text. Each is cut once it is found, to show the next."""
    imported = {module: sorted(names) for module, names in sorted(imported.items())}
    found = []
    while True:
        try:
            graphlib.TopologicalSorter(imported).prepare()
            return found
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            imported[circle[0]].remove(circle[1])
            found.append(" -> ".join(circle))


def test_no_files_import_each_other_in_a_circle():
    imported = imports("shrinkreg")
    # A result reaches up to `render` to print itself.
    display = "shrinkreg.model.display"
    imported[display] = {name for name in imported[display] if not within(name, "shrinkreg.render")}
    found = cycles(imported)
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("files", "circular"),
    [
        ({"b": ""}, False),
        ({"b": "import toy.a"}, True),
        ({"b": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from toy import a"}, True),
        ({"b": "def f():\n    from .a import g"}, True),
        ({"b": "import toy.sub.c", "sub/__init__": "import toy.a", "sub/c": ""}, True),
        (
            {"b": "", "sub/__init__": "from .c import f", "sub/c": "from . import d", "sub/d": ""},
            False,
        ),
        ({"b": "", "sub/__init__": "from .c import f", "sub/c": "from toy.sub import g"}, True),
    ],
)
def test_the_check_sees_a_circle(files, circular, tmp_path, monkeypatch):
    for name, code in ({"__init__": "", "a": "import toy.b"} | files).items():
        path = tmp_path / "toy" / f"{name}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    assert bool(cycles(imports("toy"))) == circular


# Checking that an argument is a base at all says nothing of which one it is.
ABSTRACT = {"Base", "BaseFit", "Distribution", "Link"}
IDENTITY = re.compile(
    r"(base|distribution|link|likelihood)\w*(\.name|\.__class__(\.__name__)?)$"
    r"|^type\(.*(base|distribution|link|likelihood)\w*\)(\.__name__)?$"
    r"|\.(family|law)$"
)


def classes_from_bases(tree):
    """The names under which a file knows the classes of `bases`."""
    return {
        alias.asname or alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and "bases" in (node.module or "").split(".")
        for alias in node.names
        if re.match("[A-Z][a-z]|MM$|AR1$", alias.name) and alias.name not in ABSTRACT
    }


def questions_of_identity(code):
    """The expressions in which the code tells one base from another by its name or class."""
    tree = ast.parse(code)
    classes = classes_from_bases(tree)

    def is_class(node):
        if isinstance(node, ast.Attribute):
            return (
                bool(re.search(r"\bbases\.[A-Z]", ast.unparse(node))) and node.attr not in ABSTRACT
            )
        return isinstance(node, ast.Name) and node.id in classes

    def is_name(node):
        return isinstance(node, ast.Constant) and node.value in BASES

    def identifies(node):
        match node:
            case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
                return any(map(identifies, parts))
            case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                return identifies(left) or identifies(right)
            case ast.Call(func=function) if is_class(function):
                return True
        return is_class(node) or is_name(node) or bool(IDENTITY.search(ast.unparse(node)))

    def asks(node):
        match node:
            case ast.Compare(left=left, comparators=others):
                return any(map(identifies, [left, *others]))
            case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, kinds]):
                return identifies(kinds)
            case ast.Call(func=ast.Attribute(attr="startswith" | "endswith", value=text)):
                return identifies(text)
            case (
                ast.Subscript(slice=key) | ast.Call(func=ast.Attribute(attr="get"), args=[key, *_])
            ):
                return bool(IDENTITY.search(ast.unparse(key)))
            case ast.Match(subject=value) | ast.MatchValue(value=value) | ast.MatchClass(cls=value):
                return identifies(value)
            # Most of the keys, since a design or a law of errors may share a name such as "ar1".
            case ast.Dict(keys=keys):
                return 2 * sum(is_name(key) or is_class(key) for key in keys) > len(keys)
        return False

    return [node for node in ast.walk(tree) if asks(node)]


def test_nothing_outside_bases_asks_which_base_it_has():
    found = [
        f"{path.relative_to(SOURCE)}:{node.lineno}: {ast.unparse(node):.80}"
        for path in sorted(SOURCE.rglob("*.py"))
        if not path.is_relative_to(SOURCE / "bases")
        for node in questions_of_identity(path.read_text(encoding="utf-8"))
    ]
    assert not found, "\n".join(found)


PREAMBLE = "from shrinkreg.bases import MM, Base, Logistic as Binary\n"


@pytest.mark.parametrize(
    "code",
    [
        "isinstance(base, MM)",
        "isinstance(base, int | Binary)",
        "issubclass(kind, (int, bases.Huber))",
        "type(x) is Binary",
        "type(a.base) is type(b.base)",
        "base == MM()",
        "word == 'poisson'",
        "word in ('huber', 'mm')",
        "fit.method.base.name in QUICK",
        "base.link.name != 'log'",
        "outcome.law == 'normal'",
        "base.name.startswith('log')",
        "TITLES[base.name]",
        "TITLES.get(fit.family, '')",
        "{'logistic': 1, 'poisson': 2}",
        "{MM: 1}",
        "match base:\n    case Binary(): pass",
        "match word:\n    case 'ols' | 'other': pass",
        "match base.name:\n    case _: pass",
    ],
)
def test_the_check_sees_a_question_of_identity(code):
    assert questions_of_identity(PREAMBLE + code)


@pytest.mark.parametrize(
    "code",
    [
        "isinstance(base, Base)",
        "def fit(base='ols'): return MM()",
        "remedy = {'base': 'mm'}",
        "f'{base.name} is refused'",
        "BASES[word]",
        "estimator.name == other",
        "{'shared': 1, 'ar1': 2, 'block': 3}",
    ],
)
def test_the_check_lets_a_base_be_named(code):
    assert not questions_of_identity(PREAMBLE + code)
