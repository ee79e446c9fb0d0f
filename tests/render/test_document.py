import csv
import io
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

import shrinkreg as sr
from shrinkreg.explain.wording import digits_to_show, p_value, probability, significant
from shrinkreg.render.catalogue import catalogue
from shrinkreg.render.document import Code, Document, Facts, Notes, Table

NAMES = [
    "<b>x</b>",
    "50%_a&b",
    "=SUM(A1)",
    "import os",
    "[red]",
    "$x$",
    "a|b",
    "*a*",
    "_a_",
    "`a`",
    "[a](b)",
    "1. a",
    "- a",
    r"\input{x}",
    "#~^{",
    "1e5",
    "σ² ≥ λ₁ Kaçıranlar größe β̂",
    "温度",
]


def odd(names=NAMES):
    """The names in every place where a document has text."""
    frame = pd.DataFrame({"value": np.linspace(-1e-7, 3, len(names)), "name": names}, names)
    across = pd.DataFrame([range(len(names))], columns=names)
    blocks = [*names, Table(frame, names[0], caption=names[-1]), Table(across)]
    return Document(names[0], [*blocks, Facts(dict.fromkeys(names, 1))], notes=Notes(names))


class Elements(HTMLParser):
    """The text of each element that a browser would show."""

    def __init__(self, page):
        super().__init__()
        self.found = [["", ""]]
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        if tag != "span":
            self.found.append([tag, ""])

    def handle_data(self, data):
        self.found[-1][1] += data

    def texts(self, *tags):
        return [text.strip() for tag, text in self.found if tag in tags]


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_names_stay_text_in_markup(form):
    page = odd().to(form)
    shown = Elements(page if form == "html" else MarkdownIt().enable("table").render(page))
    assert shown.texts("p")[: len(NAMES)] == shown.texts("li") == NAMES
    assert all(shown.texts("td", "th").count(name) == 3 for name in NAMES)
    assert not shown.texts("b", "em", "a", "code", "ol")
    assert "$x$" not in page.partition("</title>")[2 if form == "html" else 0]


def test_a_spreadsheet_finds_no_formula_and_every_digit():
    values = [-1 / 3, np.nan, np.inf, 1e-300]
    frame = pd.DataFrame({"@value": values}, ["=SUM(A1)", "+1", " -a", 'a,"b"'])
    header, *rows = csv.reader(io.StringIO(Document("", [Table(frame)]).to_csv()))
    assert header == ["name", "'@value"]
    assert [row[0] for row in rows] == ["'=SUM(A1)", "'+1", "' -a", 'a,"b"']
    np.testing.assert_array_equal([float(row[1] or "nan") for row in rows], values)


def test_json_is_strict_and_keeps_names_exactly():
    series = pd.Series([np.nan, -np.inf, 1 / 3], ["\x1b[0m", "=a", "温度"])
    text = Document("", data={"coef": series, "n": np.int64(3), "ok": np.True_}).to_json()
    found = json.loads(text, parse_constant=pytest.fail)
    assert found["coef"] == {"\x1b[0m": None, "=a": "-inf", "温度": 1 / 3}
    assert (found["n"], found["ok"], found["format_version"]) == (3, True, 1)


@pytest.mark.parametrize("form", ["text", "markdown", "latex", "html", "csv"])
def test_nothing_can_act_on_a_terminal(form):
    text = odd(["\x1b[31mred", "a\rb", "\x9b2J", "\u202eabc", "\x07"]).to(form)
    assert not re.search("[\x1b\r\x9b\u202e\x07]", text)
    assert "x1b" in text


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(max_size=8), min_size=1, max_size=3, unique=True))
def test_any_text_can_be_written(names):
    document = odd(names)
    assert document.to_latex().isascii()
    assert document.to_text(encoding="ascii").isascii()
    assert all(document.to(form).encode() for form in ("markdown", "html", "csv", "json"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(tmp_path):
    fit = sr.fit("employed ~ .", sr.datasets.load("longley"))
    greek = "".join(map(chr, [*range(0x391, 0x3AA), *range(0x3B1, 0x3CA)]))
    letters = " ".join([*greek, *map(chr, range(0xA1, 0x180))])
    parts = [odd(), fit.summary(), sr.diagnose(fit).summary(full=True), catalogue()]
    long = sr.datasets.load("longley").add_prefix("Total_Household_Disposable_Income_")
    parts.append(sr.fit(long.columns[-1], long).summary())
    blocks = [letters, Code("a --b 'c'"), *(block for part in parts for block in part.body)]
    (tmp_path / "a.tex").write_text(Document("All", blocks).to_latex(standalone=True))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "a.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1500:]
    assert not re.findall("Overfull.*", run.stdout)


def test_a_wide_table_continues_below_and_loses_nothing():
    columns = pd.MultiIndex.from_product([["σ = 1", "σ = 5", "σ = 10"], list("abcde")])
    frame = pd.DataFrame(np.arange(30).reshape(2, 15) + 1000.5, ["温度", "b"], columns)
    text = Document("", [Table(frame, digits=5)]).to_text(width=60)
    assert max(map(cell_len, text.splitlines())) <= 60
    assert sorted(map(float, re.findall(r"1\d{3}\.5", text))) == sorted(frame.to_numpy().flat)
    assert text.count("σ = 5") == 1  # a group is kept together
    first, second = text.splitlines()[3:5]
    assert cell_len(first) == cell_len(second)


def test_marks_show_in_every_form_for_people():
    frame = pd.DataFrame({"a": [1.5, 2.5]}, ["x", "y"])
    document = Document("", [Table(frame, marked=frame < 2, mark="least")])
    assert "1.500*" in str(document)
    assert "* least." in str(document)
    assert "**1.500**" in document.to_markdown()
    assert r"\textbf{1.500}" in document.to_latex()
    assert 'marked">1.500' in document.to_html()


@pytest.mark.parametrize("power", [-300, -12, -5, -4, -1, 0, 3, 6, 7, 15, 300])
@pytest.mark.parametrize("mantissa", [1.0, -1.23456, 9.99996])
def test_a_number_keeps_four_digits_at_any_size(mantissa, power):
    text = significant(value := mantissa * 10.0**power)
    assert float(text.replace(",", "")) == pytest.approx(value, rel=5e-4, abs=0)
    assert len(text) <= 11


def test_digits_follow_the_interval():
    assert digits_to_show([1.000003, 1.000005], 2e-6) == 8
    assert digits_to_show([-5, 20], 25) == digits_to_show([1, 1], 1e-15) == 4


def test_a_p_value_is_never_rounded_onto_the_line():
    shown = [probability(p) for p in (1e-9, 0.0496, 0.0504, 0.3, np.nan)]
    assert shown == ["<0.001", "0.0496", "0.0504", "0.300", "–"]
    in_sentences = [p_value(p) for p in (1e-9, 0.0496, 0.049996, 0.05)]
    assert in_sentences == ["p < 0.001", "p = 0.0496", "p = 0.049996", "p = 0.050"]


def test_save_goes_by_the_ending(tmp_path):
    odd().save(tmp_path / "a.MD")
    assert (tmp_path / "a.MD").read_text(encoding="utf-8") == odd().to_markdown()
    with pytest.raises(sr.ShrinkregError, match=r"'\.tex'"):
        odd().save(tmp_path / "a.docx")
