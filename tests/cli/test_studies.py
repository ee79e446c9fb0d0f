import io
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.cli import main, studies


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "study.toml"
    path.write_text('n = [20, 40]\nbeta = "top"\nreps = 50\nestimators = ["none", "kl(k=0.01)"]')
    return path


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["simulate", "study.toml", *arguments])
    return stop.value.code or 0, *capsys.readouterr()


def test_the_command_gives_the_table_and_reuses_its_cells(study, capsys):
    code, out, err = run(capsys, "--format", "csv")
    assert (code, "Took" in err) == (0, False)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), sr.simulate(study).table)
    assert "Took 2 of 2 cells" in run(capsys)[2]
    assert "Took" not in run(capsys, "--no-checkpoint")[2]


def test_files(study, capsys):
    assert run(capsys, "--paper", "-o", "t.tex", "--plot", "p.png", "--estimates", "e.csv")[0] == 0
    assert "\\textbf{0." in study.with_name("t.tex").read_text()
    assert study.with_name("p.png").read_bytes().startswith(b"\x89PNG")
    assert len(pd.read_csv("e.csv")) == 2 * 2 * 50


def test_a_study_file_and_flags_lay_out_the_paper(study, capsys):
    more = "\ncoverage = true\n[math]\nnone = 'b_0'\n[tables.coverage]\nacross = 'n'\ndigits = 2"
    study.write_text(study.read_text() + more + "\n[figures.ranks]\ncaption = '\\input{x}'")
    flags = ["--math", r"kl(k=0.01)=\hat\beta_{k=1}", "--decimals", "3", "--where", "n=40"]
    code, out, _ = run(capsys, "--paper", "--publish", "out", *flags)
    assert (code, out.split()[0], "b_0" in out, " 20" in out) == (0, "Coverage", True, False)
    table = (study.parent / "out" / "table-coverage.tex").read_text()
    assert re.search(r"\$\\hat{\\beta}_{k=1}\$ & [01]\.\d{3} ", table)
    assert r"\textbackslash{}input" in (study.parent / "out" / "figure-ranks.tex").read_text()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("[math]\nnone = '\\write18{x}'", "\\write is not allowed"),
        ("[tables.'../up']", "file's name"),
        ("[tables.mse]\nreps = 9", "no option 'reps'"),
        ("[figures.errors]\nx = 'n'", "takes no x"),
    ],
)
def test_a_faulty_table_in_the_file_is_refused_before_the_work(study, capsys, more, message):
    study.write_text(f"{study.read_text()}\n{more}")
    code, _, err = run(capsys, "--publish", "out")
    assert (code, message in err, list(study.parent.iterdir())) == (1, True, [study])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--split", "m"], "no setting 'm'"),
        (["--kind", "ranks"], "--plot"),
        (["--publish", "study.toml"], "it is a file"),
        (["--measure", "mes"], "Did you mean 'mse'"),
        (["--plot", "p.gif"], ".png"),
        (["-o", "study.toml", "-f", "csv"], "this command's input"),
        (["--estimates", "nowhere/e.csv"], "no folder"),
        (["--checkpoint", "study.toml"], "this command's input"),
    ],
)
def test_refusals_come_before_the_work(study, capsys, arguments, message):
    before = study.read_text()
    code, out, err = run(capsys, *arguments)
    assert (code, out, message in err) == (1, "", True)
    assert [(path.name, path.read_text()) for path in study.parent.iterdir()] == [
        ("study.toml", before)
    ]


def test_a_log_gets_lines_with_the_time_left(capsys, monkeypatch):
    clock = iter([0, 1, 30, 31])
    monkeypatch.setattr(studies, "monotonic", lambda: next(clock))
    with studies.progress_bar() as progress:
        for done in (1, 25, 26):
            progress(done, 100)
    assert capsys.readouterr().err == "Simulating: 25% done, about 0:01:30 left.\n"


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_cleanly_and_keeps_the_finished_cells(study):
    study.write_text(
        'n = [9, 200000]\nbeta = "top"\nerrors = "t"\nreps = 9999\nestimators = "none"'
    )

    def saved():
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect("file:study.toml.checkpoint?mode=ro", uri=True)) as file,
        ):
            return file.execute("SELECT count(*) FROM cells").fetchone()[0]

    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from shrinkreg.cli import main; main(['simulate', 'study.toml'])"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as child:
        while not saved() and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        err = child.communicate()[1]
    assert (child.returncode, saved()) == (130, 1)
    assert "the same command resumes" in err
    assert "Traceback" not in err
