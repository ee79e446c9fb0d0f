"""Every public name is documented where an editor shows it, and has its type under mypy."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import shrinkreg as sr
import shrinkreg.sklearn

ROOT = Path(__file__).parents[1]
MODULES = {
    "shrinkreg": sr.__all__,
    "shrinkreg.bases": sr.bases.__all__,
    "shrinkreg.datasets": sr.datasets.__all__,
    "shrinkreg.sklearn": ["ShrinkageClassifier", "ShrinkageRegressor"],
}
PUBLIC = {
    f"{module}.{name}": value
    for module, names in MODULES.items()
    for name in names
    if inspect.isfunction(value := getattr(sys.modules[module], name)) or inspect.isclass(value)
}


def sections(docstring):
    """The text under each heading of a Google-style docstring."""
    parts = re.split(r"^(\w+):$", inspect.cleandoc(docstring), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def omissions(value):
    """What the docstring of a function or class lacks."""
    if not value.__doc__:
        return ["a docstring"]
    if inspect.isclass(value) and issubclass(value, Exception):
        return []
    found = sections(value.__doc__)
    lacking = [] if ">>>" in found.get("Examples", "") else ["Examples"]
    if inspect.isfunction(value) and "Returns" not in found:
        lacking.append("Returns")
    # A result is made by the package, so its reader needs attributes and not arguments.
    if inspect.isclass(value) and "Attributes" in found and "Args" not in found:
        return lacking
    entries = re.findall(r"^    (\S[^:(]*)", found.get("Args", ""), flags=re.MULTILINE)
    described = re.findall(r"\w+", " ".join(entries))
    return lacking + [name for name in inspect.signature(value).parameters if name not in described]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_documents_its_arguments_result_and_use(name):
    lacking = omissions(PUBLIC[name])
    assert not lacking, f"{name} lacks {', '.join(lacking)}"


def test_the_check_sees_what_a_docstring_lacks():
    def bare(x): ...

    def partial(x, y, **options):
        """Mentions y.

        Args:
            x: Unlike
                y: which is not an entry.
            **options: More.
        """

    assert omissions(bare) == ["a docstring"]
    assert omissions(partial) == ["Examples", "Returns", "y"]


# pandas ships no types, so without a stub every frame would be Any.
PANDAS = """
from typing import Any
class DataFrame: ...
class Series: ...
def __getattr__(name: str) -> Any: ...
"""


def untyped(expressions, folder):
    """Those that mypy sees as Any, or as a function that returns Any."""
    lines = [f"import {module}" for module in MODULES]
    lines += [
        "frame = shrinkreg.datasets.load('longley')",
        "fit = shrinkreg.fit('employed', frame)",
    ]
    lines += [f"reveal_type({expression})" for expression in expressions]
    (folder / "use.py").write_text("\n".join(lines))
    (folder / "pandas.pyi").write_text(PANDAS)
    # Its own cache, as the stub would invalidate that of the package's own check.
    options = ["--follow-imports=silent", f"--cache-dir={ROOT / '.mypy_cache' / 'users'}"]
    command = [sys.executable, "-m", "mypy", *options, "use.py"]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    seen = dict(re.findall(r'use\.py:(\d+): note: Revealed type is "(.*)"', report))
    assert len(seen) == len(expressions), report
    return [
        expression
        for expression, kind in zip(expressions, seen.values(), strict=True)
        if re.search(r"(^|-> )(Any|(builtins\.)?object)$", kind)
    ]


def test_mypy_sees_the_public_names_with_their_types(tmp_path):
    members = ["fit", "fit.coef", "fit.table()", "fit.predict(frame)", "fit.summary()", "fit.df"]
    control = "eval('1')"
    assert untyped([*PUBLIC, *members, control], tmp_path) == [control]
