import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from support import collinear

import shrinkreg as sr

LONGLEY = sr.datasets.load("longley")


@pytest.fixture(scope="module")
def fit():
    return sr.fit("employed ~ .", LONGLEY, "kl", k="hkb")


def figures_on(line):
    return [float(word.replace(",", "")) for word in re.findall(r"-?\d[\d,.]*(?:e-?\d+)?", line)]


def row(text, term):
    return next(line[len(term) :] for line in text.splitlines() if line.startswith(f"{term} "))


def test_the_printed_figures_are_the_fit_s(fit):
    table = fit.table()[["coef", "lower", "upper", "base_coef"]]
    for term, values in table.iterrows():
        assert figures_on(row(repr(fit), term))[:4] == pytest.approx(list(values), rel=5e-3)
    assert re.search(r"k 0\.0004008 \(hkb\)", repr(fit))


def test_the_conditional_se_is_exported_under_that_name_and_not_printed(fit):
    summary = fit.summary()
    assert json.loads(summary.to_json())["se_conditional"] == fit.se.to_dict()
    assert "se_conditional" in summary.to_csv()
    assert not re.search(r"\bse\b|cond", str(summary))


def test_it_says_whose_interval_and_p_value_they_are(fit):
    text = " ".join(repr(fit).split())
    assert "intervals of least squares, widened" in text
    (table,) = fit.summary().tables
    assert ("unshrunk", "p") in [(column.group, column.label) for column in table.columns]


def test_changes_of_sign_are_marked(fit):
    marked = [term for term in fit.terms if "†" in row(repr(fit), term)]
    assert marked == ["deflator", "gnp"] == list(fit.terms[fit.coef * fit.base_coef < 0])
    assert "do not settle" in " ".join(repr(fit).split())


def test_a_reversal_of_a_significant_sign_is_a_caution():
    text = " ".join(repr(sr.fit("employed ~ .", LONGLEY, "kl", k=1e3)).split())
    assert "Take care for 'unemployed', 'armed_forces' and 'year'" in text


@pytest.mark.parametrize("unit", [1e-30, 1e-6, 1, 1e12])
def test_a_narrow_interval_is_not_rounded_away(unit):
    x, y = collinear(p=2, sigma=1e-6)
    fit = sr.fit(x, y * unit)
    estimate, lower, upper = figures_on(row(repr(fit), "x1"))[:3]
    width = np.ptp(fit.conf_int().loc["x1"])
    assert upper - lower == pytest.approx(width, rel=0.11, abs=0)
    assert abs(estimate - fit.coef.x1) < 0.1 * width


def test_a_long_table_says_what_it_left_out_and_exports_it_all():
    x, y = collinear(n=60, p=30)
    fit = sr.fit(x, y + 100 * x[:, 28] / x[:, 28].std())
    summary = fit.summary(rows=2)
    assert re.findall(r"^(Intercept|x\d+) ", str(summary), re.MULTILINE) == ["Intercept", "x29"]
    assert "2 of 31" in " ".join(str(summary).split())
    exported = {r["term"]: float(r["coef"]) for r in csv.DictReader(summary.to_csv().splitlines())}
    assert exported == json.loads(summary.to_json())["coef"] == fit.coef.to_dict()


def test_every_result_prints_in_80_columns_and_exports(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    results = {
        "Variance inflation": sr.diagnose(fit),
        "held-out": sr.compare(fit, ["none", "ridge"]),
        "flat prior": sr.dominance(fit, sr.fit("employed ~ .", LONGLEY, "none")),
        "criterion is least": sr.path(fit, "tp"),
        "credible": sr.bayes("employed ~ .", LONGLEY),
        "gnp + year = 0": fit.test("gnp + year = 0"),
        "as saved": sr.load(tmp_path / "fit.json"),
    }
    for phrase, result in results.items():
        summary = result.summary()
        assert phrase in str(summary)
        assert max(map(len, str(summary).splitlines())) <= 80
        assert "<table>" in result._repr_html_()
        assert r"\toprule" in summary.to_latex()
        assert len(pd.read_csv(io.StringIO(summary.to_csv())))
        assert json.loads(summary.to_json(), parse_constant=pytest.fail)["title"]


def test_odds_ratios_follow_the_level():
    fit = sr.fit("malignant ~ mitoses", sr.datasets.load("breast_biopsy"), base="logistic")
    (ratio,) = json.loads(fit.summary(level=0.8).to_json())["tables"]["Odds ratios"]
    assert ratio["upper"] == pytest.approx(np.exp(fit.conf_int(0.8).upper.mitoses))


def test_a_misspelt_option_is_refused(fit):
    with pytest.raises(sr.ShrinkregError, match="Did you mean 'digits'"):
        fit.summary(digit=3)


def test_controls_make_way_for_the_other_terms_and_the_unshrunk_se_is_the_robust_one():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(300) % 60, "x": rng.normal(size=300)})
    frame["y"] = frame.g + rng.normal(size=300)
    fit = sr.fit("y ~ C(g) + x", frame, "none", controls="g")
    (row,) = (line for line in str(fit).splitlines() if line.startswith("x "))
    assert f"{fit.base_se.x:.3g}" in row and f"{fit.se.x:.3g}" not in row
