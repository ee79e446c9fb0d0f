"""Every argument of a study is applied or refused, and its files and workers are looked after."""

import io
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.cli import main

STUDY = 'beta = "top"\nreps = 20\nestimators = ["none", "kl(k=0.01)"]\n'


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text(STUDY)

    def run(words):
        with pytest.raises(SystemExit) as stop:
            main(words.split())
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base": "logistic", "sigma": 2}, "sigma would have no effect"),
        ({"base": ["poisson", "firth"], "sigma": 1}, "sigma would have no effect"),
        ({"base": "logistic", "r2": 0.5}, "r2 would have no effect"),
        ({"base": "gamma", "errors": "t"}, "errors would have no effect"),
        ({"beta": [1, 2], "length": 2}, "length would have no effect"),
        ({"rules": {"mine": "sigma2"}}, "No estimator uses the rule 'mine'"),
        ({"filters": {"mine": "1 / (1 + k)"}, "estimators": "all"}, "uses the filter 'mine'"),
    ],
)
def test_a_setting_without_effect_is_refused(settings, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.Study(**settings)


@pytest.mark.parametrize("options", [{"read": {"decimal": ","}}, {"progress": True}])
def test_reproduce_refuses_what_it_cannot_use(options):
    with pytest.raises(sr.SpecificationError, match=next(iter(options))):
        sr.reproduce("oladapo2023", **options)


def test_a_base_that_fixes_its_parameter_draws_with_it():
    def sample(base):
        study = sr.Study(base=base, beta=[0.0], beta0=2, n=20_000, reps=1, estimators="none")
        return pd.Series(sr.simulate(study).sample().y)

    counts = sample("negbin(theta=2)")
    assert counts.var() == pytest.approx(counts.mean() + counts.mean() ** 2 / 2, rel=0.06)
    assert sample("ar1(rho=0.8)").autocorr() == pytest.approx(0.8, abs=0.02)


def test_an_empty_name_is_no_checkpoint():
    with pytest.raises(sr.DataError, match="as a checkpoint"):
        sr.simulate(sr.Study(reps=2), checkpoint="")


@pytest.mark.parametrize(
    "words",
    [
        "simulate s.toml -o r.csv --estimates r.csv",
        "simulate s.toml -o r.csv --estimates sub/../r.csv",
        "simulate s.toml --plot r.svg --estimates r.svg",
        "simulate s.toml -o r.csv --checkpoint r.csv",
        "simulate s.toml --estimates s.toml.checkpoint",
        "simulate s.toml --estimates s.toml",
        "simulate s.toml --checkpoint c --no-checkpoint",
        "reproduce --seed 0",
        "reproduce --all-cells",
        "reproduce idowu2023 --study --workers 2",
        "reproduce idowu2023 --study --decimal ,",
        "reproduce oladapo2023 --decimal ,",
    ],
)
def test_the_command_refuses_before_it_writes(run, words):
    Path("sub").mkdir()
    code, out, err = run(words)
    assert (code, out, err[:6]) == (1, "", "Error:")
    assert sorted(path.name for path in Path().iterdir()) == ["s.toml", "sub"]
    assert Path("s.toml").read_text() == STUDY


def test_the_predictors_file_is_no_output(run):
    Path("x.csv").write_text(table := "a,b\n1,2\n3,5\n4,4\n7,1\n")
    Path("s.toml").write_text(STUDY + 'x = "x.csv"')
    for option in ("-o", "--estimates", "--checkpoint"):
        assert run(f"simulate s.toml {option} x.csv")[0] == 1
    assert Path("x.csv").read_text() == table


def test_a_csv_has_the_ratios_and_errors_that_were_asked_for(run):
    whole = pd.read_csv(io.StringIO(run("simulate s.toml -f csv --relative")[1]))
    assert whole.mse_relative.tolist() == pytest.approx(whole.mse / whole.mse[0])
    paper = pd.read_csv(io.StringIO(run("simulate s.toml -f csv --paper --se")[1]))
    assert paper.none_se[0] == pytest.approx(whole.mse_se[0])


def test_ratios_leave_the_table_as_it_was():
    result = sr.simulate(sr.Study(reps=20))
    before = result.table.copy()
    assert (result.relative["none"] == 1).all()
    pd.testing.assert_frame_equal(result.table, before)


SCRIPT = """
import os, pathlib, sys, time
import shrinkreg as sr
from shrinkreg.cli import main

def slow(rng, truth):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    time.sleep(0.002)
    return truth.eta + rng.normal(size=len(truth.eta))

study = sr.Study(n=1000, beta="top", generator=slow, estimators="none", reps=10**6)
if sys.argv[1] == "command":
    sr.Study.load = lambda file: study
    main(["simulate", "s.toml", "--workers", "2", "--no-checkpoint"])
sr.simulate(study, workers=2)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("door", ["command", "python"])
def test_workers_end_with_a_sigterm(tmp_path, door):
    def alive():
        stats = [Path(f"/proc/{file.stem}/stat") for file in tmp_path.glob("*.pid")]
        return sum(stat.exists() and ") Z" not in stat.read_text() for stat in stats)

    def until(condition):
        for _ in range(1200):
            if condition():
                return True
            time.sleep(0.05)
        return False

    with (log := tmp_path / "log").open("w") as err:
        child = subprocess.Popen([sys.executable, "-c", SCRIPT, door], cwd=tmp_path, stderr=err)
    started = until(lambda: alive() == 3)
    child.terminate()
    assert child.wait() == (143 if door == "command" else -15)
    assert started
    assert until(lambda: not alive())  # the work itself would take half an hour
    assert "Traceback" not in log.read_text()
