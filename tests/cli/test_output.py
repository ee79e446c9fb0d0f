"""Where things are written, and how a command stops."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

import shrinkreg as sr

LONGLEY = sr.datasets.load("longley")


@pytest.mark.parametrize("form", ["text", "markdown", "latex", "html", "csv"])
def test_notes_go_to_standard_error_once(run, form):
    frame = LONGLEY.assign(copy=LONGLEY.gnp, year=LONGLEY.year.where(LONGLEY.year > 1947))
    frame.to_csv("a.csv", index=False)
    code, out, err = run("fit", "a.csv", "employed", "-f", form)
    assert code == 0
    for said in ("shares them out", "missing"):
        assert (" ".join(err.split()).count(said), out.count(said)) == (1, 0)


def test_a_file_takes_the_format_of_its_ending_and_keeps_the_notes(run):
    code, out, err = run("fit", "longley", "employed", "-e", "none", "-o", "a.tex")
    assert (code, out) == (0, "")
    assert err.endswith("Wrote a.tex\n")
    assert all(word in Path("a.tex").read_text() for word in (r"\toprule", "Collinearity inflates"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fit", "absent.csv", "y"], "absent.csv"),
        (["fit", ".", "y"], "'.'"),
        (["fit", "a" * 5000, "y", "-o", "a.csv"], "aaa"),
        (["fit", "longley", "employd"], "Did you mean 'employed'"),
        (["fit", "longley", "\x1b[31m"], r"x1b"),
        (["fit", "longley", "employed", "-e", "rigde"], "Did you mean 'ridge'"),
        (["fit", "longley", "employed", "--level", "95"], "level"),
        (["fit", "longley", "employed", "--target", "gnp"], "a column and a number"),
        (["fit", "longley", "employed", "-o", "no/a.csv"], "no folder"),
        (["fit", "longley", "employed", "-o", "."], "a folder"),
        (["fit", "longley", "employed", "-o", "a.xlsx"], "'.csv'"),
        (["fit", "longley", "employed", "-o", "a.json", "--save", "./a.json"], "its own file"),
        (["report", "longley", "employed", "-o", "a.pdf"], "print it"),
        (["predict", "absent.json", "longley"], "absent.json"),
        (["predict", sr.datasets.path("longley"), "longley"], "not a saved fit"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(run, words, cause):
    code, out, err = run(*words)
    assert (code, out, err.count("\n"), list(Path().iterdir())) == (1, "", 1, [])
    assert err.startswith("Error: ")
    assert cause in err


@pytest.mark.parametrize("command", ["fit", "diagnose", "compare", "report"])
def test_a_failed_run_leaves_the_old_output(run, command):
    Path("old.html").write_text("old")
    assert run(command, "longley", "nothing", "-o", "old.html").code == 1
    assert Path("old.html").read_text() == "old"


@pytest.mark.parametrize("flag", ["-o", "--save"])
@pytest.mark.parametrize("target", ["a.csv", "./a.csv", "link.csv", "~/a.csv"])
def test_the_input_is_never_overwritten(run, monkeypatch, flag, target):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    LONGLEY.to_csv("a.csv", index=False)
    Path("link.csv").symlink_to("a.csv")
    before = Path("a.csv").read_bytes()
    for source in ("a.csv", "~/a.csv", "a*.csv"):
        assert "input" in run("fit", source, "employed", flag, target).err
    assert Path("a.csv").read_bytes() == before


def test_ctrl_c_stops_quietly(run, monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(sr, "fit", interrupted)
    assert run("fit", "longley", "employed", "-o", "a.csv") == (130, "", "")


def test_a_closed_pipe_is_no_error(run):
    read, write = os.pipe()
    os.close(read)
    with os.fdopen(write, "w") as pipe, redirect_stdout(pipe):
        assert run("list") == (0, "", "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error(run):
    with Path("/dev/full").open("w") as full, redirect_stdout(full):
        assert run("list") == (1, "", "Error: Cannot write the result: No space left on device.\n")


@pytest.mark.parametrize(("form", "spelling"), [("text", "sigma 304.9"), ("markdown", "σ = 304.9")])
def test_a_terminal_that_knows_only_ascii(run, form, spelling):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as terminal:
        assert run("fit", "longley", "employed", "-f", form).code == 0
    assert spelling in terminal.buffer.getvalue().decode()


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "shrinkreg", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "matplotlib", "pyarrow", "jinja2"}
