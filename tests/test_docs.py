"""The manual's examples run, as do the release's; its links and its generated page are current."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from shrinkreg.render.catalogue import catalogue

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
RELEASE = "161774b"  # 0.1.0
RELEASED_TOPICS = """
    analyst architecture bayes cli compare data diagnose files glm gls inference large-data
    methods migrating papers report researcher robust saving sklearn studies
"""
RELEASED_PAGES = ["README.md", *(f"docs/{topic}.md" for topic in RELEASED_TOPICS.split())]


def run(blocks, page):
    namespace = {"__name__": "example"}
    for language, file, code in blocks:
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        elif language == "sh":
            for line in re.findall(r"^(?:uv run )?shrinkreg (.*)", code.replace("\\\n", ""), re.M):
                words = shlex.split(line, comments=True)
                done = subprocess.run(
                    [sys.executable, "-m", "shrinkreg", *words], capture_output=True
                )
                assert done.returncode == 0, (line, done.stderr.decode())


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(BLOCK.findall(page.read_text(encoding="utf-8")), page)


def released(page):
    """That page's text in the release, or the test is skipped."""
    done = subprocess.run(["git", "show", f"{RELEASE}:{page}"], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip(f"the git history does not reach the release, {RELEASE}")
    return done.stdout.decode()


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize("name", RELEASED_PAGES)
def test_the_released_examples_still_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / name
    blocks = BLOCK.findall(released(name))
    if page.exists() and BLOCK.findall(page.read_text(encoding="utf-8"))[: len(blocks)] == blocks:
        pytest.skip("the page still starts with these examples, so they run above")
    run(blocks, page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_catalogue_page_is_current():
    page = (ROOT / "docs" / "catalogue.md").read_text(encoding="utf-8")
    assert page.strip() == catalogue().to_markdown().strip(), "shrinkreg list -o docs/catalogue.md"
