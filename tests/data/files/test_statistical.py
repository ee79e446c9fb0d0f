"""SPSS, Stata and SAS files, against frames that hold what the files mean.

The files in fixtures/sas were written by ReadStat's C library, as pyreadstat cannot write them.
"""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import shrinkreg as sr
from shrinkreg.data import limits
from shrinkreg.data.files import read_table
from shrinkreg.errors import DataError, LimitError, SpecificationError

FIXTURES = Path(__file__).parents[2] / "fixtures"
SCALE = {1: "poor", 2: "fair", 3: "good", 4: "excellent"}
WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda *a, **k: pyreadstat.write_sav(*a, compress=True, **k),
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


def fitted(formula, data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sr.ShrinkregWarning)
        return sr.fit(formula, data, "none", **options)


def warned(fit):
    return " ".join(n.text for n in fit.design.notices if n.level == "warning")


def assert_same(fit, expected):
    assert list(fit.coef.index) == list(expected.coef.index)
    assert_allclose(fit.coef, expected.coef)


@pytest.fixture
def codes():
    rng = np.random.default_rng(0)
    age, health = rng.integers(20, 60, 80).astype(float), np.arange(80) % 4 + 1
    return pd.DataFrame({"age": age, "health": health, "y": age / 9 + health + rng.normal(size=80)})


def labelled(codes):
    return codes.assign(health=pd.Categorical(codes["health"].map(SCALE), [*SCALE.values()]))


@pytest.fixture
def save(tmp_path):
    def save(frame, name="t.sav", labels=None, **options):
        if name.endswith(("sav", "dta")):
            options["variable_value_labels"] = {"health": SCALE} if labels is None else labels
        WRITERS[name.split(".")[1]](frame, str(tmp_path / name), **options)
        return tmp_path / name

    return save


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_the_stated_value(ending):
    fit = sr.fit("wellbeing", FIXTURES / "faults" / f"spss_stata.{ending}", "none")
    assert fit.coef["schooling"] == pytest.approx(2.007147, abs=1e-6)


@pytest.mark.parametrize("ending", WRITERS)
def test_each_format_is_read_whole_or_refused(save, codes, ending):
    path = save(codes, f"t.{ending}", labels={})
    assert_allclose(fitted("y", path).coef, fitted("y", codes).coef)
    whole = path.read_bytes()
    for size in (0, 100, len(whole) - 203, len(whole) - 160, len(whole) - 90):
        path.write_bytes(whole[:size])
        with pytest.raises(DataError, match="cut short"):
            read_table(path)


@pytest.mark.parametrize("name", ["t.sav", "t.zsav", "t.dta"])
def test_a_labelled_column_is_a_factor_or_on_request_a_number(save, codes, name):
    path = save(codes, name)
    assert_same(fitted("y", path), fitted("y", labelled(codes)))
    assert_same(fitted("y", path, read={"labelled": "numbers"}), fitted("y", codes))
    for formula in ("y ~ . + I(health)", "I(health) ~ age", "y ~ poly(health, 2)"):
        assert_allclose(fitted(formula, path).coef, fitted(formula, codes).coef)
    formula = "y ~ C(health, base='good')"
    assert_same(fitted(formula, path), fitted(formula, labelled(codes)))
    assert_same(*(fitted("y ~ age", data, weights="health") for data in (path, codes)))
    with pytest.raises(SpecificationError, match=r"Write I\(health\)"):
        fitted("y ~ health + I(health^2)", path)


def test_a_response_with_two_labels_models_the_higher_code(save, codes):
    codes["ill"] = np.where(codes["y"] + np.arange(80) % 7 > 10, 2, 1)
    path = save(codes, labels={"ill": {1: "well", 2: "ill"}})
    expected = fitted("I(ill - 1) ~ age", codes, base="logistic").coef
    assert_allclose(fitted("ill ~ age", path, base="logistic").coef, expected)
    assert_allclose(fitted("ill ~ age", path, base="logistic", event="well").coef, -expected)


def test_a_labelled_scale_is_an_ordinal_response(save, codes):
    fit = fitted("health ~ y", save(codes), base="ordinal")
    assert_allclose(fit.coef, fitted("health ~ y", codes, base="ordinal").coef)
    assert fit.design.grades == tuple(SCALE.values())
    with pytest.raises(DataError, match=r"ordinal.*inside I\(\)"):
        fitted("health ~ y", save(codes))


def test_a_measurement_with_a_few_labels_stays_a_number(save, codes):
    labels = {"age": {59: "59 or more", 98: "Refused"}, "health": {1: "poor", 4: "excellent"}}
    fit = fitted("y", save(codes, labels=labels))
    assert_same(fit, fitted("y", codes))
    assert not warned(fit)
    codes.loc[0, "age"] = 98
    path = save(codes, labels=labels)
    assert "98 ('Refused')" in warned(fitted("y", path))
    assert_same(fitted("y", path, read={"missing": "Refused"}), fitted("y", codes[1:]))


def test_a_code_apart_from_a_response_scale_is_a_warning(save, codes):
    codes.loc[:5, "health"] = 9
    path = save(codes, labels={"health": SCALE | {9: "Unsure"}})
    assert "9 ('Unsure')" in warned(fitted("health ~ y", path, base="ordinal"))
    assert not warned(fitted("y ~ health", path))


def test_an_empty_column_with_labels_is_left_out(save, codes):
    assert list(fitted("y", save(codes.assign(health=np.nan))).coef.index[1:]) == ["age"]


def test_a_stray_code_in_a_factor_is_a_warning(save, codes):
    codes.loc[0, "health"] = 5
    assert "no label for '5'" in warned(fitted("y", save(codes)))
    assert "health[5]" in fitted("y ~ C(health)", save(codes)).coef


def test_codes_that_share_a_label_stay_apart(save, codes):
    fit = fitted("y ~ health", save(codes, labels={"health": SCALE | {2: "good"}}))
    assert list(fit.coef.index[1:3]) == ["health[good (2)]", "health[good (3)]"]


def test_text_has_labels_and_missing_codes_too(save, codes):
    text = codes.assign(health=codes["health"].map(dict(zip(SCALE, "abcd", strict=True))))
    text.loc[0, "health"] = "x"
    labels = {"health": dict(zip("abcd", SCALE.values(), strict=True))}
    fit = fitted("y", save(text, labels=labels, missing_ranges={"health": ["x"]}))
    assert_same(fit, fitted("y", labelled(codes)[1:]))
    assert_allclose(fit.predict(text[1:]), fit.fitted)


def test_declared_and_tagged_codes_are_missing(save, codes):
    expected = fitted("y", labelled(codes)[3:])
    spss = codes.assign(age=[-7, 999, *codes["age"][2:]], health=[1, 2, 9, *codes["health"][3:]])
    ranges = {"age": [{"lo": -np.inf, "hi": -1}, 999], "health": [9]}
    fit = fitted("y", save(spss, labels={"health": SCALE | {9: "?"}}, missing_ranges=ranges))
    assert_same(fit, expected)
    with pytest.warns(sr.ShrinkregWarning, match="no prediction for 3 rows"):
        assert_allclose(np.asarray(fit.predict(spss))[3:], expected.fitted)
    stata = codes.astype({"health": object})
    stata.loc[:2, "health"] = ["a", "b", "a"]
    tags = {"health": ["a", "b"]}
    path = save(stata, "t.dta", {"health": SCALE | {"a": "refused"}}, missing_user_values=tags)
    assert_same(fitted("y", path), expected)


@pytest.mark.parametrize("formula", ["y ~ age + health", "y ~ age + I(health)"])
def test_a_saved_fit_takes_new_rows_as_codes_or_labels(save, codes, tmp_path, formula):
    fit = fitted(formula, save(codes))
    fit.save(tmp_path / "fit.json")
    loaded, new = sr.load(tmp_path / "fit.json"), codes[1:3]
    new.astype(float).to_csv(tmp_path / "codes.csv")
    labelled(new).to_csv(tmp_path / "labels.csv")
    files = [save(new, "new.dta"), save(new, "bare.sav", {}), *tmp_path.glob("*.csv")]
    for rows in (new, labelled(new), labelled(new).astype({"health": str}), *files):
        assert_allclose(loaded.predict(rows), fit.fitted[1:3])
    reversed_scale = {"health": dict(zip([4, 3, 2, 1], SCALE.values(), strict=True))}
    with pytest.raises(DataError, match="which an earlier file did not"):
        loaded.predict(save(new, "other.sav", reversed_scale))


def test_labels_that_are_other_numbers_are_not_guessed(save, codes, tmp_path):
    fit = fitted("y", save(codes, labels={"health": {k: str(k - 1) for k in SCALE}}))
    assert_allclose(fit.predict(codes), fit.fitted)
    as_labels = codes.assign(health=(codes["health"] - 1).astype(str))
    assert_allclose(fit.predict(as_labels), fit.fitted)
    with pytest.raises(DataError, match="codes or their labels"):
        fit.predict(as_labels[1:3])


@pytest.mark.parametrize("loaded", [1, limits.LOADED])
def test_several_files_are_one_table(save, codes, tmp_path, monkeypatch, loaded):
    monkeypatch.setattr(limits, "LOADED", loaded)
    codes = codes.sort_values("health", ascending=False)
    save(codes[:30], "1.sav"), save(codes[30:], "2.sav")
    assert_same(fitted("y", tmp_path / "*.sav"), fitted("y", labelled(codes)))
    assert_allclose(fitted("y ~ I(health)", tmp_path / "*").coef, fitted("y ~ health", codes).coef)
    save(codes[30:], "2.sav", {"health": SCALE | {1: "excellent", 4: "poor"}})
    with pytest.raises(DataError, match=r"2\.sav.*an earlier file did not"):
        fitted("y", tmp_path / "*.sav")


def test_sas_takes_its_labels_from_the_catalogue_beside_it(tmp_path):
    fit = fitted("y", FIXTURES / "sas" / "trial.sas7bdat")
    expected = {"grade[middle]": 10, "grade[high]": 20, "sex[m]": 5}
    assert fit.n == 12 and dict(fit.coef[1:]) == pytest.approx(expected)
    alone = read_table(shutil.copy(FIXTURES / "sas" / "trial.sas7bdat", tmp_path))
    assert alone.formats["grade"].book is None
    assert alone.frame["day"].iloc[0] == pd.Timestamp("2024-01-01")


@pytest.mark.parametrize(
    ("name", "shown", "value", "meaning"),
    [
        ("t.sav", "EDATE10", 13_923_446_400, pd.Timestamp("2024-01-01")),
        ("t.sav", "TIME8", 36 * 3600, pd.Timedelta(hours=36)),
        ("t.dta", "%tdnn/dd/YY", 23_376, pd.Timestamp("2024-01-01")),
        ("t.dta", "%tc", 23_376.5 * 864e5, pd.Timestamp("2024-01-01 12:00")),
        ("t.dta", "%tq", 256, 256),
        ("t.xpt", "DATETIME20.", 23_376.5 * 86400, pd.Timestamp("2024-01-01 12:00")),
    ],
)
def test_times_are_known_by_their_formats(save, name, shown, value, meaning):
    frame = pd.DataFrame({"t": [value, np.nan], "y": [1.0, 2]})
    times = read_table(save(frame, name, {}, variable_format={"t": shown})).frame["t"]
    assert times.iloc[0] == meaning and pd.isna(times.iloc[1])


def test_an_encoding_that_the_file_misstates_can_be_named(save):
    path = save(pd.DataFrame({"soil": ["lXss", "clay"]}), labels={})
    path.write_bytes(path.read_bytes().replace(b"lXss", "löss".encode("latin-1")))
    with pytest.raises(DataError, match="--encoding"):
        read_table(path)
    assert read_table(path, {"encoding": "latin-1"}).frame["soil"].tolist() == ["löss", "clay"]


@pytest.mark.parametrize("name", ["t.sav", "t.xpt"])
def test_limits_and_options(save, codes, name, monkeypatch):
    path = save(codes, name)
    with pytest.raises(SpecificationError, match="header does not apply"):
        read_table(path, {"header": 2})
    with pytest.raises(SpecificationError, match="labelled does not apply"):
        read_table(sr.datasets.path("longley"), {"labelled": "numbers"})
    monkeypatch.setattr(limits, "LOADABLE", 239)
    with pytest.raises(LimitError, match="at most 239 values"):
        read_table(path)
