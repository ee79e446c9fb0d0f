"""Nothing is overwritten or given away, and everything prints, on Windows too."""

import io
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core

import shrinkreg as sr
from shrinkreg.cli import main
from shrinkreg.render.report import repeating

LONGLEY = sr.datasets.load("longley")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(sr.datasets.path("longley"), tmp_path / "data.csv"))


@pytest.mark.parametrize("analyse", [sr.fit, sr.diagnose, sr.compare, sr.bayes, sr.path])
@pytest.mark.parametrize("spelling", ["data.csv", "./data.csv", "link.csv"])
def test_a_summary_is_never_written_over_the_data(data, analyse, spelling):
    Path("link.csv").symlink_to(data)
    before = data.read_bytes()
    with pytest.raises(sr.ShrinkregError, match="holds data"):
        analyse("employed", data).summary().save(spelling)
    assert data.read_bytes() == before


def test_a_fit_is_never_saved_over_one_of_its_files(data):
    shutil.copy(data, "data2.csv")
    with pytest.raises(sr.ShrinkregError, match="holds data"):
        sr.fit("employed", "data*.csv").save("data2.csv")
    assert Path("data2.csv").read_bytes() == data.read_bytes()


def test_an_earlier_result_can_be_written_over(data):
    for estimator in ("none", "ridge"):
        sr.fit("employed", data, estimator).summary().save("table.md")
    assert "Ridge" in Path("table.md").read_text(encoding="utf-8")


def test_a_report_shows_no_full_path(data):
    sr.report("employed", data).save(data.with_name("page.html"))
    page = Path("page.html").read_text(encoding="utf-8")
    assert "shrinkreg report data.csv employed -o page.html" in page
    python = sr.report("employed", data, weights=LONGLEY.year).to_html(str(data.parent / "a.html"))
    assert data.parent.name not in page + python


def test_our_text_prints_where_there_are_no_greek_letters(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    fit = sr.fit("employed ~ .", LONGLEY.rename(columns={"gnp": "国民"}))
    diagnosis, summary = sr.diagnose(fit), fit.summary()
    print(fit, diagnosis, diagnosis.headline, diagnosis.sentences, *diagnosis.sentences)
    print(diagnosis.dependencies[0].equation, fit.notes, summary.to_text(), summary.to_markdown())
    assert b"sigma = " in stream.buffer.getvalue()
    page = sr.report(fit).to_html()
    assert "国民" in page
    assert "\\u56fd" not in page + f"{summary.to_markdown()}"


def test_windows_leaves_a_quoted_pattern_to_us(data, monkeypatch, capsys):
    shutil.copy(data, "data2.csv")
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["shrinkreg", "fit", "data*.csv", "employed"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert "rows 32" in capsys.readouterr().out


def test_a_command_for_windows_has_only_double_quotes(monkeypatch):
    monkeypatch.setattr(repeating, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    command = repeating.Call("y ~ a^2", "my\\it's.csv", {"controls": ["a,b"]}).command("r.html")
    assert command == 'shrinkreg report "my\\it\'s.csv" "y ~ a^2" --controls "a,b" -o r.html'
    assert repeating.Call("y ~ `a b`", "d.csv", {}).command("r.html") is None
