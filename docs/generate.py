"""Writes the manual's generated pages: uv run python docs/generate.py

griffe2md makes the Python reference from the docstrings, and Typer the command's from its help.
"""

import html
import inspect
import logging
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from pkgutil import resolve_name

import griffe
import griffe2md
import jinja2

import shrinkreg as sr
from shrinkreg.render import RENDERERS
from shrinkreg.render.catalogue import catalogue

DOCS = Path(__file__).parent
NOTE = "Generated from the {} by `uv run python docs/generate.py`."
ERRORS = [name for name in sr.__all__ if name.endswith(("Error", "Warning"))]
EXTENDING = ["Shrinker", "Solved", "bases.Base", "bases.BaseFit", "bases.JointBase"]
EXTENDING += ["bases.Distribution", "bases.Link", "bases.Support"]
RETURNED = [  # by public functions and methods, though `sr` has no name for them
    "model.bootstrap.Bootstrap",
    "model.hypotheses.Hypothesis",
    "study.papers.reproduction.Reproduction",
    "render.document.Document",
]
EXHIBITS = ["study.exhibits.Layout", "study.exhibits.Chart"]  # their fields are a study's options
# griffe2md's own templates link every type and attribute to an anchor that only MkDocs makes.
ENTRIES = """**{{ section.title or "%s:" }}**
{%% for entry in section.value %%}
- `{{ entry.name }}`: {{ entry.description | nested | indent(2) }}
{%%- endfor %%}"""
TEMPLATES = {
    "docstring/parameters.md.jinja": ENTRIES % "Arguments",
    "docstring/attributes.md.jinja": ENTRIES % "Attributes",
    "docstring/returns.md.jinja": "**Returns:** {{ section.value[0].description }}",
}
STYLE = {"show_if_no_docstring": False, "show_bases": False, "summary": False, "filters": ["!."]}


def contents():
    """The objects' paths within the package, by section."""
    names = [name for name in sr.__all__ if name not in (*ERRORS, *EXTENDING, "bases", "datasets")]
    bases = [f"bases.{name}" for name in sr.bases.__all__]
    return {
        "Functions": sorted(name for name in names if name.islower()),
        "Classes": [*sorted(name for name in names if not name.islower()), *RETURNED],
        "Bases and their parts": [path for path in bases if path not in EXTENDING],
        "Tables and figures of a study": EXHIBITS,
        "Files": ["data.files.read_table", "data.types.ReadDict", "data.files.FileTable"],
        "Data sets": [f"datasets.{name}" for name in sr.datasets.__all__],
        "scikit-learn": ["sklearn.ShrinkageRegressor", "sklearn.ShrinkageClassifier"],
        "Errors": ERRORS,
        "Classes to extend": EXTENDING,
    }


def members(owner, path):
    """Those with a docstring. A base's methods are shown once, on `Base`."""
    if not owner.is_class or path in EXHIBITS or (path[:6] == "bases." and path not in EXTENDING):
        return []
    found = owner.members if path in EXTENDING else owner.all_members
    listed = {entry.name for entry in section(owner, "attributes")}
    public = (found[name] for name in sorted(found) if name[0] != "_" and found[name].has_docstring)
    # One that the class already lists is repeated only if it has more than a line to say.
    return [each for each in public if each.name not in listed or "\n" in each.docstring.value]


def is_property(member):
    """griffe does not know the package's own `cached_property`."""
    return member.is_attribute or any("property" in str(each.value) for each in member.decorators)


def section(item, kind):
    return next((each.value for each in item.docstring.parsed if each.kind.value == kind), [])


def nested(description):
    """The options that are described under `**options` become a list within the list."""
    if not description.startswith("\n"):
        return description
    return re.sub(r"^(\w[\w, .]*):", r"- `\1`:", description, flags=re.MULTILINE)


def show_defaults_as_values(function):
    """Such as folds=10, where the source has folds=FOLDS."""
    for parameter in function.parameters:
        if isinstance(default := parameter.default, griffe.ExprName) and default.name.isupper():
            parameter.default = function.modules_collection[default.canonical_path].value


def rendered(item, env):
    """An object's signature and docstring, without a heading or its members."""
    if item.is_function:
        show_defaults_as_values(item)
    # A result is made by the package, so its own arguments are of no use to a reader.
    style = STYLE | {"merge_init_into_class": bool(section(item, "parameters"))}
    context = griffe2md.prepare_context(item, style)
    text = env.get_template(f"{item.kind.value}.md.jinja").render(**context)
    text = re.sub(r"\A#.*", "", text).strip()
    return re.sub(r"(?<=\A```python\n).*", lambda signature: wrapped(signature[0]), text)


def wrapped(signature):
    return textwrap.fill(signature, 96, subsequent_indent="    ", break_on_hyphens=False)


def displayed(name, method):
    """What `summary` or `plot` offers on this result, since `render` and not its class has that."""
    offered = RENDERERS[name]
    if method == "plot":
        plots = resolve_name(f"shrinkreg.render.plots.{offered['plots']}")
        kinds = ", ".join(f'`"{kind}"`' for kind in plots)
        return f"`plot(kind, ax, **options)` draws on Matplotlib axes. The kinds: {kinds}."
    write = resolve_name(f"shrinkreg.render.summaries.{offered['summary']}")
    _, *options = inspect.signature(write).parameters.values()
    call = ", ".join(str(each.replace(annotation=each.empty)) for each in options)
    return f"`summary({call})` gives a [Document](#document). {inspect.getdoc(write) or ''}".strip()


def entry(item, path, env):
    """The paragraphs on one public object."""
    yield rendered(item, env)
    shown = members(item, path)
    if properties := list(filter(is_property, shown)):
        texts = (textwrap.indent(each.docstring.value, "  ").strip() for each in properties)
        lines = (f"- `{each.name}`: {text}" for each, text in zip(properties, texts, strict=True))
        yield from ("**Properties:**", "\n".join(lines))
    for method in (each for each in shown if not is_property(each)):
        heading = f"#### `{item.name}.{method.name}`"
        if method.name not in ("summary", "plot") or item.name not in RENDERERS:
            yield from (heading, rendered(method, env))
        elif method.name == "summary" or "plots" in RENDERERS[item.name]:
            yield from (heading, displayed(item.name, method.name))


def python_reference():
    logging.getLogger("griffe").setLevel(logging.ERROR)  # one entry may describe several arguments
    returns = {"returns_multiple_items": False, "returns_named_value": False}
    package = griffe.load("shrinkreg", docstring_parser="google", docstring_options=returns)
    env = griffe2md.prepare_env()
    env.loader = jinja2.ChoiceLoader([jinja2.DictLoader(TEMPLATES), env.loader])
    env.filters["nested"] = nested

    index, body, anchors = [], [], set()
    for heading, paths in contents().items():
        body.append(f"## {heading}")
        links = []
        for path in paths:
            item = package[path]
            title = item.name if path in RETURNED + EXHIBITS else f"shrinkreg.{path}"
            anchor = title.replace(".", "").lower()
            anchor += "-1" * (anchor in anchors)  # as code hosts tell `Fit` from `fit`
            anchors.add(anchor)
            links.append(f"[{item.name}](#{anchor})")
            body += [f"### `{title}`", *entry(item, path, env)]
        index.append(f"- **{heading}:** {', '.join(links)}")
    opening = f"{NOTE.format('docstrings')} The examples assume `import shrinkreg as sr`."
    page = "\n\n".join(["# Python reference", opening, "\n".join(index), *body])
    return re.sub(r" +$", "", page, flags=re.MULTILINE) + "\n"


def command_reference():
    typer = [sys.executable, "-m", "typer", "shrinkreg.cli.app", "utils", "docs"]
    done = subprocess.run([*typer, "--name", "shrinkreg"], capture_output=True, check=True)
    text = html.unescape(done.stdout.decode()).partition("\n")[2].strip()
    return f"# Command reference\n\n{NOTE.format('help')}\n\n{text}\n"


PAGES = {
    "reference.md": python_reference,
    "reference-cli.md": command_reference,
    "catalogue.md": lambda: catalogue().to_markdown().strip() + "\n",
}

if __name__ == "__main__":
    for name, write in PAGES.items():
        (DOCS / name).write_text(write(), encoding="utf-8")
