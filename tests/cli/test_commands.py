"""Each command gives what the library gives."""

import dataclasses
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.bases import BASES
from shrinkreg.cli.options import Reading
from shrinkreg.data.files import ReadOptions
from shrinkreg.model.method import PAPER_NAMES
from shrinkreg.shrinkage.catalogue import CATALOGUE

LONGLEY = sr.datasets.load("longley")


def as_json(run, *words):
    code, out, err = run(*words, "--format", "json")
    assert code == 0, err
    return json.loads(out, parse_constant=pytest.fail)


def test_the_first_command_needs_no_file(run):
    code, out, err = run("fit", "longley", "employed")
    assert (code, err) == (0, "")
    assert out.index("collinearity") < out.index("95% interval") < out.index("armed_forces  ")
    assert max(map(len, out.splitlines())) <= 80


def test_a_file_comes_before_a_data_set_of_that_name(run):
    LONGLEY.iloc[:12].to_csv("longley", index=False)
    assert as_json(run, "fit", "longley", "employed")["n"] == 12


def test_least_squares_gives_the_certified_intercept(run):
    found = as_json(run, "fit", "longley", "employed", "-e", "none")
    assert found["coef"]["Intercept"] == pytest.approx(-3482258.63459582, rel=1e-11)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--estimator", "kl(k=0.01)"], {"estimator": "kl", "k": 0.01}),
        (["-e", "tp", "--k", "hkb", "-d", "0.2"], {"estimator": "tp", "k": "hkb", "d": 0.2}),
        (["--base", "huber(c=2)"], {"base": "huber(c=2)"}),
        (["--free", "gnp", "--free", "year"], {"free": ["gnp", "year"]}),
        (["--controls", "gnp", "--controls", "year"], {"free": ["gnp", "year"]}),
        (["--target", "gnp=0.02", "--scale", "sd"], {"target": {"gnp": 0.02}, "scale": "sd"}),
        (["--target-fraction", "0.5"], {"target_fraction": 0.5}),
        (["--intercept", "none"], {"intercept": "none"}),
        (["--restrict", "gnp + population = 0"], {"restrictions": "gnp + population = 0"}),
        (["--weights", "year", "--offset", "gnp"], {"weights": "year", "offset": "gnp"}),
        (["--cov", "hac(lags=2)"], {"cov": "hac(lags=2)"}),
    ],
)
def test_options_reach_the_fit(run, flags, options):
    found = as_json(run, "fit", "longley", "employed", "--level", "0.9", *flags)
    table = sr.fit("employed", LONGLEY, **options).table(0.9)
    assert found["coef"] == pytest.approx(table.coef.to_dict(), rel=1e-9)
    assert found["interval"]["upper"] == pytest.approx(table.upper.to_dict(), rel=1e-9)


def test_the_bootstrap_takes_its_draws_and_seed(run):
    flags = ["--interval", "bootstrap", "--draws", 200, "--seed", 5]
    found = as_json(run, "fit", "longley", "employed", *flags)["interval"]
    limits = sr.fit("employed", LONGLEY).conf_int(method="bootstrap", draws=200, seed=5)
    assert found["lower"] == pytest.approx(limits.lower.to_dict())


def test_a_flat_prior_gives_least_squares(run):
    found = as_json(run, "fit", "longley", "employed", "--prior", "flat")
    assert found["coef"] == pytest.approx(sr.fit("employed", LONGLEY, "none").coef.to_dict())
    assert "'--save'" in run("fit", "longley", "employed", "--prior", "g", "--save", "f.json").err


def test_a_fit_is_not_saved_over_a_table(run, tmp_path):
    (table := tmp_path / "results.csv").write_text("mine")
    code, _, err = run("fit", "longley", "employed", "--save", table)
    assert (code, table.read_text()) == (1, "mine")
    assert "--output" in err


@pytest.mark.parametrize("command", ["fit", "diagnose"])
def test_rows_are_said_to_be_the_files(run, command):
    out = " ".join(run(command, "hawkins_bradu_kass", "y").out.split())
    assert "2 to 11" in out
    assert "numbered as in the file" in out


@pytest.mark.parametrize("command", [[], ["fit"], ["simulate"]])
def test_the_help_shows_no_value_beside_a_switch(run, command):
    out = run(*command, "--help").out
    assert "Show this message" in out
    assert "<bool>" not in out


def test_further_tables(run):
    flags = ["-b", "logistic", "--per", "mitoses=3", "--marginal-effects", "--test", "mitoses = 0"]
    found = as_json(run, "fit", "breast_biopsy", "malignant", *flags)
    (ratios,) = (rows for title, rows in found["tables"].items() if "ratio" in title)
    (row,) = (row for row in ratios if "mitoses" in row.values())
    assert pytest.approx(np.exp(3 * found["coef"]["mitoses"])) in row.values()
    assert len(found["tables"]["Average marginal effects"]) == 9
    assert found["test"]["table"][0]["coef"] == pytest.approx(found["coef"]["mitoses"])


def test_csv_loses_neither_the_diagnosis_nor_a_table_that_was_asked_for(run):
    _, out, err = run("fit", "breast_biopsy", "malignant", "--test", "mitoses = 0", "-f", "csv")
    assert "--base logistic" in " ".join(err.split())
    assert [part.splitlines()[0] for part in out.split("\n\n")] == ["Coefficients", "Tests"]


def test_every_reading_option_has_a_flag(run):
    assert vars(Reading()).keys() == {field.name for field in dataclasses.fields(ReadOptions)}
    frame = LONGLEY.rename(columns={"gnp": "größe"})
    frame.loc[3, "größe"] = -999
    frame.to_csv("a.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    flags = ["--encoding", "cp1252", "--missing", "-999", "--last-row", 15]
    found = as_json(run, "fit", "a.csv", "employed", *flags)
    assert (found["n"], list(found["coef"])[2]) == (13, "größe")


def test_diagnose(run):
    found = as_json(run, "diagnose", "portland_cement", "y")
    assert list(found["vif"].values()) == pytest.approx([38.496, 254.423, 46.868, 282.513], 1e-4)
    assert "y" in as_json(run, "diagnose", "portland_cement")["vif"]
    out = run("diagnose", "hawkins_bradu_kass", "y", "--full").out
    assert "--base mm" in " ".join(out.split())
    assert 'base="' not in out


def test_compare(run):
    estimators = ["none", "kl(k=0.01)"]
    flags = [word for estimator in estimators for word in ("-e", estimator)]
    out = run("compare", "longley", "employed", *flags, "--folds", 4, "-f", "csv").out
    table = sr.compare("employed", LONGLEY, estimators, folds=4).table
    assert pd.read_csv(io.StringIO(out), index_col=0).cv.to_dict() == pytest.approx(dict(table.cv))


def test_predict_from_a_saved_fit(run):
    assert run("fit", "longley", "employed", "--save", "fit.json").code == 0
    LONGLEY.iloc[-3:, -2::-1].to_csv("new.csv", index=False)
    out = run("predict", "fit.json", "new.csv", "--keep", "YEAR", "--level", 0.8, "-f", "csv").out
    found = pd.read_csv(io.StringIO(out), index_col="row")
    expected = sr.fit("employed", LONGLEY).predict(LONGLEY.iloc[-3:], "prediction", 0.8)
    np.testing.assert_allclose(found[expected.columns], expected, rtol=1e-9)
    assert found.year.to_dict() == {2: 1960, 3: 1961, 4: 1962}


def test_predict_leaves_ids_and_levels_as_they_were_written(run):
    ids = [f"00{10**19 + i}" for i in range(16)]
    LONGLEY.assign(ref=ids, site=["01", "02"] * 8).to_csv("a.csv", index=False)
    run("fit", "a.csv", "employed ~ gnp + site", "--text", "site", "--save", "fit.json")
    _, out, _ = run("predict", "fit.json", "a.csv", "--keep", "ref", "--keep", "GNP", "-f", "csv")
    found = pd.read_csv(io.StringIO(out), dtype={"ref": str})
    assert found.ref.tolist() == ids
    assert found.prediction.notna().all()


def test_predict_says_once_which_rows_it_could_not_do(run):
    run("fit", "longley", "employed", "--save", "fit.json")
    LONGLEY.assign(gnp=LONGLEY.gnp.where(LONGLEY.year > 1947)).to_csv("new.csv", index=False)
    code, out, err = run("predict", "fit.json", "new.csv", "-f", "csv")
    assert (code, out.splitlines()[1], err.count("'gnp'")) == (0, "2,,,", 1)


def test_a_probability_gets_a_confidence_interval(run):
    run("fit", "breast_biopsy", "malignant", "-b", "logistic", "--save", "fit.json")
    found = as_json(run, "predict", "fit.json", "breast_biopsy")
    assert found["interval"] == "confidence"
    assert all(0 < r["lower"] <= r["prediction"] <= r["upper"] < 1 for r in found["predictions"])


def test_forecast(run):
    model, past, future = "employed ~ gnp", LONGLEY.iloc[:13], LONGLEY.iloc[13:]
    past.to_csv("past.csv", index=False)
    future.to_csv("future.csv", index=False)
    run("fit", "past.csv", model, "--base", "ar1", "--save", "fit.json")
    found = as_json(run, "predict", "fit.json", "future.csv", "--forecast")["predictions"]
    expected = sr.forecast(sr.fit(model, past, base="ar1"), future)
    np.testing.assert_allclose(pd.DataFrame(found)[expected.columns], expected, rtol=1e-9)
    assert "--forecast" in run("predict", "fit.json", "future.csv").err


def test_list_has_everything_that_can_be_named(run):
    names = {part: [row["name"] for row in rows] for part, rows in parts(as_json(run, "list"))}
    assert sorted(names["filters"] + names["others"]) == sorted(CATALOGUE)
    assert names["papers"] == list(PAPER_NAMES)
    assert names["bases"] == list(BASES)
    assert names["datasets"] == sr.datasets.names()
    assert {"hkb", "gcv", "opt_median"} <= set(names["rules"])
    assert max(map(len, run("list").out.splitlines())) <= 80


def parts(listed):
    return [(part, rows) for part, rows in listed.items() if isinstance(rows, list)]


def test_list_finds_a_word(run):
    out = run("list", "Jackknife").out
    assert "rjkl" in out
    assert "liu" not in out
    assert "Did you mean 'ridge'" in run("list", "rigde").err


def test_a_report_without_a_name_replaces_nothing(run):
    Path("report.html").write_text("mine")
    code, out, err = run("report", "longley", "employed ~ gnp")
    assert (code, Path("report.html").read_text(), err.strip()) == (
        0,
        "mine",
        "Wrote report-2.html",
    )
    assert "This is what the model says of 'employed'" in out


def test_version(run):
    assert run("--version") == (0, f"shrinkreg {sr.__version__}\n", "")
