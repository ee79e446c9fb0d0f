"""The manual's examples run, as do the release's; its links and its generated pages are current."""

import inspect
import re
import runpy
import shlex
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import shrinkreg as sr
from shrinkreg.cli import main
from shrinkreg.cli.app import COMMANDS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
GENERATED = ["catalogue.md", "reference.md", "reference-cli.md"]
WRITTEN = [page for page in PAGES if page.name not in GENERATED]
BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
RELEASE = "161774b"  # 0.1.0
RELEASED_TOPICS = """
    analyst architecture bayes cli compare data diagnose files glm gls inference large-data
    methods migrating papers report researcher robust saving sklearn studies
"""
RELEASED_PAGES = ["README.md", *(f"docs/{topic}.md" for topic in RELEASED_TOPICS.split())]


def run(text, name):
    """Write a page's titled blocks as files, and run its Python and its shrinkreg commands."""
    namespace = {"__name__": "example"}
    for language, file, code in BLOCK.findall(text):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, name, "exec"), namespace)
        elif language == "sh":
            for line in re.findall(r"^(?:uv run )?shrinkreg (.*)", code.replace("\\\n", ""), re.M):
                with pytest.raises(SystemExit) as ended:
                    main(shlex.split(line, comments=True))
                assert not ended.value.code, line


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(page.read_text(encoding="utf-8"), str(page))


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize("name", RELEASED_PAGES)
def test_the_released_examples_still_run(name, tmp_path, monkeypatch):
    page = f"{RELEASE}:{name}"
    shown = subprocess.run(["git", "show", page], cwd=ROOT, capture_output=True)
    if shown.returncode:
        pytest.skip(f"the git history does not reach the release, {RELEASE}")
    monkeypatch.chdir(tmp_path)
    run(shown.stdout.decode(), page)


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


@cache
def anchors(page):
    """Those that GitHub gives the headings. A repeated one gets a number."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


def broken_links(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [link for link in links if not leads_somewhere(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_page_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `k`\n# The k\n[a](#the-k) [b](page.md#the-k-1) [c](#k) [`d`](gone.md)")
    assert broken_links(page) == ["#k", "gone.md"]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", GENERATED)
def test_the_reference_is_current(name):
    write = runpy.run_path(str(DOCS / "generate.py"))["PAGES"][name]
    current = (DOCS / name).read_text(encoding="utf-8") == write()  # a diff would take minutes
    assert current, "Run: uv run python docs/generate.py"


def test_the_reference_is_complete():
    page = (DOCS / "reference.md").read_text(encoding="utf-8")
    entries = dict(re.findall(r"^### `(\S+)`\n(.*?)(?=^### |\Z)", page, re.MULTILINE | re.DOTALL))
    public = {
        f"{module.__name__}.{name}": value
        for module in (sr, sr.bases, sr.datasets)
        for name in module.__all__
        if not inspect.ismodule(value := getattr(module, name))
    }
    assert [name for name in public if name not in entries] == []
    missing = [
        f"{name}.{member}"
        for name, result in public.items()
        if inspect.isclass(result) and hasattr(result, "summary")
        for member in {*dir(result), *inspect.get_annotations(result)} - {"plot"}
        if member[0] != "_" and not re.search(rf"[`. ]{member}[`,]", entries[name])
    ]
    assert missing == []
    assert {f"shrinkreg-{name}" for name in COMMANDS} <= anchors(DOCS / "reference-cli.md")
